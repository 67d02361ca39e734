/* Making and accepting connections. Neither call has a flag that says not to wait. */
#include <fcntl.h>
#include <sys/socket.h>

#include "call.h"

/* How long an accept may hold its thread, if another process has taken the connection first. */
#define ACCEPT_LIMIT (100 * TWILL_US)

struct accepting {
    struct call call;
    struct system_call accept;
};

static ssize_t attempt_accept(struct call *call, int fd, bool may_block)
{
    struct system_call *const accept = &((struct accepting *)call)->accept;
    accept->words[0] = fd;
    if (may_block)
        return make_system_call(accept, 0);
    ssize_t result = -EINTR;
    while (result == -EINTR) {
        const bool is_ready = fd < 0 || poll_now(fd, POLLIN);
        result = is_ready ? BRIDGE.call_briefly(make_system_call, accept, ACCEPT_LIMIT) : -EAGAIN;
    }
    return result;
}

static int accept_on(int fd, __SOCKADDR_ARG peer, socklen_t *length, int flags)
{
    if (!is_on_fiber() || flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK) || !is_in_blocking_mode(fd) ||
        socket_option(fd, SO_ACCEPTCONN) != 1 || is_in_signal_handler())
        return REAL(accept4)(fd, peer, length, flags);
    give_way_if_due();
    struct accepting accepting = {{.fd = fd, .attempt = attempt_accept},
                                  *SYSTEM_CALL(SYS_accept4, fd, peer.__sockaddr__, length, flags)};
    return (int)with_errno(call_run_until(&accepting.call, socket_deadline(fd, false)));
}

INTERPOSED int accept4(int fd, __SOCKADDR_ARG peer, socklen_t *length, int flags)
{
    return accept_on(fd, peer, length, flags);
}

INTERPOSED int accept(int fd, __SOCKADDR_ARG peer, socklen_t *length)
{
    return accept_on(fd, peer, length, 0);
}

struct connecting {
    struct call call;
    struct system_call connect;
    ssize_t at_timeout; /* what the first attempt gave */
};

/*
 * The socket is out of blocking mode only within an attempt, and others have no use for one that is
 * not yet connected. Each later attempt gives the outcome, or says that there is none yet.
 */
static ssize_t attempt_connect(struct call *call, int fd, bool may_block)
{
    struct connecting *const connecting = (struct connecting *)call;
    connecting->connect.words[0] = fd;
    const long flags = RAW(SYS_fcntl, fd, F_GETFL);
    if (may_block || flags < 0)
        return make_system_call(&connecting->connect, 0);
    (void)RAW(SYS_fcntl, fd, F_SETFL, flags | O_NONBLOCK);
    const ssize_t result = make_system_call(&connecting->connect, 0);
    (void)RAW(SYS_fcntl, fd, F_SETFL, flags);
    const bool is_first = connecting->at_timeout == 0;
    if (is_first)
        connecting->at_timeout = result;
    if (result == -EINPROGRESS || result == -EALREADY)
        return -EAGAIN;
    if (result == -EAGAIN)
        return -EINPROGRESS;
    return result == -EISCONN && !is_first ? 0 : result;
}

INTERPOSED int connect(int fd, __CONST_SOCKADDR_ARG peer, socklen_t length)
{
    if (!is_on_fiber() || !is_in_blocking_mode(fd) || socket_option(fd, SO_TYPE) == SOCK_DGRAM ||
        is_in_signal_handler())
        return REAL(connect)(fd, peer, length);
    struct connecting connecting = {{.fd = fd, .writes = true, .attempt = attempt_connect},
                                    *SYSTEM_CALL(SYS_connect, fd, peer.__sockaddr__, length),
                                    0};
    ssize_t result = call_run_until(&connecting.call, socket_deadline(fd, true));
    /* A Unix listener's queue is full, and no event says when it has room. */
    if (connecting.at_timeout == -EAGAIN)
        result = call_offload(&connecting.call);
    else if (result == -EAGAIN)
        result = connecting.at_timeout;
    return (int)with_errno(result);
}
