/* A stream's queue of bytes, kept in one piece so that callers can parse it in place. */
#ifndef TWILL_IO_STREAM_BUFFER_H
#define TWILL_IO_STREAM_BUFFER_H

#include "base/compiler.h"

/* The usual capacity. It is also the most that one TLS record carries. */
#define STREAM_BUFFER_SIZE ((size_t)16 * 1024)

/* All-zero is empty. One byte past `capacity` is allocated too, for a terminator. */
struct stream_buffer {
    char *bytes;
    size_t start;
    size_t end;
    size_t capacity;
};

static inline size_t stream_buffer_length(const struct stream_buffer *buffer)
{
    return buffer->end - buffer->start;
}

static inline size_t stream_buffer_room(const struct stream_buffer *buffer)
{
    return buffer->capacity - buffer->end;
}

/* The dropped bytes stay in place until the next reserve or trim. */
static inline void stream_buffer_drop(struct stream_buffer *buffer, size_t n)
{
    buffer->start += n;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

/* Makes room for n more bytes; the ones held may move. Returns 0 or -ENOMEM. */
int stream_buffer_reserve(struct stream_buffer *buffer, size_t n);

/* Frees the memory of an empty buffer, so that an idle stream holds none. */
void stream_buffer_trim(struct stream_buffer *buffer);

#endif
