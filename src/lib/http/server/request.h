/*
 * One request and its response, in a form that no version of HTTP shows through. A protocol fills
 * in what arrived and calls request_serve, which calls back through `struct protocol`.
 */
#ifndef TWILL_HTTP_SERVER_REQUEST_H
#define TWILL_HTTP_SERVER_REQUEST_H

#include <twill/http.h>

#include "lib/http/buffer.h"
#include "lib/http/fields.h"
#include "lib/http/upgrade.h"

/*
 * All run on the handler's fiber, and keep to the server's limits on slow peers. Sending goes:
 * send_head; any number of send_body, send_file and flush; then finish. If one fails, or the
 * handler does, the rest are left out, and the protocol then cuts the response short.
 */
struct protocol {
    /* As twill_http_read, with n > 0. It sets `trailers` at the end, and flushes before it waits.
     */
    ssize_t (*read)(twill_http_request *request, void *buf, size_t n);
    /* Sends `response`'s status, type and headers, with Date unless they have one. It may buffer.
     */
    int (*send_head)(twill_http_request *request, int64_t length);
    /* n > 0. */
    int (*send_body)(twill_http_request *request, const void *buf, size_t n);
    /* n > 0. May be NULL, or give -ENOTSUP having sent nothing: send_body then does the work. */
    int (*send_file)(twill_http_request *request, twill_io *file, off_t at, size_t n);
    int (*flush)(twill_http_request *request);
    /* Sends the last n >= 0 bytes and the trailers. They may stay buffered until the handler ends.
     */
    int (*finish)(twill_http_request *request, const void *buf, size_t n);
    /* From now on, a stop cancels the handler at once, as does one that has begun. */
    void (*cancel_on_stop)(twill_http_request *request);
    /* May be NULL. Sends a 101 with `response`'s headers. The connection stays the server's. */
    int (*upgrade)(twill_http_request *request, const char *to, struct upgraded *out);
};

enum response_state { RESPONSE_UNBEGUN, RESPONSE_BEGUN, RESPONSE_FINISHED, RESPONSE_LOST };

struct response {
    enum response_state state;
    int status;
    int error;        /* what lost it, or kept it from beginning */
    const char *type; /* NULL for none; good only during send_head */
    struct field_list headers;
    struct field_list trailers;
    int64_t length; /* that the handler promised, or TWILL_HTTP_UNKNOWN_LENGTH */
    uint64_t written;
    size_t partly_sent; /* from the protocol: how many had gone, of bytes that it failed to send */
    bool has_no_body;   /* for HEAD, 204 or 304. The last two get no Content-Length either. */
    bool is_whole;      /* sent by one call, so the handler is unlikely to read on */
    bool has_date;
    bool closes;     /* the handler asked for "Connection: close" */
    bool is_endless; /* so being cancelled is its proper end */
};

/* Work for when the handler has returned. */
struct cleanup {
    struct cleanup *next;
    void (*run)(struct cleanup *cleanup);
};

static inline void cleanups_run(struct cleanup **list)
{
    while (*list) {
        struct cleanup *const cleanup = *list;
        *list = cleanup->next;
        cleanup->run(cleanup);
    }
}

struct twill_http_request {
    /* The protocol sets these, and zeroes the rest. */
    const struct protocol *protocol;
    twill_http_server *server;
    twill_io *io;
    struct arena arena;
    const char *method;
    const char *target; /* starts with a slash, or is "*"; no space or control character */
    const char *host;
    const char *version;
    const twill_http_field *headers;
    const twill_http_field *trailers;
    int64_t body_length;

    const char *path;
    const twill_http_field *queries;
    struct field_list params;
    const struct route *route;
    struct field_list allowed; /* the methods of routes that took the path, but not the method */
    size_t next_middleware;
    size_t max_body;
    struct buffer whole_body;
    bool has_whole_body;
    bool body_was_late;
    bool trailers_were_too_large;
    const char *complaint; /* static text for the 4xx that the handler's error may lead to */
    struct local *locals;
    struct cleanup *cleanups;
    int result;       /* for the cleanups: the handler's, or -ECANCELED if it was cancelled */
    void *compressor; /* gzip.c's */
    struct response response;
};

/*
 * These answer the request, log it, and free what it holds, with its arena. They return whether
 * the response was finished. To refuse, only `protocol`, `server` and `io` need to be set.
 */
bool request_serve(twill_http_request *request);
bool request_refuse(twill_http_request *request, int status, const char *why);

/*
 * Cleanups run last to first, after the response has ended. `cleanup` has to last until then, as
 * in the arena.
 */
static inline void request_defer(twill_http_request *request, struct cleanup *cleanup)
{
    cleanup->next = request->cleanups;
    request->cleanups = cleanup;
}

/*
 * Adds a header unless the response has one of that name. The texts are valid, and last as long as
 * the request. Returns 0, -ENOMEM or -EALREADY.
 */
int response_default_header(twill_http_request *request, const char *name, const char *value);

/* Ends the response as the handler's result asks. Returns what kept it from being sent, or 0. */
int response_end(twill_http_request *request, int result);

/* Sends a plain page that names the status and, unless it is NULL, the cause. */
int response_send_error(twill_http_request *request, int status, const char *why);

/* The same, with the status that stands for a handler's error. */
int response_send_failure(twill_http_request *request, int error);

/* Sends 404, or 405 if a route takes the path for another method. */
int response_send_not_found(twill_http_request *request);

/* For a response that goes on until one side leaves: a stop cancels it, and does not wait. */
void response_make_endless(twill_http_request *request);

/* As the protocol's upgrade, which finishes the response; -ENOTSUP if there is none. */
int response_upgrade(twill_http_request *request, const char *to, struct upgraded *out);

#endif
