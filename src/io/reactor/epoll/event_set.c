/*
 * The calls here bypass the C library's wrappers. A program's ThreadSanitizer follows descriptors
 * through those, and cannot see what orders twill's use of its own.
 */
#include "io/reactor/epoll/event_set.h"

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

/* An event's data is one of these, or a readiness record's address. */
#define INTERRUPT_TAG ((uint64_t)0)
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
    set->interrupt_fd = -1;
    if ((set->epoll_fd = (int)SYSTEM(syscall(SYS_epoll_create1, EPOLL_CLOEXEC))) < 0)
        return set->epoll_fd;
    if ((set->interrupt_fd = (int)SYSTEM(syscall(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK))) < 0)
        return set->interrupt_fd;
    /* Level-triggered, so that a poll which does not wait cannot use up another's interrupt. */
    return add(set, set->interrupt_fd, EPOLLIN, INTERRUPT_TAG);
}

void event_set_close(struct event_set *set)
{
    if (set->interrupt_fd >= 0)
        (void)SYSTEM_ONCE(syscall(SYS_close, set->interrupt_fd));
    if (set->epoll_fd >= 0)
        (void)SYSTEM_ONCE(syscall(SYS_close, set->epoll_fd));
}

int event_set_add(struct event_set *set, int fd, struct readiness *readiness)
{
    const int error = add(set, fd, EVERY_EVENT | EPOLLET, (uintptr_t)readiness);
    return error == -EEXIST ? 0 : error;
}

int event_set_add_source(struct event_set *set, int fd, uint32_t events,
                         struct event_source *source)
{
    /* Pairs with serve_own. The kernel orders the two too, but the C memory model cannot tell. */
    fetch_add(&set->sources, 1, RELEASE);
    return add(set, fd, events, (uintptr_t)source | SOURCE_TAG);
}

void event_set_remove(struct event_set *set, int fd)
{
    struct epoll_event unused = {0};
    (void)SYSTEM(syscall(SYS_epoll_ctl, set->epoll_fd, EPOLL_CTL_DEL, fd, &unused));
}

void event_set_interrupt(struct event_set *set)
{
    const uint64_t one = 1;
    (void)SYSTEM(syscall(SYS_write, set->interrupt_fd, &one, sizeof one));
}

static ssize_t collect(struct event_set *set, struct epoll_event *events, int room, int timeout_ms)
{
    return SYSTEM_RAW_ONCE(SYS_epoll_pwait, set->epoll_fd, events, room, timeout_ms, NULL,
                           SIGNAL_MASK_SIZE);
}

static bool await_events(const struct event_set *set, struct timespec timeout)
{
    struct pollfd whole_set = {.fd = set->epoll_fd, .events = POLLIN};
    return SYSTEM_ONCE(syscall(SYS_ppoll, &whole_set, 1UL, &timeout, NULL, SIGNAL_MASK_SIZE)) > 0;
}

bool event_set_has_events(const struct event_set *set)
{
    return await_events(set, (struct timespec){0});
}

static ssize_t collect_within(struct event_set *set, struct epoll_event *events, int room,
                              int64_t ns)
{
    struct timespec timeout = clock_to_timespec(ns);
    /* Valgrind 3.19 does not know this call, and prints a warning. */
    if (!load_relaxed(&lacks_pwait2) && !tools_include_valgrind()) {
        const ssize_t count = SYSTEM_RAW_ONCE(SYSCALL_EPOLL_PWAIT2, set->epoll_fd, events, room,
                                              &timeout, NULL, SIGNAL_MASK_SIZE);
        /* Some seccomp filters answer a call that they do not know with EPERM. */
        if (count != -ENOSYS && count != -EPERM)
            return count;
        store_relaxed(&lacks_pwait2, true);
    }
    /* epoll_wait counts in milliseconds, but the set can itself be polled, with a finer timeout. */
    return await_events(set, timeout) ? collect(set, events, room, 0) : 0;
}

/* NULL for an event of twill's own. */
static struct readiness *readiness_in(const struct epoll_event *event)
{
    const uint64_t data = event->data.u64;
    return data & SOURCE_TAG ? NULL : (struct readiness *)(uintptr_t)data;
}

static NOINLINE void serve_own(struct event_set *set, uint64_t data, bool may_wait)
{
    if (data != INTERRUPT_TAG) {
        struct event_source *const source = (struct event_source *)(uintptr_t)(data - SOURCE_TAG);
        /* Pairs with event_set_add_source. */
        (void)load_acquire(&set->sources);
        source->serve(source);
    } else if (may_wait) {
        uint64_t count;
        (void)SYSTEM(syscall(SYS_read, set->interrupt_fd, &count, sizeof count));
    }
}

/*
 * With many connections, each one's memory is out of cache. Cache misses cannot overlap across a
 * locked instruction, so the prefetches have passes of their own.
 */
static void dispatch(struct event_set *set, const struct epoll_event *events, size_t count,
                     bool may_wait)
{
    for (size_t i = 0; i < count; i++) {
        const struct readiness *const readiness = readiness_in(&events[i]);
        if (likely(readiness))
            readiness_prefetch(readiness);
    }
    struct list won = {NULL};
    for (size_t i = 0; i < count; i++) {
        struct readiness *const readiness = readiness_in(&events[i]);
        if (unlikely(!readiness))
            serve_own(set, events[i].data.u64, may_wait);
        else
            readiness_note(readiness, events[i].events, &won);
    }
    LIST_FOR_EACH (node, &won)
        fiber_prefetch(container_of(node, struct waiter, node)->fiber);
    wait_queue_resume(won);
}

/* True if it took `room` events. */
static HOT bool poll_once(struct event_set *set, twill_time deadline, int room)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    const bool may_wait = deadline != TWILL_NOWAIT;
    ssize_t count;
    if (!may_wait || deadline == TWILL_FOREVER) {
        count = collect(set, events, room, may_wait ? -1 : 0);
    } else {
        const twill_time now = clock_now();
        count = collect_within(set, events, room, deadline > now ? deadline - now : 0);
    }
    fetch_add(&set->polls, 1, RELAXED);
    if (count <= 0)
        return false;
    fetch_add(&set->events, (uint64_t)count, RELAXED);
    dispatch(set, events, (size_t)count, may_wait);
    return count == room;
}

HOT bool event_set_poll(struct event_set *set, twill_time deadline, size_t room)
{
    for (; room > 0; deadline = TWILL_NOWAIT) {
        const size_t part = MIN(room, EVENTS_AT_ONCE);
        if (!poll_once(set, deadline, (int)part))
            return false;
        room -= part;
    }
    return true;
}
