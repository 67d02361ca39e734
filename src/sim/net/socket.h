/* What every simulated socket has, and the table of each host's bound ones. */
#ifndef TWILL_SIM_NET_SOCKET_H
#define TWILL_SIM_NET_SOCKET_H

#include <twill/io_ops.h>

#include "sim/net/site.h"

/* It comes first in the state of a handle. */
struct socket {
    struct twill_host *host;
    struct site site;
    twill_io *io; /* NULL while it has no handle */
    struct twill_fiber *reader;
    struct twill_fiber *writer;
    bool is_aborted;
};

/* A listener or a datagram socket. */
struct port {
    struct socket socket;
    struct list *table; /* NULL once it is not bound */
    struct list_node node;
    bool is_shared;
    int (*close)(void *port);
};

/* Returns 0 or -ENOMEM. The handle ends with the socket's host. */
int socket_make_handle(struct socket *socket, const twill_io_ops *ops, twill_io **out);

/* Waits for socket_notify, as the only one of its kind: WAIT_WRITABLE, or any other. */
int socket_wait(struct socket *socket, enum wait_kind kind, twill_time deadline);
/* As socket_wait, but it gives 0 once `time` has passed. */
int socket_pause(struct socket *socket, enum wait_kind kind, int64_t time, twill_time deadline);
void socket_notify(struct socket *socket);

/* Entries for twill_io_ops. The second is for a socket with no peer. */
void socket_abort(void *socket);
int socket_write_address(void *socket, bool of_peer, char *text, size_t size);

/* Copy between a block and a vector, as far as both go, and return the count. */
size_t vector_gather(char *to, size_t size, const struct iovec *vector, size_t count);
size_t vector_scatter(const char *from, size_t size, const struct iovec *vector, size_t count);
/* SIZE_MAX if it is more than that. */
size_t vector_size(const struct iovec *vector, size_t count);

/* Binds a zeroed port on the caller's host and makes its handle, or closes it. */
int port_open(struct port *port, enum protocol protocol, const char *address,
              const twill_listen_options *options, const twill_io_ops *ops);
void port_unbind(struct port *port);
/* The one that gets what is sent to the target, or NULL. `choice` decides among sharers. */
struct port *port_at(const struct twill_host *host, enum protocol protocol,
                     const struct site *target, uint64_t choice);
uint16_t ports_pick(struct twill_host *host);

void ports_close_all(struct twill_host *host);
void ports_unbind_all(struct twill_host *host);

#endif
