/* Seeing to it that somebody polls a descriptor while the caller waits for it. Nothing switches. */
#ifndef TWILL_IO_REACTOR_EPOLL_WATCH_H
#define TWILL_IO_REACTOR_EPOLL_WATCH_H

#include "io/handle.h"
#include "io/reactor/epoll/event_set.h"

struct watch {
    struct readiness *readiness;
    struct readiness_waiter waiter; /* for the caller to enlist */
    struct event_set *set;          /* NULL if there is nothing to poll */
    int borrowed_fd;                /* or -1 */
    bool has_stand_in;
};

/* The descriptor joins the caller's epoll set, and stays there until it is closed. */
int watch_handle(struct watch *watch, const twill_io *io);
/* For a descriptor that is not twill's to keep track of. It leaves the set with the last watch. */
int watch_borrowed(struct watch *watch, int fd);
/* After either has succeeded. */
void watch_end(struct watch *watch);

/* Before the handle's descriptor is closed. */
void watch_forget(const twill_io *io);

#endif
