#include "io/stream/buffer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define MAX_CAPACITY (SIZE_MAX / 4)

static void move_to_front(struct stream_buffer *buffer)
{
    const size_t length = stream_buffer_length(buffer);
    memmove(buffer->bytes, buffer->bytes + buffer->start, length);
    buffer->start = 0;
    buffer->end = length;
}

int stream_buffer_reserve(struct stream_buffer *buffer, size_t n)
{
    if (buffer->bytes && stream_buffer_room(buffer) >= n)
        return 0;
    const size_t length = stream_buffer_length(buffer);
    if (n > MAX_CAPACITY - length)
        return -ENOMEM;
    if (buffer->bytes && buffer->start > 0)
        move_to_front(buffer);
    /* Leaving as much room as was moved keeps the cost of moving in step with the traffic. */
    const size_t capacity = MAX(STREAM_BUFFER_SIZE, length + MAX(n, length));
    if (buffer->bytes && capacity <= buffer->capacity)
        return 0;
    char *const bytes = memory_resize(buffer->bytes, capacity + 1);
    if (!bytes)
        return -ENOMEM;
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return 0;
}

void stream_buffer_trim(struct stream_buffer *buffer)
{
    if (buffer->end == 0 && buffer->bytes) {
        free(buffer->bytes);
        *buffer = (struct stream_buffer){NULL, 0, 0, 0};
    }
}
