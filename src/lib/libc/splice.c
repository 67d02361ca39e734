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

static ssize_t run(int to, int from, struct system_call *call)
{
    if (!may_wait_for(to) && !may_wait_for(from))
        return with_errno(make_system_call(call, 0));
    ssize_t result = offload(JOB_THAT_STOPS, make_system_call, call);
    /* A signal ends these even if they need not wait, as when their helper has been preempted. */
    if (result == -ECANCELED && poll_now(to, POLLOUT) && poll_now(from, POLLIN))
        result = offload(JOB_THAT_STOPS, make_system_call, call);
    return with_errno(result);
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
