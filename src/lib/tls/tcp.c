#include "lib/tls/tcp.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

union ip_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static bool get_option(int fd, int level, int name, void *value, socklen_t size)
{
    const int saved = errno;
    const bool has_it = getsockopt(fd, level, name, value, &size) == 0;
    errno = saved;
    return has_it;
}

bool tcp_is_socket(int fd)
{
    int value = 0;
    return fd >= 0 && get_option(fd, IPPROTO_TCP, TCP_NODELAY, &value, sizeof value);
}

struct tcp_queue tcp_queue_of(int fd)
{
    const int saved = errno;
    struct tcp_queue queue = {0};
    (void)ioctl(fd, SIOCOUTQ, &queue.unacknowledged);
    /* qemu-user lacks this one. */
    if (queue.unacknowledged > 0 && ioctl(fd, SIOCOUTQNSD, &queue.unsent) != 0)
        queue.unsent = queue.unacknowledged;
    errno = saved;
    return queue;
}

bool tcp_peer_is_local(int fd)
{
    const int saved = errno;
    union ip_address ours = {.v6 = {0}};
    union ip_address theirs = {.v6 = {0}};
    const bool has_both = getsockname(fd, &ours.any, &(socklen_t){sizeof ours}) == 0 &&
                          getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs}) == 0;
    errno = saved;
    if (!has_both)
        return false;
    return ours.any.sa_family == AF_INET
               ? ours.v4.sin_addr.s_addr == theirs.v4.sin_addr.s_addr
               : IN6_ARE_ADDR_EQUAL(&ours.v6.sin6_addr, &theirs.v6.sin6_addr);
}

bool tcp_asks_for_reset(int fd)
{
    struct linger linger = {0};
    return get_option(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger) && linger.l_onoff &&
           linger.l_linger == 0;
}

ssize_t tcp_read(int fd, void *buf, size_t n)
{
    const int saved = errno;
    const ssize_t got = recv(fd, buf, n, MSG_DONTWAIT);
    const int error = errno;
    errno = saved;
    if (got >= 0)
        return got;
    if (error == ETIMEDOUT)
        return -ECONNABORTED;
    return error == EAGAIN ? -ETIMEDOUT : -error;
}
