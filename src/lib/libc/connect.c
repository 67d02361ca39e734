/* Making and accepting connections. Neither call has a flag that says not to wait. */
#include <fcntl.h>
#include <sys/socket.h>

#include "call.h"

struct accepting {
    struct call call;
    struct system_call accept;
};

static ssize_t attempt_accept(struct call *call, int fd, bool may_block)
{
    struct system_call *const accept = &((struct accepting *)call)->accept;
    accept->words[0] = fd;
    return may_block ? make_system_call(accept, 0) : call_if_readable(fd, accept);
}

static int accept_on(int fd, __SOCKADDR_ARG peer, socklen_t *length, int flags)
{
    if (!is_on_fiber())
        return REAL(accept4)(fd, peer, length, flags);
    give_way_if_due();
    if (flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK) || !is_in_blocking_mode(fd) ||
        socket_option(fd, SO_ACCEPTCONN) != 1 || must_not_switch())
        return REAL(accept4)(fd, peer, length, flags);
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

/* Others may see the socket leave blocking mode, but have no use for one that is not connected. */
static ssize_t connect_without_waiting(struct system_call *connect, int fd)
{
    const long flags = RAW(SYS_fcntl, fd, F_GETFL);
    if (flags < 0)
        return flags;
    (void)RAW(SYS_fcntl, fd, F_SETFL, flags | O_NONBLOCK);
    const ssize_t result = make_system_call(connect, 0);
    (void)RAW(SYS_fcntl, fd, F_SETFL, flags);
    return result;
}

static bool is_under_way(ssize_t result)
{
    return result == -EINPROGRESS || result == -EALREADY;
}

/* Leaves the socket as a connect that waits does: connected, or free for another. */
static ssize_t take_outcome(struct system_call *connect, int fd)
{
    const int events = poll_now(fd, POLLOUT);
    if (!events)
        return -EAGAIN;
    /* After a shutdown, the same call again would begin a new connection. */
    const int error = events & POLLERR ? socket_option(fd, SO_ERROR) : 0;
    if (error > 0) {
        const struct sockaddr nobody = {.sa_family = AF_UNSPEC};
        (void)RAW(SYS_connect, fd, &nobody, sizeof nobody);
        return -error;
    }
    const ssize_t result = connect_without_waiting(connect, fd);
    return is_under_way(result) ? -EAGAIN : result == -EISCONN ? 0 : result;
}

static ssize_t attempt_connect(struct call *call, int fd, bool may_block)
{
    struct connecting *const connecting = (struct connecting *)call;
    connecting->connect.words[0] = fd;
    if (may_block)
        return make_system_call(&connecting->connect, 0);
    if (connecting->at_timeout == 0)
        connecting->at_timeout = connect_without_waiting(&connecting->connect, fd);
    /* Any other first result is the caller's to deal with. */
    return is_under_way(connecting->at_timeout) ? take_outcome(&connecting->connect, fd) : 0;
}

INTERPOSED int connect(int fd, __CONST_SOCKADDR_ARG peer, socklen_t length)
{
    if (!is_on_fiber() || !is_in_blocking_mode(fd) || socket_option(fd, SO_TYPE) == SOCK_DGRAM ||
        must_not_switch())
        return REAL(connect)(fd, peer, length);
    struct connecting connecting = {{.fd = fd, .writes = true, .attempt = attempt_connect},
                                    *SYSTEM_CALL(SYS_connect, fd, peer.__sockaddr__, length),
                                    0};
    ssize_t result = call_run_until(&connecting.call, socket_deadline(fd, true));
    /* A Unix listener's queue is full, and no event says when it has room. */
    if (connecting.at_timeout == -EAGAIN)
        result = call_offload(&connecting.call);
    else if (result == -EAGAIN || !is_under_way(connecting.at_timeout))
        result = connecting.at_timeout;
    return (int)with_errno(result);
}
