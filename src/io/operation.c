#include "io/operation.h"

#include <sys/sendfile.h>
#include <unistd.h>

#include "io/epoll/backend.h"
#include "io/poller.h"
#include "io/uring/backend.h"
#include "os/sigpipe.h"
#include "os/system.h"

const char io_any_write;

static ssize_t read_vector(const twill_io *io, const struct operation *operation)
{
    const int count = (int)operation->length;
    if (operation->offset != AT_FILE_POSITION)
        return SYSTEM(preadv(io->fd, operation->vector, count, operation->offset));
    const ssize_t result = SYSTEM(readv(io->fd, operation->vector, count));
    return result == 0 && io->kind == IO_PIPE && !io_pipe_has_ended(io) ? -EAGAIN : result;
}

static ssize_t write_vector(const twill_io *io, const struct operation *operation)
{
    const int count = (int)operation->length;
    if (operation->offset != AT_FILE_POSITION)
        return SYSTEM(pwritev(io->fd, operation->vector, count, operation->offset));
    if (io->kind != IO_PIPE)
        return SYSTEM(writev(io->fd, operation->vector, count));
    const struct sigpipe_guard guard = sigpipe_hold();
    const ssize_t result = SYSTEM(writev(io->fd, operation->vector, count));
    sigpipe_release(guard, result == -EPIPE);
    return result;
}

static ssize_t send_file(const twill_io *io, const struct operation *operation)
{
    const struct sigpipe_guard guard = sigpipe_hold();
    const ssize_t result = SYSTEM(sendfile(operation->sink, io->fd, NULL, operation->length));
    /* It works in pieces, and a later one may have found the peer gone. */
    sigpipe_release(guard, result != (ssize_t)operation->length);
    return result;
}

ssize_t operation_call(const twill_io *io, const struct operation *operation)
{
    const int flags = operation->flags | MSG_DONTWAIT;
    switch (operation->kind) {
    case OP_RECV:
        return SYSTEM_DIRECT(SYS_recvfrom, recv, io->fd, operation->buffer, operation->length,
                             flags);
    case OP_RECVMSG:
        return SYSTEM_DIRECT(SYS_recvmsg, recvmsg, io->fd, operation->message,
                             flags | MSG_CMSG_CLOEXEC);
    case OP_READV:
        return read_vector(io, operation);
    case OP_ACCEPT:
        return SYSTEM(accept4(io->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    case OP_SEND:
        return SYSTEM_DIRECT(SYS_sendto, send, io->fd, operation->buffer, operation->length,
                             flags | MSG_NOSIGNAL);
    case OP_SENDMSG:
        return SYSTEM_DIRECT(SYS_sendmsg, sendmsg, io->fd, operation->message,
                             flags | MSG_NOSIGNAL);
    case OP_WRITEV:
        return write_vector(io, operation);
    case OP_FSYNC:
        return SYSTEM(fsync(io->fd));
    default:
        return send_file(io, operation);
    }
}

/* -EAGAIN unless the page cache can serve the call, at least in part, without waiting. */
static ssize_t try_page_cache(twill_io *io, const struct operation *operation, twill_time deadline)
{
    if (load_relaxed(&io->skips_cache))
        return -EAGAIN;
    const int count = (int)operation->length;
    /* Few file systems can write this way, so it is asked only where nothing else will do. */
    if (operation->kind == OP_WRITEV && deadline == TWILL_NOWAIT) {
        const ssize_t result =
            SYSTEM(pwritev2(io->fd, operation->vector, count, operation->offset, RWF_NOWAIT));
        return result == -EOPNOTSUPP || result == -EINVAL ? -EAGAIN : result;
    }
    if (operation->kind != OP_READV)
        return -EAGAIN;
    const ssize_t result =
        SYSTEM(preadv2(io->fd, operation->vector, count, operation->offset, RWF_NOWAIT));
    if (result == -EOPNOTSUPP || result == -ENOSYS) {
        store_relaxed(&io->skips_cache, true);
        return -EAGAIN;
    }
    /* On Linux 5.9 and 5.10 this may give 0 before the end: see BUGS in readv(2). */
    return result == 0 && deadline != TWILL_NOWAIT ? -EAGAIN : result;
}

ssize_t operation_perform(twill_io *io, const struct operation *operation, twill_time deadline)
{
    const struct twill_fiber *const self = wait_self();
    ssize_t result;
    if (io->kind == IO_FILE) {
        if (fiber_is_thread(self))
            return operation_call(io, operation);
        if ((result = try_page_cache(io, operation, deadline)) != -EAGAIN)
            return result;
    }
    struct rings *const rings = fiber_is_thread(self) || deadline == TWILL_NOWAIT
                                    ? NULL
                                    : io_poller_rings_for(self->scheduler, io);
    /* A socket's other end may be on a ring, even if this one is not. */
    const bool is_unseen = rings || io_is_socket(io);
    if (is_unseen && operation_side(operation) == SIDE_WRITE)
        io_note_write();
    if (!rings || (result = uring_perform(rings, io, operation, deadline)) == -EAGAIN)
        result = epoll_perform(io, operation, deadline);
    if (is_unseen && operation_side(operation) == SIDE_READ)
        io_note_read(result);
    return result;
}
