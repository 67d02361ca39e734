/* poll, select and epoll_wait. The kernel gives every answer; twill only says when to ask again. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "call.h"

/* The same on every architecture. Headers before Linux 5.11 lack it. */
enum { SYSCALL_EPOLL_PWAIT2 = 441, SELECT_SETS = 3, ENTRIES_ON_STACK = 16 };

/* One of those calls, with no timeout of its own. */
struct polling {
    struct bridge_retry retry;
    struct system_call ask;
    fd_set *sets[SELECT_SETS]; /* a select's, which each answer overwrites */
};

static const short events_of_set[SELECT_SETS] = {POLLIN, POLLOUT, POLLPRI};

static void refill_sets(const struct polling *polling)
{
    for (nfds_t i = 0; i < polling->retry.n; i++) {
        const struct pollfd *const entry = &polling->retry.fds[i];
        for (size_t set = 0; set < SELECT_SETS; set++) {
            if (polling->sets[set] && entry->events & events_of_set[set])
                FD_SET((unsigned)entry->fd, polling->sets[set]);
        }
    }
}

static ssize_t ask(struct bridge_retry *retry, int fd)
{
    struct polling *const polling = (struct polling *)retry;
    if (retry->keeps_file)
        polling->ask.words[0] = fd;
    if (polling->ask.number == SYS_pselect6)
        refill_sets(polling);
    ssize_t count;
    while ((count = make_system_call(&polling->ask, 0)) == -EINTR) {
    }
    return count == 0 ? -EAGAIN : count;
}

static int ask_until_ready(struct polling *polling)
{
    struct bridge_retry *const retry = &polling->retry;
    retry->attempt = ask;
    retry->edges = BRIDGE.count_edges(retry->fds, retry->n);
    ssize_t count = ask(retry, retry->keeps_file ? retry->fds->fd : -1);
    if (count == -EAGAIN)
        count = BRIDGE.retry(retry);
    give_way_if_due();
    return count == -EAGAIN ? 0 : (int)with_errno(count);
}

/* A call with a signal mask, which only a thread that blocks in it can keep. */
struct masked {
    struct system_call call;
    uint64_t mask; /* `call` points to it */
};

static ssize_t wait_under_mask(void *arg, int stop_signal)
{
    struct masked *const masked = arg;
    if (stop_signal)
        masked->mask &= ~(UINT64_C(1) << (stop_signal - 1));
    return make_system_call(&masked->call, 0);
}

static int offload_masked(struct masked *masked, const sigset_t *mask)
{
    /* A signal that is pending for this thread alone would not interrupt a helper. */
    if (mask) {
        memcpy(&masked->mask, mask, sizeof masked->mask);
        if (RAW(SYS_ppoll, NULL, 0, &(struct timespec){0}, mask, sizeof masked->mask) == -EINTR)
            return (int)with_errno(-EINTR);
    }
    return (int)with_errno(BRIDGE.offload(JOB_THAT_STOPS, wait_under_mask, masked));
}

/* With no timeout, NULL. One that is zero or wrong is left to the C library. */
static bool may_wait(const struct timespec *timeout)
{
    return (!timeout || (timespec_is_valid(timeout) && timespec_to_ns(timeout) > 0)) &&
           is_on_fiber() && !must_not_switch();
}

static twill_time deadline_after(const struct timespec *timeout)
{
    return timeout ? twill_after(timespec_to_ns(timeout)) : TWILL_FOREVER;
}

#define TIMEOUT_OF_MS(ms) \
    ((ms) < 0 ? NULL : &(struct timespec){(ms) / 1000, (long)((ms) % 1000) * TWILL_MS})

/* The kernel writes the time that is left into a timeout. */
#define COPY_OF(timeout) \
    ((timeout) ? &(struct timespec){(timeout)->tv_sec, (timeout)->tv_nsec} : NULL)

/* A loop that asks without waiting must still let the other fibers run. */
static int after_giving_way(int result)
{
    if (is_on_fiber())
        give_way_if_due();
    return result;
}

static int poll_on_fiber(struct pollfd *fds, nfds_t n, const struct timespec *timeout)
{
    struct timespec zero = {0};
    struct polling polling = {.retry = {.fds = fds, .n = n, .deadline = deadline_after(timeout)},
                              .ask = *SYSTEM_CALL(SYS_ppoll, fds, n, &zero)};
    /* The kernel refuses these, and we must not read them first. */
    if ((!fds && n > 0) || n > INT32_MAX)
        return (int)with_errno(make_system_call(&polling.ask, 0));
    return ask_until_ready(&polling);
}

INTERPOSED int poll(struct pollfd *fds, nfds_t n, int ms)
{
    const struct timespec *const timeout = TIMEOUT_OF_MS(ms);
    return may_wait(timeout) ? poll_on_fiber(fds, n, timeout)
                             : after_giving_way(REAL(poll)(fds, n, ms));
}

INTERPOSED int ppoll(struct pollfd *fds, nfds_t n, const struct timespec *timeout,
                     const sigset_t *mask)
{
    if (!may_wait(timeout))
        return after_giving_way(REAL(ppoll)(fds, n, timeout, mask));
    if (!mask)
        return poll_on_fiber(fds, n, timeout);
    struct masked masked = {
        *SYSTEM_CALL(SYS_ppoll, fds, n, COPY_OF(timeout), &masked.mask, sizeof masked.mask), 0};
    return offload_masked(&masked, mask);
}

INTERPOSED int __poll_chk(struct pollfd *fds, nfds_t n, int ms, size_t room)
{
    if (n > room / sizeof *fds)
        __chk_fail();
    return poll(fds, n, ms);
}

INTERPOSED int __ppoll_chk(struct pollfd *fds, nfds_t n, const struct timespec *timeout,
                           const sigset_t *mask, size_t room)
{
    if (n > room / sizeof *fds)
        __chk_fail();
    return ppoll(fds, n, timeout, mask);
}

/* Returns how many descriptors the sets have, and lists them unless `entries` is NULL. */
static nfds_t list_sets(struct pollfd *entries, int end, fd_set *const sets[])
{
    nfds_t count = 0;
    for (int fd = 0; fd < end; fd++) {
        int events = 0;
        for (size_t set = 0; set < SELECT_SETS; set++)
            events |= sets[set] && FD_ISSET((unsigned)fd, sets[set]) ? events_of_set[set] : 0;
        if (events && entries)
            entries[count] = (struct pollfd){.fd = fd, .events = (short)events};
        count += events != 0;
    }
    return count;
}

static int select_on_fiber(int end, fd_set *reads, fd_set *writes, fd_set *others,
                           const struct timespec *timeout, const sigset_t *mask)
{
    /* Only the kernel knows how much of a larger set it is going to read. */
    if (mask || end > FD_SETSIZE) {
        struct masked masked = {0};
        const uintptr_t mask_and_size[] = {mask ? (uintptr_t)&masked.mask : 0, sizeof masked.mask};
        masked.call =
            *SYSTEM_CALL(SYS_pselect6, end, reads, writes, others, COPY_OF(timeout), mask_and_size);
        return offload_masked(&masked, mask);
    }
    struct timespec zero = {0};
    struct polling polling = {.retry.deadline = deadline_after(timeout),
                              .ask = *SYSTEM_CALL(SYS_pselect6, end, reads, writes, others, &zero),
                              .sets = {reads, writes, others}};
    struct pollfd on_stack[ENTRIES_ON_STACK];
    const nfds_t room = list_sets(NULL, end, polling.sets);
    struct pollfd *const entries =
        room <= ENTRIES_ON_STACK ? on_stack : malloc(room * sizeof *entries);
    if (!entries)
        return -1;
    polling.retry.fds = entries;
    polling.retry.n = list_sets(entries, end, polling.sets);
    const int count = ask_until_ready(&polling);
    if (count < 0)
        refill_sets(&polling);
    if (entries != on_stack)
        free(entries);
    return count;
}

INTERPOSED int pselect(int end, fd_set *reads, fd_set *writes, fd_set *others,
                       const struct timespec *timeout, const sigset_t *mask)
{
    return may_wait(timeout)
               ? select_on_fiber(end, reads, writes, others, timeout, mask)
               : after_giving_way(REAL(pselect)(end, reads, writes, others, timeout, mask));
}

INTERPOSED int select(int end, fd_set *reads, fd_set *writes, fd_set *others, struct timeval *left)
{
    const long us_in_sec = TWILL_SEC / TWILL_US;
    const bool is_valid = !left || (left->tv_sec >= 0 && left->tv_usec >= 0);
    struct timespec span = {0};
    /* It takes any number of microseconds. */
    if (left && is_valid &&
        __builtin_add_overflow(left->tv_sec, left->tv_usec / us_in_sec, &span.tv_sec))
        span.tv_sec = left->tv_sec;
    span.tv_nsec = left && is_valid ? left->tv_usec % us_in_sec * TWILL_US : 0;
    const struct timespec *const timeout = left ? &span : NULL;
    if (!may_wait(timeout))
        return after_giving_way(REAL(select)(end, reads, writes, others, left));
    const twill_time deadline = deadline_after(timeout);
    const int count = select_on_fiber(end, reads, writes, others, timeout, NULL);
    if (left && deadline != TWILL_FOREVER) {
        span = time_left_until(deadline);
        *left = (struct timeval){span.tv_sec, span.tv_nsec / TWILL_US};
    }
    return count;
}

static int epoll_on_fiber(int set, struct epoll_event *events, int room,
                          const struct timespec *timeout)
{
    struct polling polling = {.retry = {.fds = &(struct pollfd){.fd = set, .events = POLLIN},
                                        .n = 1,
                                        .keeps_file = true,
                                        .deadline = deadline_after(timeout)},
                              .ask = *SYSTEM_CALL(SYS_epoll_pwait, set, events, room, 0)};
    return ask_until_ready(&polling);
}

INTERPOSED int epoll_pwait(int set, struct epoll_event *events, int room, int ms,
                           const sigset_t *mask)
{
    const struct timespec *const timeout = TIMEOUT_OF_MS(ms);
    if (!may_wait(timeout))
        return after_giving_way(REAL(epoll_pwait)(set, events, room, ms, mask));
    if (!mask)
        return epoll_on_fiber(set, events, room, timeout);
    struct masked masked = {
        *SYSTEM_CALL(SYS_epoll_pwait, set, events, room, ms, &masked.mask, sizeof masked.mask), 0};
    return offload_masked(&masked, mask);
}

INTERPOSED int epoll_wait(int set, struct epoll_event *events, int room, int ms)
{
    return epoll_pwait(set, events, room, ms, NULL);
}

/* The C library has it only from version 2.35. */
INTERPOSED int epoll_pwait2(int set, struct epoll_event *events, int room,
                            const struct timespec *timeout, const sigset_t *mask)
{
    if (!may_wait(timeout))
        return after_giving_way((int)with_errno(
            RAW(SYSCALL_EPOLL_PWAIT2, set, events, room, timeout, mask, sizeof(uint64_t))));
    if (!mask)
        return epoll_on_fiber(set, events, room, timeout);
    struct masked masked = {*SYSTEM_CALL(SYSCALL_EPOLL_PWAIT2, set, events, room, timeout,
                                         &masked.mask, sizeof masked.mask),
                            0};
    return offload_masked(&masked, mask);
}
