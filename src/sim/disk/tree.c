#include "sim/disk/tree.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "sim/host.h"

struct inode *inode_new(struct tree *tree, mode_t mode)
{
    struct inode *const inode = memory_alloc(sizeof *inode);
    if (!inode)
        return NULL;
    const int64_t now = device_time(&tree->device);
    *inode = (struct inode){.tree = tree,
                            .references = 1,
                            .number = ++tree->inodes_made,
                            .mode = mode,
                            .created = now,
                            .modified = now,
                            .changed = now,
                            .synced_modified = now,
                            .label = "/",
                            .content.device = &tree->device,
                            .parent = inode};
    if (!is_directory(inode))
        list_append(&tree->files, &inode->node);
    return inode;
}

bool tree_init(struct tree *tree)
{
    tree->root = inode_new(tree, S_IFDIR | (ACCESSPERMS & ~UMASK));
    struct inode *const tmp = tree->root ? inode_new(tree, S_IFDIR | S_ISVTX | ACCESSPERMS) : NULL;
    struct dentry *const entry = tmp ? entry_for(tree->root, "tmp") : NULL;
    if (entry) {
        tree->root->links = 1;
        entry_set_live(entry, tmp);
        entry_set_durable(entry, tmp);
    } else {
        inode_release(tree->root);
    }
    inode_release(tmp);
    return entry != NULL;
}

struct inode *inode_share(struct inode *inode)
{
    if (inode)
        inode->references++;
    return inode;
}

/* A directory is left on a list, since a tree may be deeper than a stack allows. */
static void drop_reference(struct inode *inode, struct list *directories)
{
    if (!inode || --inode->references > 0)
        return;
    if (is_directory(inode)) {
        list_append(directories, &inode->node);
        return;
    }
    list_remove(&inode->tree->files, &inode->node);
    content_destroy(&inode->content);
    free(inode);
}

void inode_release(struct inode *inode)
{
    struct list directories = {NULL};
    drop_reference(inode, &directories);
    for (struct list_node *next; (next = list_shift(&directories));) {
        struct inode *const directory = container_of(next, struct inode, node);
        LIST_FOR_EACH (node, &directory->entries) {
            const struct dentry *const entry = container_of(node, struct dentry, node);
            if (entry->live)
                entry->live->links--;
            drop_reference(entry->live, &directories);
            drop_reference(entry->durable, &directories);
        }
        tdestroy(directory->index, free);
        free(directory);
    }
}

void inode_check_use(struct inode *inode)
{
    if (inode->links == 0 && inode->handles == 0)
        content_give_up_space(&inode->content);
}

void inode_touch(struct inode *inode)
{
    inode->modified = inode->changed = device_time(&inode->tree->device);
}

int inode_resize(struct inode *file, uint64_t size)
{
    if (size > LARGEST_FILE)
        return -EFBIG;
    writing_finish(&file->writing, &file->content);
    content_resize(&file->content, size);
    inode_touch(file);
    return 0;
}

static struct timespec as_timespec(int64_t time)
{
    const int64_t rest = (time % TWILL_SEC + TWILL_SEC) % TWILL_SEC;
    return (struct timespec){time / TWILL_SEC - (time % TWILL_SEC < 0), rest};
}

void inode_describe(const struct inode *inode, struct stat *out)
{
    const bool has_dots = is_directory(inode) && inode->links > 0;
    const uint64_t pages = is_directory(inode) ? 1 : inode->content.space.pages;
    *out = (struct stat){.st_dev = inode->tree->device.host->index + 1U,
                         .st_ino = inode->number,
                         .st_mode = inode->mode,
                         .st_nlink = (nlink_t)(has_dots ? 2 + inode->subdirectories : inode->links),
                         .st_size =
                             is_directory(inode) ? PAGE_BYTES : (off_t)inode->content.cached.size,
                         .st_blksize = PAGE_BYTES,
                         .st_blocks = (blkcnt_t)(pages * (PAGE_BYTES / SECTOR_BYTES)),
                         .st_atim = as_timespec(inode->created),
                         .st_mtim = as_timespec(inode->modified),
                         .st_ctim = as_timespec(inode->changed)};
}

void inode_crash(struct inode *file, struct loss *loss)
{
    content_crash(&file->content, loss, file->label);
    if (file->modified != file->synced_modified && !loss_keeps(loss, ASPECT_SIZE, 0))
        file->modified = file->synced_modified;
    file->synced_modified = file->modified;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct dentry *)a)->name, ((const struct dentry *)b)->name);
}

static struct dentry *find_entry(const struct inode *directory, const char *name)
{
    void *const *const found = tfind(&(struct dentry){.name = name}, &directory->index, by_name);
    return found ? *found : NULL;
}

struct inode *directory_find(const struct inode *directory, const char *name)
{
    const struct dentry *const entry = find_entry(directory, name);
    return entry ? entry->live : NULL;
}

struct dentry *entry_for(struct inode *directory, const char *name)
{
    struct dentry *entry = find_entry(directory, name);
    const size_t size = strlen(name) + 1;
    if (entry || !(entry = memory_alloc(sizeof *entry + size)))
        return entry;
    *entry = (struct dentry){.name = memcpy(entry + 1, name, size), .directory = directory};
    const int saved = errno;
    const bool is_indexed = tsearch(entry, &directory->index, by_name);
    errno = saved;
    if (!is_indexed) {
        free(entry);
        return NULL;
    }
    list_append(&directory->entries, &entry->node);
    return entry;
}

void entry_set_live(struct dentry *entry, struct inode *inode)
{
    struct inode *const directory = entry->directory;
    struct inode *const old = entry->live;
    entry->live = inode_share(inode);
    if (inode) {
        inode->links++;
        inode->parent = directory;
        *(char *)mempcpy(inode->label, entry->name, strnlen(entry->name, LABEL_ROOM - 1)) = '\0';
        directory->children++;
        directory->subdirectories += is_directory(inode);
    }
    if (old) {
        old->links--;
        directory->children--;
        directory->subdirectories -= is_directory(old);
        inode_release(old);
    }
}

void entry_set_durable(struct dentry *entry, struct inode *inode)
{
    struct inode *const old = entry->durable;
    entry->durable = inode_share(inode);
    inode_release(old);
}

void entry_free_if_unused(struct dentry *entry)
{
    if (entry->live || entry->durable || entry->unsynced > 0)
        return;
    (void)tdelete(entry, &entry->directory->index, by_name);
    list_remove(&entry->directory->entries, &entry->node);
    free(entry);
}
