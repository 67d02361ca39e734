/* Reading the body of an HTTP/1 message: of a given length, in chunks, or up to the close. */
#ifndef TWILL_HTTP_H1_BODY_H
#define TWILL_HTTP_H1_BODY_H

#include <twill/io.h>

#include "lib/http/h1/parser.h"

enum h1_body_state {
    H1_BODY_ENDED,
    H1_BODY_COUNTED,
    H1_BODY_UNTIL_CLOSE,
    H1_BODY_CHUNK_SIZE,
    H1_BODY_CHUNK_DATA,
    H1_BODY_CHUNK_END,
    H1_BODY_TRAILERS,
    H1_BODY_REFUSED,
};

struct h1_body {
    const struct h1_limits *limits;
    struct arena *arena;              /* for the trailers */
    const twill_http_field *trailers; /* never NULL */
    struct h1_refusal refusal;
    uint64_t left; /* of the body, or of the chunk */
    enum h1_body_state state;
    bool is_response;
    size_t extension_room; /* bytes that chunk extensions may still take */
    struct h1_scan scan;   /* of a chunk's line, or of the trailers */
};

void h1_body_start(struct h1_body *body, const struct h1_head *head, const struct h1_limits *limits,
                   struct arena *arena);

bool h1_body_has_ended(const struct h1_body *body);

/* Whether the rest is known to be in `input`. It does not look ahead through chunks. */
bool h1_body_has_arrived(const struct h1_body *body, const struct buffer *input);

/*
 * Takes up to n > 0 bytes of the body from `input`, with no I/O. Returns the count, 0 at the end,
 * -EAGAIN for more input, -ENOMEM, or for good -EBADMSG with a refusal.
 */
ssize_t h1_body_take(struct h1_body *body, struct buffer *input, void *buf, size_t n);

/*
 * The same, but reads io for more input, straight into buf where it can. A connection that ends too
 * soon is refused. After an error of twill_read nothing is lost, and it can be called again.
 */
ssize_t h1_body_read(struct h1_body *body, struct buffer *input, twill_io *io, void *buf, size_t n,
                     twill_time deadline);

/* Adds one twill_read to `input`, which grows if it has little room. Returns as that does. */
ssize_t h1_fill(struct buffer *input, twill_io *io, twill_time deadline);

#endif
