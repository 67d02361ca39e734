#include "io/await.h"

#include "core/tuning.h"
#include "io/reactor/epoll/watch.h"
#include "os/clock.h"

int io_block(twill_io *io, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    if (!io)
        return wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    struct readiness_waiter on_abort;
    int error = -EBADF;
    readiness_add_waiter(io->readiness, &on_abort, 0, self);
    if (!io_is_aborted(io) || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    readiness_remove_waiter(io->readiness, &on_abort);
    if (error || !on_abort.is_woken)
        return error;
    return io_is_aborted(io) ? -EBADF : IO_NOTIFIED;
}

HOT int io_await(twill_io *io, enum io_side side, uint64_t edges, twill_io *other,
                 twill_time deadline)
{
    if (unlikely(deadline == TWILL_NOWAIT))
        return -ETIMEDOUT;
    struct readiness *const readiness = io->readiness;
    struct watch watch;
    int error = watch_owned(&watch, io->fd, readiness);
    if (unlikely(error))
        return error;
    struct twill_fiber *const self = wait_self();
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, side == SIDE_READ ? WAIT_READABLE : WAIT_WRITABLE, io);
    readiness_add_waiter(readiness, &watch.waiter, events_of_side(side), self);
    const bool has_changed = readiness_edges(readiness, side) != edges || io_is_aborted(io);
    if (likely(!has_changed) || !wait_withdraw(self))
        error = unlikely(other) ? io_block(other, deadline)
                                : wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    readiness_remove_waiter(readiness, &watch.waiter);
    watch_end(&watch);
    if (likely(!io_is_aborted(io) && !(other && io_is_aborted(other))))
        return MIN(error, 0);
    wait_put_back(self, error);
    return -EBADF;
}

int io_sleep_until(twill_io *io, twill_time until, twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    wait_prepare(wait_self(), WAIT_UNTIL_SIGNALLED, WAIT_SLEEP, NULL);
    const int error = io_block(io, MIN(until, deadline));
    if (error < 0 && (error != -ETIMEDOUT || until >= deadline))
        return error;
    return io && io_is_aborted(io) ? -EBADF : 0;
}

int io_back_off(twill_io *io, unsigned *sleeps, twill_time deadline)
{
    const int64_t length = IO_FIRST_BACKOFF << *sleeps;
    *sleeps = MIN(*sleeps + 1, IO_BACKOFF_DOUBLINGS);
    return io_sleep_until(io, clock_now() + length, deadline);
}
