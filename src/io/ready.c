#include "io/ready.h"

#include "io/await.h"
#include "io/call.h"
#include "io/connection.h"
#include "io/custom.h"
#include "io/environment.h"
#include "os/system.h"

int io_check_descriptor(struct pollfd *entry)
{
    const int count = io_environment()->hides_kernel ? -ENOTSUP : (int)SYSTEM(poll(entry, 1, 0));
    return count == 0 ? IO_NOT_READY : MIN(count, 0);
}

int io_check_handle(const twill_io *io, int op, bool is_drained)
{
    for (; io; io = custom_of(io)->below) {
        if (io_is_aborted(io))
            return -EBADF;
        if (io->kind != IO_CUSTOM)
            break;
        const struct custom_io *const custom = custom_of(io);
        if (custom->ops.ready && custom->ops.ready(custom->state, op))
            return 0;
    }
    if (!io)
        return IO_NOT_READY;
    const bool reads = op == TWILL_READABLE;
    if (reads && (load_relaxed(&io->staged) > 0 || load_relaxed(&io->accepted_fd) >= 0))
        return 0;
    if (is_drained)
        return IO_NOT_READY;
    return io_check_descriptor(&(struct pollfd){.fd = io->fd, .events = reads ? POLLIN : POLLOUT});
}

/* Unlike poll, it fails wherever a read would, as on a listener. */
static ssize_t peek(twill_io *io)
{
    char byte;
    const ssize_t result =
        SYSTEM_DIRECT(SYS_recvfrom, recv, io->fd, &byte, sizeof byte, MSG_PEEK | MSG_DONTWAIT);
    return MIN(connection_result(io, SIDE_READ, result), 0);
}

static ssize_t await_socket(twill_io *io, twill_time deadline)
{
    struct readiness *const readiness = io->readiness;
    const uint64_t edges = readiness_edges(readiness, SIDE_READ);
    /* Where input is likely, a peek before each read would cost more than it saved. */
    if (load_relaxed(&io->staged) > 0 ||
        (deadline != TWILL_NOWAIT &&
         (readiness_is_in_bulk(readiness) || readiness_take_news(readiness, edges))))
        return 0;
    ssize_t result =
        io_trusts_poller(deadline) && readiness_is_drained(readiness, edges) ? -EAGAIN : peek(io);
    if (result != -EAGAIN)
        return result;
    result = io_await(io, WAIT_READABLE, edges, NULL, deadline);
    if (result == -ETIMEDOUT && deadline != TWILL_NOWAIT && (result = peek(io)) == -EAGAIN)
        return -ETIMEDOUT;
    return result;
}

static ssize_t await_locked(struct io_call *call, void *unused, twill_time deadline)
{
    (void)unused;
    twill_io *const io = call->io;
    if (io->kind == IO_TCP || io->kind == IO_STREAM)
        return await_socket(io, deadline);
    if (io->kind != IO_CUSTOM || !custom_of(io)->ops.await_input)
        return 0;
    const int error = custom_of(io)->ops.await_input(custom_of(io)->state, deadline);
    return custom_result(io, MIN(error, 0));
}

int twill_await_input(twill_io *io, twill_time deadline)
{
    return io ? (int)io_call_run(io, SIDE_READ, await_locked, NULL, deadline) : -EINVAL;
}
