#include "io/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "io/socket_option.h"

static bool tcp_is_closed(const twill_io *io)
{
    struct tcp_info info = {0};
    /* The state comes first. */
    (void)SYSTEM(getsockopt(io->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(int)}));
    return info.tcpi_state == TCP_CLOSE;
}

static int set_inq(const twill_io *io, int is_on)
{
    return (int)SYSTEM(setsockopt(io->fd, IPPROTO_TCP, TCP_INQ, &is_on, sizeof is_on));
}

/* For a drained socket. TCP_INQ counts a FIN as a byte to read, and nothing else tells of one. */
static bool tcp_lacks_fin(const twill_io *io)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    int was_on = 0;
    if (SYSTEM(getsockopt(io->fd, IPPROTO_TCP, TCP_INQ, &was_on, &(socklen_t){sizeof was_on})) ||
        set_inq(io, 1))
        return false;
    const ssize_t peeked = SYSTEM(recvmsg(io->fd, &message, MSG_DONTWAIT | MSG_PEEK));
    (void)set_inq(io, was_on);
    if (peeked != 0)
        return false;
    const struct cmsghdr *const header = CMSG_FIRSTHDR(&message);
    int unread = 1;
    if (header && header->cmsg_level == IPPROTO_TCP && header->cmsg_type == TCP_CM_INQ)
        memcpy(&unread, CMSG_DATA(header), sizeof unread);
    return unread == 0;
}

/* What a read of 0 means. Another holder or another call may have taken the error. */
static int explain_end(const twill_io *io)
{
    const bool is_cut_off = io->kind == IO_TCP && tcp_is_closed(io) && tcp_lacks_fin(io);
    const int failure = load_relaxed(&io->failure);
    return failure || !is_cut_off ? failure : -ECONNABORTED;
}

/* When the kernel gives up, it names the last ICMP error that it had, or else ETIMEDOUT. */
static bool has_given_up(const twill_io *io, ssize_t error)
{
    switch (error) {
    case -ETIMEDOUT:
    case -ECONNABORTED:
        return true;
    case -EHOSTUNREACH:
    case -ENETUNREACH:
    case -EHOSTDOWN:
    case -ENONET:
    case -ENOPROTOOPT:
    case -EACCES:
    case -EPROTO:
        return io->kind == IO_TCP && tcp_is_closed(io);
    default:
        return false;
    }
}

ssize_t connection_explain(twill_io *io, enum io_side side, ssize_t result)
{
    if (io->kind != IO_TCP && io->kind != IO_STREAM)
        return result == -ETIMEDOUT ? -ECONNABORTED : result;
    if (result == 0)
        return side == SIDE_READ ? explain_end(io) : 0;
    if (has_given_up(io, result)) {
        store_relaxed(&io->failure, -ECONNABORTED);
        return -ECONNABORTED;
    }
    /* Only TCP drops what was on its way when the peer resets. */
    if (io->kind == IO_TCP && (result == -ECONNRESET || result == -ECONNREFUSED))
        store_relaxed(&io->failure, (int16_t)result);
    const bool is_gone = result == -EPIPE || result == -ENOTCONN;
    return is_gone && load_relaxed(&io->failure) == -ECONNABORTED ? -ECONNABORTED : result;
}

int connection_explain_not_connected(twill_io *io)
{
    const int pending = socket_option(io->fd, SO_ERROR);
    /* The kernel would have kept it for the next write. */
    if (pending > 0 && !io->write_error)
        io->write_error = (int16_t)connection_explain(io, SIDE_WRITE, -pending);
    return (int)connection_explain(io, SIDE_WRITE, -ENOTCONN);
}
