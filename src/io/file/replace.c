/* twill_replace_file. It is made of separate calls, so a simulation can crash between any two. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <twill/fiber.h>

#include "base/memory.h"
#include "core/sched/observe.h"
#include "io/environment.h"
#include "io/file/route.h"

enum { MOST_LINKS = 40, MOST_NAMES_TRIED = 16 };

/* Too large for a small stack. */
struct replacement {
    const char *bytes;
    size_t n;
    mode_t mode;
    twill_time deadline;
    bool exists;
    struct stat old;
    char target[PATH_MAX];
    char temporary[PATH_MAX];
};

/* With its last slash. */
static size_t directory_length(const char *path)
{
    const char *const slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* Writes `name` into a path from position `at`. */
static int end_path_with(char path[PATH_MAX], size_t at, const char *name)
{
    const size_t size = strlen(name) + 1;
    if (size > PATH_MAX - at)
        return -ENAMETOOLONG;
    memcpy(path + at, name, size);
    return 0;
}

static int name_temporary(struct replacement *r, const char *name)
{
    const size_t length = directory_length(r->target);
    memcpy(r->temporary, r->target, length);
    return end_path_with(r->temporary, length, name);
}

/* A link to nothing is followed too, and the file is made where it leads. */
static int follow_links(struct replacement *r)
{
    char *const text = r->temporary;
    const struct file_request request = {PATH_READ_LINK, .path = r->target, .text = text};
    for (int links = 0; links <= MOST_LINKS; links++) {
        const ssize_t length = route_to_path(&request, r->deadline);
        if (length < 0)
            return length == -EINVAL || length == -ENOENT ? 0 : (int)length;
        if (length == PATH_MAX)
            return -ENAMETOOLONG;
        text[length] = '\0';
        const int error =
            end_path_with(r->target, *text == '/' ? 0 : directory_length(r->target), text);
        if (error)
            return error;
    }
    return -ELOOP;
}

/* The kernel follows the links first, and so refuses those that it protects us from. */
static int find_target(struct replacement *r, const char *path)
{
    int error = twill_stat(path, &r->old, r->deadline);
    if (error && (error != -ENOENT || !*path))
        return error;
    r->exists = !error;
    if (r->exists && !S_ISREG(r->old.st_mode))
        return S_ISDIR(r->old.st_mode) ? -EISDIR : -EINVAL;
    error = end_path_with(r->target, 0, path);
    return error || io_environment()->serve_path ? error : follow_links(r);
}

static void remove_temporary(const struct replacement *r)
{
    twill_shield();
    (void)twill_unlink(r->temporary, TWILL_FOREVER);
    twill_unshield();
}

/* The name owes nothing to the target's, which may be as long as a name can be. */
static int create_temporary(struct replacement *r, twill_io **out)
{
    const mode_t mode = r->exists ? S_IRUSR | S_IWUSR : r->mode;
    int error = -EEXIST;
    for (int tries = 0; error == -EEXIST && tries < MOST_NAMES_TRIED; tries++) {
        char name[32];
        (void)snprintf(name, sizeof name, ".twill-%016" PRIx64 ".tmp", io_random());
        if ((error = name_temporary(r, name)))
            return error;
        error = twill_open(out, r->temporary, O_WRONLY | O_CREAT | O_EXCL, mode, r->deadline);
    }
    /* An open can fail after it has made the file, as when there is no memory for the handle. */
    if (error && error != -EEXIST)
        remove_temporary(r);
    return error;
}

static int fill(struct replacement *r, twill_io *file)
{
    /* A short write does not say why. The next one does. */
    for (size_t done = 0; done < r->n;) {
        const ssize_t count = twill_write(file, r->bytes + done, r->n - done, r->deadline);
        if (count <= 0)
            return count < 0 ? (int)count : -EIO;
        done += (size_t)count;
    }
    const struct file_request copy = {FILE_COPY_ACCESS, .path = r->target, .status = &r->old};
    const int error = r->exists ? (int)route_to_file(file, &copy, r->deadline) : 0;
    return error ? error : twill_fsync(file, r->deadline);
}

static int write_and_rename(struct replacement *r, twill_io *directory)
{
    twill_io *file = NULL;
    int error = create_temporary(r, &file);
    if (error)
        return error;
    error = fill(r, file);
    const int closing_error = twill_close(file);
    if (!error && !(error = closing_error))
        error = twill_rename(r->temporary, r->target, 0, r->deadline);
    if (error) {
        remove_temporary(r);
        return error;
    }
    /* The file has changed, so it is too late to give up. */
    twill_shield();
    error = twill_fsync(directory, TWILL_FOREVER);
    twill_unshield();
    return error;
}

/* The directory is opened first, so that a failure to open it changes nothing. */
static int replace(struct replacement *r, const char *path)
{
    twill_io *directory;
    int error = find_target(r, path);
    if (error || (error = name_temporary(r, ".")) ||
        (error = twill_open(&directory, r->temporary, O_RDONLY | O_DIRECTORY, 0, r->deadline)))
        return error;
    error = write_and_rename(r, directory);
    (void)twill_close(directory);
    return error;
}

int twill_replace_file(const char *path, const void *bytes, size_t n, mode_t mode,
                       twill_time deadline)
{
    if (!path || (!bytes && n > 0) || n > SSIZE_MAX)
        return -EINVAL;
    struct replacement *const r = memory_zeroed(1, sizeof *r);
    if (!r)
        return -ENOMEM;
    hook_object_created(r, free);
    r->bytes = bytes;
    r->n = n;
    r->mode = mode;
    r->deadline = deadline;
    const int error = replace(r, path);
    hook_object_freed(r);
    free(r);
    return error;
}
