/*
 * Moving bytes between two handles without copying them out of the kernel. A file goes by sendfile.
 * Anything else is spliced through a pipe, which belongs to the source, so that what the sink does
 * not take is there for the next read. The pipe is given up whenever the source has to be waited
 * for, so that idle connections hold no extra descriptors.
 */
#include <fcntl.h>
#include <unistd.h>

#include "io/blocking_mode.h"
#include "io/connection.h"
#include "io/epoll/backend.h"
#include "io/read_write.h"
#include "os/sigpipe.h"
#include "os/system.h"

/* At a time: little enough that a fast sink does not keep a helper, and its caller, for long. */
#define LONGEST_PIECE ((size_t)4 << 20)

static bool is_spliceable(const twill_io *io)
{
    return io->kind == IO_TCP || io->kind == IO_STREAM || io->kind == IO_PIPE;
}

struct splicing {
    int from;
    int to;
    size_t n;
};

static ssize_t attempt_splice(const void *arg)
{
    const struct splicing *const splicing = arg;
    return SYSTEM_ONCE(
        splice(splicing->from, NULL, splicing->to, NULL, splicing->n, SPLICE_F_NONBLOCK));
}

/* Between a side of io and a staging pipe. SPLICE_F_NONBLOCK speaks for pipes alone. */
static ssize_t splice_now(const twill_io *io, enum io_side side, struct splicing splicing)
{
    return io->kind == IO_PIPE ? SYSTEM_REPEAT(attempt_splice(&splicing))
                               : call_without_blocking(io, side, attempt_splice, &splicing);
}

/*
 * What it means that splice gave nothing: 0, -EAGAIN or an error. It takes a FIFO that has yet to
 * have a writer for one that has ended. And it never gets past TCP's urgent mark, as a read does.
 */
static ssize_t interpret(const twill_io *from, ssize_t result)
{
    if (result != 0 && result != -EAGAIN)
        return result == -EINVAL || result == -ENOSYS ? -ENOTSUP : result;
    if (from->kind != IO_PIPE)
        return SYSTEM(sockatmark(from->fd)) == 1 ? -ENOTSUP : result;
    return result == 0 && io_pipe_has_ended(from) ? 0 : -EAGAIN;
}

/* Returns how much is in the pipe now, 0 at the end, or an error. */
static ssize_t stage(twill_io *to, twill_io *from, size_t n, twill_time deadline)
{
    for (;;) {
        if (from->staging[0] < 0 && SYSTEM(pipe2(from->staging, O_CLOEXEC | O_NONBLOCK)) < 0)
            return -ENOTSUP;
        const uint64_t edges = readiness_edges(from->readiness, SIDE_READ);
        ssize_t result =
            splice_now(from, SIDE_READ, (struct splicing){from->fd, from->staging[1], n});
        if (result > 0) {
            store_relaxed(&from->staged, (size_t)result);
            return result;
        }
        io_drop_staging(from);
        if ((result = interpret(from, result)) != -EAGAIN)
            return connection_result(from, SIDE_READ, result);
        if ((result = epoll_await(from, SIDE_READ, edges, to, deadline)) != 0)
            return result;
    }
}

static ssize_t pass_staged(twill_io *to, twill_io *from, size_t n)
{
    const struct sigpipe_guard guard = sigpipe_hold();
    const ssize_t result =
        splice_now(to, SIDE_WRITE, (struct splicing){from->staging[0], to->fd, n});
    sigpipe_release(guard, result != (ssize_t)n);
    if (result > 0)
        owner_add(&from->staged, -(size_t)result);
    return connection_result(to, SIDE_WRITE, result);
}

/* Returns 0 with the turn, -EAGAIN after a wake, or an error. */
static int await_turn(twill_io *io, enum io_side side, twill_io *partner, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    struct readiness_waiter waiters[2];
    fetch_add(&io->turn_watchers, 1, RELAXED);
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, side == SIDE_READ ? WAIT_READABLE : WAIT_WRITABLE, io);
    readiness_enlist(io->readiness, &waiters[0], 0, self);
    readiness_enlist(partner->readiness, &waiters[1], 0, self);
    /* Pairs with io_end_turn. */
    fence_seq_cst();
    const int result = io_is_aborted(partner) ? -EBADF : io_take_turn(io, side, TWILL_NOWAIT);
    int error = 0;
    if (result == -ETIMEDOUT || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    readiness_delist(io->readiness, &waiters[0]);
    readiness_delist(partner->readiness, &waiters[1]);
    fetch_sub(&io->turn_watchers, 1, RELAXED);
    if (result == -ETIMEDOUT)
        return error ? error : -EAGAIN;
    wait_put_back(self, error);
    return result;
}

/* io_take_turn, but an abort of the other handle ends the wait too. The caller holds both. */
static int take_turn(twill_io *io, enum io_side side, twill_io *partner, twill_time deadline)
{
    int result = io_take_turn(io, side, TWILL_NOWAIT);
    if (result != -ETIMEDOUT || deadline == TWILL_NOWAIT)
        return result;
    while ((result = await_turn(io, side, partner, deadline)) == -EAGAIN) {
    }
    return result;
}

/* With the source's turn. Returns as soon as the sink has taken anything. */
static ssize_t deliver(twill_io *to, twill_io *from, size_t n, twill_time deadline)
{
    ssize_t result = take_turn(to, SIDE_WRITE, from, deadline);
    if (result)
        return result;
    const struct operation send_file = {OP_SENDFILE, .sink = to, .length = n};
    result = io_take_write_error(to, deadline);
    while (result == 0) {
        const uint64_t edges = readiness_edges(to->readiness, SIDE_WRITE);
        result = from->kind == IO_FILE ? operation_perform(from, &send_file, deadline)
                                       : pass_staged(to, from, n);
        if (result != -EAGAIN)
            break;
        result = epoll_await(to, SIDE_WRITE, edges, from, deadline);
    }
    io_end_turn(to, SIDE_WRITE);
    return result == -EINVAL || result == -ENOSYS ? -ENOTSUP : result;
}

static ssize_t transfer_in_turn(twill_io *to, twill_io *from, size_t n, twill_time deadline)
{
    if (n == 0)
        return 0;
    if (from->kind == IO_FILE)
        return deliver(to, from, n, deadline);
    ssize_t staged = (ssize_t)load_relaxed(&from->staged);
    if (staged == 0 && (staged = stage(to, from, n, deadline)) <= 0)
        return staged;
    return deliver(to, from, MIN(n, (size_t)staged), deadline);
}

ssize_t twill_transfer(twill_io *to, twill_io *from, size_t n, twill_time deadline)
{
    if (!to || !from)
        return -EINVAL;
    io_hold(to);
    ssize_t result = io_enter(from, deadline);
    if (result) {
        io_let_go(to);
        return result;
    }
    if (io_is_aborted(to))
        result = -EBADF;
    else if (!is_spliceable(to) || !(is_spliceable(from) || from->kind == IO_FILE))
        result = -ENOTSUP;
    else if ((result = take_turn(from, SIDE_READ, to, deadline)) == 0) {
        result = transfer_in_turn(to, from, MIN(n, LONGEST_PIECE), deadline);
        /* A select that found the source empty has no other way to hear of these. */
        if (load_relaxed(&from->staged) > 0)
            readiness_wake_all(from->readiness);
        io_end_turn(from, SIDE_READ);
    }
    io_let_go(from);
    io_let_go(to);
    return result;
}
