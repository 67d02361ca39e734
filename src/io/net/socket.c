#include "io/net/socket.h"

#include <netinet/tcp.h>
#include <unistd.h>

#include "io/call.h"
#include "io/connection.h"
#include "io/custom.h"
#include "os/system.h"

int socket_open(const struct address *address, int type)
{
    return (int)SYSTEM(socket(address->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int socket_set(int fd, int level, int option, int value)
{
    return (int)SYSTEM(setsockopt(fd, level, option, &value, sizeof value));
}

void socket_close(int fd)
{
    (void)SYSTEM_ONCE(close(fd));
}

int socket_wrap_connection(twill_io **out, int fd, enum io_kind kind)
{
    if (kind == IO_TCP)
        (void)socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return io_new(out, fd, kind);
}

static int shut_down(twill_io *io, int how, twill_time deadline)
{
    if (io->kind != IO_CUSTOM) {
        if (how != SHUT_WR)
            store_relaxed(&io->readiness->reads_stop_early, true);
        const int error = (int)SYSTEM(shutdown(io->fd, how));
        const bool may_have_died = error == -ENOTCONN && how != SHUT_RD && io->kind != IO_DATAGRAM;
        return may_have_died ? connection_explain_not_connected(io) : error;
    }
    const struct custom_io *const custom = custom_of(io);
    const int error =
        custom->ops.shutdown ? custom->ops.shutdown(custom->state, how, deadline) : -ENOTSUP;
    return error ? (int)custom_result(io, error) : 0;
}

int twill_shutdown(twill_io *io, int how, twill_time deadline)
{
    if (!io || (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR))
        return -EINVAL;
    const bool locks = how != SHUT_RD || io->kind == IO_CUSTOM;
    struct io_call call = {.io = io, .side = SIDE_WRITE};
    int error = locks ? io_call_begin(&call, deadline) : io_call_enter(&call, deadline);
    if (!error && locks)
        error = io_call_await_detached_writers(&call, deadline);
    if (!error)
        error = shut_down(io, how, deadline);
    io_call_end(&call);
    return error;
}

static int write_address(const twill_io *io, bool of_peer, char *text, size_t size)
{
    if (!io || !text)
        return -EINVAL;
    if (io_is_aborted(io))
        return -EBADF;
    if (io->kind == IO_CUSTOM) {
        const struct custom_io *const custom = custom_of(io);
        if (custom->ops.address)
            return custom->ops.address(custom->state, of_peer, text, size);
        return custom->below ? write_address(custom->below, of_peer, text, size) : -ENOTSUP;
    }
    struct address address = {.length = sizeof address.local};
    const int error = (int)SYSTEM(of_peer ? getpeername(io->fd, &address.any, &address.length)
                                          : getsockname(io->fd, &address.any, &address.length));
    return error ? error : address_format(&address, text, size);
}

int twill_io_local_address(const twill_io *io, char *text, size_t size)
{
    return write_address(io, false, text, size);
}

int twill_io_peer_address(const twill_io *io, char *text, size_t size)
{
    return write_address(io, true, text, size);
}
