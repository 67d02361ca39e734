/*
 * twill_flock. Nothing announces that a lock is free, and a thread that waits in flock(2) can be
 * called back only by a signal. So a waiter tries, sleeps and tries again. It then holds no thread,
 * and no lock can arrive after it has given up.
 */
#include <sys/file.h>

#include <twill/fiber.h>

#include "io/await.h"
#include "io/environment.h"
#include "io/file/route.h"
#include "os/clock.h"

#define FIRST_PAUSE (100 * TWILL_US)
#define LONGEST_PAUSE (10 * TWILL_MS)
/* A crowd pauses for longer, so that all its tries together are this far apart. */
#define PAUSE_FOR_EACH_WAITER (200 * TWILL_US)

/* In this process, outside simulations. */
static ATOMIC(int) waiters;

static int try_lock(twill_io *io, int kind, twill_time deadline)
{
    const struct file_request request = {FILE_LOCK, .flags = kind};
    const int error = (int)route_to_file(io, &request, deadline);
    if (!error || error == -EWOULDBLOCK)
        store_relaxed(&io->has_shared_lock, !error && kind == LOCK_SH);
    return error;
}

static int try_lock_regardless(twill_io *io, int kind, twill_time deadline)
{
    twill_shield();
    const int error = try_lock(io, kind, deadline == TWILL_NOWAIT ? deadline : TWILL_FOREVER);
    twill_unshield();
    return error;
}

static int keep_trying(twill_io *io, int kind, twill_time deadline)
{
    const int counted = !io_environment()->hides_kernel;
    fetch_add(&waiters, counted, RELAXED);
    int error = -EWOULDBLOCK;
    for (int64_t pause = FIRST_PAUSE; error == -EWOULDBLOCK; pause *= 2) {
        const int64_t crowd_pause = PAUSE_FOR_EACH_WAITER * counted * load_relaxed(&waiters);
        pause = MIN(pause, MAX(LONGEST_PAUSE, crowd_pause));
        /* Waiters that began together must not keep trying together. */
        const int64_t length = pause / 2 + (int64_t)(io_random() % (uint64_t)pause);
        if (!(error = io_sleep_until(io, clock_now() + length, deadline)))
            error = try_lock(io, kind, deadline);
    }
    fetch_sub(&waiters, counted, RELAXED);
    return error;
}

static int lock(twill_io *io, int kind, bool may_wait, twill_time deadline)
{
    const bool was_shared = load_relaxed(&io->has_shared_lock);
    int error = try_lock(io, kind, deadline);
    if (error != -EWOULDBLOCK)
        return error;
    if (may_wait)
        error = keep_trying(io, kind, deadline);
    /* The kernel has dropped the old lock. */
    if (error && error != -EBADF && was_shared && try_lock_regardless(io, LOCK_SH, deadline)) {
        wait_put_back(wait_self(), error);
        return -ENOLCK;
    }
    return error;
}

int twill_flock(twill_io *io, int operation, twill_time deadline)
{
    const int kind = operation & ~LOCK_NB;
    if (!io || (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN))
        return -EINVAL;
    /* It may be closed between two tries. */
    io_ref(io);
    const int error = kind == LOCK_UN ? try_lock_regardless(io, kind, deadline)
                                      : lock(io, kind, !(operation & LOCK_NB), deadline);
    io_unref(io);
    return error;
}
