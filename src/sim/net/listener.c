#include "sim/net/listener.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "core/sched/observe.h"
#include "sim/net/stream.h"

/* Linux's somaxconn, and tcp_syn_retries: with waits that double from a second, 127 s in all. */
enum { MOST_BACKLOG = 4096, SYN_RETRIES = 6 };

#define UNIX_RETRY_PERIOD (100 * TWILL_MS)

/* Beside 0 and errors. */
enum { NO_ANSWER = 1 };

struct listener {
    struct port port;
    size_t room;
    struct list arrivals;
    bool is_shut; /* a TCP one gives up its port, and a Unix one keeps its name and its queue */
};

struct attempt {
    struct socket client;
    struct socket server; /* its host is NULL if nobody has the address */
    struct link *there;
    struct link *back;
};

static bool is_unix(const struct listener *listener)
{
    return listener->port.socket.site.is_path;
}

static bool has_ended(const struct listener *listener)
{
    return !listener->port.table || listener->port.socket.is_aborted;
}

static bool is_ready(void *state, int op)
{
    const struct listener *const listener = state;
    return op == TWILL_READABLE &&
           (!list_is_empty(&listener->arrivals) || listener->is_shut || has_ended(listener));
}

static int accept_one(void *state, twill_io **out, twill_time deadline)
{
    struct listener *const listener = state;
    int error = 0;
    while (!error && list_is_empty(&listener->arrivals) && !has_ended(listener))
        error = socket_wait(&listener->port.socket, WAIT_ACCEPT, deadline);
    if (error)
        return error;
    if (has_ended(listener))
        return listener->is_shut && !listener->port.socket.is_aborted ? -EINVAL : -EBADF;
    if ((error = stream_open(container_of(listener->arrivals.first, struct end, arrival), out)))
        return error;
    (void)list_shift(&listener->arrivals);
    listener->room++;
    return 0;
}

static ssize_t refuse_read(void *listener, void *buf, size_t n, twill_time deadline)
{
    (void)buf, (void)n, (void)deadline;
    return is_unix(listener) ? -EINVAL : -ENOTCONN;
}

static ssize_t refuse_write(void *listener, const void *buf, size_t n, twill_time deadline)
{
    (void)buf, (void)n, (void)deadline;
    return is_unix(listener) ? -ENOTCONN : -EPIPE;
}

static void stop_listening(struct listener *listener)
{
    port_unbind(&listener->port);
    for (struct list_node *node; (node = list_shift(&listener->arrivals));)
        tcp_refuse(container_of(node, struct end, arrival));
}

static int shut_down(void *state, int how, twill_time deadline)
{
    struct listener *const listener = state;
    (void)deadline;
    if (listener->is_shut && !is_unix(listener))
        return -ENOTCONN;
    if (how == SHUT_WR)
        return 0;
    listener->is_shut = true;
    if (!is_unix(listener))
        stop_listening(listener);
    socket_notify(&listener->port.socket);
    return 0;
}

static int close_listener(void *listener)
{
    stop_listening(listener);
    free(listener);
    return 0;
}

static const twill_io_ops ops = {
    .size = sizeof ops,
    .read = refuse_read,
    .write = refuse_write,
    .shutdown = shut_down,
    .accept = accept_one,
    .address = socket_write_address,
    .ready = is_ready,
    .abort = socket_abort,
    .close = close_listener,
};

int listener_open(twill_io **out, const char *address, const twill_listen_options *options)
{
    scheduling_point();
    struct listener *const listener = memory_zeroed(1, sizeof *listener);
    if (!listener)
        return -ENOMEM;
    /* Linux queues one more than it is asked to. */
    listener->room =
        1 + (size_t)(options->backlog ? MIN(options->backlog, MOST_BACKLOG) : MOST_BACKLOG);
    const int error = port_open(&listener->port, PROTOCOL_STREAM, address, options, &ops);
    if (!error)
        *out = listener->port.socket.io;
    return error;
}

static int join_queue(twill_io **out, const struct attempt *attempt)
{
    const struct socket *const server = &attempt->server;
    const uint64_t choice = attempt->there ? random_next(&attempt->there->random) : 0;
    struct listener *const listener =
        (struct listener *)port_at(server->host, PROTOCOL_STREAM, &server->site, choice);
    if (!listener)
        return server->site.is_path ? site_missing_path_error(&server->site) : -ECONNREFUSED;
    if (listener->is_shut)
        return -ECONNREFUSED;
    if (listener->room == 0)
        return NO_ANSWER;
    struct connection *const connection =
        tcp_new(&attempt->client, server, attempt->there, attempt->back);
    if (!connection)
        return -ENOMEM;
    if (stream_open(&connection->ends[0], out) != 0) {
        tcp_close(&connection->ends[0]);
        tcp_close(&connection->ends[1]);
        return -ENOMEM;
    }
    list_append(&listener->arrivals, &connection->ends[1].arrival);
    listener->room--;
    socket_notify(&listener->port.socket);
    return 0;
}

static int connect_to_path(twill_io **out, struct attempt *attempt, twill_time deadline)
{
    attempt->client.site = (struct site){.is_path = true, .name = "unix:"};
    int result;
    while ((result = join_queue(out, attempt)) == NO_ANSWER &&
           !(result = socket_pause(&attempt->client, WAIT_CONNECT, UNIX_RETRY_PERIOD, deadline))) {
    }
    return result;
}

static int cross(struct attempt *attempt, struct link *link, twill_time deadline)
{
    if (!link || link_is_cut(link) || link_draw_fault(link, LINK_LOSS, "a TCP handshake"))
        return NO_ANSWER;
    const int error = socket_pause(&attempt->client, WAIT_CONNECT, link_draw_delay(link), deadline);
    return !error && attempt->server.host->is_machine_down ? NO_ANSWER : error;
}

/* Both sides learn of the connection when the server's answer arrives. */
static int shake_hands(twill_io **out, struct attempt *attempt, twill_time deadline)
{
    for (unsigned retries = 0; retries <= SYN_RETRIES; retries++) {
        const twill_time next = twill_after(TWILL_SEC << retries);
        int result = cross(attempt, attempt->there, deadline);
        if (!result && !(result = cross(attempt, attempt->back, deadline)))
            result = join_queue(out, attempt);
        if (result != NO_ANSWER ||
            (result = socket_pause(&attempt->client, WAIT_CONNECT, next - twill_now(), deadline)))
            return result;
    }
    return -ECONNABORTED;
}

static int connect_to(twill_io **out, struct twill_host *self, struct site target,
                      twill_time deadline)
{
    site_aim(&target);
    struct twill_host *const owner = site_owner(self, &target);
    struct attempt attempt = {.client.host = self, .server = {.host = owner, .site = target}};
    if (target.is_path)
        return connect_to_path(out, &attempt, deadline);
    attempt.client.site = (struct site){.ip = site_source(self, &target), .port = ports_pick(self)};
    if (owner && (!(attempt.there = link_between(self, owner)) ||
                  !(attempt.back = link_between(owner, self))))
        return -ENOMEM;
    return shake_hands(out, &attempt, deadline);
}

/* A name's addresses are all one host's, so only a refusal makes the next worth trying. */
int listener_connect(twill_io **out, const char *address, twill_time deadline)
{
    struct twill_host *const self = twill_host_self();
    struct site_list found;
    int error = site_look_up(&found, self, address, SITE_TO_REACH);
    if (error)
        return error;
    size_t next = 0;
    do {
        found.site.ip = found.ips[next++];
        error = connect_to(out, self, found.site, deadline);
    } while (error == -ECONNREFUSED && next < found.count);
    return error;
}
