#include "peer.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "../settle.h"

enum { UNIX_CAPACITY = 16 << 10, TCP_CAPACITY = 128 << 10 };

unsigned char link_source[BATCH * MOST_BYTES];
unsigned char link_sink[BATCH * MOST_BYTES];

static int events_of(int fd)
{
    struct pollfd entry = {.fd = fd, .events = POLLIN | POLLRDHUP};
    CHECK_GE(poll(&entry, 1, 0), 0);
    return entry.revents;
}

static int queued(int fd, unsigned long request)
{
    int count = 0;
    CHECK_OK(ioctl(fd, request, &count));
    return count;
}

static void open_tcp(int ends[2])
{
    const int listener = listening_socket(AF_INET, SOCK_STREAM, 1);
    set_option(listener, SOL_SOCKET, SO_RCVBUF, TCP_CAPACITY);
    ends[0] = client_of(listener, SOCK_STREAM);
    ends[1] = must_have(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
    CHECK_OK(close(listener));
    set_option(ends[0], SOL_SOCKET, SO_SNDBUF, TCP_CAPACITY);
    set_option(ends[0], IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(ends[1], IPPROTO_TCP, TCP_NODELAY, 1);
}

static void open_udp(int ends[2])
{
    ends[1] = bound_socket(AF_INET, SOCK_DGRAM);
    ends[0] = client_of(ends[1], SOCK_DGRAM);
    const struct address own = address_of(ends[0]);
    CHECK_OK(connect_to(ends[1], &own));
    set_option(ends[0], IPPROTO_IP, IP_RECVTTL, 1);
}

static void open_ends(enum kind kind, bool variety, int ends[2])
{
    static const int types[] = {SOCK_STREAM, SOCK_SEQPACKET, SOCK_DGRAM};
    switch (kind) {
    case KIND_TCP:
        open_tcp(ends);
        break;
    case KIND_UDP:
        open_udp(ends);
        break;
    case KIND_PIPE:
        CHECK_OK(pipe2(ends, O_CLOEXEC));
        break;
    case KIND_FIFO:
        open_fifo(ends);
        break;
    case KIND_TERMINAL:
        open_terminal(ends);
        break;
    case KIND_FILE:
        open_file(ends, variety ? O_DSYNC : 0);
        break;
    case KIND_COUNTER:
        ends[0] = must_have(eventfd(0, EFD_CLOEXEC));
        ends[1] = must_have(dup(ends[0]));
        break;
    default:
        CHECK_OK(socketpair(AF_UNIX, types[kind] | SOCK_CLOEXEC, 0, ends));
        set_option(ends[0], SOL_SOCKET, SO_SNDBUF, UNIX_CAPACITY);
    }
}

struct link link_open(enum kind kind, bool variety)
{
    int ends[2];
    open_ends(kind, variety, ends);
    const bool is_pipe = kind == KIND_PIPE || kind == KIND_FIFO;
    const bool is_write_end = is_pipe && variety;
    struct link link = {.kind = kind,
                        .fd = ends[is_write_end],
                        .peer = ends[!is_write_end],
                        .reads = !is_write_end,
                        .writes = !is_pipe || is_write_end};
    if (kind == KIND_UDP)
        link.peers_address = address_of(link.peer);
    return link;
}

void link_close(struct link *link)
{
    close_if_open(&link->fd);
    close_if_open(&link->peer);
}

static bool has_tcp_arrived(int from, int to)
{
    if (to >= 0)
        set_option(to, IPPROTO_TCP, TCP_QUICKACK, 1);
    return queued(from, SIOCOUTQ) == 0 || events_of(from) & POLLHUP;
}

void link_feed(struct link *link, size_t size, bool sends_descriptor)
{
    const int before = link->kind == KIND_TERMINAL ? queued(link->fd, FIONREAD) : 0;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){link_source + size, size}, .msg_iovlen = 1};
    if (sends_descriptor) {
        message.msg_control = control;
        attach_descriptor(&message, STDERR_FILENO);
    }
    if (link->kind == KIND_COUNTER)
        CHECK_OK(eventfd_write(link->peer, size));
    else if (is_socket(link->kind))
        CHECK_EQ(sendmsg(link->peer, &message, MSG_NOSIGNAL), size);
    else
        CHECK_EQ(write(link->peer, link_source + size, size), size);
    if (link->kind == KIND_TCP)
        CHECK(SETTLE_UNTIL(has_tcp_arrived(link->peer, link->fd)));
    /* A terminal passes bytes on later, and a reader may take them at once. */
    if (link->kind == KIND_TERMINAL)
        CHECK(SETTLE_UNTIL(call_has_returned() || queued(link->fd, FIONREAD) > before));
}

size_t link_fill(struct link *link)
{
    if (link->kind == KIND_COUNTER)
        CHECK_OK(eventfd_write(link->peer, UINT64_MAX - 2));
    const bool fills = is_unix(link->kind) || link->kind == KIND_PIPE || link->kind == KIND_FIFO;
    return fills ? fill(link->fd) : 0;
}

void link_drain(struct link *link)
{
    _Alignas(struct cmsghdr) char control[64];
    while (link->peer >= 0 && events_of(link->peer) & POLLIN) {
        struct iovec room = {link_sink + link->drained, sizeof link_sink - link->drained};
        struct msghdr message = {.msg_iov = &room,
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        const ssize_t count = is_socket(link->kind) ? recvmsg(link->peer, &message, MSG_DONTWAIT)
                                                    : read(link->peer, room.iov_base, room.iov_len);
        if (count < 0 || (count == 0 && (link->has_ended || !has_messages(link->kind))))
            break;
        link->drained += (size_t)count;
        if (has_messages(link->kind))
            link->shape = link->shape * 31 + (uint32_t)count + 1;
        if (is_socket(link->kind))
            link->shape += take_control(&message);
    }
}

void link_end(struct link *link, enum ending ending, bool under_writer)
{
    const enum kind kind = link->kind;
    const bool is_connection = is_socket(kind) && kind != KIND_UNIX_DATAGRAM && kind != KIND_UDP;
    link->has_ended = true;
    /* Only these wake a call on a datagram socket. TCP does not tell of the peer's SHUT_RD. */
    if (is_socket(kind) && !is_connection && !(under_writer && ending == END_BY_CLOSE))
        ending = END_BY_OWN_SHUTDOWN;
    if (!is_socket(kind) || (kind == KIND_TCP && under_writer && ending == END_BY_PEERS_SHUTDOWN))
        ending = END_BY_CLOSE;
    note(" ending=%d", ending);

    if (ending == END_BY_OWN_SHUTDOWN) {
        CHECK_OK(shutdown(link->fd, under_writer ? SHUT_WR : SHUT_RD));
    } else if (ending == END_BY_PEERS_SHUTDOWN) {
        CHECK_OK(shutdown(link->peer, under_writer ? SHUT_RD : SHUT_WR));
    } else if (kind == KIND_UDP) {
        /* It refuses what comes from now on, but keeps its port from other programs. */
        CHECK_OK(connect_to(link->peer, &link->peers_address));
    } else {
        const struct linger abrupt = {.l_onoff = 1};
        if (ending == END_BY_RESET && kind == KIND_TCP)
            CHECK_OK(setsockopt(link->peer, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt));
        else if (ending == END_BY_RESET)
            (void)send(link->fd, "unread", 6, MSG_DONTWAIT);
        close_if_open(&link->peer);
    }
    if (kind == KIND_TCP && ending != END_BY_OWN_SHUTDOWN)
        CHECK(SETTLE_UNTIL(events_of(link->fd) & POLLRDHUP));
}

void link_take_rest(struct link *link)
{
    if (link->kind == KIND_TCP)
        CHECK(SETTLE_UNTIL((link_drain(link), has_tcp_arrived(link->fd, link->peer))));
    ssize_t count = 1;
    while (link->reads && count > 0 && events_of(link->fd) & (POLLIN | POLLERR)) {
        unsigned char rest[4 * MOST_READ];
        count = is_socket(link->kind) ? recv(link->fd, rest, sizeof rest, MSG_DONTWAIT)
                                      : read(link->fd, rest, sizeof rest);
        note(" rest=%zd,%d", count < 0 ? -errno : count, count > 0 ? rest[0] : 0);
    }
}
