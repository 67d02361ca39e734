/* Compressing and decompressing messages (RFC 7692, section 7.2). */
#ifndef TWILL_HTTP_WEBSOCKET_COMPRESSION_H
#define TWILL_HTTP_WEBSOCKET_COMPRESSION_H

#include "lib/http/buffer.h"

enum {
    WS_LEAST_WINDOW_BITS = 8,
    WS_MOST_WINDOW_BITS = 15,
    WS_HISTORY_WINDOW_BITS = 12, /* for a window that is kept between messages */
};

/* What was agreed for one direction. */
struct ws_window {
    int bits; /* 0 if nothing is compressed */
    bool is_kept;
};

/* Each has a stream only during a message, unless the window is kept. */
struct ws_deflater {
    struct ws_window window;
    struct z_stream_s *stream;
};

struct ws_inflater {
    struct ws_window window;
    struct z_stream_s *stream;
    bool needs_tail; /* the message so far is not empty, and did not end with a final block */
};

/* Appends a message's next part, compressed. Returns 0 or -ENOMEM. */
int ws_deflate(struct ws_deflater *deflater, const void *data, size_t size, bool is_last,
               struct buffer *out);
void ws_deflater_free(struct ws_deflater *deflater);

/*
 * These append what a message's next part, and its end, yield. They return 0, -ENOMEM, -EILSEQ, or
 * -EMSGSIZE as soon as `out` has one byte more than `limit`.
 */
int ws_inflate(struct ws_inflater *inflater, const void *data, size_t size, struct buffer *out,
               size_t limit);
int ws_inflate_end(struct ws_inflater *inflater, struct buffer *out, size_t limit);
void ws_inflater_free(struct ws_inflater *inflater);

#endif
