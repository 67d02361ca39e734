/* The calls that close a descriptor, which a fiber may be waiting for: see bridge/retry.h. */
#include <stdio.h>
#include <unistd.h>

#include "caller.h"

/* The child of a vfork sees its parent's waiters, but closes descriptors of its own. */
static bool concerns_waiters(int fd)
{
    return BRIDGE.may_be_awaited(fd) && !must_not_switch();
}

static void begin_closing(int fd)
{
    if (concerns_waiters(fd))
        BRIDGE.before_close(fd);
}

static int end_closing(int fd, int result)
{
    if (concerns_waiters(fd))
        BRIDGE.after_close(fd);
    return result;
}

INTERPOSED int close(int fd)
{
    begin_closing(fd);
    return end_closing(fd, REAL(close)(fd));
}

INTERPOSED int dup2(int from, int to)
{
    begin_closing(to);
    return end_closing(to, REAL(dup2)(from, to));
}

INTERPOSED int dup3(int from, int to, int flags)
{
    begin_closing(to);
    return end_closing(to, REAL(dup3)(from, to, flags));
}

INTERPOSED int fclose(FILE *stream)
{
    const int saved = errno;
    const int fd = fileno(stream);
    errno = saved;
    begin_closing(fd);
    return end_closing(fd, REAL(fclose)(stream));
}
