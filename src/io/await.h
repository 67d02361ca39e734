/* The waits of a call on a handle. An abort of the handle ends each of them with -EBADF. */
#ifndef TWILL_IO_AWAIT_H
#define TWILL_IO_AWAIT_H

#include "io/handle.h"
#include "io/reactor/epoll/watch.h"

enum { IO_NOTIFIED = 1 };

/*
 * wait_block, for a wait that is prepared for something other than io, which may be NULL. It gives
 * IO_NOTIFIED if readiness_wake_all ended the wait, and that was not for an abort.
 */
int io_block(twill_io *io, twill_time deadline);

/* The poller may be behind, so a caller that is not going to wait for it has to ask the kernel. */
static ALWAYS_INLINE bool io_trusts_poller(twill_time deadline)
{
    const struct twill_fiber *const self = wait_self();
    return deadline != TWILL_NOWAIT && !fiber_is_thread(self) && !wait_is_signalled(self);
}

/*
 * Waits until the side that `kind` needs has had more edges than `edges`, which was read before the
 * system call that gave -EAGAIN. Returns 0 to try again, or an error. An abort of `other`, if any,
 * ends the wait too.
 */
static ALWAYS_INLINE int io_await(twill_io *io, enum wait_kind kind, uint64_t edges,
                                  twill_io *other, twill_time deadline)
{
    if (unlikely(deadline == TWILL_NOWAIT))
        return -ETIMEDOUT;
    const enum io_side side = kind == WAIT_WRITABLE ? SIDE_WRITE : SIDE_READ;
    struct readiness *const readiness = io->readiness;
    struct watch watch;
    int error = watch_owned(&watch, io->fd, readiness);
    if (unlikely(error))
        return error;
    struct worker *const worker = this_worker();
    struct twill_fiber *const self = wait_self_on(worker);
    wait_prepare_on(worker, self, WAIT_UNTIL_SIGNALLED, kind, io);
    readiness_add_waiter(readiness, &watch.waiter, events_of_side(side), self);
    /* Pairs with the fence in verdict_signal: we see the signal, or its sender sees our wait. */
    fence_seq_cst();
    const bool has_changed = readiness_edges(readiness, side) != edges || io_is_aborted(io);
    if (likely(!has_changed) || !wait_withdraw(self))
        error = other ? io_block(other, deadline)
                      : wait_block_fenced(worker, self, WAIT_UNTIL_SIGNALLED, deadline);
    readiness_remove_waiter(readiness, &watch.waiter);
    watch_end(&watch);
    if (likely(!io_is_aborted(io) && !(other && io_is_aborted(other))))
        return MIN(error, 0);
    wait_put_back(self, error);
    return -EBADF;
}

/* Sleeps before another try. Returns 0 by `until`, or an error. io may be NULL. */
int io_sleep_until(twill_io *io, twill_time until, twill_time deadline);

/*
 * The same, for longer each time; *sleeps starts at 0. It is for what no event announces, such as
 * room in the queue of a Unix socket's peer.
 */
int io_back_off(twill_io *io, unsigned *sleeps, twill_time deadline);

#endif
