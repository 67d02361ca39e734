/* Writing to a stream. Whatever can fail comes before the first byte is taken. */
#include <stdio.h>
#include <string.h>

#include "io/stream/stream.h"

static int flush(twill_stream *stream, twill_time deadline)
{
    struct stream_buffer *const output = &stream->output;
    /* After a short count, the next write names the cause. */
    while (stream_buffer_length(output) > 0) {
        const ssize_t written = twill_write(stream->io, output->bytes + output->start,
                                            stream_buffer_length(output), deadline);
        if (written < 0)
            return (int)written;
        stream_buffer_drop(output, (size_t)written);
    }
    stream_buffer_trim(output);
    return 0;
}

static bool fits(const struct stream_buffer *output, size_t n)
{
    return n <= STREAM_BUFFER_SIZE && stream_buffer_length(output) <= STREAM_BUFFER_SIZE - n;
}

static int make_room(twill_stream *stream, size_t n, twill_time deadline)
{
    const int flushed = fits(&stream->output, n) ? 0 : flush(stream, deadline);
    return flushed < 0 ? flushed : stream_buffer_reserve(&stream->output, n);
}

int twill_stream_flush(twill_stream *stream, twill_time deadline)
{
    const int entered = stream_enter(stream, true, deadline);
    return entered < 0 ? entered : flush(stream, deadline);
}

int twill_stream_write(twill_stream *stream, const void *buf, size_t n, twill_time deadline)
{
    int result = stream_enter(stream, buf || n == 0, deadline);
    if (result < 0 || n == 0)
        return result;
    result = make_room(stream, n, deadline);
    if (result < 0)
        return result;

    /* A large write goes straight out. Its room is touched only if the write stops part-way. */
    struct stream_buffer *const output = &stream->output;
    const ssize_t written = n > STREAM_BUFFER_SIZE ? twill_write(stream->io, buf, n, deadline) : 0;
    if (written >= 0) {
        const size_t rest = n - (size_t)written;
        memcpy(output->bytes + output->end, (const char *)buf + written, rest);
        output->end += rest;
    }
    stream_buffer_trim(output);
    return written < 0 ? (int)written : 0;
}

/* Formats into the output's room without claiming it, and returns the whole text's length. */
PRINTF_LIKE(2, 0)
static int format_into(struct stream_buffer *output, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    const int saved = errno;
    const int length =
        vsnprintf(output->bytes + output->end, stream_buffer_room(output) + 1, format, copy);
    errno = saved;
    va_end(copy);
    return length;
}

int twill_stream_vprintf(twill_stream *stream, twill_time deadline, const char *format,
                         va_list arguments)
{
    const int entered = stream_enter(stream, format != NULL, deadline);
    if (entered < 0)
        return entered;
    struct stream_buffer *const output = &stream->output;
    /* With no buffer, the text would be formatted twice. */
    if (!output->bytes && stream_buffer_reserve(output, 0) < 0)
        return -ENOMEM;
    for (;;) {
        const int length = format_into(output, format, arguments);
        if (length <= 0) {
            stream_buffer_trim(output);
            return length < 0 ? -EINVAL : 0;
        }
        const size_t n = (size_t)length;
        if (n <= stream_buffer_room(output) && (fits(output, n) || output->end == 0)) {
            output->end += n;
            return 0;
        }
        const int made = make_room(stream, n, deadline);
        if (made < 0)
            return made;
    }
}

int twill_stream_printf(twill_stream *stream, twill_time deadline, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int result = twill_stream_vprintf(stream, deadline, format, arguments);
    va_end(arguments);
    return result;
}
