#include "io/perform.h"

#include <sys/sendfile.h>
#include <unistd.h>

#include "io/blocking_mode.h"
#include "io/file_call.h"
#include "io/socket_option.h"
#include "io/uring_call.h"
#include "os/sigpipe.h"

const char io_any_write;

struct attempt {
    const twill_io *io;
    const struct operation *operation;
};

/* A system_attempt, for the calls that have no flag against waiting. */
static ssize_t attempt(const void *arg)
{
    const struct attempt *const call = arg;
    const struct operation *const operation = call->operation;
    const int fd = call->io->fd;
    const int count = (int)operation->length;
    const off_t at = operation->offset;
    switch (operation->kind) {
    case OP_READV:
        return SYSTEM_ONCE(at == AT_FILE_POSITION ? readv(fd, operation->vector, count)
                                                  : preadv(fd, operation->vector, count, at));
    case OP_WRITEV:
        return SYSTEM_ONCE(at == AT_FILE_POSITION ? writev(fd, operation->vector, count)
                                                  : pwritev(fd, operation->vector, count, at));
    case OP_ACCEPT:
        return SYSTEM_ONCE(accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    default:
        return SYSTEM_ONCE(sendfile(operation->sink->fd, fd,
                                    at == AT_FILE_POSITION ? NULL : &(off_t){at},
                                    operation->length));
    }
}

static ssize_t move_vector(const twill_io *io, const struct operation *operation)
{
    const struct attempt call = {io, operation};
    if (io->kind == IO_FILE)
        return SYSTEM_REPEAT(attempt(&call));
    const enum io_side side = operation_side(operation);
    if (io->kind == IO_PIPE && io_is_shared(io)) {
        const int count = (int)operation->length;
        const ssize_t result =
            SYSTEM(side == SIDE_READ
                       ? preadv2(io->fd, operation->vector, count, AT_FILE_POSITION, RWF_NOWAIT)
                       : pwritev2(io->fd, operation->vector, count, AT_FILE_POSITION, RWF_NOWAIT));
        /* A FIFO refuses the flag, as does a pipe before Linux 6.4 or after a splice. */
        if (result != -EOPNOTSUPP && result != -ENOSYS)
            return result;
    }
    return call_without_blocking(io, side, attempt, &call);
}

static ssize_t read_vector(const twill_io *io, const struct operation *operation)
{
    const ssize_t result = move_vector(io, operation);
    return result == 0 && io->kind == IO_PIPE && !io_pipe_has_ended(io) ? -EAGAIN : result;
}

static ssize_t write_vector(const twill_io *io, const struct operation *operation)
{
    if (io->kind != IO_PIPE)
        return move_vector(io, operation);
    const struct sigpipe_guard guard = sigpipe_hold();
    const ssize_t result = move_vector(io, operation);
    /* In blocking mode, a write may have moved a part before the reader left. */
    sigpipe_release(guard, result == -EPIPE || (result > 0 && io_is_shared(io)));
    return result;
}

static ssize_t accept_client(const twill_io *io, const struct operation *operation)
{
    /* Linux builds a socket before it looks for a client, so a poll finds none far sooner. */
    if (io->last_accept == ACCEPT_TOOK_ONE &&
        SYSTEM(poll(&(struct pollfd){.fd = io->fd, .events = POLLIN}, 1, 0)) == 0)
        return -EAGAIN;
    const ssize_t result =
        call_without_blocking(io, SIDE_READ, attempt, &(struct attempt){io, operation});
    /* In blocking mode the kernel may not have been asked, and nothing would ever be ready. */
    if (result == -EAGAIN && io_is_shared(io) && socket_option(io->fd, SO_ACCEPTCONN) == 0)
        return -EINVAL;
    return result;
}

static ssize_t send_file(const twill_io *io, const struct operation *operation)
{
    const struct sigpipe_guard guard = sigpipe_hold();
    const ssize_t result = call_without_blocking(operation->sink, SIDE_WRITE, attempt,
                                                 &(struct attempt){io, operation});
    /* It works in pieces, and a later one may have found the peer gone. */
    sigpipe_release(guard, result != (ssize_t)operation->length);
    return result;
}

static ssize_t call_kernel(const twill_io *io, const struct operation *operation)
{
    const int flags = operation->flags | MSG_DONTWAIT;
    switch (operation->kind) {
    case OP_RECV:
    case OP_SEND:
        return operation_on_buffer(io->fd, operation);
    case OP_RECVMSG:
        return SYSTEM_DIRECT(SYS_recvmsg, recvmsg, io->fd, operation->message,
                             flags | MSG_CMSG_CLOEXEC);
    case OP_READV:
        return read_vector(io, operation);
    case OP_ACCEPT:
        return accept_client(io, operation);
    case OP_SENDMSG:
        return SYSTEM_DIRECT(SYS_sendmsg, sendmsg, io->fd, operation->message,
                             flags | MSG_NOSIGNAL);
    case OP_WRITEV:
        return write_vector(io, operation);
    default:
        return send_file(io, operation);
    }
}

/* After SHUT_RD, a datagram socket gives 0 to a call that would wait, and -EAGAIN to others. */
static bool has_stopped_receiving(const twill_io *io, const struct operation *operation)
{
    if (io->kind != IO_DATAGRAM || (operation->kind != OP_RECV && operation->kind != OP_RECVMSG) ||
        (operation->flags & MSG_ERRQUEUE) || !load_relaxed(&io->readiness->reads_stop_early))
        return false;
    struct pollfd state = {.fd = io->fd, .events = POLLRDHUP};
    return SYSTEM(poll(&state, 1, 0)) == 1 && (state.revents & POLLRDHUP);
}

ssize_t operation_result(twill_io *io, const struct operation *operation, ssize_t result)
{
    if (operation->kind == OP_SENDFILE)
        return connection_result(operation->sink, SIDE_WRITE, result);
    if (!io_is_socket(io))
        return file_result(result);
    if (operation->kind == OP_ACCEPT)
        return result == -ETIMEDOUT ? -ECONNABORTED : result;
    return connection_result(io, operation_side(operation), result);
}

ssize_t operation_call_slow(twill_io *io, struct operation operation)
{
    const ssize_t result = call_kernel(io, &operation);
    if (result != -EAGAIN || !has_stopped_receiving(io, &operation))
        return operation_result(io, &operation, result);
    /* A datagram may have come just before the shutdown. */
    const ssize_t last = call_kernel(io, &operation);
    if (last == -EAGAIN && operation.kind == OP_RECVMSG) {
        operation.message->msg_namelen = 0;
        operation.message->msg_controllen = 0;
        operation.message->msg_flags = 0;
    }
    return last == -EAGAIN ? 0 : operation_result(io, &operation, last);
}

ssize_t operation_perform(twill_io *io, const struct operation *operation, twill_time deadline)
{
    DEBUG_ASSERT(io->kind != IO_FILE && io->kind != IO_CUSTOM);
    const bool is_socket = io_is_socket(io);
    struct uring_set *const urings = is_socket ? urings_of_caller(deadline) : NULL;
    /* A socket's other end may be on a uring, even if this one is not. */
    if (is_socket && operation_side(operation) == SIDE_WRITE)
        io_note_write();
    else if (is_socket && operation->kind != OP_RECV)
        store_relaxed(&io->readiness->drained_at, DRAINED_NEVER);
    ssize_t result = urings ? uring_perform(urings, io, operation, deadline) : -EAGAIN;
    /* A deadline may have cancelled a request that could complete, so one last try follows. */
    if (result == -EAGAIN || result == -ETIMEDOUT)
        result = operation_when_ready(io, operation, result == -EAGAIN ? deadline : TWILL_NOWAIT);
    if (is_socket && operation_side(operation) == SIDE_READ)
        io_note_read(result);
    return result;
}
