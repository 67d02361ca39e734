#include "io/file/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/file/listing.h"
#include "os/system.h"

#define ACCESS_LIST "system.posix_acl_access"

enum { LONGEST_ATTRIBUTE = 64 * 1024 };

/* Some file systems leave the type out of their entries. */
static unsigned char type_of(DIR *directory, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN ||
        SYSTEM(fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW)) < 0)
        return entry->d_type;
    return (unsigned char)IFTODT(status.st_mode);
}

/* As a system call: -1 with errno set, or 0. At the end *entry is NULL. */
static int read_entry(DIR *directory, const struct dirent **entry)
{
    errno = 0;
    *entry = readdir(directory); /* NOLINT(concurrency-mt-unsafe): the stream is ours alone */
    return !*entry && errno ? -1 : 0;
}

static ssize_t list(const char *path, struct listing *listing)
{
    DIR *directory;
    ssize_t error = SYSTEM((directory = opendir(path)) ? 0 : -1);
    if (!directory)
        return error;
    const struct dirent *entry;
    while (!error && !(error = SYSTEM(read_entry(directory, &entry))) && entry)
        error = listing_add(listing, entry->d_name, type_of(directory, entry));
    (void)SYSTEM_ONCE(closedir(directory));
    return listing_finish(listing, error);
}

/* With a list, the group's bits are only its mask. The new file may also have inherited one. */
static ssize_t copy_access_list(int fd, const char *path)
{
    char *const value = memory_alloc(LONGEST_ATTRIBUTE);
    if (!value)
        return -ENOMEM;
    ssize_t result = SYSTEM(getxattr(path, ACCESS_LIST, value, LONGEST_ATTRIBUTE));
    if (result >= 0)
        result = SYSTEM(fsetxattr(fd, ACCESS_LIST, value, (size_t)result, 0));
    else if (result == -ENODATA)
        result = SYSTEM(fremovexattr(fd, ACCESS_LIST));
    free(value);
    return result == -ENODATA || result == -ENOTSUP || result == -ENOENT ? 0 : result;
}

/* An owner or a group that cannot be kept does not pass its privileges on to ours. */
static ssize_t copy_access(int fd, const char *path, const struct stat *old)
{
    mode_t mode = old->st_mode & ALLPERMS;
    if (SYSTEM(fchown(fd, (uid_t)-1, old->st_gid)) < 0)
        mode &= ~(mode_t)(S_ISGID | S_IRWXG) | (mode & S_IRWXO) << 3;
    if (SYSTEM(fchown(fd, old->st_uid, (gid_t)-1)) < 0)
        mode &= ~(mode_t)S_ISUID;
    ssize_t error = copy_access_list(fd, path);
    if (!error)
        error = SYSTEM(fchmod(fd, mode));
    /* FAT and its like have one mode for all their files. */
    return error == -EPERM || error == -ENOTSUP ? 0 : error;
}

/* As a system call. Old C libraries have no renameat2. */
static long rename_with(const char *from, const char *to, int flags)
{
    return flags ? syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, flags) : rename(from, to);
}

/* For the requests that are one system call, and as that call. */
static ssize_t call(int fd, const struct file_request *request)
{
    const char *const path = request->path;
    switch (request->verb) {
    case FILE_SYNC:
        return fsync(fd);
    case FILE_SYNC_DATA:
        return fdatasync(fd);
    case FILE_ALLOCATE:
        return fallocate(fd, request->flags, request->at, request->length);
    case FILE_TRUNCATE:
        return ftruncate(fd, request->length);
    case FILE_STAT:
        return fstat(fd, request->status);
    case FILE_LOCK:
        return flock(fd, request->flags | LOCK_NB);
    case PATH_TRUNCATE:
        return truncate(path, request->length);
    case PATH_STAT:
        return stat(path, request->status);
    case PATH_RENAME:
        return rename_with(path, request->new_path, request->flags);
    case PATH_LINK:
        return link(path, request->new_path);
    case PATH_UNLINK:
        return unlink(path);
    case PATH_MKDIR:
        return mkdir(path, request->mode);
    case PATH_RMDIR:
        return rmdir(path);
    default:
        return readlink(path, request->text, PATH_MAX);
    }
}

ssize_t kernel_serve(int fd, const struct file_request *request)
{
    if (request->verb == PATH_LIST)
        return list(request->path, request->listing);
    if (request->verb == FILE_COPY_ACCESS)
        return copy_access(fd, request->path, request->status);
    return SYSTEM(call(fd, request));
}
