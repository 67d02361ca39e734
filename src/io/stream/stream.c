/* A stream's lifetime, and copying from one to another. */
#include "io/stream/stream.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/sched/observe.h"
#include "io/handle.h"

static void discard(void *block)
{
    twill_stream *const stream = block;
    free(stream->input.bytes);
    free(stream->output.bytes);
    free(stream);
}

int twill_stream_new(twill_stream **out, twill_io *io)
{
    if (!out || !io)
        return -EINVAL;
    twill_stream *const stream = memory_zeroed(1, sizeof *stream);
    if (!stream)
        return -ENOMEM;
    /* One call of ours makes several on the handle, and a close may come between them. */
    io_ref(io);
    stream->io = io;
    hook_object_created(stream, discard);
    *out = stream;
    return 0;
}

void twill_stream_free(twill_stream *stream)
{
    if (!stream)
        return;
    hook_object_freed(stream);
    io_unref(stream->io);
    discard(stream);
}

ssize_t twill_stream_copy(twill_stream *to, twill_stream *from, size_t n, twill_time deadline)
{
    const int flushed = from ? twill_stream_flush(to, deadline) : -EINVAL;
    if (flushed < 0 || n == 0)
        return flushed;
    struct stream_buffer *const input = &from->input;
    if (stream_buffer_length(input) == 0) {
        stream_buffer_trim(input);
        const ssize_t moved = twill_transfer(to->io, from->io, n, deadline);
        if (moved != -ENOTSUP)
            return moved;
        const ssize_t filled = stream_fill(from, deadline);
        if (filled <= 0)
            return filled;
    }
    const ssize_t written = twill_write(to->io, input->bytes + input->start,
                                        MIN(n, stream_buffer_length(input)), deadline);
    if (written > 0)
        (void)stream_take(from, (size_t)written);
    stream_buffer_trim(input);
    return written;
}
