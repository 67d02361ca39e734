#include "sim/net/socket.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "core/sched/observe.h"
#include "core/wait/wait.h"
#include "sim/simulation.h"

/* Linux's ip_local_port_range. */
enum { FIRST_PORT = 32768, PORTS = 28232 };

int socket_make_handle(struct socket *socket, const twill_io_ops *ops, twill_io **out)
{
    const int error = twill_io_new(&socket->io, ops, socket, NULL);
    if (error)
        return error;
    if (socket->host != socket->host->simulation->current)
        resources_add(socket->host, socket->io, free);
    *out = socket->io;
    return 0;
}

int socket_wait(struct socket *socket, enum wait_kind kind, twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    struct twill_fiber **const waiter = kind == WAIT_WRITABLE ? &socket->writer : &socket->reader;
    struct twill_fiber *const self = *waiter = wait_self();
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, kind, socket->io);
    const int error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    *waiter = NULL;
    wait_stop_if_crashed(error);
    return error;
}

int socket_pause(struct socket *socket, enum wait_kind kind, int64_t time, twill_time deadline)
{
    const twill_time end = twill_after(time);
    const int error = socket_wait(socket, kind, MIN(end, deadline));
    return error == -ETIMEDOUT && end <= deadline ? 0 : error;
}

static void wake(struct twill_fiber *waiter)
{
    if (waiter && wait_claim(waiter))
        wait_resume(waiter);
}

void socket_notify(struct socket *socket)
{
    if (!socket->io)
        return;
    wake(socket->reader);
    wake(socket->writer);
    twill_io_notify(socket->io);
}

void socket_abort(void *socket)
{
    ((struct socket *)socket)->is_aborted = true;
    socket_notify(socket);
}

int socket_write_address(void *socket, bool of_peer, char *text, size_t size)
{
    return of_peer ? -ENOTCONN : site_format(&((const struct socket *)socket)->site, text, size);
}

size_t vector_gather(char *to, size_t size, const struct iovec *vector, size_t count)
{
    size_t done = 0;
    for (size_t i = 0; i < count && done < size; i++) {
        const size_t part = MIN(vector[i].iov_len, size - done);
        if (part > 0)
            memcpy(to + done, vector[i].iov_base, part);
        done += part;
    }
    return done;
}

size_t vector_scatter(const char *from, size_t size, const struct iovec *vector, size_t count)
{
    size_t done = 0;
    for (size_t i = 0; i < count && done < size; i++) {
        const size_t part = MIN(vector[i].iov_len, size - done);
        if (part > 0)
            memcpy(vector[i].iov_base, from + done, part);
        done += part;
    }
    return done;
}

size_t vector_size(const struct iovec *vector, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += MIN(vector[i].iov_len, SIZE_MAX - size);
    return size;
}

static struct port *port_of(struct list_node *node)
{
    return container_of(node, struct port, node);
}

uint16_t ports_pick(struct twill_host *host)
{
    return (uint16_t)(FIRST_PORT + host->ports.picked++ % PORTS);
}

static bool is_free(const struct list *table, const struct site *site, bool shares)
{
    LIST_FOR_EACH (node, table) {
        const struct port *const other = port_of(node);
        if ((site_covers(&other->socket.site, site) || site_covers(site, &other->socket.site)) &&
            !(shares && other->is_shared))
            return false;
    }
    return true;
}

static int claim(struct port *port, const struct list *table)
{
    struct site *const site = &port->socket.site;
    if (site_owner(port->socket.host, site) != port->socket.host)
        return -EADDRNOTAVAIL;
    if (site->is_path || site->port != 0)
        return is_free(table, site, port->is_shared) ? 0 : -EADDRINUSE;
    for (unsigned tried = 0; tried < PORTS; tried++) {
        site->port = ports_pick(port->socket.host);
        if (is_free(table, site, false))
            return 0;
    }
    return -EADDRINUSE;
}

int port_open(struct port *port, enum protocol protocol, const char *address,
              const twill_listen_options *options, const twill_io_ops *ops)
{
    struct twill_host *const host = twill_host_self();
    struct list *const table = &host->ports.bound[protocol];
    struct site_list found;
    int error = site_look_up(&found, host, address, SITE_TO_BIND);
    if (!error) {
        *port = (struct port){.socket = {.host = host, .site = found.site},
                              .is_shared = options->reuse_port && !found.site.is_path,
                              .close = ops->close};
        error = claim(port, table);
    }
    if (error || (error = socket_make_handle(&port->socket, ops, &port->socket.io))) {
        (void)ops->close(port);
        return error;
    }
    port->table = table;
    list_append(table, &port->node);
    return 0;
}

void port_unbind(struct port *port)
{
    if (port->table)
        list_remove(port->table, &port->node);
    port->table = NULL;
}

/* As on Linux, a socket with the very address comes before one with a wildcard. */
static bool gets(const struct port *port, const struct site *target, bool by_wildcard)
{
    return site_covers(&port->socket.site, target) &&
           site_is_wildcard(&port->socket.site) == by_wildcard;
}

struct port *port_at(const struct twill_host *host, enum protocol protocol,
                     const struct site *target, uint64_t choice)
{
    struct port *found = NULL;
    for (int by_wildcard = 0; by_wildcard <= 1 && !found; by_wildcard++) {
        uint32_t count = 0;
        LIST_FOR_EACH (node, &host->ports.bound[protocol]) {
            if (gets(port_of(node), target, by_wildcard) && random_below(&choice, ++count) == 0)
                found = port_of(node);
        }
    }
    return found;
}

void ports_close_all(struct twill_host *host)
{
    for (size_t protocol = 0; protocol < PROTOCOLS; protocol++) {
        for (struct list_node *node; (node = host->ports.bound[protocol].first);)
            (void)port_of(node)->close(port_of(node));
    }
}

void ports_unbind_all(struct twill_host *host)
{
    for (size_t protocol = 0; protocol < PROTOCOLS; protocol++) {
        for (struct list_node *node; (node = host->ports.bound[protocol].first);)
            port_unbind(port_of(node));
    }
}
