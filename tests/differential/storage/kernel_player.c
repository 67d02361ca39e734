/* Plain system calls. Each function returns as one does, with errno set on failure. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "script.h"
#include "support/test.h"

static int fail_with(int error)
{
    errno = error;
    return -1;
}

static int open_into(struct slot *slot, const char *path, int flags, mode_t mode)
{
    const int fd = open(path, flags | O_CLOEXEC, mode);
    if (fd >= 0)
        *slot = (struct slot){.fd = fd};
    return fd < 0 ? -1 : 0;
}

/* Unlike flock(2), twill_flock takes back the shared lock that a failed call has given up. */
static int lock(struct slot *slot, int operation)
{
    if (flock(slot->fd, operation) == 0) {
        slot->has_shared_lock = operation & LOCK_SH;
        return 0;
    }
    const int error = errno;
    if (slot->has_shared_lock)
        CHECK_OK(flock(slot->fd, LOCK_SH | LOCK_NB));
    return fail_with(error);
}

static int is_listed(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int list(struct cue *cue)
{
    struct dirent **entries = NULL;
    const int count = scandir(cue->path, &entries, is_listed, alphasort);
    for (int i = 0; i < count; i++) {
        cue_note_entry(cue, entries[i]->d_name, entries[i]->d_type);
        free(entries[i]);
    }
    free(entries);
    return count;
}

static int sync_directory(const char *path)
{
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? -1 : close(fd);
}

/* The same end by other means: the kernel finds or makes the file, and a new one takes its name. */
static int replace(const char *path, struct iovec contents, mode_t mode)
{
    struct stat status;
    if (stat(path, &status) < 0 && (errno != ENOENT || path[strlen(path) - 1] == '/'))
        return -1;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, mode);
    if (fd < 0)
        return -1;
    char real[PATH_MAX];
    CHECK(realpath(path, real));
    CHECK_OK(fstat(fd, &status));
    CHECK_OK(close(fd));
    CHECK_OK(unlink(real));
    fd = open(real, O_WRONLY | O_CREAT | O_CLOEXEC, status.st_mode & ALLPERMS);
    CHECK_EQ(write(fd, contents.iov_base, contents.iov_len), contents.iov_len);
    return close(fd);
}

static ssize_t call_on_handle(struct cue *cue)
{
    const struct line *const line = cue->line;
    const int fd = cue->slot->fd;
    switch (line->verb) {
    case DO_CLOSE:
        return close(fd);
    case DO_READV:
        return readv(fd, cue->vector, line->buffers);
    case DO_WRITEV:
        return writev(fd, cue->vector, line->buffers);
    case DO_PREADV:
        return preadv(fd, cue->vector, line->buffers, line->at);
    case DO_PWRITEV:
        return pwritev(fd, cue->vector, line->buffers, line->at);
    case DO_FSYNC:
        return fsync(fd);
    case DO_FDATASYNC:
        return fdatasync(fd);
    case DO_FALLOCATE:
        return fallocate(fd, line->flags, line->at, line->length);
    case DO_FTRUNCATE:
        return ftruncate(fd, line->length);
    case DO_FSTAT:
        return fstat(fd, &cue->status);
    default:
        return lock(cue->slot, line->flags);
    }
}

static ssize_t call_on_path(struct cue *cue)
{
    const struct line *const line = cue->line;
    switch (line->verb) {
    case DO_OPEN:
        return open_into(cue->slot, cue->path, line->flags, line->mode);
    case DO_TRUNCATE:
        return truncate(cue->path, line->length);
    case DO_STAT:
        return stat(cue->path, &cue->status);
    case DO_RENAME:
        return syscall(SYS_renameat2, AT_FDCWD, cue->path, AT_FDCWD, cue->new_path, line->flags);
    case DO_LINK:
        return link(cue->path, cue->new_path);
    case DO_UNLINK:
        return unlink(cue->path);
    case DO_MKDIR:
        return mkdir(cue->path, line->mode);
    case DO_RMDIR:
        return rmdir(cue->path);
    case DO_LIST:
        return list(cue);
    case DO_SYNC_DIRECTORY:
        return sync_directory(cue->path);
    default:
        return replace(cue->path, cue->vector[0], line->mode);
    }
}

ssize_t kernel_player(struct cue *cue)
{
    const ssize_t result = cue->line->verb < DO_OPEN ? call_on_handle(cue) : call_on_path(cue);
    return result < 0 ? -errno : result;
}
