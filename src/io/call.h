/*
 * Calls on one side of a handle take turns, so that only one at a time waits for the descriptor,
 * and writes do not interleave. A turn is a mutex, and is as fair as one.
 *
 * A call that has moved nothing yet offers its turn while it waits. If its runtime is paused, the
 * turn is given up on its behalf, and so is its hold on the handle. The call is then absent: it may
 * touch the handle's memory and nothing else, and its wait returns WAIT_SET_ASIDE. That is passed
 * up to where the turn was offered, and the call comes back and starts again.
 */
#ifndef TWILL_IO_CALL_H
#define TWILL_IO_CALL_H

#include "io/handle.h"
#include "sync/mutex.h"

/* What one call has of one handle. It starts with a hold, and lives in the call's frame. */
struct turn {
    struct pause_hook hook;
    twill_io *io;
    struct turn *partner; /* a transfer's other handle, given up and come back to with this one */
    enum io_side side;
    bool is_held; /* the turn itself, beside the hold */
    bool is_absent;
    bool is_absent_writer; /* counted in the handle's absent_writers */
};

/* The part of a call that needs the turn. It is offered, unless the handle is a file or a layer. */
typedef ssize_t turn_fn(struct turn *turn, void *arg, twill_time deadline);

/* A whole call: waits for the turn, runs `fn` until no pause cuts it short, and ends the turn. */
ssize_t turn_call(twill_io *io, enum io_side side, turn_fn *fn, void *arg, twill_time deadline);
/* The same for a caller that has made a start, and is absent or has the turn. */
ssize_t turn_continue(struct turn *turn, turn_fn *fn, void *arg, twill_time deadline);

/* Refuses the call or does its wait_enter, absent for as long as that may switch. */
int turn_enter(struct turn *turn, twill_time deadline);

/* Between these two the call may switch only in wait_block. The second may be repeated. */
void turn_offer(struct turn *turn);
void turn_keep(struct turn *turn);

/* For an offered turn that is not held. An abort of `other`, unless it is NULL, ends the wait too.
 */
int turn_take(struct turn *turn, twill_io *other, twill_time deadline);
/* Makes the call absent. Any thread may, while the call's fiber waits. NULL does nothing. */
void turn_give_up(struct turn *turn);
/* Takes the hold again, but not the turn. Returns 0, or -EBADF if the handle has been closed. */
int turn_come_back(struct turn *turn);
/* Lets go of whatever the call has, but for its partner. The handle may be gone afterwards. */
void turn_end(struct turn *turn);

/* For a hook that runs inside an offer, and finds that its call is half done after all. */
static inline void turn_withhold(const struct pause_hook *inner)
{
    inner->outer->on_pause = NULL;
}

/* io_take_turn for a shutdown, which must not pass a write that a pause took the turn from. */
int io_take_last_turn(twill_io *io, twill_time deadline);

/* Starts a call that takes no turn. On success, io_release ends it. */
int io_enter(twill_io *io, twill_time deadline);

/* Starts a call, and waits for its turn. On success, io_end_turn ends it. */
int io_take_turn(twill_io *io, enum io_side side, twill_time deadline);
/* The same for a caller that has made the io_hold, which this undoes if it fails. */
int io_await_turn(twill_io *io, enum io_side side, twill_time deadline);
void io_end_turn(twill_io *io, enum io_side side);

/* io_take_turn, with the common case in line. */
static ALWAYS_INLINE int io_take_turn_quickly(twill_io *io, enum io_side side, twill_time deadline)
{
    if (unlikely(!wait_enter_fast()))
        return io_take_turn(io, side, deadline);
    io_hold(io);
    if (unlikely(!mutex_try_lock(mutex_word_of(&io->turns[side]))))
        return io_await_turn(io, side, deadline);
    if (likely(!io_is_aborted(io)))
        return 0;
    io_end_turn(io, side);
    return -EBADF;
}

/* io_end_turn, likewise. */
static ALWAYS_INLINE void io_end_turn_quickly(twill_io *io, enum io_side side)
{
    if (likely(fast_worker()) && likely(mutex_try_unlock_alone(mutex_word_of(&io->turns[side]))))
        io_release(io);
    else
        io_end_turn(io, side);
}

#endif
