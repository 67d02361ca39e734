#include "io/await.h"

#include "base/tuning.h"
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
