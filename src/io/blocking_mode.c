#include "io/blocking_mode.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "io/socket_option.h"
#include "os/interrupter.h"
#include "os/system.h"

#define LONGEST_LIMIT (100 * TWILL_MS)
/* A device can be ready and yet have no room for one call, as an eventfd for a large number. */
#define DEVICE_LIMIT (10 * TWILL_MS)

/* Whether the call may wait. One on a side that is not open fails at once, and never gets ready. */
static bool may_wait(const twill_io *io, enum io_side side)
{
    if (!io_is_shared(io) || io->never_waits)
        return false;
    const int flags = (int)SYSTEM(fcntl(io->fd, F_GETFL));
    const int other_side_only = side == SIDE_READ ? O_WRONLY : O_RDONLY;
    return flags < 0 || (!(flags & O_NONBLOCK) && (flags & O_ACCMODE) != other_side_only);
}

/* A Unix socket takes a write while it has any room, but poll waits until 3/4 is free. */
static bool has_some_room(const twill_io *io)
{
    int queued = 0;
    return io->kind == IO_STREAM && socket_option(io->fd, SO_DOMAIN) == AF_UNIX &&
           SYSTEM(ioctl(io->fd, SIOCOUTQ, &queued)) == 0 &&
           queued < socket_option(io->fd, SO_SNDBUF);
}

/* Returns 0 if poll reports any event but those `ignored`, and otherwise -EAGAIN or an error. */
static int check_ready(const twill_io *io, enum io_side side, int ignored)
{
    struct pollfd state = {.fd = io->fd, .events = side == SIDE_READ ? POLLIN : POLLOUT};
    const int count = (int)SYSTEM(poll(&state, 1, 0));
    if (count < 0)
        return count;
    return state.revents & ~ignored ? 0 : -EAGAIN;
}

/*
 * Returns 0 if an interrupted call was only slow to get going, -EAGAIN if it was waiting, or the
 * error that it was on its way to.
 */
static int explain_interruption(const twill_io *io, enum io_side side)
{
    if (!io_is_socket(io))
        return check_ready(io, side, 0);
    /* A socket reports POLLERR for as long as its error queue holds anything, even a timestamp. */
    const int error = check_ready(io, side, POLLERR);
    if (error != -EAGAIN || side == SIDE_READ)
        return error;
    /* Only transfers write this way, to a stream. One that is full does not poll as shut down. */
    const int refusal = (int)SYSTEM(send(io->fd, "", 0, MSG_DONTWAIT | MSG_NOSIGNAL));
    return refusal || has_some_room(io) ? refusal : -EAGAIN;
}

/*
 * A write may fit although poll says otherwise, since that waits for ample room. But a terminal
 * that is nearly full would take a part of a line, and another writer's could follow that part.
 */
static bool must_be_ready_first(const twill_io *io, enum io_side side)
{
    struct termios settings;
    return side == SIDE_READ ||
           (io->kind == IO_DEVICE && SYSTEM(tcgetattr(io->fd, &settings)) == 0);
}

ssize_t call_without_blocking(const twill_io *io, enum io_side side, system_attempt attempt,
                              const void *arg)
{
    if (!may_wait(io, side))
        return SYSTEM_REPEAT(attempt(arg));
    ssize_t result = must_be_ready_first(io, side) ? check_ready(io, side, 0) : 0;
    for (int64_t limit = BLOCKING_CALL_LIMIT; result == 0; limit = MIN(2 * limit, LONGEST_LIMIT)) {
        struct interrupter interrupter;
        if ((result = interrupter_start(&interrupter, limit)))
            break;
        result = attempt(arg);
        interrupter_stop(&interrupter);
        if (result != -EINTR)
            break;
        if (io->kind == IO_DEVICE && limit > DEVICE_LIMIT)
            return -EAGAIN;
        result = explain_interruption(io, side);
    }
    return result;
}
