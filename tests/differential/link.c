#include "link.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "folder.h"
#include "settle.h"
#include "support/test.h"

/* Small enough for a plan to fill, and the same on every machine. */
enum { LOCAL_CAPACITY = 4 * BLOCK, TCP_CAPACITY = 32 * BLOCK };

/* With no more than this unread, TCP's window has room for another step's write. */
enum { MOST_UNREAD = 4 * BLOCK };

static void set_option(int fd, int level, int name, int value)
{
    CHECK_OK(setsockopt(fd, level, name, &value, sizeof value));
}

static int bind_to_loopback(int type)
{
    const struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    set_option(fd, SOL_SOCKET, SO_SNDBUF, TCP_CAPACITY / 2);
    set_option(fd, SOL_SOCKET, SO_RCVBUF, TCP_CAPACITY);
    CHECK_OK(bind(fd, (const struct sockaddr *)&address, sizeof address));
    return fd;
}

static void connect_to(int fd, int peer)
{
    struct sockaddr_in address;
    CHECK_OK(getsockname(peer, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    CHECK_OK(connect(fd, (const struct sockaddr *)&address, sizeof address));
}

static void make_tcp(int fds[LINK_ENDS])
{
    const int listener = bind_to_loopback(SOCK_STREAM);
    fds[0] = bind_to_loopback(SOCK_STREAM);
    /* With loopback's huge segments, a full buffer would keep waiting for delayed ACKs. */
    set_option(listener, IPPROTO_TCP, TCP_MAXSEG, 3 * BLOCK);
    set_option(fds[0], IPPROTO_TCP, TCP_MAXSEG, 3 * BLOCK);
    CHECK_OK(listen(listener, 1));
    connect_to(fds[0], listener);
    fds[1] = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    CHECK_OK(close(listener));
    for (size_t end = 0; end < LINK_ENDS; end++)
        set_option(fds[end], IPPROTO_TCP, TCP_NODELAY, 1);
}

static void make_udp(int fds[LINK_ENDS])
{
    fds[0] = bind_to_loopback(SOCK_DGRAM);
    fds[1] = bind_to_loopback(SOCK_DGRAM);
    connect_to(fds[0], fds[1]);
    connect_to(fds[1], fds[0]);
}

static void make_unix(int type, int fds[LINK_ENDS])
{
    CHECK_OK(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, fds));
    for (size_t end = 0; end < LINK_ENDS; end++)
        set_option(fds[end], SOL_SOCKET, SO_SNDBUF, LOCAL_CAPACITY);
}

static void make_pipe(bool is_named, int fds[LINK_ENDS])
{
    if (is_named) {
        fds[0] = open_without_waiting(folder_path("fifo").text, O_RDONLY);
        fds[1] = open_without_waiting(folder_path("fifo").text, O_WRONLY);
    } else {
        CHECK_OK(pipe2(fds, O_CLOEXEC));
    }
    CHECK_GE(fcntl(fds[1], F_SETPIPE_SZ, LOCAL_CAPACITY), 0);
}

void link_make(enum link link, int fds[LINK_ENDS])
{
    if (link == LINK_PIPE || link == LINK_FIFO)
        make_pipe(link == LINK_FIFO, fds);
    else if (link == LINK_TCP)
        make_tcp(fds);
    else if (link == LINK_UDP)
        make_udp(fds);
    else if (link == LINK_UNIX_STREAM)
        make_unix(SOCK_STREAM, fds);
    else
        make_unix(link == LINK_UNIX_DATAGRAM ? SOCK_DGRAM : SOCK_SEQPACKET, fds);
}

static int queued(int fd, unsigned long which)
{
    int bytes = 0;
    CHECK_OK(ioctl(fd, which, &bytes));
    return bytes;
}

static bool has_datagram(int fd)
{
    return recv(fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) >= 0;
}

static bool allows_write_to(enum link link, const struct handle *peer)
{
    const bool is_open = peer->kind != HANDLE_NONE;
    switch (link) {
    case LINK_TCP:
        return !is_open || queued(peer->fd, SIOCINQ) <= MOST_UNREAD;
    case LINK_UDP:
        /* A closed port may be someone else's by now, and only a first arrival can be seen. */
        return is_open && !has_datagram(peer->fd);
    case LINK_UNIX_DATAGRAM:
        /* Nothing shows when a close has taken effect. */
        return is_open;
    default:
        return true;
    }
}

static bool has_pipe(const struct handle slots[SLOTS])
{
    for (size_t slot = 0; slot < SLOTS; slot++) {
        if (slots[slot].kind == HANDLE_PIPE)
            return true;
    }
    return false;
}

bool link_allows(enum link link, const struct handle slots[SLOTS], const struct step *step)
{
    /* The waits below know of one descriptor for each end. */
    if (step->call == CALL_ADOPT_DUP && step->other < LINK_ENDS)
        return link != LINK_TCP && link != LINK_UDP && link != LINK_UNIX_DATAGRAM;
    /* Nothing shows when the last close of a FIFO has taken effect. */
    if (step_has(step, HAS_PATH) && strcmp(step->path, "fifo") == 0)
        return has_pipe(slots);
    if (step_has(step, WRITES) && step->slot < LINK_ENDS)
        return allows_write_to(link, &slots[1 - step->slot]);
    return true;
}

static int tcp_state(int fd)
{
    struct tcp_info info = {0};
    CHECK_OK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
    return info.tcpi_state;
}

bool link_close_resets(int fd)
{
    struct linger linger = {0};
    CHECK_OK(getsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger}));
    return linger.l_onoff || queued(fd, SIOCINQ) > 0;
}

static bool has_settled(const struct handle *end, const struct handle *peer, bool was_reset)
{
    if (end->kind == HANDLE_NONE)
        return true;
    if (peer->kind != HANDLE_NONE)
        set_option(peer->fd, IPPROTO_TCP, TCP_QUICKACK, 1);
    const int state = tcp_state(end->fd);
    if (state == TCP_CLOSE)
        return true;
    if (was_reset || queued(end->fd, SIOCOUTQ) > 0)
        return false;
    /* If the peer has closed, its FIN has to be here. */
    return state == TCP_CLOSE_WAIT ||
           (peer->kind != HANDLE_NONE && (state == TCP_ESTABLISHED || state == TCP_FIN_WAIT2));
}

void link_settle_tcp(const struct handle ends[LINK_ENDS], bool was_reset)
{
    /* Twice, because what one end sends may bring an answer from the other. */
    for (size_t turn = 0; turn < 2 * LINK_ENDS; turn++)
        CHECK(SETTLE_UNTIL(has_settled(&ends[turn % 2], &ends[1 - turn % 2], was_reset)));
}

void link_await_datagram(const struct handle *end)
{
    /* If it never comes, the comparison says so. */
    (void)SETTLE_UNTIL(has_datagram(end->fd));
}
