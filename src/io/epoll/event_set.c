/*
 * The calls here go round the C library's wrappers. A program's ThreadSanitizer follows descriptors
 * through those, and cannot see what orders twill's use of its own.
 */
#include "io/epoll/event_set.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fiber/tools.h"
#include "os/clock.h"
#include "os/system.h"

/* The same on every architecture. Headers before Linux 5.11 lack it. */
enum { SYSCALL_EPOLL_PWAIT2 = 441 };
enum { EVENTS_AT_ONCE = 256 };

/* An event's data is one of these, or a readiness record's address. */
#define BELL ((uint64_t)0)
#define SOURCE_TAG ((uint64_t)1)

#define EVERY_EVENT                                                                         \
    (EPOLLIN | EPOLLOUT | EPOLLPRI | EPOLLRDHUP | EPOLLRDNORM | EPOLLRDBAND | EPOLLWRNORM | \
     EPOLLWRBAND)

/* The kernel's, and a whole word: syscall() does not widen an int. */
#define SIGNAL_MASK_SIZE ((size_t)NSIG / 8)

static ATOMIC(uint64_t) last_id;
static ATOMIC(bool) lacks_pwait2;

static int add(struct event_set *set, int fd, uint32_t events, uint64_t data)
{
    struct epoll_event event = {.events = events, .data.u64 = data};
    return (int)SYSTEM(syscall(SYS_epoll_ctl, set->epoll_fd, EPOLL_CTL_ADD, fd, &event));
}

int event_set_open(struct event_set *set)
{
    set->id = fetch_add(&last_id, 1, RELAXED) + 1;
    set->bell_fd = -1;
    if ((set->epoll_fd = (int)SYSTEM(syscall(SYS_epoll_create1, EPOLL_CLOEXEC))) < 0)
        return set->epoll_fd;
    if ((set->bell_fd = (int)SYSTEM(syscall(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK))) < 0)
        return set->bell_fd;
    /* Level-triggered, so that a poll which does not wait cannot use up another's interrupt. */
    return add(set, set->bell_fd, EPOLLIN, BELL);
}

void event_set_close(struct event_set *set)
{
    if (set->bell_fd >= 0)
        (void)SYSTEM_ONCE(syscall(SYS_close, set->bell_fd));
    if (set->epoll_fd >= 0)
        (void)SYSTEM_ONCE(syscall(SYS_close, set->epoll_fd));
}

int event_set_add(struct event_set *set, int fd, struct readiness *readiness)
{
    const int error = add(set, fd, EVERY_EVENT | EPOLLET, (uintptr_t)readiness);
    return error == -EEXIST ? 0 : error;
}

int event_set_add_source(struct event_set *set, int fd, struct event_source *source)
{
    /* Pairs with dispatch. The kernel orders the two as well, but not in C's eyes. */
    fetch_add(&set->sources, 1, RELEASE);
    return add(set, fd, EPOLLIN, (uintptr_t)source | SOURCE_TAG);
}

void event_set_remove(struct event_set *set, int fd)
{
    struct epoll_event unused = {0};
    (void)SYSTEM(syscall(SYS_epoll_ctl, set->epoll_fd, EPOLL_CTL_DEL, fd, &unused));
}

void event_set_interrupt(struct event_set *set)
{
    const uint64_t one = 1;
    (void)SYSTEM(syscall(SYS_write, set->bell_fd, &one, sizeof one));
}

static ssize_t collect(struct event_set *set, struct epoll_event *events, int timeout_ms)
{
    return SYSTEM_ONCE(syscall(SYS_epoll_pwait, set->epoll_fd, events, EVENTS_AT_ONCE, timeout_ms,
                               NULL, SIGNAL_MASK_SIZE));
}

static ssize_t collect_within(struct event_set *set, struct epoll_event *events, int64_t ns)
{
    struct timespec timeout = clock_to_timespec(ns);
    /* Valgrind 3.19 does not know this call, and prints a warning. */
    if (!load_relaxed(&lacks_pwait2) && !tools_include_valgrind()) {
        const ssize_t count =
            SYSTEM_ONCE(syscall(SYSCALL_EPOLL_PWAIT2, set->epoll_fd, events, EVENTS_AT_ONCE,
                                &timeout, NULL, SIGNAL_MASK_SIZE));
        /* Some seccomp filters answer a call that they do not know with EPERM. */
        if (count != -ENOSYS && count != -EPERM)
            return count;
        store_relaxed(&lacks_pwait2, true);
    }
    /* epoll_wait counts in milliseconds, but the set can itself be polled, with a finer timeout. */
    struct pollfd whole_set = {.fd = set->epoll_fd, .events = POLLIN};
    const ssize_t ready =
        SYSTEM_ONCE(syscall(SYS_ppoll, &whole_set, 1UL, &timeout, NULL, SIGNAL_MASK_SIZE));
    return ready > 0 ? collect(set, events, 0) : 0;
}

static void dispatch(struct event_set *set, const struct epoll_event *event, bool may_wait)
{
    const uint64_t data = event->data.u64;
    if (data & SOURCE_TAG) {
        struct event_source *const source = (struct event_source *)(uintptr_t)(data - SOURCE_TAG);
        /* Pairs with event_set_add_source. */
        (void)load_acquire(&set->sources);
        source->serve(source);
    } else if (data != BELL) {
        readiness_publish((struct readiness *)(uintptr_t)data, event->events);
    } else if (may_wait) {
        uint64_t rings;
        (void)SYSTEM(syscall(SYS_read, set->bell_fd, &rings, sizeof rings));
    }
}

void event_set_poll(struct event_set *set, twill_time deadline)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    ssize_t count;
    if (deadline == TWILL_NOWAIT || deadline == TWILL_FOREVER) {
        count = collect(set, events, deadline == TWILL_NOWAIT ? 0 : -1);
    } else {
        const twill_time now = clock_now();
        count = collect_within(set, events, deadline > now ? deadline - now : 0);
    }
    fetch_add(&set->polls, 1, RELAXED);
    if (count > 0)
        fetch_add(&set->events, (uint64_t)count, RELAXED);
    for (ssize_t i = 0; i < count; i++)
        dispatch(set, &events[i], deadline != TWILL_NOWAIT);
}
