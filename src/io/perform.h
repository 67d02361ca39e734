/* Making an operation on a handle, which the caller holds, and waiting until it can be made. */
#ifndef TWILL_IO_PERFORM_H
#define TWILL_IO_PERFORM_H

#include "io/await.h"
#include "io/call.h"
#include "io/connection.h"
#include "io/reactor/operation.h"
#include "os/system.h"

/* Names the order from writes to later reads, which ThreadSanitizer cannot see on a uring. */
extern const char io_any_write;

static ALWAYS_INLINE void io_note_write(void)
{
    race_release(&io_any_write);
}

/* A read that fails is ordered after no write. */
static ALWAYS_INLINE void io_note_read(ssize_t result)
{
    if (result >= 0)
        race_acquire(&io_any_write);
}

/* What a call reports, given what the kernel said. */
ssize_t operation_result(twill_io *io, const struct operation *operation, ssize_t result);

/* The system call of OP_RECV or OP_SEND. */
static ALWAYS_INLINE ssize_t operation_on_buffer(int fd, const struct operation *operation)
{
    if (operation->kind == OP_RECV)
        return SYSTEM_DIRECT(SYS_recvfrom, recv, fd, operation->buffer, operation->length,
                             MSG_DONTWAIT);
    return SYSTEM_DIRECT(SYS_sendto, send, fd, operation->buffer, operation->length,
                         MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t operation_call_slow(twill_io *io, struct operation operation);

/* Makes the system call on this thread. Anything but a file gives -EAGAIN and does not block. */
static ALWAYS_INLINE ssize_t operation_call(twill_io *io, const struct operation *operation)
{
    if ((operation->kind == OP_RECV || operation->kind == OP_SEND) && likely(io->kind == IO_TCP))
        return connection_result(io, operation_side(operation),
                                 operation_on_buffer(io->fd, operation));
    return operation_call_slow(io, *operation);
}

/*
 * Makes the system call, and again after each edge for as long as it gives -EAGAIN.
 *
 * A short read empties a TCP socket, so the next read waits for an edge before it asks the kernel.
 * That does not hold for Unix sockets, terminals and the rest, which may stop at a boundary.
 */
static ALWAYS_INLINE ssize_t operation_when_ready(twill_io *io, const struct operation *operation,
                                                  twill_time deadline)
{
    struct readiness *const readiness = io->readiness;
    const enum io_side side = operation_side(operation);
    const bool is_tcp_read = operation->kind == OP_RECV && io->kind == IO_TCP;
    for (bool may_skip = is_tcp_read && io_trusts_poller(deadline);; may_skip = false) {
        const uint64_t edges = readiness_edges(readiness, side);
        if (!may_skip || !readiness_is_drained(readiness, edges)) {
            const ssize_t result = operation_call(io, operation);
            if (operation->kind == OP_RECV && result == (ssize_t)operation->length)
                store_relaxed(&readiness->drained_at,
                              result >= BULK_READ_SIZE ? DRAINED_NOT_YET : DRAINED_NEVER);
            else if (is_tcp_read && (result > 0 || result == -EAGAIN))
                store_relaxed(&readiness->drained_at, edges);
            else if (operation->kind == OP_RECV)
                store_relaxed(&readiness->drained_at, DRAINED_NEVER);
            if (likely(result != -EAGAIN))
                return result;
        }
        const int error = io_await(io, operation_wait_kind(operation), edges, NULL, deadline);
        if (unlikely(error == -ETIMEDOUT) && deadline != TWILL_NOWAIT)
            deadline = TWILL_NOWAIT; /* one last try, as the poller may be behind */
        else if (unlikely(error))
            return error;
    }
}

/* For anything but a file. It goes through a uring where it can, and otherwise as above. */
ssize_t operation_perform(twill_io *io, const struct operation *operation, twill_time deadline);

#endif
