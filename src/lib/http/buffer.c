#include "lib/http/buffer.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "lib/http/memory.h"

enum { LEAST_CAPACITY = 256 };

char *buffer_reserve_slow(struct buffer *buffer, size_t n)
{
    const size_t size = buffer_size(buffer);
    if (n > PTRDIFF_MAX - size)
        return NULL;
    /* Sliding pays only if it frees as much as it moves. Otherwise it could be quadratic. */
    if (size + n <= buffer->capacity && buffer->start >= size) {
        memmove(buffer->bytes, buffer_data(buffer), size);
    } else {
        const size_t capacity = MAX(MAX(size + n, 2 * size), (size_t)LEAST_CAPACITY);
        char *const bytes = http_alloc(capacity);
        if (!bytes)
            return NULL;
        if (size > 0)
            memcpy(bytes, buffer_data(buffer), size);
        buffer_free(buffer);
        *buffer = (struct buffer){.bytes = bytes, .capacity = capacity, .is_on_heap = true};
    }
    buffer->start = 0;
    buffer->end = size;
    return buffer->bytes + size;
}

int buffer_append(struct buffer *buffer, const void *bytes, size_t n)
{
    if (n == 0)
        return 0;
    char *const room = buffer_reserve(buffer, n);
    if (!room)
        return -ENOMEM;
    memcpy(room, bytes, n);
    buffer->end += n;
    return 0;
}

size_t buffer_take(struct buffer *buffer, void *out, size_t n)
{
    const size_t count = MIN(n, buffer_size(buffer));
    if (count > 0) {
        memcpy(out, buffer_data(buffer), count);
        buffer_drop(buffer, count);
    }
    return count;
}

void buffer_free(struct buffer *buffer)
{
    if (buffer->is_on_heap)
        http_free(buffer->bytes);
    *buffer = (struct buffer){.bytes = NULL};
}
