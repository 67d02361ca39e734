#include "io/call.h"

#include "io/await.h"
#include "io/environment.h"

void io_call_detach(struct io_call *call)
{
    for (; call; call = call->partner) {
        DEBUG_ASSERT(!call->is_detached);
        if (call->has_lock)
            mutex_release(&call->io->locks[call->side]);
        call->has_lock = false;
        call->is_detached = true;
        io_ref(call->io);
        io_release(call->io);
    }
}

int io_call_reattach(struct io_call *call)
{
    for (; call; call = call->partner) {
        DEBUG_ASSERT(call->is_detached);
        if (!io_hold(call->io))
            return -EBADF;
        call->is_detached = false;
        io_unref(call->io);
    }
    return 0;
}

void io_call_on_pause(struct pause_hook *hook, int outcome)
{
    (void)outcome;
    /* Whatever ended the wait, its caller must not go on to look at the descriptor. */
    hook->fiber->outcome = WAIT_SET_ASIDE;
    struct io_call *const call = container_of(hook, struct io_call, hook);
    struct io_call *const writer = call->partner ? call->partner : call;
    if (writer->has_lock && writer->side == SIDE_WRITE && !writer->is_detached_writer) {
        writer->is_detached_writer = true;
        /* Releasing the lock publishes this to its next owner. */
        fetch_add(&writer->io->detached_writers, 1, RELAXED);
    }
    io_call_detach(call);
}

void io_call_end_slow(struct io_call *call)
{
    twill_io *const io = call->io;
    if (call->is_detached_writer) {
        fetch_sub(&io->detached_writers, 1, RELAXED);
        /* The readiness lock orders the count with the load in sleep_for_detached_writers. */
        readiness_wake_all(io->readiness);
    }
    if (call->is_detached) {
        io_unref(io);
        return;
    }
    if (call->has_lock)
        mutex_release(&io->locks[call->side]);
    io_release(io);
}

/* Refuses the call or does its wait_enter, detached for as long as that may switch. */
static int admit(struct io_call *call, twill_time deadline)
{
    if (io_is_aborted(call->io))
        return -EBADF;
    if (call->io->kind != IO_CUSTOM && io_environment()->hides_kernel)
        return -ENOTSUP;
    if (wait_enter_fast())
        return 0;
    if (!this_worker())
        return wait_enter(deadline);
    io_call_detach(call);
    const int error = wait_enter(deadline);
    return io_call_reattach(call) ? -EBADF : error;
}

/* For a stream's call, which may find its handle closed between two steps. */
int io_call_refuse(struct io_call *call)
{
    call->is_detached = true;
    io_ref(call->io);
    return -EBADF;
}

int io_call_enter(struct io_call *call, twill_time deadline)
{
    int error = io_hold(call->io) ? 0 : io_call_refuse(call);
    if (call->partner && !io_hold(call->partner->io))
        error = io_call_refuse(call->partner);
    return error ? error : admit(call, deadline);
}

int io_call_begin_slow(struct io_call *call, twill_time deadline)
{
    const int error = admit(call, deadline);
    return error ? error : io_call_relock(call, deadline);
}

static NOINLINE int wait_for_lock(twill_mutex *mutex, twill_io *other, twill_time deadline)
{
    struct mutex_attempt attempt = {.word = mutex_word_of(mutex)};
    while (!mutex_lock_or_prepare(&attempt, WAIT_UNTIL_SIGNALLED)) {
        const int result = io_block(other, deadline);
        mutex_end_wait(&attempt, result == IO_NOTIFIED ? -EAGAIN : result);
        if (result < 0)
            return result;
    }
    return 0;
}

/* An abort need not wake the lock's queue: the owner leaves, and each next owner sees the abort. */
int io_call_lock(struct io_call *call, twill_io *other, twill_time deadline)
{
    DEBUG_ASSERT(!call->has_lock && !call->is_detached);
    twill_mutex *const mutex = &call->io->locks[call->side];
    int error = mutex_acquire(mutex, TWILL_NOWAIT);
    if (unlikely(error) && deadline != TWILL_NOWAIT)
        error = wait_for_lock(mutex, other, deadline);
    if (error)
        return error;
    call->has_lock = true;
    return io_is_aborted(call->io) ? -EBADF : 0;
}

int io_call_relock(struct io_call *call, twill_time deadline)
{
    int error;
    do {
        if (call->is_detached && (error = io_call_reattach(call)))
            break;
        io_call_allow_detach(call);
        error = io_call_lock(call, NULL, deadline);
        io_call_forbid_detach(call);
    } while (error == WAIT_SET_ASIDE);
    return error;
}

/* Returns 0 to look again. */
static int sleep_for_detached_writers(twill_io *io, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    struct readiness_waiter waiter;
    int error = 0;
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_WRITABLE, io);
    readiness_add_waiter(io->readiness, &waiter, 0, self);
    if ((load_relaxed(&io->detached_writers) > 0 && !io_is_aborted(io)) || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    readiness_remove_waiter(io->readiness, &waiter);
    return error;
}

int io_call_await_detached_writers(struct io_call *call, twill_time deadline)
{
    int error = 0;
    while (!error && load_relaxed(&call->io->detached_writers) > 0) {
        if (deadline == TWILL_NOWAIT)
            return -ETIMEDOUT;
        io_call_detach(call);
        if (!(error = sleep_for_detached_writers(call->io, deadline)))
            error = io_call_relock(call, deadline);
    }
    return error;
}
