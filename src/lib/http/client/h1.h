/* The client's end of an HTTP/1 connection. It has no fiber: its one exchange does all the I/O. */
#ifndef TWILL_HTTP_CLIENT_H1_H
#define TWILL_HTTP_CLIENT_H1_H

#include "lib/http/client/transport.h"
#include "lib/http/h1/body.h"
#include "lib/http/upgrade.h"

/* What is known of the exchange under way. */
struct h1_progress {
    bool has_sent_all;
    bool has_input;
    bool has_head; /* the final one */
    int interim_count;
    size_t unheeded; /* bytes sent since the last look for an early response */
    struct h1_scan scan;
    struct h1_head head;
    struct h1_body body;
    struct buffer held; /* of the body, what came while the request was being sent */
};

struct h1_client {
    struct client_connection base;
    twill_io *io;
    struct h1_limits limits;
    struct buffer input;
    bool is_reusable;
    bool is_abandoned; /* an exchange was left part-way */
    struct h1_progress progress;
};

static inline struct h1_client *h1_client_of(const struct exchange *exchange)
{
    return (struct h1_client *)exchange->connection;
}

/* After a 101: frees the connection, in place of `release` and `close`, but for what it gives. */
void h1_client_hand_over(struct client_connection *connection, struct upgraded *out);

/*
 * Takes in some of the response while the request is being sent, without waiting. Returns 0, -EPIPE
 * if no more should be sent, or a failure.
 */
int h1_client_listen(struct exchange *exchange);

/* The transport's calls that send, from h1_send.c. */
int h1_client_begin(struct exchange *exchange);
int h1_client_write(struct exchange *exchange, const void *buf, size_t n);
int h1_client_end(struct exchange *exchange, const twill_http_field *trailers);

#endif
