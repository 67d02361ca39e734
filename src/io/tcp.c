/*
 * twill_read and twill_write. A server makes both on a TCP socket for every request, with caches
 * that the kernel has just emptied, so that case is laid out here in one short run of code.
 * Everything else is a vector of one buffer.
 *
 * The read waits as epoll/backend.c does, whatever the backend: a receive left waiting on a ring
 * costs more, as the kernel arms a poll for each and interrupts the worker to finish it.
 */
#define ATOMICS_ALWAYS_LOCKED

#include <limits.h>

#include "io/connection.h"
#include "io/epoll/backend.h"
#include "io/poller.h"
#include "io/read_write.h"
#include "io/uring/backend.h"
#include "os/system.h"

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

static NOINLINE ssize_t receive_in_general(twill_io *io, void *buf, size_t n, twill_time deadline)
{
    if (load_relaxed(&io->staged) > 0)
        return io_read_staged(io, &(struct iovec){buf, n}, 1);
    return epoll_perform(io, &(struct operation){OP_RECV, .buffer = buf, .length = n}, deadline);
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

/* Waits until there have been more read edges than `edges`, or an abort. */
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
        return epoll_await(io, SIDE_READ, edges, NULL, deadline);
    }
    wait_prepare_on(worker, self, WAIT_UNTIL_SIGNALLED, WAIT_READABLE, io);
    store_relaxed(&readiness->reader, self);
    spin_unlock(&readiness->lock);
    /* Pairs with the fence in verdict_signal. */
    fence_seq_cst();
    return wait_block_fenced(worker, self, WAIT_UNTIL_SIGNALLED, deadline);
}

static NOINLINE ssize_t give_up_waiting(twill_io *io, void *buf, size_t n, int error)
{
    readiness_dismiss_reader(io->readiness, wait_self());
    if (io_is_aborted(io)) {
        wait_put_back(wait_self(), error);
        return -EBADF;
    }
    /* The poller may be behind, so a deadline is followed by one last look. */
    return error == -ETIMEDOUT ? receive_in_general(io, buf, n, TWILL_NOWAIT) : error;
}

static ALWAYS_INLINE ssize_t receive(twill_io *io, void *buf, size_t n, twill_time deadline)
{
    if (unlikely(load_relaxed(&io->staged) > 0) || !can_await_edge(io, deadline))
        return receive_in_general(io, buf, n, deadline);
    struct readiness *const readiness = io->readiness;
    uint64_t edges = readiness_edges(readiness, SIDE_READ);
    for (bool is_empty = readiness_is_drained(readiness, edges);; is_empty = true) {
        if (likely(is_empty)) {
            const int error = await_edge(io, edges, deadline);
            if (unlikely(error) || io_is_aborted(io))
                return give_up_waiting(io, buf, n, error);
            edges = readiness_edges(readiness, SIDE_READ);
        }
        const ssize_t result = SYSTEM_DIRECT(SYS_recvfrom, recv, io->fd, buf, n, MSG_DONTWAIT);
        if (likely(result > 0 && (size_t)result < n))
            store_relaxed(&readiness->drained_at, edges);
        if (likely(result != -EAGAIN))
            return connection_result(io, SIDE_READ, result);
    }
}

HOT ssize_t twill_read(twill_io *io, void *buf, size_t n, twill_time deadline)
{
    if (!is_plain_tcp(io, buf, n))
        return read_as_vector(io, buf, n, deadline);
    ssize_t result = io_take_turn_quickly(io, SIDE_READ, deadline);
    if (unlikely(result))
        return result;
    result = receive(io, buf, n, deadline);
    io_note_read(result);
    io_end_turn_quickly(io, SIDE_READ);
    return result;
}

/* The rings, if the caller is a fiber that may wait for its send to go with others. */
static ALWAYS_INLINE struct rings *rings_to_batch_on(const twill_io *io, twill_time deadline)
{
    struct worker *const worker = this_worker();
    struct rings *const rings = likely(worker) ? io_poller_rings_for(worker->scheduler, io) : NULL;
    if (!rings || unlikely(deadline == TWILL_NOWAIT) || unlikely(fiber_is_thread(worker->current)))
        return NULL;
    /* A batch of one or two costs more than it saves, and would only hold the reply back. */
    return run_queue_length(&worker->ready) >= 2 || rings_have_queued(rings, worker) ? rings : NULL;
}

static ALWAYS_INLINE ssize_t send_all(twill_io *io, const void *buf, size_t n, twill_time deadline)
{
    const int error = unlikely(io->write_error) ? io_take_write_error(io, deadline) : 0;
    if (error)
        return error;
    struct rings *const rings = rings_to_batch_on(io, deadline);
    const ssize_t sent =
        rings ? uring_send(rings, io, buf, n)
              : SYSTEM_DIRECT(SYS_sendto, send, io->fd, buf, n, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (likely(sent == (ssize_t)n) || (sent < 0 && sent != -EAGAIN))
        return connection_result(io, SIDE_WRITE, sent);
    return io_write_rest(io, buf, n, (size_t)MAX(sent, 0), deadline);
}

HOT ssize_t twill_write(twill_io *io, const void *buf, size_t n, twill_time deadline)
{
    if (!is_plain_tcp(io, buf, n))
        return write_as_vector(io, buf, n, deadline);
    ssize_t result = io_take_turn_quickly(io, SIDE_WRITE, deadline);
    if (unlikely(result))
        return result;
    io_note_write();
    result = send_all(io, buf, n, deadline);
    io_end_turn_quickly(io, SIDE_WRITE);
    return result;
}
