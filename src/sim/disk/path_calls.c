#include "sim/disk/path_calls.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "io/file/listing.h"
#include "sim/disk/names.h"

/* As RENAME_NOREPLACE and RENAME_EXCHANGE, which not every C library has. */
enum { NO_REPLACE = 1, EXCHANGE = 2 };

enum ending { ENDS_IN_NAME, ENDS_IN_DOT, ENDS_IN_DOTS, ENDS_IN_ROOT };

/* Where a path leads. */
struct place {
    struct inode *directory;
    struct inode *inode; /* NULL if the last name does not exist */
    enum ending ending;
    bool has_slash;   /* after the last name */
    bool is_too_long; /* the last name, which a rename reports later than other errors */
    char name[NAME_MAX + 1];
};

/* `fence` is a directory that the path may not leave, or NULL. */
static int step(struct place *place, const char *name, size_t length, const struct inode *fence)
{
    if (!is_directory(place->inode))
        return place->inode ? -ENOTDIR : -ENOENT;
    if (length > NAME_MAX) {
        *place = (struct place){.ending = ENDS_IN_NAME,
                                .is_too_long = !name[length + strspn(name + length, "/")]};
        return -ENAMETOOLONG;
    }
    *(char *)mempcpy(place->name, name, length) = '\0';
    place->directory = place->inode;
    place->has_slash = name[length] == '/';
    if (strcmp(place->name, "..") == 0) {
        place->ending = ENDS_IN_DOTS;
        place->inode = place->directory->parent;
        return place->directory == fence && place->inode != fence ? -EXDEV : 0;
    }
    place->ending = strcmp(place->name, ".") == 0 ? ENDS_IN_DOT : ENDS_IN_NAME;
    if (place->ending == ENDS_IN_NAME)
        place->inode = directory_find(place->directory, place->name);
    return 0;
}

static int walk_from(struct place *place, struct inode *start, const char *path,
                     const struct inode *fence)
{
    *place = (struct place){.directory = start, .inode = start, .ending = ENDS_IN_ROOT};
    int error = !*path ? -ENOENT : strnlen(path, PATH_MAX) == PATH_MAX ? -ENAMETOOLONG : 0;
    while (!error && *(path += strspn(path, "/"))) {
        const size_t length = strcspn(path, "/");
        error = step(place, path, length, fence);
        path += length;
    }
    return error;
}

static int walk(struct place *place, const struct tree *tree, const char *path)
{
    return walk_from(place, tree->root, path, NULL);
}

static int check_exists(const struct place *place, bool as_directory)
{
    if (!place->inode)
        return -ENOENT;
    return (as_directory || place->has_slash) && !is_directory(place->inode) ? -ENOTDIR : 0;
}

static int find(struct place *place, const struct tree *tree, const char *path, bool as_directory)
{
    const int error = walk(place, tree, path);
    return error ? error : check_exists(place, as_directory);
}

static int add_name(const struct place *place, struct inode *inode)
{
    if (device_fails(&inode->tree->device, MISHAP_NO_SPACE, place->name))
        return -ENOSPC;
    return names_change(&(struct naming){place->directory, place->name, inode}, NULL);
}

static int remove_name(const struct place *place)
{
    return names_change(&(struct naming){place->directory, place->name, NULL}, NULL);
}

static int create(struct place *place, mode_t mode)
{
    place->inode = inode_new(place->directory->tree, mode & ~(mode_t)UMASK);
    const int error = place->inode ? add_name(place, place->inode) : -ENOMEM;
    inode_release(place->inode);
    return error;
}

static int make_directory(struct tree *tree, const struct file_request *request)
{
    struct place place;
    const int error = walk(&place, tree, request->path);
    if (error || place.inode)
        return error ? error : -EEXIST;
    return create(&place, S_IFDIR | (request->mode & (S_ISVTX | ACCESSPERMS)));
}

static int remove_directory(struct tree *tree, const char *path)
{
    static const int errors[] = {
        [ENDS_IN_DOT] = -EINVAL, [ENDS_IN_DOTS] = -ENOTEMPTY, [ENDS_IN_ROOT] = -EBUSY};
    struct place place;
    int error = find(&place, tree, path, true);
    if (error || (error = errors[place.ending]))
        return error;
    return place.inode->children > 0 ? -ENOTEMPTY : remove_name(&place);
}

static int make_link(struct tree *tree, const struct file_request *request)
{
    struct place from;
    struct place to;
    int error = find(&from, tree, request->path, false);
    if (error || (error = walk(&to, tree, request->new_path)))
        return error;
    if (to.inode || to.has_slash)
        return to.inode ? -EEXIST : -ENOENT;
    return is_directory(from.inode) ? -EPERM : add_name(&to, from.inode);
}

static bool is_within(const struct inode *directory, const struct inode *ancestor)
{
    while (directory != ancestor && directory->parent != directory)
        directory = directory->parent;
    return directory == ancestor;
}

static int check_rename_paths(const struct place *from, const struct place *to, int flags)
{
    if (from->ending != ENDS_IN_NAME)
        return -EBUSY;
    if (to->ending != ENDS_IN_NAME)
        return flags == NO_REPLACE ? -EEXIST : -EBUSY;
    if (from->is_too_long || (from->inode && to->is_too_long))
        return -ENAMETOOLONG;
    if (!from->inode || (flags == EXCHANGE && !to->inode))
        return -ENOENT;
    if (flags == NO_REPLACE && to->inode)
        return -EEXIST;
    if (is_within(to->directory, from->inode))
        return -EINVAL;
    if (is_within(from->directory, to->inode))
        return flags == EXCHANGE ? -EINVAL : -ENOTEMPTY;
    if ((from->has_slash && !is_directory(from->inode)) ||
        (to->has_slash && !is_directory(flags == EXCHANGE ? to->inode : from->inode)))
        return -ENOTDIR;
    return 0;
}

static int check_replace(const struct inode *moved, const struct inode *replaced)
{
    if (is_directory(moved) != is_directory(replaced))
        return is_directory(moved) ? -ENOTDIR : -EISDIR;
    return replaced->children > 0 ? -ENOTEMPTY : 0;
}

static int rename_path(struct tree *tree, const struct file_request *request)
{
    const bool exchanges = request->flags == EXCHANGE;
    struct place from;
    struct place to;
    int error = walk(&from, tree, request->path);
    if (error && !from.is_too_long)
        return error;
    if (((error = walk(&to, tree, request->new_path)) && !to.is_too_long) ||
        (error = check_rename_paths(&from, &to, request->flags)) || from.inode == to.inode)
        return error;
    if (to.inode && !exchanges && (error = check_replace(from.inode, to.inode)))
        return error;
    if (!to.inode && device_fails(&tree->device, MISHAP_NO_SPACE, to.name))
        return -ENOSPC;
    return names_change(&(struct naming){from.directory, from.name, exchanges ? to.inode : NULL},
                        &(struct naming){to.directory, to.name, from.inode});
}

static int list(const struct inode *directory, struct listing *listing)
{
    LIST_FOR_EACH (node, &directory->entries) {
        const struct dentry *const entry = container_of(node, struct dentry, node);
        const unsigned char type = is_directory(entry->live) ? DT_DIR : DT_REG;
        if (entry->live && listing_add(listing, entry->name, type) != 0)
            return -ENOMEM;
    }
    return 0;
}

static int serve_existing(struct tree *tree, const struct file_request *request)
{
    struct place place;
    const int error = find(&place, tree, request->path, request->verb == PATH_LIST);
    if (error)
        return error;
    if (request->verb == PATH_LIST)
        return list(place.inode, request->listing);
    if (request->verb == PATH_STAT)
        inode_describe(place.inode, request->status);
    else if (is_directory(place.inode))
        return -EISDIR;
    else if (request->verb == PATH_TRUNCATE)
        return inode_resize(place.inode, (uint64_t)request->length);
    return request->verb == PATH_UNLINK ? remove_name(&place) : 0;
}

int path_serve(struct tree *tree, const struct file_request *request)
{
    if (request->verb == PATH_RENAME)
        return rename_path(tree, request);
    if (request->verb == PATH_LINK)
        return make_link(tree, request);
    if (request->verb == PATH_MKDIR)
        return make_directory(tree, request);
    if (request->verb == PATH_RMDIR)
        return remove_directory(tree, request->path);
    return serve_existing(tree, request);
}

static int walk_to_open(struct place *place, const struct tree *tree, const char *path,
                        const char *beneath)
{
    if (!beneath)
        return walk(place, tree, path);
    const int error = find(place, tree, beneath, true);
    return error ? error : walk_from(place, place->inode, path, place->inode);
}

static int open_place(struct place *place, int flags, mode_t mode)
{
    if (flags & O_CREAT) {
        if (place->ending == ENDS_IN_NAME && place->has_slash)
            return -EISDIR;
        if (!place->inode)
            return create(place, mode);
        if (flags & O_EXCL)
            return -EEXIST;
    }
    const int error = check_exists(place, flags & O_DIRECTORY);
    if (error)
        return error;
    if (is_directory(place->inode))
        return !open_only_reads(flags) ? -EISDIR : flags & O_DIRECT ? -EINVAL : 0;
    return flags & O_TRUNC ? inode_resize(place->inode, 0) : 0;
}

int path_open(struct inode **out, struct tree *tree, const char *path, int flags,
              const twill_open_options *options)
{
    const bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
    if ((flags & O_CREAT && flags & O_DIRECTORY) ||
        (is_nameless && (flags & O_ACCMODE) == O_RDONLY))
        return -EINVAL;
    const mode_t mode = S_IFREG | (options->mode & ALLPERMS & ~(mode_t)UMASK);
    struct place place;
    int error = walk_to_open(&place, tree, path, options->beneath);
    if (error ||
        (error = is_nameless ? check_exists(&place, true) : open_place(&place, flags, mode)))
        return error;
    *out = is_nameless ? inode_new(tree, mode) : inode_share(place.inode);
    return *out ? 0 : -ENOMEM;
}
