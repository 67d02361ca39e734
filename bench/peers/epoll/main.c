/* The floor under the serve workload: one thread, one epoll set, one read and one write a request.
 */
#include "harness.h"
#include "http.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { EVENT_BATCH = 256 };

struct connection {
    int fd;
    struct http_scanner scanner;
};

static int must(int result, const char *call)
{
    if (result < 0)
        bench_exit(1, call, errno);
    return result;
}

static void watch(int epoll, int fd, struct connection *connection)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    must(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static int listen_on_loopback(void)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int on = 1;
    const int fd = must(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
    must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt"); /* inherited */
    must(bind(fd, (const struct sockaddr *)&address, sizeof address), "bind");
    must(listen(fd, HTTP_BACKLOG), "listen");
    return fd;
}

static void accept_all(int epoll, int listener)
{
    for (;;) {
        const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
        if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED))
            return;
        struct connection *connection = bench_alloc(1, sizeof *connection);
        connection->fd = must(fd, "accept4");
        watch(epoll, fd, connection);
    }
}

/* Returns false when the connection is over. wrk awaits each reply, so a write is never short. */
static bool answer(struct connection *connection)
{
    char input[HTTP_READ_SIZE];
    const ssize_t size = recv(connection->fd, input, sizeof input, 0);
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    for (size_t owed = http_scan(&connection->scanner, input, (size_t)size); owed > 0; owed--) {
        if (send(connection->fd, HTTP_REPLY, HTTP_REPLY_SIZE, MSG_NOSIGNAL) != HTTP_REPLY_SIZE)
            return false;
    }
    return true;
}

static void run_serve(struct bench *bench)
{
    bench_check(bench->workers == 1, "WORKERS is 1, since the loop has one thread");
    const int epoll = must(epoll_create1(0), "epoll_create1");
    const int listener = listen_on_loopback();
    watch(epoll, listener, NULL);
    http_announce(listener);
    for (;;) {
        struct epoll_event events[EVENT_BATCH];
        const int count = epoll_wait(epoll, events, EVENT_BATCH, -1);
        bench_check(count >= 0 || errno == EINTR, "epoll_wait");
        for (int i = 0; i < count; i++) {
            struct connection *connection = events[i].data.ptr;
            if (!connection) {
                accept_all(epoll, listener);
            } else if (!answer(connection)) {
                close(connection->fd);
                free(connection);
            }
        }
    }
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {{"serve", 0, run_serve, NULL}};
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
