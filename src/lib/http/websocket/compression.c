#include "lib/http/websocket/compression.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

#include "lib/http/memory.h"

enum {
    LEAST_ROOM = 256,
    MOST_AT_ONCE = 1 << 30, /* zlib counts in 32 bits */
    BETWEEN_BLOCKS = 128,   /* in a stream's data_type */
};

/* How every flush ends. It is left off the end of a message. */
static const unsigned char tail[] = {0x00, 0x00, 0xFF, 0xFF};

static z_stream *new_stream(void)
{
    z_stream *const stream = http_alloc(sizeof *stream);
    if (stream)
        *stream = (z_stream){.zalloc = http_zlib_alloc, .zfree = http_zlib_free};
    return stream;
}

/* Calls deflate or inflate once, on the `left` bytes at next_in, for up to `most` of output. */
static int step(z_stream *stream, int (*call)(z_stream *, int), size_t *left, struct buffer *out,
                size_t most)
{
    stream->next_out = (Bytef *)buffer_reserve(out, LEAST_ROOM);
    if (!stream->next_out)
        return Z_MEM_ERROR;
    const uInt input = (uInt)MIN(*left, (size_t)MOST_AT_ONCE);
    const uInt room = (uInt)MIN(MIN(buffer_room(out), most), (size_t)MOST_AT_ONCE);
    stream->avail_in = input;
    stream->avail_out = room;
    const int status = call(stream, Z_SYNC_FLUSH);
    *left -= input - stream->avail_in;
    out->end += room - stream->avail_out;
    return status;
}

static int start_deflater(struct ws_deflater *deflater, size_t size, bool is_last)
{
    int most = deflater->window.bits;
    if (deflater->window.is_kept)
        most = MIN(most, WS_HISTORY_WINDOW_BITS);
    /*
     * zlib takes no fewer than 9 bits, but then looks back at most 250 bytes, which suits 8 too.
     * Tables that are no larger than the message needs are quicker to clear.
     */
    int bits = 9;
    const bool is_all_there_is = is_last && !deflater->window.is_kept;
    while (bits < most && (!is_all_there_is || size > (size_t)1 << (bits - 1)))
        bits++;
    z_stream *const stream = new_stream();
    if (!stream ||
        deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, -bits, MAX(bits - 7, 4), 0) != Z_OK) {
        http_free(stream);
        return -ENOMEM;
    }
    deflater->stream = stream;
    return 0;
}

static int deflate_all(struct ws_deflater *deflater, const void *data, size_t size, bool is_last,
                       struct buffer *out)
{
    if (!deflater->stream && start_deflater(deflater, size, is_last) != 0)
        return -ENOMEM;
    deflater->stream->next_in = data;
    do {
        if (step(deflater->stream, deflate, &size, out, MOST_AT_ONCE) == Z_MEM_ERROR)
            return -ENOMEM;
    } while (size > 0 || deflater->stream->avail_out == 0);
    if (is_last)
        out->end -= sizeof tail;
    return 0;
}

int ws_deflate(struct ws_deflater *deflater, const void *data, size_t size, bool is_last,
               struct buffer *out)
{
    /* zlib does not flush twice in a row. One zero byte and the tail make an empty block. */
    const int result = size > 0 ? deflate_all(deflater, data, size, is_last, out)
                                : buffer_append(out, tail, is_last ? 1 : 0);
    /* A new stream refers to nothing earlier, so it can always take over. */
    if (result != 0 || (is_last && !deflater->window.is_kept))
        ws_deflater_free(deflater);
    return result;
}

void ws_deflater_free(struct ws_deflater *deflater)
{
    if (deflater->stream)
        (void)deflateEnd(deflater->stream);
    http_free(deflater->stream);
    deflater->stream = NULL;
}

static int start_inflater(struct ws_inflater *inflater)
{
    z_stream *const stream = new_stream();
    if (!stream || inflateInit2(stream, -inflater->window.bits) != Z_OK) {
        http_free(stream);
        return -ENOMEM;
    }
    inflater->stream = stream;
    return 0;
}

int ws_inflate(struct ws_inflater *inflater, const void *data, size_t size, struct buffer *out,
               size_t limit)
{
    if (!inflater->stream && start_inflater(inflater) != 0)
        return -ENOMEM;
    z_stream *const stream = inflater->stream;
    stream->next_in = data;
    for (bool may_have_more = false; size > 0 || may_have_more;) {
        const int status = step(stream, inflate, &size, out, limit + 1 - buffer_size(out));
        if (buffer_size(out) > limit)
            return -EMSGSIZE;
        if (status != Z_OK && status != Z_BUF_ERROR && status != Z_STREAM_END)
            return status == Z_MEM_ERROR ? -ENOMEM : -EILSEQ;
        inflater->needs_tail = status != Z_STREAM_END;
        may_have_more = status != Z_STREAM_END && stream->avail_out == 0;
        /* More blocks may follow a final one, and refer back to it (7.2.3.4). */
        if (status == Z_STREAM_END)
            (void)inflateResetKeep(stream);
    }
    return 0;
}

int ws_inflate_end(struct ws_inflater *inflater, struct buffer *out, size_t limit)
{
    int result = inflater->needs_tail ? ws_inflate(inflater, tail, sizeof tail, out, limit) : 0;
    if (result == 0 && inflater->needs_tail && !(inflater->stream->data_type & BETWEEN_BLOCKS))
        result = -EILSEQ;
    inflater->needs_tail = false;
    if (!inflater->window.is_kept)
        ws_inflater_free(inflater);
    return result;
}

void ws_inflater_free(struct ws_inflater *inflater)
{
    if (inflater->stream)
        (void)inflateEnd(inflater->stream);
    http_free(inflater->stream);
    inflater->stream = NULL;
}
