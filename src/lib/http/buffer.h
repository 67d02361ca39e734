/* A queue of bytes that grows. Zero is an empty one. */
#ifndef TWILL_HTTP_BUFFER_H
#define TWILL_HTTP_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

struct buffer {
    char *bytes;
    size_t start;
    size_t end;
    size_t capacity;
    bool is_on_heap;
};

/* A buffer that uses the caller's storage for as long as that is enough. */
static inline struct buffer buffer_over(char *storage, size_t size)
{
    return (struct buffer){.bytes = storage, .capacity = size};
}

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* Not for a buffer that has never had storage. */
static inline char *buffer_data(const struct buffer *buffer)
{
    return buffer->bytes + buffer->start;
}

static inline size_t buffer_room(const struct buffer *buffer)
{
    return buffer->capacity - buffer->end;
}

char *buffer_reserve_slow(struct buffer *buffer, size_t n);

/* Returns room for n > 0 more bytes, or NULL. Add to `end` what is put there. The bytes may move.
 */
static inline char *buffer_reserve(struct buffer *buffer, size_t n)
{
    return n <= buffer_room(buffer) ? buffer->bytes + buffer->end : buffer_reserve_slow(buffer, n);
}

/* Returns 0 or -ENOMEM. */
int buffer_append(struct buffer *buffer, const void *bytes, size_t n);

static inline void buffer_drop(struct buffer *buffer, size_t n)
{
    buffer->start += n;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

/* Moves up to n bytes out, and returns how many. */
size_t buffer_take(struct buffer *buffer, void *out, size_t n);

/* Leaves it empty. */
void buffer_free(struct buffer *buffer);

#endif
