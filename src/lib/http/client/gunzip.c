#include "lib/http/client/gunzip.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>

#include <zlib.h>

#include "lib/http/memory.h"

enum { INPUT_ROOM = 16 << 10, GZIP_ONLY = 16 + MAX_WBITS };

struct gunzip {
    z_stream stream;
    gunzip_source source;
    void *arg;
    bool is_in_member;
    unsigned char input[INPUT_ROOM];
};

struct gunzip *gunzip_new(gunzip_source source, void *arg)
{
    struct gunzip *const gunzip = http_alloc(sizeof *gunzip);
    if (!gunzip)
        return NULL;
    gunzip->stream = (z_stream){.zalloc = http_zlib_alloc, .zfree = http_zlib_free};
    gunzip->source = source;
    gunzip->arg = arg;
    gunzip->is_in_member = false;
    if (inflateInit2(&gunzip->stream, GZIP_ONLY) == Z_OK)
        return gunzip;
    http_free(gunzip);
    return NULL;
}

/* Makes what output it can. zlib may hold some even when it has used all its input. */
static int decode(struct gunzip *gunzip, const char **why)
{
    z_stream *const stream = &gunzip->stream;
    if (!gunzip->is_in_member && stream->avail_in == 0)
        return 0;
    const int status = inflate(stream, Z_NO_FLUSH);
    gunzip->is_in_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        (void)inflateReset(stream);
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
        return 0;
    if (status == Z_MEM_ERROR)
        return -ENOMEM;
    *why = stream->msg ? stream->msg : "it is malformed";
    return -EBADMSG;
}

ssize_t gunzip_read(struct gunzip *gunzip, void *buf, size_t n, const char **why)
{
    z_stream *const stream = &gunzip->stream;
    const uInt room = (uInt)MIN(n, (size_t)INT_MAX);
    stream->next_out = buf;
    stream->avail_out = room;
    for (;;) {
        const int result = decode(gunzip, why);
        if (result < 0 || stream->avail_out < room)
            return result < 0 ? result : (ssize_t)(room - stream->avail_out);
        if (stream->avail_in > 0)
            continue;
        const ssize_t got = gunzip->source(gunzip->arg, gunzip->input, sizeof gunzip->input);
        if (got == 0 && gunzip->is_in_member) {
            *why = "it is cut short";
            return -EBADMSG;
        }
        if (got <= 0)
            return got;
        stream->next_in = gunzip->input;
        stream->avail_in = (uInt)got;
    }
}

void gunzip_free(struct gunzip *gunzip)
{
    if (gunzip)
        (void)inflateEnd(&gunzip->stream);
    http_free(gunzip);
}
