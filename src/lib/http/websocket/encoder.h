/* Turns payloads into frames, compressed and masked as need be. It has no I/O. */
#ifndef TWILL_HTTP_WEBSOCKET_ENCODER_H
#define TWILL_HTTP_WEBSOCKET_ENCODER_H

#include "lib/http/websocket/compression.h"
#include "lib/http/websocket/frame.h"

struct ws_encoder {
    /* The owner sets these two, and zeroes the rest. */
    bool masks;
    struct ws_deflater deflater;

    uint8_t random_left;
    uint8_t random[16 * WS_MASK_SIZE]; /* drawn together, as each draw is slow */
};

/*
 * Puts a frame in `out`, which is empty. A long payload that needs no change is not copied: the
 * result is the number of bytes of `data` to send after `out`, which is `size` or 0. It fails with
 * -ENOMEM, or -EIO if there are no random bytes, and can then be called again.
 */
ptrdiff_t ws_encode(struct ws_encoder *encoder, unsigned first_byte, const void *data, size_t size,
                    struct buffer *out);

#endif
