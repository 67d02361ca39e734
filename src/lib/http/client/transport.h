/*
 * What the client asks of a version of HTTP. The pool dials, shares and closes connections, and the
 * code above it does URLs, redirects, retries and gzip. A transport only carries exchanges.
 */
#ifndef TWILL_HTTP_CLIENT_TRANSPORT_H
#define TWILL_HTTP_CLIENT_TRANSPORT_H

#include <twill/http.h>

#include "lib/http/fields.h"
#include "lib/http/list.h"

/* The most 1xx responses that are skipped before the final one. */
enum { MAX_INTERIM_RESPONSES = 32 };

/* All of it has been checked, and lasts until `release`, but for `body`. */
struct outgoing {
    const char *method;
    const char *scheme;
    const char *authority; /* for Host or :authority */
    const char *target;
    const twill_http_field *fields; /* in any letter case; no Host, and none that frames */
    const void *body;               /* `length` bytes, unless is_streamed; good only in `begin` */
    int64_t length;                 /* or, if is_streamed, TWILL_HTTP_UNKNOWN_LENGTH */
    bool states_length;             /* whether to send Content-Length */
    bool is_streamed;
    bool is_head;
    bool closes;            /* HTTP/1: send "Connection: close" */
    const char *upgrade_to; /* HTTP/1: or NULL */
};

/* One request and its response. One fiber at a time calls the transport with it. */
struct exchange {
    /* The client sets these, and zeroes the rest. */
    struct client_connection *connection;
    const struct outgoing *request;
    struct arena *arena; /* outlives the exchange; only for use inside the calls on it */
    twill_time deadline; /* of every call */
    size_t max_held;     /* bytes of the response's body to keep while the request is being sent */

    void *stream; /* the transport's own */

    /* `begin` may set it. Once more of the body has gone, the server has taken the request up. */
    size_t max_unprocessed;

    /* `receive` sets these. Their text is in the arena, or static. */
    int status;
    const char *version;
    const twill_http_field *headers; /* names in lower case, and no pseudo-headers */
    int64_t body_length;             /* 0 for HEAD, 204 and 304; or TWILL_HTTP_UNKNOWN_LENGTH */

    const twill_http_field *trailers; /* `read` sets it by the end, or leaves it NULL for none */
    bool has_ended; /* `receive` or `read` may set it once no more is left, to be released sooner */

    /* After a failure, or -EPIPE. */
    const char *why;     /* static or in the arena; NULL if the error says it all */
    bool is_unprocessed; /* the server is sure not to have acted: never sent, refused, or GOAWAY */
    bool is_unanswered;  /* the connection ended before any of the response came */
};

/*
 * An exchange goes: begin; if it is streamed, any number of write, and end; receive; any number of
 * read; release. After a failure only `release` follows, which may also come at any other point.
 * Errors are those of <twill/http_client.h>.
 *
 * A call that waits to send keeps taking in the response, so that a server that echoes cannot
 * deadlock it, and fails with -EMSGSIZE past max_held. If the server wants no more of the body, or
 * the connection will take no more, it gives -EPIPE. That is not a failure: `receive` comes next,
 * and gives the early response or the real error.
 */
struct transport {
    /* Sends the head, and the whole body unless it is streamed. */
    int (*begin)(struct exchange *exchange);
    /* n > 0, and within the length. It leaves nothing buffered for a later call to send. */
    int (*write)(struct exchange *exchange, const void *buf, size_t n);
    /* The trailers have been checked, and may be an empty list. */
    int (*end)(struct exchange *exchange, const twill_http_field *trailers);
    /* Waits for the final head. */
    int (*receive)(struct exchange *exchange);
    /* n > 0. Returns a count, or 0 at the end. */
    ssize_t (*read)(struct exchange *exchange, void *buf, size_t n);
    /* Follows every `begin`, even in a cancelled fiber or on a plain thread, and does not wait for
     * the peer. It resets an unfinished stream. */
    void (*release)(struct exchange *exchange);

    /* How many exchanges it can carry at once, or 0 if it will take no new one. The pool asks from
     * any thread with its lock held, so this must not wait. */
    size_t (*capacity)(const struct client_connection *connection);
    /* Before an idle connection is used again: takes in what has come, without waiting, and tells
     * whether it is still good. */
    bool (*is_alive)(struct client_connection *connection);
    /* Closes and frees one with no exchange. Any fiber or thread may, even once the runtime that
     * used it has ended. */
    void (*close)(struct client_connection *connection);
};

/* A transport's own record of a connection holds this. It sets `transport`, and zeroes the rest. */
struct client_connection {
    const struct transport *transport;

    /* The pool's, under its lock. */
    struct origin *origin;
    struct link in_origin;
    struct link in_idle;
    const twill_runtime *runtime; /* whose fibers alone may share it; NULL for HTTP/1 */
    size_t users;
    size_t uses; /* so far */
    twill_time idle_since;
};

/*
 * These make a connection over `io`, which has done any TLS handshake, and on success own it.
 * max_headers bounds a response's headers, and apart its trailers.
 */
int h1_client_new(struct client_connection **out, twill_io *io, size_t max_headers);

/*
 * Called on a fiber, and all its exchanges begin on fibers of the same runtime. It trades prefaces,
 * so that `capacity` is the server's own figure, and on failure may set *why to static text.
 *
 * No fiber of its own stays once the last exchange is released: an idle connection must not hold up
 * twill_runtime_drain. If the reader is cancelled, as when its runtime ends, the exchanges fail.
 */
int h2_client_new(struct client_connection **out, twill_io *io, size_t max_headers,
                  twill_time deadline, const char **why);

/* Closes a connection that is given up part-way, without waiting for the peer as TLS would. */
void client_abandon(twill_io *io);

#endif
