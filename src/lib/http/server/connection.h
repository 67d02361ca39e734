/*
 * A client's connection. It has one fiber, which waits between requests with no stack. This record
 * is then all else that it holds.
 */
#ifndef TWILL_HTTP_SERVER_CONNECTION_H
#define TWILL_HTTP_SERVER_CONNECTION_H

#include <twill/http.h>

#include "lib/http/buffer.h"
#include "lib/http/list.h"

struct h2_session;
struct service;

/* What a graceful stop does to the connection's fiber. */
enum __attribute__((packed)) on_stop { STOP_INTERRUPTS, STOP_WAITS, STOP_CANCELS };

struct connection {
    struct link link; /* in its shard */
    struct shard *shard;
    twill_http_server *server;
    twill_io *io;
    twill_fiber *fiber;
    struct h2_session *h2; /* NULL for HTTP/1 */
    enum on_stop on_stop;  /* this and the next two are under the shard's lock */
    bool is_interrupted;
    bool is_awaited;           /* by a stop, which then frees the fiber's handle */
    bool is_new;               /* no request has come yet */
    bool is_surplus;           /* past max_connections */
    unsigned char empty_lines; /* since the last request, as each renews the idle timeout */
};

/* Starts the fiber of a new client, or closes it. */
void connection_start(struct service *service, twill_io *io);

/* For a head that begins now. */
twill_time connection_head_deadline(const struct connection *connection);

/* On its own fiber. A stop's interrupt that is still pending is dropped, so no handler gets it. */
void connection_set_on_stop(struct connection *connection, enum on_stop on_stop);

/* The same in two steps. If the first returns true, unlock and then call the second. */
bool connection_set_on_stop_locked(struct connection *connection, enum on_stop on_stop);
void connection_drop_interrupt(void);

/* With the lock held: does what on_stop says. */
void connection_stop_locked(struct connection *connection);

/* A stop sets this, and then interrupts the fiber once, unless it runs an HTTP/1 handler. */
bool connection_is_stopping(const struct connection *connection);

/* With the lock, which it releases. Waits until a connection that was cancelled has ended. */
void connection_await_and_unlock(struct connection *connection);

/* Ends the output, and drops input for a short while, so that no reset destroys what was sent. */
void connection_linger(struct connection *connection);

/* Closes and frees it. It is the last thing that its fiber does. */
void connection_end(struct connection *connection);

/*
 * Takes over a connection, on its fiber, whose input starts with HTTP/2's preface. It copies the
 * input. The caller then returns, so this may have asked for a continuation; in the end it calls
 * connection_end. The fiber is cancelled when the server stops without waiting.
 */
void h2_serve(struct connection *connection, const struct buffer *input);

#endif
