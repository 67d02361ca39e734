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

#endif
