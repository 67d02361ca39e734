/* Listening and connecting. A host is only a label: any name or address can be listened on. */
#include "sim/network.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "core/sched/observe.h"
#include "core/wait/wait.h"
#include "io/net/address.h"
#include "os/clock.h"
#include "sim/simulation.h"

#define ANY_HOST "0.0.0.0"
#define LOOPBACK "127.0.0.1"
#define RETRY_PERIOD TWILL_SEC

enum { FIRST_PORT = 32768, PORTS = 28232, DEFAULT_BACKLOG = 4096, DELAY_ORDERS = 11 };

struct site {
    char host[TWILL_ADDRESS_SIZE - sizeof ":65535"];
    unsigned port;
    bool is_path;
};

struct arrival {
    struct list_node node;
    twill_io *io;
};

struct listener {
    struct network *network; /* NULL once it takes no more connections */
    struct list_node node;
    struct site site;
    bool shares_port;
    size_t room;
    struct list arrivals;
    struct twill_fiber *acceptor;
    twill_io *io;
};

/* From a microsecond to two milliseconds, with each power of two as likely as any other. */
int64_t network_draw_delay(struct network *network)
{
    const uint32_t least = (uint32_t)TWILL_US << random_below(&network->random, DELAY_ORDERS);
    return least + random_below(&network->random, least);
}

int network_wait(struct twill_fiber **waiter, enum wait_kind kind, const twill_io *io,
                 twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    struct twill_fiber *const self = *waiter = wait_self();
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, kind, io);
    const int error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    *waiter = NULL;
    wait_stop_if_crashed(error);
    return error;
}

void network_wake(struct twill_fiber *waiter)
{
    if (waiter && wait_claim(waiter))
        wait_resume(waiter);
}

int network_copy_address(const char *address, char *text, size_t size)
{
    if (strlen(address) >= size)
        return -ENOSPC;
    memcpy(text, address, strlen(address) + 1);
    return 0;
}

static int site_parse(struct site *site, const char *address)
{
    struct endpoint endpoint;
    char text[HOST_NAME_SIZE] = ANY_HOST;
    int error = address_parse(&endpoint, address);
    if (!error && endpoint.kind == HOST_LITERAL)
        error = address_format(&endpoint.address, text, sizeof text);
    if (error)
        return error;
    site->is_path = endpoint.kind == HOST_LITERAL && endpoint.address.any.sa_family == AF_UNIX;
    site->port = site->is_path ? 0 : endpoint.port;
    char *const colon = site->is_path ? NULL : strrchr(text, ':');
    if (colon)
        *colon = '\0';
    const char *host = endpoint.kind == HOST_NAMED ? endpoint.name : text;
    if (strcmp(host, "localhost") == 0)
        host = LOOPBACK;
    else if (strcmp(host, "[::]") == 0)
        host = ANY_HOST;
    return network_copy_address(host, site->host, sizeof site->host) ? -ENAMETOOLONG : 0;
}

static void site_format(const struct site *site, char text[TWILL_ADDRESS_SIZE])
{
    if (site->is_path)
        (void)snprintf(text, TWILL_ADDRESS_SIZE, "%s", site->host);
    else
        (void)snprintf(text, TWILL_ADDRESS_SIZE, "%s:%hu", site->host, (uint16_t)site->port);
}

static bool sites_overlap(const struct site *a, const struct site *b)
{
    if (a->port != b->port || a->is_path != b->is_path)
        return false;
    return strcmp(a->host, b->host) == 0 || strcmp(a->host, ANY_HOST) == 0 ||
           strcmp(b->host, ANY_HOST) == 0;
}

/* Any one of those at the site, or NULL. */
static struct listener *listener_at(struct network *network, const struct site *site)
{
    struct listener *found = NULL;
    uint32_t count = 0;
    LIST_FOR_EACH (node, &network->listeners) {
        struct listener *const listener = container_of(node, struct listener, node);
        if (sites_overlap(&listener->site, site) && random_below(&network->random, ++count) == 0)
            found = listener;
    }
    return found;
}

static unsigned next_port(struct network *network)
{
    return FIRST_PORT + network->ports_picked++ % PORTS;
}

static twill_io *take_arrival(struct listener *listener)
{
    struct arrival *const arrival =
        container_of(list_shift(&listener->arrivals), struct arrival, node);
    twill_io *const io = arrival->io;
    listener->room++;
    hook_object_freed(arrival);
    free(arrival);
    return io;
}

static bool is_ready(void *state, int op)
{
    const struct listener *const listener = state;
    return op == TWILL_READABLE && (!list_is_empty(&listener->arrivals) || !listener->network);
}

static int accept_one(void *state, twill_io **out, twill_time deadline)
{
    struct listener *const listener = state;
    int error = 0;
    while (!error && !is_ready(listener, TWILL_READABLE))
        error = network_wait(&listener->acceptor, WAIT_ACCEPT, listener->io, deadline);
    if (error || !listener->network)
        return error ? error : -EBADF;
    *out = take_arrival(listener);
    return 0;
}

static int write_address(void *state, bool of_peer, char *text, size_t size)
{
    char address[TWILL_ADDRESS_SIZE];
    site_format(&((const struct listener *)state)->site, address);
    return of_peer ? -ENOTCONN : network_copy_address(address, text, size);
}

static void stop_listening(void *state)
{
    struct listener *const listener = state;
    if (listener->network)
        list_remove(&listener->network->listeners, &listener->node);
    listener->network = NULL;
    network_wake(listener->acceptor);
}

static int close_listener(void *state)
{
    struct listener *const listener = state;
    while (!list_is_empty(&listener->arrivals)) {
        twill_io *const io = take_arrival(listener);
        link_reset(io);
        (void)twill_close(io);
    }
    hook_object_freed(listener);
    free(listener);
    return 0;
}

static const twill_io_ops ops = {
    .size = sizeof ops,
    .accept = accept_one,
    .address = write_address,
    .ready = is_ready,
    .abort = stop_listening,
    .close = close_listener,
};

static int claim_site(struct network *network, struct site *site, bool shares_port)
{
    if (site->is_path || site->port != 0) {
        const struct listener *const other = listener_at(network, site);
        return !other || (other->shares_port && shares_port) ? 0 : -EADDRINUSE;
    }
    for (unsigned tried = 0; tried < PORTS; tried++) {
        site->port = next_port(network);
        if (!listener_at(network, site))
            return 0;
    }
    return -EADDRINUSE;
}

static int listen_at(twill_io **out, const char *address, const twill_listen_options *options)
{
    struct network *const network = &simulation_of(scheduling_point())->network;
    struct listener model = {
        .network = network,
        .shares_port = options->reuse_port != 0,
        .room = options->backlog > 0 ? (size_t)options->backlog : DEFAULT_BACKLOG,
    };
    int error = site_parse(&model.site, address);
    if (error || (error = claim_site(network, &model.site, model.shares_port)))
        return error;
    struct listener *const listener = memory_alloc(sizeof *listener);
    if (!listener)
        return -ENOMEM;
    *listener = model;
    if ((error = twill_io_new(&listener->io, &ops, listener, NULL))) {
        free(listener);
        return error;
    }
    hook_object_created(listener, free);
    list_append(&network->listeners, &listener->node);
    *out = listener->io;
    return 0;
}

static int await_delay(int64_t time, twill_time deadline)
{
    const twill_time end = twill_after(time);
    struct twill_fiber *waiter;
    const int error = network_wait(&waiter, WAIT_CONNECT, NULL, MIN(end, deadline));
    return error == -ETIMEDOUT && end <= deadline ? 0 : error;
}

static int make_connection(twill_io **out, struct listener *listener, struct site to)
{
    struct network *const network = listener->network;
    char client[TWILL_ADDRESS_SIZE] = "unix:";
    char server[TWILL_ADDRESS_SIZE];
    if (!to.is_path)
        site_format(&(struct site){LOOPBACK, next_port(network), false}, client);
    if (strcmp(to.host, ANY_HOST) == 0)
        memcpy(to.host, LOOPBACK, sizeof LOOPBACK);
    site_format(&to, server);
    twill_io *ends[2];
    struct arrival *const arrival = memory_alloc(sizeof *arrival);
    if (!arrival || link_new(network, (const char *const[]){client, server}, ends) != 0) {
        free(arrival);
        return -ENOMEM;
    }
    hook_object_created(arrival, free);
    arrival->io = ends[1];
    list_append(&listener->arrivals, &arrival->node);
    listener->room--;
    network_wake(listener->acceptor);
    twill_io_notify(listener->io);
    *out = ends[0];
    return 0;
}

static int connect_to(twill_io **out, const char *address, twill_time deadline)
{
    struct network *const network = &simulation_of(this_worker())->network;
    struct site site;
    int error = site_parse(&site, address);
    for (int64_t time = network_draw_delay(network); !error; time = RETRY_PERIOD) {
        if ((error = await_delay(time, deadline)))
            break;
        struct listener *const listener = listener_at(network, &site);
        if (!listener)
            return site.is_path ? -ENOENT : -ECONNREFUSED;
        if (listener->room > 0)
            return make_connection(out, listener, site);
    }
    return error;
}

static int refuse_bind(twill_io **out, const char *address, const twill_listen_options *options)
{
    (void)out, (void)address, (void)options;
    return -ENOTSUP;
}

static int refuse_open(twill_io **out, const char *path, int flags,
                       const twill_open_options *options, twill_time deadline)
{
    (void)out, (void)path, (void)flags, (void)options, (void)deadline;
    return -ENOTSUP;
}

const struct io_environment simulated_environment = {
    .listen = listen_at,
    .bind = refuse_bind,
    .connect = connect_to,
    .open = refuse_open,
    .hides_kernel = true,
};

void network_unplug(struct network *network)
{
    link_unplug_all(network);
    while (!list_is_empty(&network->listeners))
        stop_listening(container_of(network->listeners.first, struct listener, node));
}
