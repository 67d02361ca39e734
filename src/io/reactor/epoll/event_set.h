/* An epoll set, whose events go to the descriptors' readiness records. */
#ifndef TWILL_IO_REACTOR_EPOLL_EVENT_SET_H
#define TWILL_IO_REACTOR_EPOLL_EVENT_SET_H

#include "base/tuning.h"
#include "io/reactor/readiness.h"

struct event_set {
    uint64_t id; /* never 0, and never used again */
    int epoll_fd;
    int interrupt_fd; /* an eventfd */
    ATOMIC(uint32_t) sources;
    OWN_LINE ATOMIC(uint64_t) polls;
    ATOMIC(uint64_t) events;
};

/* A descriptor of twill's own, which is served at each of its events. */
struct event_source {
    void (*serve)(struct event_source *source);
};

int event_set_open(struct event_set *set);
/* Also after a failed open. */
void event_set_close(struct event_set *set);

/* Edge-triggered, for every event. Being in the set already is no error. */
int event_set_add(struct event_set *set, int fd, struct readiness *readiness);
int event_set_add_source(struct event_set *set, int fd, uint32_t events,
                         struct event_source *source);
void event_set_remove(struct event_set *set, int fd);

/* It takes none of them. */
bool event_set_has_events(const struct event_set *set);

/* These two keep the promises of `poll` and `interrupt` in core/hooks.h. */
bool event_set_poll(struct event_set *set, twill_time deadline, size_t room);
void event_set_interrupt(struct event_set *set);

#endif
