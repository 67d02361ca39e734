#include "lib/http/websocket/encoder.h"

#include <errno.h>
#include <openssl/rand.h>
#include <string.h>

enum {
    LEAST_TO_COMPRESS = 256, /* on its own, a shorter message gains too little for the time */
    MOST_TO_COPY = 2048,     /* up to here a copy is cheaper than a write from two places */
};

static const uint8_t *next_mask(struct ws_encoder *encoder)
{
    if (encoder->random_left == 0) {
        if (RAND_bytes(encoder->random, sizeof encoder->random) != 1)
            return NULL;
        encoder->random_left = sizeof encoder->random;
    }
    encoder->random_left -= WS_MASK_SIZE;
    return encoder->random + encoder->random_left;
}

/* Appends the compressed payload and returns 1; or returns 0 if it is better sent as it is. */
static int compress_payload(struct ws_deflater *deflater, unsigned first_byte, const void *data,
                            size_t size, struct buffer *out)
{
    if (deflater->window.bits == 0 || first_byte & WS_CONTROL)
        return 0;
    const bool is_last = first_byte & WS_FINAL;
    const bool stands_alone =
        is_last && (first_byte & WS_OPCODE) != WS_CONTINUATION && !deflater->window.is_kept;
    if (stands_alone && size < LEAST_TO_COMPRESS)
        return 0;
    const size_t start = out->end;
    const int result = ws_deflate(deflater, data, size, is_last, out);
    if (result == 0 && stands_alone && out->end - start >= size) {
        out->end = start;
        return 0;
    }
    return result == 0 ? 1 : result;
}

ptrdiff_t ws_encode(struct ws_encoder *encoder, unsigned first_byte, const void *data, size_t size,
                    struct buffer *out)
{
    const uint8_t *const mask = encoder->masks ? next_mask(encoder) : NULL;
    if (encoder->masks && !mask)
        return -EIO;
    /* The header's size depends on the payload's, so it is put in front afterwards. */
    uint8_t header[WS_MAX_HEADER] = {0};
    if (buffer_append(out, header, sizeof header) != 0)
        return -ENOMEM;
    const int is_compressed = compress_payload(&encoder->deflater, first_byte, data, size, out);
    if (is_compressed < 0)
        return is_compressed;
    const size_t uncopied = !is_compressed && !mask && size > MOST_TO_COPY ? size : 0;
    if (!is_compressed && buffer_append(out, data, size - uncopied) != 0)
        return -ENOMEM;
    if (is_compressed && (first_byte & WS_OPCODE) != WS_CONTINUATION)
        first_byte |= WS_COMPRESSED;

    const size_t copied = buffer_size(out) - sizeof header;
    if (mask)
        ws_mask(buffer_data(out) + sizeof header, copied, mask, 0);
    const size_t header_size = ws_write_header(header, first_byte, copied + uncopied, mask);
    buffer_drop(out, sizeof header - header_size);
    memcpy(buffer_data(out), header, header_size);
    return (ptrdiff_t)uncopied;
}
