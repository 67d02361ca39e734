/* Waiting for descriptors that have no handle. */
#ifndef TWILL_IO_POLL_H
#define TWILL_IO_POLL_H

#include "io/handle.h"

/* twill_poll after wait_enter. `kind` and `object` are what reports say it waits for. */
int poll_until(struct pollfd *fds, nfds_t n, enum wait_kind kind, const void *object,
               twill_time deadline);

static inline uint32_t poll_events_of(const struct pollfd *entry)
{
    return (uint16_t)entry->events | FAULT_EVENTS;
}

/* The same for input on one descriptor. Returns 0 or an error. */
static inline int poll_for_input(int fd, enum wait_kind kind, const void *object,
                                 twill_time deadline)
{
    const int ready =
        poll_until(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, kind, object, deadline);
    return MIN(ready, 0);
}

#endif
