#include "io/await.h"

#include "io/reactor/epoll/watch.h"

static bool either_is_aborted(const twill_io *io, const twill_io *partner)
{
    return io_is_aborted(io) || (partner && io_is_aborted(partner));
}

int epoll_await(twill_io *io, enum io_side side, uint64_t edges, twill_io *partner,
                twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    struct watch watch;
    int error = watch_handle(&watch, io);
    if (error)
        return error;
    struct twill_fiber *const self = wait_self();
    struct readiness_waiter on_partner;
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, side == SIDE_READ ? WAIT_READABLE : WAIT_WRITABLE, io);
    readiness_enlist(io->readiness, &watch.waiter, events_of_side(side), self);
    if (partner)
        readiness_enlist(partner->readiness, &on_partner, 0, self);
    const bool has_news =
        readiness_edges(io->readiness, side) != edges || either_is_aborted(io, partner);
    if (!has_news || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    readiness_delist(io->readiness, &watch.waiter);
    if (partner)
        readiness_delist(partner->readiness, &on_partner);
    watch_end(&watch);
    if (likely(!either_is_aborted(io, partner)))
        return error;
    wait_put_back(self, error);
    return -EBADF;
}

/*
 * A short read empties a TCP socket, so until the next edge another would only give -EAGAIN. That
 * does not hold for Unix sockets, terminals and the rest, which may stop at a boundary.
 */
static bool shows_when_drained(const twill_io *io, const struct operation *operation)
{
    return operation->kind == OP_RECV && io->kind == IO_TCP;
}

ssize_t epoll_perform(twill_io *io, const struct operation *operation, twill_time deadline)
{
    struct readiness *const readiness = io->readiness;
    const enum io_side side = operation_side(operation);
    const bool tracks = shows_when_drained(io, operation);
    const struct twill_fiber *const self = wait_self();
    /* The poller may be behind, so a caller that is not going to wait for it has to look. */
    bool may_skip =
        tracks && deadline != TWILL_NOWAIT && !fiber_is_thread(self) && !wait_is_signalled(self);
    for (;; may_skip = false) {
        const uint64_t edges = readiness_edges(readiness, side);
        if (!may_skip || !readiness_is_drained(readiness, edges)) {
            const ssize_t result = operation_call(io, operation);
            if (tracks && result > 0 && (size_t)result < operation->length)
                store_relaxed(&readiness->drained_at, edges);
            if (result != -EAGAIN)
                return result;
        }
        const int error = epoll_await(io, side, edges, NULL, deadline);
        if (error == -ETIMEDOUT && deadline != TWILL_NOWAIT)
            deadline = TWILL_NOWAIT; /* one last look */
        else if (error)
            return error;
    }
}
