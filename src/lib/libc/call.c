#include "call.h"

#include <fcntl.h>
#include <sys/socket.h>

/* How long a call may hold its thread, if another has taken the input first. */
#define HOLD_LIMIT (100 * TWILL_US)

#define FIRST_PERIOD (8 * TWILL_MS)
#define LONGEST_PERIOD TWILL_SEC

/* Until a program shuts one down, no socket has to be asked about it. */
static atomic_bool has_shut_datagram_socket;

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

INTERPOSED int shutdown(int fd, int how)
{
    if (how != SHUT_WR && socket_option(fd, SO_TYPE) > SOCK_STREAM)
        atomic_store_explicit(&has_shut_datagram_socket, true, memory_order_relaxed);
    return REAL(shutdown)(fd, how);
}

/* A datagram socket that is shut down says so only to a call that would wait. */
static ssize_t attempt_now(struct call *call, int fd)
{
    const ssize_t result = call->attempt(call, fd, false);
    const bool is_shut = result == -EAGAIN && call->is_on_socket && !call->writes &&
                         atomic_load_explicit(&has_shut_datagram_socket, memory_order_relaxed) &&
                         poll_now(fd, POLLRDHUP) & POLLRDHUP;
    return is_shut ? call->attempt(call, fd, true) : result;
}

/* No event says that a full Unix socket has been shut down in one direction, so time has to. */
static twill_time end_of_wait(struct call *call)
{
    if (!call->is_waiting_unix_writer)
        return call->deadline;
    const twill_time next = twill_after(call->period);
    if (call->period < LONGEST_PERIOD)
        call->period *= 2;
    return next < call->deadline ? next : call->deadline;
}

static ssize_t attempt_again(struct bridge_retry *retry, int fd)
{
    struct call *const call = (struct call *)retry;
    retry->deadline = end_of_wait(call);
    return attempt_now(call, fd);
}

/* A deadline of 0 is the descriptor's own, and then its mode counts too. */
static ssize_t run(struct call *call, twill_time deadline)
{
    const struct pollfd entry = {.fd = call->fd, .events = call->writes ? POLLOUT : POLLIN};
    const uint64_t edges = BRIDGE.count_edges(&entry, 1);
    const ssize_t result = attempt_now(call, call->fd);
    if (result != -EAGAIN)
        return result;
    const long flags = deadline ? 0 : RAW(SYS_fcntl, call->fd, F_GETFL);
    if (flags < 0 || flags & O_NONBLOCK)
        return flags < 0 ? flags : result;
    if (must_not_switch())
        return call->attempt(call, call->fd, true);
    if (!deadline)
        deadline = call->is_on_socket ? socket_deadline(call->fd, call->writes) : TWILL_FOREVER;
    call->deadline = deadline;
    call->is_waiting_unix_writer =
        call->is_on_socket && call->writes && socket_option(call->fd, SO_DOMAIN) == AF_UNIX;
    call->period = FIRST_PERIOD;
    call->retry = (struct bridge_retry){&entry, 1, true, edges, end_of_wait(call), attempt_again};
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

ssize_t call_if_readable(int fd, struct system_call *call)
{
    ssize_t result = -EINTR;
    while (result == -EINTR && poll_now(fd, POLLIN))
        result = BRIDGE.call_briefly(make_system_call, call, HOLD_LIMIT);
    return result == -EINTR ? -EAGAIN : result;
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
