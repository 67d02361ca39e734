#include "sim/net/tcp.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "sim/simulation.h"

/* Linux's TCP_RTO_MIN, TCP_RTO_MAX and tcp_retries2, which add up to 924.6 s. */
#define SHORTEST_RETRY (200 * TWILL_MS)
#define LONGEST_RETRY (120 * TWILL_SEC)
enum { MOST_RETRIES = 15 };

enum {
    WINDOW = 64 * 1024,
    FIRST_FLIGHT = 10 * 1460, /* what Linux sends before it waits for an acknowledgement */
    RESET_ORDERS = 10,
};

struct segment {
    struct packet packet;
    size_t count; /* as `sent` */
    bool is_reset;
};

static struct connection *connection_of(struct list_node *node)
{
    return container_of(node, struct connection, node);
}

static size_t count_to_send(const struct end *end)
{
    return end->written + end->is_write_shut;
}

size_t tcp_room(const struct end *end)
{
    return WINDOW - (end->written - end->freed);
}

static bool can_send(const struct end *end)
{
    return !end->socket.host->is_machine_down && !link_is_cut(end->link);
}

/* False if the segment is lost. */
static bool put_on_wire(struct end *end, bool is_reset)
{
    if (!can_send(end) || link_draw_fault(end->link, LINK_LOSS, "a TCP segment"))
        return false;
    const twill_time arrival = twill_after(link_draw_delay(end->link));
    struct segment *segment = (struct segment *)wire_last(&end->wire);
    /* It cannot overtake the last one, so it may as well join it. */
    if (!segment || segment->packet.arrival < arrival) {
        if (!(segment = memory_alloc(sizeof *segment)))
            return false;
        *segment = (struct segment){.packet.arrival = arrival};
        wire_put(&end->wire, &segment->packet);
    }
    if (is_reset)
        segment->is_reset = true;
    else
        segment->count = end->sent = count_to_send(end);
    return true;
}

/* No acknowledgement is going to come. */
static void stall(struct end *end)
{
    if (!end->is_dead && end->retry.state == EVENT_IDLE)
        event_schedule(&end->retry,
                       twill_after(MIN(SHORTEST_RETRY << end->retries, LONGEST_RETRY)));
}

/* With a full window, TCP keeps asking for room. That matters only if there can be no answer. */
static void probe_if_unheard(struct end *end)
{
    if (end->link && !end->is_dead && tcp_room(end) == 0 &&
        (end->peer->is_dead || !can_send(end) || !can_send(end->peer)))
        stall(end);
}

static void die(struct end *end, int cause)
{
    if (end->is_dead)
        return;
    end->is_dead = true;
    /* As on Linux, a reset that follows the peer's FIN is no news to a reader. */
    end->cause = end->error = cause == -ECONNRESET && end->has_fin ? -EPIPE : cause;
    event_cancel(&end->retry);
    socket_notify(&end->socket);
}

/* Of the output that has not arrived, all past the first `sure` bytes may never have left. */
static void drop_output(struct end *end, size_t sure)
{
    uint64_t *const random = &end->connection->random;
    const size_t kept = end->peer->arrived + sure;
    if (end->is_dead || kept >= count_to_send(end) || random_below(random, 2) == 0)
        return;
    end->written = kept + random_below(random, (uint32_t)(count_to_send(end) - kept));
    end->is_write_shut = false;
}

/* Ends it from this side, with a reset unless the machine is down. */
static void break_off(struct end *end, size_t sure)
{
    drop_output(end, sure);
    die(end, -ECONNRESET);
    (void)put_on_wire(end, true);
    probe_if_unheard(end->peer);
}

static void take_in(struct end *to, size_t count)
{
    const struct end *const from = to->peer;
    count = MIN(count, count_to_send(from));
    to->arrived = MAX(to->arrived, MIN(count, from->written));
    to->has_fin |= count > from->written;
    socket_notify(&to->socket);
}

static void transmit(struct end *end)
{
    if (!end->link)
        take_in(end->peer, count_to_send(end));
    else if (end->retries == 0 && !put_on_wire(end, false))
        stall(end);
}

static void hear_of_room(struct end *end)
{
    const bool was_full = tcp_room(end) == 0;
    end->freed = end->peer->taken;
    if (was_full)
        socket_notify(&end->socket);
}

static void acknowledge(struct end *end)
{
    hear_of_room(end);
    end->retries = 0;
    if (end->sent == count_to_send(end))
        event_cancel(&end->retry);
    else if (end->retry.state == EVENT_IDLE)
        transmit(end);
    probe_if_unheard(end);
}

static void receive(struct end *to, const struct segment *segment)
{
    struct end *const from = to->peer;
    const bool has_news = MIN(segment->count, from->written) > to->arrived;
    const bool is_unwanted = to->is_closed || (to->is_read_shut && to->is_write_shut);
    const bool is_refused = to->is_dead || (has_news && is_unwanted);
    if (!is_refused)
        take_in(to, segment->count);
    if (segment->is_reset) {
        die(to, -ECONNRESET);
    } else if (is_refused) {
        break_off(to, FIRST_FLIGHT);
        stall(from); /* in case the reset is lost */
    } else if (!can_send(to)) {
        stall(from);
    } else if (!from->is_dead) {
        acknowledge(from);
    }
}

static void deliver(struct wire *wire, struct packet *packet)
{
    receive(container_of(wire, struct end, wire)->peer, (const struct segment *)packet);
    free(packet);
}

static void retry(struct event *event)
{
    struct end *const end = container_of(event, struct end, retry);
    if (end->retries++ < MOST_RETRIES) {
        if (!put_on_wire(end, false))
            stall(end);
        return;
    }
    if (!end->is_closed)
        journal_note(end->socket.host, "TCP gives up on %s", end->peer->socket.host->name);
    die(end, -ECONNABORTED);
    probe_if_unheard(end->peer);
}

/* The power of two is drawn first, so that early resets are as likely as late ones. */
static size_t draw_calls_to_reset(uint64_t *random, unsigned percent)
{
    if (random_below(random, 100) >= percent)
        return SIZE_MAX;
    const uint32_t order = random_below(random, RESET_ORDERS);
    return random_below(random, 2U << order);
}

struct connection *tcp_new(const struct socket *client, const struct socket *server,
                           struct link *there, struct link *back)
{
    struct simulation *const simulation = client->host->simulation;
    struct link *const source = there ? there : link_between(client->host, client->host);
    struct connection *const connection = source ? memory_alloc(sizeof *connection) : NULL;
    if (!connection)
        return NULL;
    *connection = (struct connection){
        .network = &simulation->network,
        .random = random_next(&source->random),
        .ends = {{.socket = *client, .link = there}, {.socket = *server, .link = back}}};
    connection->calls_to_reset =
        draw_calls_to_reset(&connection->random, simulation->run->options->reset_percent);
    for (size_t i = 0; i < 2; i++) {
        struct end *const end = &connection->ends[i];
        end->connection = connection;
        end->peer = &connection->ends[1 - i];
        end->wire.deliver = deliver;
        end->retry.run = retry;
    }
    list_append(&simulation->network.connections, &connection->node);
    return connection;
}

/* It leaves as much room as it moves, so that moving costs no more than writing. */
static bool reserve(struct end *end, size_t size)
{
    if (end->written - end->buffer_start + size <= end->buffer_size)
        return true;
    const size_t unread = end->written - end->peer->taken;
    if (unread > 0)
        memmove(end->buffer, tcp_input(end->peer), unread);
    end->buffer_start = end->peer->taken;
    if (2 * unread + size <= end->buffer_size)
        return true;
    char *const larger = memory_resize(end->buffer, 2 * (unread + size));
    if (!larger)
        return false;
    end->buffer = larger;
    end->buffer_size = 2 * (unread + size);
    return true;
}

ssize_t tcp_write(struct end *end, const struct iovec *vector, size_t count)
{
    const size_t size = MIN(vector_size(vector, count), tcp_room(end));
    if (size == 0)
        return 0;
    if (!reserve(end, size))
        return -ENOMEM;
    end->written +=
        vector_gather(end->buffer + (end->written - end->buffer_start), size, vector, count);
    transmit(end);
    return (ssize_t)size;
}

const char *tcp_input(const struct end *end)
{
    return end->peer->buffer + (end->taken - end->peer->buffer_start);
}

void tcp_consume(struct end *end, size_t size)
{
    end->taken += size;
    if (!end->is_dead && (!end->link || can_send(end)))
        hear_of_room(end->peer);
}

void tcp_shut_down(struct end *end, int how)
{
    end->is_read_shut |= how != SHUT_WR;
    if (how != SHUT_RD && !end->is_write_shut) {
        end->is_write_shut = true;
        transmit(end);
    }
    if (how != SHUT_WR && !end->link) {
        end->peer->is_write_shut = true;
        socket_notify(&end->peer->socket);
    }
    socket_notify(&end->socket);
}

static void silence(struct connection *connection)
{
    for (size_t i = 0; i < 2; i++) {
        wire_clear(&connection->ends[i].wire);
        event_cancel(&connection->ends[i].retry);
    }
}

static void destroy(struct connection *connection)
{
    silence(connection);
    if (connection->network)
        list_remove(&connection->network->connections, &connection->node);
    free(connection->ends[0].buffer);
    free(connection->ends[1].buffer);
    free(connection);
}

static void close_end(struct end *end, bool resets)
{
    end->socket.io = NULL;
    end->is_closed = true;
    if (end->peer->is_closed) {
        destroy(end->connection);
    } else if (end->is_dead) {
        return;
    } else if (resets && end->link) {
        break_off(end, 0);
    } else {
        if (resets)
            end->peer->error = -ECONNRESET;
        tcp_shut_down(end, SHUT_RDWR);
    }
}

void tcp_close(struct end *end)
{
    close_end(end, end->taken < end->arrived);
}

void tcp_refuse(struct end *end)
{
    close_end(end, true);
}

void tcp_reset(struct connection *connection)
{
    silence(connection);
    die(&connection->ends[0], -ECONNRESET);
    die(&connection->ends[1], -ECONNRESET);
}

void tcp_reset_between(struct network *network, const struct twill_host *from,
                       const struct twill_host *to)
{
    LIST_FOR_EACH (node, &network->connections) {
        const struct link *const link = connection_of(node)->ends[0].link;
        if (link && (link_matches(link, from, to) || link_matches(link, to, from)))
            tcp_reset(connection_of(node));
    }
}

void tcp_notice_cuts(struct network *network)
{
    LIST_FOR_EACH (node, &network->connections) {
        probe_if_unheard(&connection_of(node)->ends[0]);
        probe_if_unheard(&connection_of(node)->ends[1]);
    }
}

static void end_process_in(struct connection *connection, const struct twill_host *host)
{
    struct end *open[2];
    size_t count = 0;
    for (struct end *end = connection->ends; end < connection->ends + 2; end++) {
        if (end->socket.host != host)
            continue;
        /* Even a closed end may have had more to send. */
        if (host->is_machine_down && end->link)
            break_off(end, 0);
        if (!end->is_closed)
            open[count++] = end;
    }
    for (size_t i = 0; i < count; i++)
        tcp_close(open[i]);
}

void tcp_end_process(struct twill_host *host)
{
    const struct list *const all = &host->simulation->network.connections;
    for (struct list_node *node = all->first, *next; node; node = next) {
        next = list_after(all, node);
        end_process_in(connection_of(node), host);
    }
}

void tcp_unplug_all(struct network *network)
{
    for (struct list_node *node; (node = list_shift(&network->connections));) {
        tcp_reset(connection_of(node));
        connection_of(node)->network = NULL;
    }
}

void tcp_mute_all(struct network *network)
{
    LIST_FOR_EACH (node, &network->connections) {
        struct connection *const connection = connection_of(node);
        connection->ends[0].socket.io = connection->ends[1].socket.io = NULL;
        tcp_reset(connection);
    }
}
