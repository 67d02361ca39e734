#include "io/file/beneath.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/file_cache.h"
#include "os/system.h"

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

static size_t joined_size(const char *folder, const char *path)
{
    return strlen(folder) + strlen(path) + 2;
}

static char *join(char *text, const char *folder, const char *path)
{
    (void)stpcpy(stpcpy(stpcpy(text, folder), "/"), path);
    return text;
}

static int open_by_kernel(const char *folder, const char *path, int flags, unsigned lookup)
{
    const int start = open_resolving(AT_FDCWD, folder, FOLDER_FLAGS, lookup);
    if (start < 0)
        return start;
    const int fd = open_resolving(start, path, flags, lookup | LOOKUP_BENEATH);
    (void)SYSTEM_ONCE(close(start));
    return fd;
}

int open_beneath_cached(const char *folder, const char *path, int flags)
{
    /* A path with no ".." that meets no link cannot leave, and that takes one call, not three. */
    char whole[512];
    if (joined_size(folder, path) <= sizeof whole && !strstr(path, "..")) {
        const int fd = open_resolving(AT_FDCWD, join(whole, folder, path), flags,
                                      LOOKUP_IN_CACHE | LOOKUP_NO_LINKS);
        if (fd != -ELOOP)
            return fd;
    }
    return open_by_kernel(folder, path, flags, LOOKUP_IN_CACHE);
}

/* `path` had no link in it a moment ago. One that has appeared since is refused. */
static int open_step_by_step(const char *folder, char *path, int flags, mode_t mode)
{
    int fd = (int)SYSTEM(open(folder, FOLDER_FLAGS));
    while (fd >= 0 && path) {
        const char *const name = strsep(&path, "/");
        const int parent = fd;
        fd = (int)SYSTEM(
            openat(parent, *name ? name : ".", (path ? FOLDER_FLAGS : flags) | O_NOFOLLOW, mode));
        (void)SYSTEM_ONCE(close(parent));
    }
    return fd;
}

/* Sets *real, which the caller frees. */
static int find_real_path(char **real, const char *path)
{
    return (int)SYSTEM((*real = realpath(path, NULL)) ? 0 : -1);
}

/* What follows the folder's name in `real`, or NULL if that lies outside. */
static char *part_inside(const char *real_folder, char *real)
{
    const size_t length = real_folder[1] ? strlen(real_folder) : 0;
    if (strncmp(real, real_folder, length) != 0 || (real[length] && real[length] != '/'))
        return NULL;
    return real + length + (real[length] == '/');
}

/* The length of a path up to the end of its first "..", or else all of it. */
static size_t length_through_dots(const char *path)
{
    const char *end = path;
    for (bool is_dots = false; *end && !is_dots;) {
        end += strspn(end, "/");
        const size_t length = strcspn(end, "/");
        is_dots = length == 2 && strncmp(end, "..", 2) == 0;
        end += length;
    }
    return (size_t)(end - path);
}

/* Moves *real, or the folder if that is NULL, along `length` bytes of a path. */
static int follow_inside(char **real, const char *real_folder, const char *path, size_t length)
{
    const char *const start = *real ? *real : real_folder;
    char *const whole = memory_alloc(joined_size(start, path));
    if (!whole)
        return -ENOMEM;
    join(whole, start, path)[strlen(start) + 1 + length] = '\0';
    free(*real);
    const int error = find_real_path(real, whole);
    free(whole);
    return !*real ? error : part_inside(real_folder, *real) ? 0 : -EXDEV;
}

/* It must be inside after each "..", or the result would tell what names there are outside. */
static int open_by_real_path(const char *folder, const char *path, int flags, mode_t mode)
{
    char *real_folder = NULL;
    char *real = NULL;
    int result = find_real_path(&real_folder, folder);
    for (size_t length; real_folder && result == 0 && *path; path += length) {
        length = length_through_dots(path);
        result = follow_inside(&real, real_folder, path, length);
    }
    if (real && result == 0)
        result = open_step_by_step(real_folder, part_inside(real_folder, real), flags, mode);
    free(real);
    free(real_folder);
    return result;
}

int open_beneath(const char *folder, const char *path, int flags, mode_t mode)
{
    const int fd = mode ? -EINVAL : open_by_kernel(folder, path, flags, 0);
    /*
     * openat2 may be missing or filtered, is stricter about flags, and gives up if a rename races
     * with "..". It also refuses every absolute link, even one that leads inside.
     */
    const bool is_unsettled =
        fd == -ENOSYS || fd == -EPERM || fd == -EINVAL || fd == -EAGAIN || fd == -EXDEV;
    return is_unsettled ? open_by_real_path(folder, path, flags, mode) : fd;
}
