/* A simulated connection: a buffer each way, whose bytes can be read once a timer has fired. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <twill/net.h>

#include "base/memory.h"
#include "base/random.h"
#include "core/sched/observe.h"
#include "os/clock.h"
#include "sim/network.h"

enum { BUFFER_SIZE = 64 * 1024, RESET_ORDERS = 10 };

/* One end, and what is on its way there. */
struct end {
    struct link *link;
    struct end *peer;
    twill_io *io; /* NULL once it is closed */
    struct twill_fiber *reader;
    struct twill_fiber *writer;
    struct timer arrival;
    /* Counts of bytes since the start. */
    size_t sent;
    size_t arrived;
    size_t taken;
    bool peer_is_done; /* nothing more will be sent here */
    bool end_arrived;
    bool is_read_shut; /* after SHUT_RD */
    bool is_aborted;
    int end_result; /* what a read gives at the end */
    char address[TWILL_ADDRESS_SIZE];
    char *buffer;
};

struct link {
    struct network *network; /* NULL once the run is over */
    struct list_node node;
    size_t calls_to_reset; /* reads and writes that succeed first */
    bool is_reset;
    struct end ends[2];
    char buffers[];
};

static const twill_io_ops ops;

static void notify(struct end *end)
{
    network_wake(end->reader);
    network_wake(end->writer);
    twill_io_notify(end->io);
}

static void arrive(struct timer *timer)
{
    struct end *const end = container_of(timer, struct end, arrival);
    end->arrived = end->sent;
    end->end_arrived = end->peer_is_done;
    notify(end);
}

static void schedule_arrival(struct end *to)
{
    if (to->link->is_reset || load_relaxed(&to->arrival.wheel))
        return;
    to->arrival.deadline = twill_after(network_draw_delay(to->link->network));
    to->arrival.expire = arrive;
    timer_arm(&this_worker()->timers, &to->arrival, clock_now());
}

static void reset(struct link *link)
{
    link->is_reset = true;
    for (size_t i = 0; i < 2; i++) {
        timer_disarm(&link->ends[i].arrival);
        notify(&link->ends[i]);
    }
}

static bool is_readable(const struct end *end)
{
    return end->taken < end->arrived || end->end_arrived || end->is_read_shut;
}

static size_t room_at(const struct end *end)
{
    return BUFFER_SIZE - (end->sent - end->taken);
}

static bool is_writable(const struct end *end)
{
    return room_at(end->peer) > 0 || end->peer->peer_is_done || !end->peer->io;
}

static bool is_ready(void *state, int op)
{
    const struct end *const end = state;
    return end->link->is_reset || end->is_aborted ||
           (op == TWILL_READABLE ? is_readable(end) : is_writable(end));
}

static int await_ready(struct end *end, int op, twill_time deadline)
{
    while (!is_ready(end, op)) {
        const int error = op == TWILL_READABLE
                              ? network_wait(&end->reader, WAIT_READABLE, end->io, deadline)
                              : network_wait(&end->writer, WAIT_WRITABLE, end->io, deadline);
        if (error)
            return error;
    }
    if (end->link->calls_to_reset-- == 0)
        reset(end->link);
    return end->link->is_reset || end->is_aborted ? -ECONNRESET : 0;
}

static ssize_t read_some(void *state, void *buf, size_t n, twill_time deadline)
{
    struct end *const end = state;
    const int error = await_ready(end, TWILL_READABLE, deadline);
    if (error || end->taken == end->arrived)
        return error ? error : end->end_result;
    uint64_t *const random = &end->link->network->random;
    const size_t at = end->taken % BUFFER_SIZE;
    n = MIN(MIN(n, end->arrived - end->taken), BUFFER_SIZE - at);
    if (random_below(random, 2) == 0)
        n = 1 + random_below(random, (uint32_t)n);
    memcpy(buf, end->buffer + at, n);
    end->taken += n;
    notify(end->peer);
    return (ssize_t)n;
}

/* Returns how much went in, which stops at the end of the buffer. */
static size_t put(struct end *to, struct iovec piece)
{
    const size_t at = to->sent % BUFFER_SIZE;
    const size_t n = MIN(MIN(piece.iov_len, room_at(to)), BUFFER_SIZE - at);
    if (n > 0)
        memcpy(to->buffer + at, piece.iov_base, n);
    to->sent += n;
    return n;
}

static ssize_t write_vector(void *state, const struct iovec *v, int n, twill_time deadline)
{
    struct end *const end = state;
    struct end *const to = end->peer;
    const int error = await_ready(end, TWILL_WRITABLE, deadline);
    if (error || to->peer_is_done || !to->io)
        return error ? error : -EPIPE;
    const size_t before = to->sent;
    for (int i = 0; i < n && put(to, v[i]) == v[i].iov_len; i++) {
    }
    schedule_arrival(to);
    return (ssize_t)(to->sent - before);
}

static ssize_t write_some(void *state, const void *buf, size_t n, twill_time deadline)
{
    return write_vector(state, &(struct iovec){(void *)buf, n}, 1, deadline);
}

static int shut_down(void *state, int how, twill_time deadline)
{
    struct end *const end = state;
    (void)deadline;
    if (end->link->is_reset)
        return -ENOTCONN;
    if (how != SHUT_RD) {
        end->peer->peer_is_done = true;
        schedule_arrival(end->peer);
    }
    end->is_read_shut |= how != SHUT_WR;
    notify(end);
    return 0;
}

static int write_address(void *state, bool of_peer, char *text, size_t size)
{
    const struct end *const end = state;
    return network_copy_address((of_peer ? end->peer : end)->address, text, size);
}

static void abort_end(void *state)
{
    struct end *const end = state;
    end->is_aborted = true;
    notify(end);
}

static int close_end(void *state)
{
    struct end *const end = state;
    struct link *const link = end->link;
    end->io = NULL;
    if (end->peer->io) {
        /* As in TCP, closing with input unread is a reset. */
        if (end->taken < end->sent && !end->peer->peer_is_done)
            end->peer->end_result = -ECONNRESET;
        (void)shut_down(end, SHUT_WR, TWILL_NOWAIT);
        notify(end->peer);
        return 0;
    }
    reset(link);
    if (link->network)
        list_remove(&link->network->links, &link->node);
    hook_object_freed(link);
    free(link);
    return 0;
}

static const twill_io_ops ops = {
    .size = sizeof ops,
    .read = read_some,
    .write = write_some,
    .shutdown = shut_down,
    .address = write_address,
    .ready = is_ready,
    .abort = abort_end,
    .close = close_end,
    .writev = write_vector,
};

/* The power of two is drawn first, so that early resets are as likely as late ones. */
static size_t draw_calls_to_reset(struct network *network)
{
    if (random_below(&network->random, 100) >= network->reset_percent)
        return SIZE_MAX;
    const uint32_t order = random_below(&network->random, RESET_ORDERS);
    return random_below(&network->random, 2U << order);
}

int link_new(struct network *network, const char *const addresses[2], twill_io *ends[2])
{
    struct link *const link = memory_alloc(sizeof *link + (size_t)2 * BUFFER_SIZE);
    if (!link)
        return -ENOMEM;
    *link = (struct link){.network = network, .calls_to_reset = draw_calls_to_reset(network)};
    list_append(&network->links, &link->node);
    hook_object_created(link, free);
    for (size_t i = 0; i < 2; i++) {
        struct end *const end = &link->ends[i];
        *end = (struct end){link, &link->ends[1 - i], .buffer = link->buffers + i * BUFFER_SIZE};
        (void)snprintf(end->address, sizeof end->address, "%s", addresses[i]);
    }
    for (size_t i = 0; i < 2; i++) {
        if (twill_io_new(&link->ends[i].io, &ops, &link->ends[i], NULL) != 0) {
            (void)(i == 0 ? close_end(&link->ends[0]) : twill_close(link->ends[0].io));
            return -ENOMEM;
        }
        ends[i] = link->ends[i].io;
    }
    return 0;
}

void link_reset(twill_io *end)
{
    reset(((struct end *)twill_io_state(end, &ops))->link);
}

void link_unplug_all(struct network *network)
{
    for (struct list_node *node; (node = list_shift(&network->links));) {
        struct link *const link = container_of(node, struct link, node);
        reset(link);
        link->network = NULL;
    }
}
