/*
 * One public call on a handle. It holds the handle, and most calls also lock one side of it, so
 * that only one at a time waits for the descriptor, and writes do not interleave.
 *
 * A call that has moved nothing yet may be detached while it waits: if its runtime is paused, its
 * lock and its hold are released on its behalf. It may then touch the handle's memory and nothing
 * else, and its wait returns WAIT_SET_ASIDE. That is passed up to where detaching was allowed, and
 * the call reattaches and starts again.
 */
#ifndef TWILL_IO_CALL_H
#define TWILL_IO_CALL_H

#include "io/handle.h"
#include "sync/mutex.h"

/* Lives in the call's frame. The caller sets `io`, `side` and `partner`, and zeroes the rest. */
struct io_call {
    twill_io *io;
    struct io_call *partner; /* a transfer's sink, which is held and detached with its source */
    enum io_side side;
    bool has_lock;
    bool is_detached;
    bool is_detached_writer; /* counted in the handle's detached_writers */
    struct pause_hook hook;
};

/* Starts a call without the lock. Whatever it returns, io_call_end must follow. */
int io_call_enter(struct io_call *call, twill_time deadline);
/* Waits for the lock while detaching is allowed. An abort of `other`, if any, ends the wait. */
int io_call_lock(struct io_call *call, twill_io *other, twill_time deadline);
/* Reattaches if need be, and waits for the lock. It allows detaching only for that wait. */
int io_call_relock(struct io_call *call, twill_time deadline);
/* For a shutdown that has the lock, and must not overtake a write that a pause has detached. */
int io_call_await_detached_writers(struct io_call *call, twill_time deadline);

/* Any thread may do this while the call's fiber waits. NULL does nothing. */
void io_call_detach(struct io_call *call);
/* Takes the hold again, but not the lock. Returns 0, or -EBADF if the handle has been closed. */
int io_call_reattach(struct io_call *call);

int io_call_refuse(struct io_call *call);
int io_call_begin_slow(struct io_call *call, twill_time deadline);
void io_call_end_slow(struct io_call *call);
pause_hook_fn io_call_on_pause;

/* Starts a call with the lock. Whatever it returns, io_call_end must follow. */
static ALWAYS_INLINE int io_call_begin(struct io_call *call, twill_time deadline)
{
    twill_io *const io = call->io;
    struct mutex_word *const lock = mutex_word_of(&io->locks[call->side]);
    if (unlikely(!io_hold(io)))
        return io_call_refuse(call);
    if (unlikely(!wait_enter_fast() || !mutex_try_lock(lock)))
        return io_call_begin_slow(call, deadline);
    call->has_lock = true;
    return io_is_aborted(io) ? -EBADF : 0;
}

/* Releases whatever the call has, but not its partner. The handle may be gone afterwards. */
static ALWAYS_INLINE void io_call_end(struct io_call *call)
{
    if (likely(call->has_lock && !call->is_detached_writer && fast_worker() &&
               mutex_try_unlock_alone(mutex_word_of(&call->io->locks[call->side]))))
        io_release(call->io);
    else
        io_call_end_slow(call);
}

/* Between these two the call may switch only in wait_block. The second may be repeated. */
static ALWAYS_INLINE void io_call_allow_detach(struct io_call *call)
{
    const struct worker *const worker = this_worker();
    pause_hook_push(worker, wait_self_on(worker), &call->hook, io_call_on_pause);
}

static ALWAYS_INLINE void io_call_forbid_detach(struct io_call *call)
{
    (void)pause_hook_pop(wait_self(), &call->hook);
}

/* For a pause hook that runs just before the call's own, and finds that the call is half done. */
static inline void io_call_veto_detach(const struct pause_hook *inner)
{
    inner->outer->on_pause = NULL;
}

/* The part of a call that needs the lock. */
typedef ssize_t io_call_fn(struct io_call *call, void *arg, twill_time deadline);

/* A whole call: begins it, runs `fn` until no pause cuts that short, and ends it. */
static ALWAYS_INLINE ssize_t io_call_run(twill_io *io, enum io_side side, io_call_fn *fn, void *arg,
                                         twill_time deadline)
{
    /* No pause may detach a file's call, which its helper ends, or a layer's, half done or not. */
    const bool is_detachable = io->kind != IO_FILE && io->kind != IO_CUSTOM;
    struct io_call call = {.io = io, .side = side};
    ssize_t result = io_call_begin(&call, deadline);
    for (; likely(result == 0); result = io_call_relock(&call, deadline)) {
        io_call_allow_detach(&call);
        if (!is_detachable)
            io_call_forbid_detach(&call);
        result = fn(&call, arg, deadline);
        io_call_forbid_detach(&call);
        if (likely(result != WAIT_SET_ASIDE) || !call.is_detached)
            break;
    }
    io_call_end(&call);
    return result;
}

#endif
