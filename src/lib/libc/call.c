#include "call.h"

#include <fcntl.h>
#include <sys/socket.h>

bool is_in_blocking_mode(int fd)
{
    const long flags = RAW(SYS_fcntl, fd, F_GETFL);
    return flags >= 0 && !(flags & O_NONBLOCK);
}

twill_time socket_deadline(int fd, bool writes)
{
    struct timeval timeout = {0};
    (void)RAW(SYS_getsockopt, fd, SOL_SOCKET, writes ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout,
              &(socklen_t){sizeof timeout});
    const int64_t ns = timespec_to_ns(&(struct timespec){timeout.tv_sec, timeout.tv_usec * 1000});
    return ns > 0 ? twill_after(ns) : TWILL_FOREVER;
}

int socket_option(int fd, int name)
{
    int value = 0;
    const long error =
        RAW(SYS_getsockopt, fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return error ? (int)error : value;
}

int poll_now(int fd, short events)
{
    struct pollfd entry = {.fd = fd, .events = events};
    while (RAW(SYS_ppoll, &entry, 1, &(struct timespec){0}) == -EINTR) {
    }
    return entry.revents;
}

static ssize_t attempt_again(struct bridge_retry *retry, int fd)
{
    struct call *const call = (struct call *)retry;
    return call->attempt(call, fd, false);
}

/* A deadline of 0 is the descriptor's own, and then its mode counts too. */
static ssize_t run(struct call *call, twill_time deadline)
{
    const struct pollfd entry = {.fd = call->fd, .events = call->writes ? POLLOUT : POLLIN};
    const uint64_t edges = BRIDGE.count_edges(&entry, 1);
    const ssize_t result = call->attempt(call, call->fd, false);
    if (result != -EAGAIN || (!deadline && !is_in_blocking_mode(call->fd)))
        return result;
    if (is_in_signal_handler())
        return call->attempt(call, call->fd, true);
    if (!deadline)
        deadline = call->is_on_socket ? socket_deadline(call->fd, call->writes) : TWILL_FOREVER;
    call->retry = (struct bridge_retry){&entry, 1, true, edges, deadline, attempt_again};
    const ssize_t last = BRIDGE.retry(&call->retry);
    call->retry.fds = NULL;
    return last;
}

ssize_t call_run(struct call *call)
{
    return run(call, 0);
}

ssize_t call_run_until(struct call *call, twill_time deadline)
{
    return run(call, deadline);
}

static ssize_t attempt_blocking(void *arg, int stop_signal)
{
    (void)stop_signal;
    struct call *const call = arg;
    return call->attempt(call, call->fd, true);
}

ssize_t call_offload(struct call *call)
{
    return is_in_blocking_mode(call->fd) ? offload(JOB_THAT_STOPS, attempt_blocking, call)
                                         : attempt_blocking(call, 0);
}
