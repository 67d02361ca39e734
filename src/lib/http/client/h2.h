/* The client's end of HTTP/2: h2.c keeps the connection, and h2_exchange.c carries each request. */
#ifndef TWILL_HTTP_CLIENT_H2_H
#define TWILL_HTTP_CLIENT_H2_H

#include <stdatomic.h>

#include "lib/http/client/transport.h"
#include "lib/http/h2/stream.h"

/* The session's lock covers all but `connection` and `capacity`, and its streams' records. */
struct h2_client {
    struct client_connection connection;
    struct h2_session session;
    atomic_size_t capacity;
    bool has_settings;
    bool is_given_up;         /* the pool has closed it, and the reader is to free it */
    twill_time rest_deadline; /* for a writer that has outlasted the streams; or 0 */
};

struct h2_call {
    struct h2_stream stream;
    size_t max_held;
    int status;
    unsigned interim_count;
    const char *why; /* if this end gave up on the response */
    void *words[64]; /* the arena's start */
};

static inline struct h2_client *h2_client_of(struct client_connection *connection)
{
    return container_of(connection, struct h2_client, connection);
}

/* These two need the lock. The first tells the pool too, and returns whether there is any. */
bool h2_client_update_capacity(struct h2_client *client);
/* Starts a reader, unless there is one. It fails as twill_spawn does. */
int h2_client_need_reader(struct h2_client *client);

/* For struct h2_role. */
int h2_call_take_status(struct h2_stream *stream, const char *name, const char *value, size_t size);
void h2_call_take_head(struct h2_stream *stream);
int h2_call_hold_response(struct h2_stream *stream);

/* For struct transport. */
int h2_exchange_begin(struct exchange *exchange);
int h2_exchange_write(struct exchange *exchange, const void *buf, size_t n);
int h2_exchange_end(struct exchange *exchange, const twill_http_field *trailers);
int h2_exchange_receive(struct exchange *exchange);
ssize_t h2_exchange_read(struct exchange *exchange, void *buf, size_t n);
void h2_exchange_release(struct exchange *exchange);

#endif
