/*
 * The HTTP server: its limits, routes and middleware, and starting and stopping it. Part of
 * <twill/http.h>.
 */
#ifndef TWILL_HTTP_SERVER_H
#define TWILL_HTTP_SERVER_H

#include <twill/http_request.h>
#include <twill/tls.h>

TWILL_BEGIN_DECLS

/** Routes and limits, which any number of listeners can share. */
typedef struct twill_http_server twill_http_server;

/**
 * Answers one request, on a fiber. It is cancelled if the client resets the stream or goes away,
 * if its timeout passes, or if the server stops without waiting for it.
 *
 * Returning 0 ends the response, which is 204 if none has begun. An error cuts short one that has
 * begun, in a way that the client can tell. Otherwise it picks the status: 400 for -EBADMSG, 413
 * for -EMSGSIZE, 415 for -EMEDIUMTYPE, 408 if the body came too slowly, 503 for -ETIMEDOUT or
 * -ECANCELED, and 500 for any other.
 */
typedef int (*twill_http_handler)(twill_http_request *request, void *arg);

/** How a request ended. Later versions may add fields. */
typedef struct twill_http_outcome {
    int status;
    int error;          /* the handler's, or what kept the response from being sent; or 0 */
    uint64_t body_size; /* bytes of the body that were sent, before any compression */
    int64_t duration;   /* ns since the request's head was read */
} twill_http_outcome;

/**
 * Called on the request's fiber once the handler has returned and the response has ended. A request
 * that the server refuses has "" for its path, and also for its method, target and version unless
 * its request line was valid. If a response is cut short, body_size counts what was in buffers too.
 */
typedef void (*twill_http_log_hook)(twill_http_request *request, const twill_http_outcome *outcome,
                                    void *arg);

/**
 * A server's limits. Times are in ns, and TWILL_FOREVER turns one off. Write
 * TWILL_HTTP_SERVER_OPTIONS(.max_body = 1 << 30).
 */
typedef struct twill_http_server_options {
    size_t size;
    size_t max_target;       /* bytes, or 414; default 16 KiB */
    size_t max_headers;      /* bytes of headers, and of trailers, or 431; default 64 KiB */
    size_t max_body;         /* bytes of a body that is read whole, or 413; default 16 MiB */
    size_t max_streams;      /* HTTP/2 requests at once on a connection; default 256 */
    size_t max_connections;  /* or 503; default: the limit on descriptors, less a reserve */
    int64_t header_timeout;  /* for a TLS handshake and a request's head, or 408; default 10 s */
    int64_t idle_timeout;    /* between requests; default 75 s */
    int64_t stall_timeout;   /* how far a body may fall behind min_rate, either way; default 30 s */
    size_t min_rate;         /* bytes a second; default 256 */
    int64_t handler_timeout; /* default none */
    twill_http_log_hook log; /* default none */
    void *log_arg;
} twill_http_server_options;
#define TWILL_HTTP_SERVER_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_http_server_options, __VA_ARGS__)

/** Makes a server with no routes. `options` may be NULL. Returns 0, -EINVAL or -ENOMEM. */
TWILL_API int twill_http_server_new(twill_http_server **out,
                                    const twill_http_server_options *options);

/** Frees a server, once every twill_http_serve has returned. NULL is ignored. */
TWILL_API void twill_http_server_free(twill_http_server *server);

/**
 * Adds a route, such as "GET /items/{id}". With no method it takes any, and GET takes HEAD too.
 * {name} stands for one segment that is not empty, and a last {name...} for the rest of the path,
 * which may be. From left to right, text goes before {name}, and that before {name...}.
 *
 * A path that no route takes gets 404. One that is taken only for other methods gets 405, or 204
 * if the method is OPTIONS, with an Allow header.
 *
 * Returns 0, -EINVAL, -ENOMEM, -EEXIST, or -EBUSY once the server has begun to serve.
 */
TWILL_API int twill_http_route(twill_http_server *server, const char *pattern,
                               twill_http_handler handler, void *arg);

/** Limits that differ for one route. Write TWILL_HTTP_ROUTE_OPTIONS(.max_body = 4096). */
typedef struct twill_http_route_options {
    size_t size;
    int64_t handler_timeout; /* default: the server's */
    size_t max_body;         /* default: the server's */
} twill_http_route_options;
#define TWILL_HTTP_ROUTE_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_http_route_options, __VA_ARGS__)

/** twill_http_route with options. */
TWILL_API int twill_http_route_with(twill_http_server *server, const char *pattern,
                                    twill_http_handler handler, void *arg,
                                    const twill_http_route_options *options);

/**
 * Adds middleware for a path and all below it, such as "/admin", or "/" for every request. It runs
 * in place of the handler, even where no route matches, and passes the request on with
 * twill_http_next or answers it itself. What was added first runs first.
 *
 * Returns 0, -EINVAL, -ENOMEM, or -EBUSY once the server has begun to serve.
 */
TWILL_API int twill_http_use(twill_http_server *server, const char *prefix,
                             twill_http_handler middleware, void *arg);

/** From middleware: runs the next middleware, or the handler, and returns its result. */
TWILL_API int twill_http_next(twill_http_request *request);

/**
 * Serves HTTP/1.1 and HTTP/2 to the listener's clients, over TLS unless `tls` is NULL. It always
 * closes the listener, and returns only when every connection has ended. On a plain thread it runs
 * a runtime of its own. Cancelling the caller cancels the handlers.
 *
 * After twill_http_stop it returns 0, or -ETIMEDOUT if the deadline cut requests short. It also
 * fails with -EINVAL, -ENOMEM, -ECANCELED, and the error of a listener that has failed.
 */
TWILL_API int twill_http_serve(twill_http_server *server, twill_io *listener,
                               twill_tls_config *tls);

/**
 * Stops a server for good, and does not wait. Listeners and idle connections close, and event
 * streams and WebSockets are cancelled. Other requests under way have until the deadline to finish.
 * Any fiber or thread may call it, and a later call can bring the deadline forward.
 */
TWILL_API void twill_http_stop(twill_http_server *server, twill_time deadline);

TWILL_END_DECLS

#endif
