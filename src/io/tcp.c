/*
 * twill_read and twill_write. A server makes both on a TCP socket for every request, with caches
 * that the kernel has just emptied, so that case is laid out here in one short run of code.
 * Everything else is a vector of one buffer.
 *
 * The read waits as epoll/backend.c does, whatever the backend: a receive left waiting on a ring
 * costs more, as the kernel arms a poll for each and interrupts the worker to finish it.
 */
#include <limits.h>

#include "io/await.h"
#include "io/connection.h"
#include "io/reactor/poller.h"
#include "io/reactor/uring/uring_set.h"
#include "io/read_write.h"
#include "os/system.h"

struct sending {
    const void *buf;
    size_t n;
    size_t sent;
};

static ALWAYS_INLINE bool is_plain_tcp(const twill_io *io, const void *buf, size_t n)
{
    return likely(io) && likely(io->kind == IO_TCP) && likely(buf) &&
           likely(n > 0 && n <= SSIZE_MAX);
}

static NOINLINE ssize_t read_as_vector(twill_io *io, void *buf, size_t n, twill_time deadline)
{
    return twill_readv(io, &(struct iovec){buf, n}, 1, deadline);
}

static NOINLINE ssize_t write_as_vector(twill_io *io, const void *buf, size_t n,
                                        twill_time deadline)
{
    return twill_writev(io, &(struct iovec){(void *)buf, n}, 1, deadline);
}

static ssize_t receive_in_turn(struct turn *turn, void *arg, twill_time deadline)
{
    const struct iovec *const buffer = arg;
    if (load_relaxed(&turn->io->staged) > 0)
        return io_read_staged(turn->io, buffer, 1);
    const struct operation operation = {OP_RECV, .buffer = buffer->iov_base,
                                        .length = buffer->iov_len};
    const ssize_t result = epoll_perform(turn->io, &operation, deadline);
    io_note_read(result);
    return result;
}

/* These two take over a call that has the turn, or else is absent, and end it. */
static NOINLINE ssize_t receive_slow(twill_io *io, void *buf, size_t n, twill_time deadline,
                                     bool is_absent)
{
    struct turn turn = {.io = io, .side = SIDE_READ, .is_held = !is_absent, .is_absent = is_absent};
    return turn_continue(&turn, receive_in_turn, &(struct iovec){buf, n}, deadline);
}

static NOINLINE ssize_t give_up_waiting(twill_io *io, void *buf, size_t n, twill_time deadline,
                                        int error)
{
    if (error == WAIT_SET_ASIDE || error == -EBUSY)
        return receive_slow(io, buf, n, deadline, error == WAIT_SET_ASIDE);
    readiness_dismiss_reader(io->readiness, wait_self());
    if (io_is_aborted(io)) {
        wait_put_back(wait_self(), error);
        error = -EBADF;
    }
    /* The poller may be behind, so a deadline is followed by one last look. */
    if (error == -ETIMEDOUT)
        return receive_slow(io, buf, n, TWILL_NOWAIT, false);
    io_end_turn(io, SIDE_READ);
    return error;
}

/* As the hook of an offered turn, but with nothing for the read to set up. */
static void step_aside(struct pause_hook *hook, int outcome)
{
    (void)outcome;
    twill_io *const io = (twill_io *)load_relaxed(&hook->fiber->wait_object);
    hook->fiber->outcome = WAIT_SET_ASIDE;
    readiness_dismiss_reader(io->readiness, hook->fiber);
    turn_give_up(&(struct turn){.io = io, .side = SIDE_READ, .is_held = true});
}

/* Whether the caller is a fiber that may wait, in a runtime that polls the socket already. */
static ALWAYS_INLINE bool can_await_edge(const twill_io *io, twill_time deadline)
{
    const struct worker *const worker = this_worker();
    return likely(worker) && likely(deadline != TWILL_NOWAIT) &&
           likely(!fiber_is_thread(worker->current)) &&
           likely(!wait_is_signalled(worker->current)) &&
           likely(load_relaxed(&io->readiness->member_of) ==
                  io_poller_of(worker->scheduler)->set.id);
}

/* Waits until there have been more read edges than `edges`, or an abort. -EBUSY if it cannot. */
static ALWAYS_INLINE int await_edge(twill_io *io, uint64_t edges, twill_time deadline)
{
    struct readiness *const readiness = io->readiness;
    struct worker *const worker = this_worker();
    struct twill_fiber *const self = worker->current;
    spin_lock(&readiness->lock);
    if (unlikely(readiness_edges(readiness, SIDE_READ) != edges) || io_is_aborted(io)) {
        spin_unlock(&readiness->lock);
        return 0;
    }
    /* The place can be taken only if the program has adopted the descriptor twice. */
    if (unlikely(load_relaxed(&readiness->reader))) {
        spin_unlock(&readiness->lock);
        return -EBUSY;
    }
    wait_prepare_on(worker, self, WAIT_UNTIL_SIGNALLED, WAIT_READABLE, io);
    store_relaxed(&readiness->reader, self);
    spin_unlock(&readiness->lock);
    /* Pairs with the fence in verdict_signal. */
    fence_seq_cst();
    struct pause_hook hook;
    pause_hook_push(worker, self, &hook, step_aside);
    const int error = wait_block_fenced(worker, self, WAIT_UNTIL_SIGNALLED, deadline);
    (void)pause_hook_pop(self, &hook);
    return error;
}

/* With the turn, which it ends. */
static ALWAYS_INLINE ssize_t receive(twill_io *io, void *buf, size_t n, twill_time deadline)
{
    if (unlikely(load_relaxed(&io->staged) > 0) || !can_await_edge(io, deadline))
        return receive_slow(io, buf, n, deadline, false);
    struct readiness *const readiness = io->readiness;
    uint64_t edges = readiness_edges(readiness, SIDE_READ);
    for (bool is_empty = readiness_is_drained(readiness, edges);; is_empty = true) {
        if (likely(is_empty)) {
            const int error = await_edge(io, edges, deadline);
            if (unlikely(error) || io_is_aborted(io))
                return give_up_waiting(io, buf, n, deadline, error);
            edges = readiness_edges(readiness, SIDE_READ);
        }
        ssize_t result = SYSTEM_DIRECT(SYS_recvfrom, recv, io->fd, buf, n, MSG_DONTWAIT);
        if (likely(result > 0 && (size_t)result < n))
            store_relaxed(&readiness->drained_at, edges);
        if (likely(result != -EAGAIN)) {
            result = connection_result(io, SIDE_READ, result);
            io_note_read(result);
            io_end_turn_quickly(io, SIDE_READ);
            return result;
        }
    }
}

HOT ssize_t twill_read(twill_io *io, void *buf, size_t n, twill_time deadline)
{
    if (!is_plain_tcp(io, buf, n))
        return read_as_vector(io, buf, n, deadline);
    const int error = io_take_turn_quickly(io, SIDE_READ, deadline);
    return unlikely(error) ? error : receive(io, buf, n, deadline);
}

/* The rings, if the caller is a fiber that may wait for its send to go with others. */
static ALWAYS_INLINE struct rings *rings_to_batch_on(const twill_io *io, twill_time deadline)
{
    struct worker *const worker = this_worker();
    struct rings *const rings = likely(worker) ? io_poller_rings_for(worker->scheduler, io) : NULL;
    if (!rings || unlikely(deadline == TWILL_NOWAIT) || unlikely(fiber_is_thread(worker->current)))
        return NULL;
    /* A batch of one or two costs more than it saves, and would only hold the reply back. */
    return worker_ready_count(worker) >= 2 || rings_have_queued(rings, worker) ? rings : NULL;
}

static ALWAYS_INLINE bool ends_write(ssize_t sent, size_t n)
{
    return likely(sent == (ssize_t)n) || (sent < 0 && sent != -EAGAIN);
}

static ssize_t send_in_turn(struct turn *turn, void *arg, twill_time deadline)
{
    const struct sending *const sending = arg;
    ssize_t sent = (ssize_t)sending->sent;
    if (sent == 0) {
        const int error = io_take_write_error(turn->io, deadline);
        if (error)
            return error;
        struct rings *const rings = rings_to_batch_on(turn->io, deadline);
        if (rings &&
            ends_write(sent = uring_send(rings, turn->io, sending->buf, sending->n), sending->n))
            return sent;
    }
    return io_write_rest(turn, sending->buf, sending->n, (size_t)MAX(sent, 0), deadline);
}

/* Takes over a call that has the turn, and ends it. */
static NOINLINE ssize_t send_slow(twill_io *io, const void *buf, size_t n, size_t sent,
                                  twill_time deadline)
{
    struct turn turn = {.io = io, .side = SIDE_WRITE, .is_held = true};
    return turn_continue(&turn, send_in_turn, &(struct sending){buf, n, sent}, deadline);
}

HOT ssize_t twill_write(twill_io *io, const void *buf, size_t n, twill_time deadline)
{
    if (!is_plain_tcp(io, buf, n))
        return write_as_vector(io, buf, n, deadline);
    ssize_t result = io_take_turn_quickly(io, SIDE_WRITE, deadline);
    if (unlikely(result))
        return result;
    io_note_write();
    if (unlikely(io->write_error) || unlikely(rings_to_batch_on(io, deadline)))
        return send_slow(io, buf, n, 0, deadline);
    result = SYSTEM_DIRECT(SYS_sendto, send, io->fd, buf, n, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!ends_write(result, n))
        return send_slow(io, buf, n, (size_t)MAX(result, 0), deadline);
    result = connection_result(io, SIDE_WRITE, result);
    io_end_turn_quickly(io, SIDE_WRITE);
    return result;
}
