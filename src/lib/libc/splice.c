/* Moving bytes inside the kernel. These calls cannot be told not to wait on a socket. */
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "call.h"

static bool may_wait_for(int fd)
{
    struct stat status;
    return is_in_blocking_mode(fd) && RAW(SYS_fstat, fd, &status) == 0 && !S_ISREG(status.st_mode);
}

static ssize_t run(int one, int other, struct system_call *call)
{
    return with_errno(may_wait_for(one) || may_wait_for(other)
                          ? offload(JOB_THAT_STOPS, make_system_call, call)
                          : make_system_call(call, 0));
}

INTERPOSED ssize_t sendfile(int to, int from, off_t *at, size_t size)
{
    return is_on_fiber() ? run(to, from, SYSTEM_CALL(SYS_sendfile, to, from, at, size))
                         : REAL(sendfile)(to, from, at, size);
}

ALIAS(sendfile64, sendfile);

INTERPOSED ssize_t splice(int from, off64_t *from_at, int to, off64_t *to_at, size_t size,
                          unsigned flags)
{
    return is_on_fiber()
               ? run(to, from, SYSTEM_CALL(SYS_splice, from, from_at, to, to_at, size, flags))
               : REAL(splice)(from, from_at, to, to_at, size, flags);
}

INTERPOSED ssize_t tee(int from, int to, size_t size, unsigned flags)
{
    return is_on_fiber() && !(flags & SPLICE_F_NONBLOCK)
               ? run(to, from, SYSTEM_CALL(SYS_tee, from, to, size, flags))
               : REAL(tee)(from, to, size, flags);
}

INTERPOSED ssize_t vmsplice(int fd, const struct iovec *vector, size_t count, unsigned flags)
{
    if (!is_on_fiber() || flags & SPLICE_F_NONBLOCK)
        return REAL(vmsplice)(fd, vector, count, flags);
    /* It ignores the pipe's mode. */
    return with_errno(offload(JOB_THAT_STOPS, make_system_call,
                              SYSTEM_CALL(SYS_vmsplice, fd, vector, count, flags)));
}
