#include "sim/net/stream.h"

#include "base/random.h"
#include "io/handle.h"
#include "sim/journal.h"

static bool is_ready(void *state, int op)
{
    const struct end *const end = state;
    if (end->is_dead || end->socket.is_aborted)
        return true;
    return op == TWILL_READABLE ? end->taken < end->arrived || end->has_fin || end->is_read_shut
                                : tcp_room(end) > 0 || end->is_write_shut;
}

static int await_ready(struct end *end, int op, twill_time deadline)
{
    const enum wait_kind kind = op == TWILL_READABLE ? WAIT_READABLE : WAIT_WRITABLE;
    int error = 0;
    while (!error && !is_ready(end, op))
        error = socket_wait(&end->socket, kind, deadline);
    return error || !end->socket.is_aborted ? error : -EBADF;
}

/* As await_ready, for a call that counts towards twill_explore's reset_percent. */
static int begin_call(struct end *end, int op, twill_time deadline)
{
    const int error = await_ready(end, op, deadline);
    if (!error && !end->is_dead && end->connection->calls_to_reset-- == 0) {
        journal_note(end->socket.host, "a connection with %s is reset",
                     end->peer->socket.host->name);
        tcp_reset(end->connection);
    }
    return error;
}

static int take_error(struct end *end)
{
    const int error = end->error;
    end->error = 0;
    return error;
}

/* What a read gives when all the input has been read. */
static int end_of_input(struct end *end)
{
    if (end->is_dead && end->has_fin)
        return end->cause == -ECONNABORTED && !end->error ? end->cause : 0;
    const int error = take_error(end);
    return end->is_dead ? end->cause : error;
}

static ssize_t read_vector(struct end *end, const struct iovec *vector, size_t count, int flags,
                           twill_time deadline)
{
    const int error = begin_call(end, TWILL_READABLE, deadline);
    if (error || end->taken == end->arrived)
        return error ? error : end_of_input(end);
    uint64_t *const random = &end->connection->random;
    size_t size = MIN(vector_size(vector, count), end->arrived - end->taken);
    if (size > 1 && random_below(random, 2) == 0)
        size = 1 + random_below(random, (uint32_t)size);
    /* To TCP, MSG_TRUNC means that the bytes are to be dropped. */
    if (!(flags & MSG_TRUNC && end->link))
        (void)vector_scatter(tcp_input(end), size, vector, count);
    if (!(flags & MSG_PEEK))
        tcp_consume(end, size);
    return (ssize_t)size;
}

static ssize_t read_some(void *end, void *buf, size_t n, twill_time deadline)
{
    return read_vector(end, &(struct iovec){buf, n}, 1, 0, deadline);
}

static int await_input(void *state, twill_time deadline)
{
    struct end *const end = state;
    const int error = await_ready(end, TWILL_READABLE, deadline);
    return error || end->taken < end->arrived ? error : end_of_input(end);
}

static ssize_t write_vector(void *state, const struct iovec *v, int n, twill_time deadline)
{
    struct end *const end = state;
    const int error = begin_call(end, TWILL_WRITABLE, deadline);
    if (error)
        return error;
    if (end->is_dead && end->error)
        return take_error(end);
    if (end->is_dead || end->is_write_shut)
        return end->cause == -ECONNABORTED ? -ECONNABORTED : -EPIPE;
    return tcp_write(end, v, (size_t)n);
}

static ssize_t write_some(void *end, const void *buf, size_t n, twill_time deadline)
{
    return write_vector(end, &(struct iovec){(void *)buf, n}, 1, deadline);
}

/* TCP's CLOSED state. */
static bool is_over(const struct end *end)
{
    return end->is_dead || (end->link && end->has_fin && end->peer->has_fin);
}

static int shut_down(void *state, int how, twill_time deadline)
{
    struct end *const end = state;
    (void)deadline;
    if (!is_over(end)) {
        tcp_shut_down(end, how);
        return 0;
    }
    if (how == SHUT_RD)
        return -ENOTCONN;
    /* As connection_explain_not_connected does, so that even an empty write reports it. */
    if (end->error)
        end->socket.io->write_error = (int16_t)take_error(end);
    return end->cause == -ECONNABORTED ? -ECONNABORTED : -ENOTCONN;
}

static int write_address(void *state, bool of_peer, char *text, size_t size)
{
    const struct end *const end = state;
    if (of_peer && is_over(end))
        return -ENOTCONN;
    return site_format(&(of_peer ? end->peer : end)->socket.site, text, size);
}

static int refuse_accept(void *end, twill_io **out, twill_time deadline)
{
    (void)end, (void)out, (void)deadline;
    return -EINVAL;
}

static int close_end(void *end)
{
    tcp_close(end);
    return 0;
}

static const twill_io_ops ops = {
    .size = sizeof ops,
    .read = read_some,
    .write = write_some,
    .shutdown = shut_down,
    .accept = refuse_accept,
    .address = write_address,
    .ready = is_ready,
    .abort = socket_abort,
    .close = close_end,
    .await_input = await_input,
    .writev = write_vector,
};

int stream_open(struct end *end, twill_io **out)
{
    return socket_make_handle(&end->socket, &ops, out);
}

ssize_t stream_receive(twill_io *io, struct msghdr *message, int flags, twill_time deadline)
{
    struct end *const end = twill_io_state(io, &ops);
    if (!end || flags & (MSG_OOB | MSG_ERRQUEUE))
        return -ENOTSUP;
    const ssize_t result = read_vector(end, message->msg_iov, message->msg_iovlen, flags, deadline);
    if (result >= 0) {
        message->msg_namelen = 0;
        message->msg_controllen = 0;
        message->msg_flags = 0;
    }
    return result;
}

ssize_t stream_send(twill_io *io, const struct msghdr *message, twill_time deadline)
{
    struct end *const end = twill_io_state(io, &ops);
    return end ? write_vector(end, message->msg_iov, (int)message->msg_iovlen, deadline) : -ENOTSUP;
}
