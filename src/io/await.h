/* The waits of a call on a handle. An abort of the handle ends each of them with -EBADF. */
#ifndef TWILL_IO_AWAIT_H
#define TWILL_IO_AWAIT_H

#include "io/handle.h"

/*
 * Waits until a side has had more edges than `edges`, which was read before the system call that
 * gave -EAGAIN. Returns 0 to try again, or an error. An abort of `other`, if any, ends the wait
 * too.
 */
int io_await(twill_io *io, enum io_side side, uint64_t edges, twill_io *other, twill_time deadline);

enum { IO_NOTIFIED = 1 };

/*
 * wait_block, for a wait that is prepared for something other than io, which may be NULL. It gives
 * IO_NOTIFIED if readiness_wake_all ended the wait, and that was not for an abort.
 */
int io_block(twill_io *io, twill_time deadline);

/* Sleeps before another try. Returns 0 by `until`, or an error. io may be NULL. */
int io_sleep_until(twill_io *io, twill_time until, twill_time deadline);

/*
 * The same, for longer each time; *sleeps starts at 0. It is for what no event announces, such as
 * room in the queue of a Unix socket's peer.
 */
int io_back_off(twill_io *io, unsigned *sleeps, twill_time deadline);

#endif
