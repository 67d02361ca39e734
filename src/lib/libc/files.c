#include "files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "transfer.h"

ssize_t file_write(int fd, struct system_call *call)
{
    const long flags = RAW(SYS_fcntl, fd, F_GETFL);
    return flags > 0 && flags & (O_DSYNC | O_DIRECT) ? offload(JOB_ON_FILE, make_system_call, call)
                                                     : make_system_call(call, 0);
}

/* Whether a short read met the end of a file, or was on a device that would not give it again. */
static bool is_final(int fd, off_t end)
{
    struct stat status;
    return RAW(SYS_fstat, fd, &status) != 0 ||
           (S_ISREG(status.st_mode) ? end >= status.st_size : !S_ISBLK(status.st_mode));
}

/* What is cached is read here. Otherwise a helper reads the whole again. */
static ssize_t read_at(int fd, const struct iovec *vector, int count, off_t at)
{
    struct system_call *const whole = SYSTEM_CALL(SYS_preadv, fd, vector, count, at);
    const ssize_t cached = RAW(SYS_preadv2, fd, vector, count, at, 0, RWF_NOWAIT);
    if (cached < 0 && cached != -EAGAIN)
        return with_errno(make_system_call(whole, 0));
    if (cached >= 0 &&
        ((size_t)cached == vector_length(vector, (size_t)count) || is_final(fd, at + cached)))
        return cached;
    return with_errno(offload(JOB_ON_FILE, make_system_call, whole));
}

INTERPOSED ssize_t pread(int fd, void *buffer, size_t size, off_t at)
{
    return is_on_fiber() && at >= 0 && size > 0 ? read_at(fd, &(struct iovec){buffer, size}, 1, at)
                                                : REAL(pread)(fd, buffer, size, at);
}

INTERPOSED ssize_t __pread_chk(int fd, void *buffer, size_t size, off_t at, size_t room)
{
    if (size > room)
        __chk_fail();
    return pread(fd, buffer, size, at);
}

INTERPOSED ssize_t __pread64_chk(int fd, void *buffer, size_t size, off_t at, size_t room)
{
    return __pread_chk(fd, buffer, size, at, room);
}

INTERPOSED ssize_t preadv(int fd, const struct iovec *vector, int count, off_t at)
{
    return is_on_fiber() && at >= 0 ? read_at(fd, vector, count, at)
                                    : REAL(preadv)(fd, vector, count, at);
}

INTERPOSED ssize_t pwrite(int fd, const void *buffer, size_t size, off_t at)
{
    return is_on_fiber()
               ? with_errno(file_write(fd, SYSTEM_CALL(SYS_pwrite64, fd, buffer, size, at)))
               : REAL(pwrite)(fd, buffer, size, at);
}

INTERPOSED ssize_t pwritev(int fd, const struct iovec *vector, int count, off_t at)
{
    return is_on_fiber()
               ? with_errno(file_write(fd, SYSTEM_CALL(SYS_pwritev, fd, vector, count, at)))
               : REAL(pwritev)(fd, vector, count, at);
}

ALIAS(pread64, pread);
ALIAS(preadv64, preadv);
ALIAS(pwrite64, pwrite);
ALIAS(pwritev64, pwritev);

static int sync_on_helper(long number, int fd)
{
    return (int)with_errno(offload(JOB_THAT_SYNCS, make_system_call, SYSTEM_CALL(number, fd)));
}

INTERPOSED int fsync(int fd)
{
    return is_on_fiber() ? sync_on_helper(SYS_fsync, fd) : REAL(fsync)(fd);
}

INTERPOSED int fdatasync(int fd)
{
    return is_on_fiber() ? sync_on_helper(SYS_fdatasync, fd) : REAL(fdatasync)(fd);
}

INTERPOSED int flock(int fd, int operation)
{
    if (!is_on_fiber() || operation & (LOCK_NB | LOCK_UN))
        return REAL(flock)(fd, operation);
    ssize_t result = RAW(SYS_flock, fd, operation | LOCK_NB);
    if (result == -EWOULDBLOCK)
        result = offload(JOB_THAT_STOPS, make_system_call, SYSTEM_CALL(SYS_flock, fd, operation));
    return (int)with_errno(result);
}
