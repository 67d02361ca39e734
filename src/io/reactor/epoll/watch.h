/* Makes sure that somebody polls a descriptor while the caller waits for it. Nothing switches. */
#ifndef TWILL_IO_REACTOR_EPOLL_WATCH_H
#define TWILL_IO_REACTOR_EPOLL_WATCH_H

#include "io/reactor/poller.h"

struct watch {
    struct readiness *readiness;
    struct readiness_waiter waiter; /* for the caller to add */
    struct event_set *set;
    int borrowed_fd; /* or -1 */
    bool uses_poll_thread;
    bool stays; /* the caller may set it, to leave a borrowed descriptor in the set */
};

int watch_owned_slow(struct watch *watch, int fd);
void watch_end_slow(struct watch *watch);

/* For a handle's descriptor, or -1. It joins the caller's epoll set until it is closed. */
static ALWAYS_INLINE int watch_owned(struct watch *watch, int fd, struct readiness *readiness)
{
    watch->readiness = readiness;
    watch->borrowed_fd = -1;
    watch->uses_poll_thread = false;
    const struct scheduler *const scheduler = wait_self()->scheduler;
    if (likely(scheduler && load_relaxed(&readiness->member_of) == io_poller_of(scheduler)->set.id))
        return 0;
    return watch_owned_slow(watch, fd);
}

/* For a descriptor that has no handle. It leaves the set when its last watch ends. */
int watch_borrowed(struct watch *watch, int fd);

/* After one of these has succeeded. */
static ALWAYS_INLINE void watch_end(struct watch *watch)
{
    if (unlikely(watch->borrowed_fd >= 0 || watch->uses_poll_thread))
        watch_end_slow(watch);
}

/* Before a handle's descriptor is closed. */
void watch_forget(int fd, struct readiness *readiness, bool may_have_copies);

#endif
