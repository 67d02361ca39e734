/*
 * A connection as the two kernels see it. Its handles are in sim/net/stream.c.
 *
 * Bytes stay in the sender's buffer until they are read, so a segment is only a count of all that
 * has been written, and the next one makes up for one that is lost. An acknowledgement takes no
 * time, and the timer for trying again runs only after a failure. So a write costs one event, and
 * a quiet connection has no timer that would hide a deadlock.
 *
 * A Unix connection is one with no link: all that an end does reaches the other at once.
 */
#ifndef TWILL_SIM_NET_TCP_H
#define TWILL_SIM_NET_TCP_H

#include "sim/net/link.h"
#include "sim/net/socket.h"

struct end {
    struct socket socket;
    struct connection *connection;
    struct end *peer;
    struct list_node arrival; /* in a listener's queue */

    /* Output. The counts are of bytes since the start. */
    struct link *link;
    char *buffer;
    size_t buffer_size;
    size_t buffer_start; /* the count at its first byte */
    size_t written;
    size_t sent;  /* put on the wire, with one more for a FIN */
    size_t freed; /* read by the peer, as far as this end has heard */
    struct wire wire;
    struct event retry;
    unsigned retries;
    bool is_write_shut;

    /* Input. */
    size_t arrived;
    size_t taken;
    bool has_fin;
    bool is_read_shut;

    bool is_closed; /* by its program */
    bool is_dead;   /* its kernel has forgotten it, and answers with a reset */
    int cause;      /* of that */
    int error;      /* for one call to report, as SO_ERROR */
};

struct connection {
    struct network *network; /* NULL once the run is over */
    struct list_node node;
    uint64_t random;
    size_t calls_to_reset; /* reads and writes that succeed first */
    struct end ends[2];    /* the client's, and the server's */
};

/* The links are NULL for a Unix connection. Returns NULL if there is no memory. */
struct connection *tcp_new(const struct socket *client, const struct socket *server,
                           struct link *there, struct link *back);

size_t tcp_room(const struct end *end);
/* Takes as much as there is room for. Returns the count, or -ENOMEM. */
ssize_t tcp_write(struct end *end, const struct iovec *vector, size_t count);
const char *tcp_input(const struct end *end);
void tcp_consume(struct end *end, size_t size);
void tcp_shut_down(struct end *end, int how);

/* The connection is freed when both ends are closed. The second resets it. */
void tcp_close(struct end *end);
void tcp_refuse(struct end *end);

/* Resets both ends at once. */
void tcp_reset(struct connection *connection);
void tcp_reset_between(struct network *network, const struct twill_host *from,
                       const struct twill_host *to);
void tcp_notice_cuts(struct network *network);
void tcp_end_process(struct twill_host *host);
void tcp_unplug_all(struct network *network);
/* Resets them all, and tells no handle. */
void tcp_mute_all(struct network *network);

#endif
