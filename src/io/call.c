#include "io/call.h"

void turn_give_up(struct turn *turn)
{
    for (; turn; turn = turn->partner) {
        if (turn->is_held)
            mutex_release(&turn->io->turns[turn->side]);
        turn->is_held = false;
        turn->is_absent = true;
        io_refer(turn->io);
        io_release(turn->io);
    }
}

int turn_come_back(struct turn *turn)
{
    for (; turn; turn = turn->partner) {
        if (!io_hold_unless_closed(turn->io))
            return -EBADF;
        turn->is_absent = false;
        io_forget(turn->io);
    }
    return 0;
}

static COLD void end_absent_write(twill_io *io)
{
    fetch_sub(&io->absent_writers, 1, RELAXED);
    /* Its lock orders the count with await_absent_writers. */
    readiness_wake_all(io->readiness);
}

void turn_end(struct turn *turn)
{
    if (unlikely(turn->is_absent_writer))
        end_absent_write(turn->io);
    if (turn->is_absent)
        io_forget(turn->io);
    else if (turn->is_held)
        io_end_turn(turn->io, turn->side);
    else
        io_release(turn->io);
}

int turn_enter(struct turn *turn, twill_time deadline)
{
    const int refusal = io_refusal(turn->io);
    if (unlikely(refusal) || likely(wait_enter_fast()) || !this_worker())
        return refusal;
    turn_give_up(turn);
    const int error = wait_enter(deadline);
    return turn_come_back(turn) ? -EBADF : error;
}

static void step_aside(struct pause_hook *hook, int outcome)
{
    (void)outcome;
    /* Whatever ended the wait, its caller must not go on to look at the descriptor. */
    hook->fiber->outcome = WAIT_SET_ASIDE;
    struct turn *const offered = container_of(hook, struct turn, hook);
    struct turn *const writer = offered->partner ? offered->partner : offered;
    if (writer->is_held && writer->side == SIDE_WRITE && !writer->is_absent_writer) {
        writer->is_absent_writer = true;
        /* The release of the turn shows it to the next holder. */
        fetch_add(&writer->io->absent_writers, 1, RELAXED);
    }
    turn_give_up(offered);
}

void turn_offer(struct turn *turn)
{
    const struct worker *const worker = this_worker();
    pause_hook_push(worker, wait_self_on(worker), &turn->hook, step_aside);
}

void turn_keep(struct turn *turn)
{
    (void)pause_hook_pop(wait_self(), &turn->hook);
}

/* wait_block, but it gives -EBADF if `other` is aborted, and -EAGAIN after any other news of it. */
static int block_watching(twill_io *other, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    struct readiness_waiter on_abort;
    int error = -EBADF;
    readiness_enlist(other->readiness, &on_abort, 0, self);
    if (!io_is_aborted(other) || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    readiness_delist(other->readiness, &on_abort);
    if (error || !on_abort.is_woken)
        return error;
    return io_is_aborted(other) ? -EBADF : -EAGAIN;
}

static NOINLINE int wait_in_line(twill_mutex *mutex, twill_io *other, twill_time deadline)
{
    struct mutex_attempt attempt = {.word = mutex_word_of(mutex)};
    while (!mutex_lock_or_prepare(&attempt, WAIT_UNTIL_SIGNALLED)) {
        const int error = other ? block_watching(other, deadline)
                                : wait_block(wait_self(), WAIT_UNTIL_SIGNALLED, deadline);
        mutex_end_wait(&attempt, error);
        if (error && error != -EAGAIN)
            return error;
    }
    return 0;
}

/* An abort need not wake those in line: the one ahead leaves, and each then finds out in turn. */
int turn_take(struct turn *turn, twill_io *other, twill_time deadline)
{
    twill_mutex *const mutex = &turn->io->turns[turn->side];
    int error = mutex_acquire(mutex, TWILL_NOWAIT);
    if (unlikely(error) && deadline != TWILL_NOWAIT)
        error = wait_in_line(mutex, other, deadline);
    if (error)
        return error;
    turn->is_held = true;
    return io_is_aborted(turn->io) ? -EBADF : 0;
}

/* For a call that is not offered, and may be absent. */
static int take_despite_pauses(struct turn *turn, twill_time deadline)
{
    int error;
    do {
        if (unlikely(turn->is_absent) && (error = turn_come_back(turn)))
            break;
        turn_offer(turn);
        error = turn_take(turn, NULL, deadline);
        turn_keep(turn);
    } while (unlikely(error == WAIT_SET_ASIDE));
    return error;
}

int io_enter(twill_io *io, twill_time deadline)
{
    struct turn turn = {.io = io};
    io_hold(io);
    const int error = turn_enter(&turn, deadline);
    if (error)
        turn_end(&turn);
    return error;
}

int io_take_turn(twill_io *io, enum io_side side, twill_time deadline)
{
    io_hold(io);
    return io_await_turn(io, side, deadline);
}

int io_await_turn(twill_io *io, enum io_side side, twill_time deadline)
{
    struct turn turn = {.io = io, .side = side};
    int error = turn_enter(&turn, deadline);
    if (unlikely(error) || unlikely(error = take_despite_pauses(&turn, deadline)))
        turn_end(&turn);
    return error;
}

void io_end_turn(twill_io *io, enum io_side side)
{
    mutex_release(&io->turns[side]);
    io_release(io);
}

/* Returns 0 to look again. The caller refers to the handle, and does not hold it. */
static int await_absent_writers(twill_io *io, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    struct readiness_waiter on_news;
    int error = 0;
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_WRITABLE, io);
    readiness_enlist(io->readiness, &on_news, 0, self);
    if ((load_relaxed(&io->absent_writers) > 0 && !io_is_aborted(io)) || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    readiness_delist(io->readiness, &on_news);
    return error;
}

int io_take_last_turn(twill_io *io, twill_time deadline)
{
    int error = io_take_turn(io, SIDE_WRITE, deadline);
    while (!error && unlikely(load_relaxed(&io->absent_writers) > 0)) {
        struct turn turn = {.io = io, .side = SIDE_WRITE, .is_held = true};
        turn_give_up(&turn);
        error = deadline == TWILL_NOWAIT ? -ETIMEDOUT : await_absent_writers(io, deadline);
        if (error || (error = take_despite_pauses(&turn, deadline)))
            turn_end(&turn);
    }
    return error;
}

ssize_t turn_continue(struct turn *turn, turn_fn *fn, void *arg, twill_time deadline)
{
    /* A helper ends a file's turn itself, and what a layer has half done is not for us to know. */
    const bool is_offered = turn->io->kind != IO_FILE && turn->io->kind != IO_CUSTOM;
    ssize_t result;
    do {
        if (unlikely(turn->is_absent) && (result = take_despite_pauses(turn, deadline)))
            break;
        turn_offer(turn);
        if (!is_offered)
            turn_keep(turn);
        result = fn(turn, arg, deadline);
        turn_keep(turn);
    } while (unlikely(turn->is_absent) && result == WAIT_SET_ASIDE);
    turn_end(turn);
    return result;
}

ssize_t turn_call(twill_io *io, enum io_side side, turn_fn *fn, void *arg, twill_time deadline)
{
    const int error = io_take_turn_quickly(io, side, deadline);
    if (error)
        return error;
    return turn_continue(&(struct turn){.io = io, .side = side, .is_held = true}, fn, arg,
                         deadline);
}
