/* Waiting for descriptors that have no handle, and for things that give no sign when they change.
 */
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

/*
 * Sleeps before another try, and returns 0 at `until`. The deadline, a signal, or an abort of io,
 * which may be NULL, ends it sooner with an error.
 */
int poll_pause(twill_io *io, twill_time until, twill_time deadline);

/*
 * The same, for longer each time; *pauses starts at 0. It is for a Unix socket whose peer's queue
 * is full, since Linux tells only a blocking caller when there is room.
 */
int poll_back_off(twill_io *io, unsigned *pauses, twill_time deadline);

#endif
