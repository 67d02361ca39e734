/* Turns the peer's bytes, in pieces of any size, into messages and control frames. It has no I/O.
 */
#ifndef TWILL_HTTP_WEBSOCKET_DECODER_H
#define TWILL_HTTP_WEBSOCKET_DECODER_H

#include "lib/http/websocket/compression.h"
#include "lib/http/websocket/frame.h"
#include "lib/http/websocket/utf8.h"

struct ws_decoder {
    /* The owner sets these three, and zeroes the rest. */
    bool expects_masks;
    size_t max_message; /* at most PTRDIFF_MAX */
    struct ws_inflater inflater;

    uint8_t header[WS_MAX_HEADER];
    uint8_t header_size; /* so far; 0 between frames */
    bool is_in_payload;
    uint64_t length; /* of the payload */
    uint64_t taken;

    unsigned type; /* of the message under way, or 0 */
    bool is_compressed;
    struct utf8 utf8;
    struct buffer message;

    struct ws_control control;
    const char *complaint; /* static text that explains an error */
};

/*
 * Takes input until it has something to report, and returns:
 *
 *     0                            having taken it all
 *     WS_TEXT, WS_BINARY           with `message`, which the caller frees before the next call
 *     WS_PING, WS_PONG, WS_CLOSE   with `control`
 *     -EPROTO, -EILSEQ, -EMSGSIZE or -ENOMEM, after which it can only be freed
 *
 * Both kinds of payload have a NUL after them.
 */
int ws_decode(struct ws_decoder *decoder, struct buffer *input);

void ws_decoder_free(struct ws_decoder *decoder);

/* Of a close frame's payload. */
static inline int ws_close_code(const struct ws_control *close)
{
    return close->size < WS_CODE_SIZE ? WS_NO_CODE
                                      : (uint8_t)close->bytes[0] << 8 | (uint8_t)close->bytes[1];
}

#endif
