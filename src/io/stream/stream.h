/* A buffered stream. Its reader and its writer share nothing but the handle. */
#ifndef TWILL_IO_STREAM_STREAM_H
#define TWILL_IO_STREAM_STREAM_H

#include <twill/fiber.h>
#include <twill/stream.h>

#include "io/stream/buffer.h"

/* How far a search has come, so that a call made again after a timeout does not start over. */
struct stream_search {
    size_t clear; /* no delimiter begins in this many bytes of the input */
    size_t delimiter_size;
    char delimiter[TWILL_MAX_DELIMITER];
};

struct twill_stream {
    twill_io *io;
    struct stream_buffer output;
    struct stream_buffer input;
    struct stream_search search;
};

/* What a call with a deadline checks on entry, though the buffer could serve it. */
static inline int stream_enter(const twill_stream *stream, bool arguments_valid,
                               twill_time deadline)
{
    if (!stream || !arguments_valid)
        return -EINVAL;
    return deadline != TWILL_NOWAIT && twill_cancelled() ? -ECANCELED : 0;
}

/* Reads once into the input. Returns the count, 0 at the end, or an error. */
ssize_t stream_fill(twill_stream *stream, twill_time deadline);

/* Takes n bytes off the input, and returns where they still lie. */
char *stream_take(twill_stream *stream, size_t n);

#endif
