/* Reading a stream. Bytes leave the input only once the call is sure to succeed. */
#include <string.h>

#include "io/handle.h"
#include "io/stream/stream.h"

/* A read into less room than this is not worth its system call. */
#define LEAST_ROOM (STREAM_BUFFER_SIZE / 4)

static ssize_t read_once(twill_stream *stream, twill_time deadline)
{
    struct stream_buffer *const input = &stream->input;
    const int reserved = stream_buffer_reserve(input, LEAST_ROOM);
    if (reserved < 0)
        return reserved;
    const ssize_t got =
        twill_read(stream->io, input->bytes + input->end, stream_buffer_room(input), deadline);
    if (got > 0)
        input->end += (size_t)got;
    stream_buffer_trim(input);
    return got;
}

ssize_t stream_fill(twill_stream *stream, twill_time deadline)
{
    stream_buffer_trim(&stream->input);
    while (!stream->input.bytes && deadline != TWILL_NOWAIT) {
        const int error = twill_await_input(stream->io, deadline);
        if (error)
            return error;
        if (!io_is_socket(stream->io) || !readiness_is_in_bulk(stream->io->readiness))
            break;
        /* That there is more was only a guess, and the wait for it must hold no buffer either. */
        const ssize_t got = read_once(stream, TWILL_NOWAIT);
        if (got != -ETIMEDOUT)
            return got;
    }
    return read_once(stream, deadline);
}

char *stream_take(twill_stream *stream, size_t n)
{
    char *const taken = stream->input.bytes + stream->input.start;
    stream_buffer_drop(&stream->input, n);
    stream->search.clear -= MIN(n, stream->search.clear);
    return taken;
}

static void take_copy(twill_stream *stream, void *buf, size_t n)
{
    memcpy(buf, stream_take(stream, n), n);
    stream_buffer_trim(&stream->input);
}

/* The input grows as bytes arrive, so a size that a peer merely claims costs no memory. */
static int fill_to(twill_stream *stream, size_t n, twill_time deadline)
{
    while (stream_buffer_length(&stream->input) < n) {
        const ssize_t got = stream_fill(stream, deadline);
        if (got <= 0)
            return got < 0 ? (int)got : -ENODATA;
    }
    return 0;
}

ssize_t twill_stream_read(twill_stream *stream, void *buf, size_t n, twill_time deadline)
{
    const int entered = stream_enter(stream, buf || n == 0, deadline);
    if (entered < 0 || n == 0)
        return entered;
    if (stream_buffer_length(&stream->input) == 0) {
        stream_buffer_trim(&stream->input);
        if (n >= STREAM_BUFFER_SIZE)
            return twill_read(stream->io, buf, n, deadline);
        const ssize_t got = stream_fill(stream, deadline);
        if (got <= 0)
            return got;
    }
    const size_t count = MIN(n, stream_buffer_length(&stream->input));
    take_copy(stream, buf, count);
    return (ssize_t)count;
}

int twill_stream_read_exactly(twill_stream *stream, void *buf, size_t n, twill_time deadline)
{
    const int entered = stream_enter(stream, buf || n == 0, deadline);
    if (entered < 0 || n == 0)
        return entered;
    const int filled = fill_to(stream, n, deadline);
    if (filled == 0)
        take_copy(stream, buf, n);
    return filled;
}

ssize_t twill_stream_peek(twill_stream *stream, const char **data, size_t n, twill_time deadline)
{
    int result = stream_enter(stream, data != NULL, deadline);
    if (result == 0)
        result = fill_to(stream, n, deadline);
    if (result < 0)
        return result;
    stream_buffer_trim(&stream->input);
    *data = stream->input.bytes ? stream->input.bytes + stream->input.start : "";
    return (ssize_t)stream_buffer_length(&stream->input);
}

int twill_stream_skip(twill_stream *stream, size_t n)
{
    if (!stream || n > stream_buffer_length(&stream->input))
        return -EINVAL;
    if (n > 0)
        (void)stream_take(stream, n);
    return 0;
}

static void search_for(struct stream_search *search, const void *delimiter, size_t size)
{
    if (search->delimiter_size == size && memcmp(search->delimiter, delimiter, size) == 0)
        return;
    search->clear = 0;
    search->delimiter_size = size;
    memcpy(search->delimiter, delimiter, size);
}

/* Moves `clear` up to the delimiter and returns true, or as far as the input allows. */
static bool search_on(struct stream_search *search, const struct stream_buffer *input)
{
    const size_t length = stream_buffer_length(input);
    if (length < search->delimiter_size)
        return false;
    const char *const bytes = input->bytes + input->start;
    const char *const found = memmem(bytes + search->clear, length - search->clear,
                                     search->delimiter, search->delimiter_size);
    search->clear = found ? (size_t)(found - bytes) : length - search->delimiter_size + 1;
    return found != NULL;
}

/* Returns how many of the input's first n bytes are text: a last CR may be part of an ending. */
static size_t without_last_cr(const struct stream_buffer *input, size_t n)
{
    return n > 0 && input->bytes[input->start + n - 1] == '\r' ? n - 1 : n;
}

/*
 * Reads until the input begins with a whole record. Returns its size, and stores in *text how much
 * of it comes before its ending.
 */
static ssize_t await_record(twill_stream *stream, bool is_line, size_t limit, size_t *text,
                            twill_time deadline)
{
    struct stream_search *const search = &stream->search;
    const struct stream_buffer *const input = &stream->input;
    for (;;) {
        const bool found = search_on(search, input);
        *text = is_line ? without_last_cr(input, search->clear) : search->clear;
        if (*text > limit)
            return -EMSGSIZE;
        if (found)
            return (ssize_t)(search->clear + search->delimiter_size);
        const ssize_t got = stream_fill(stream, deadline);
        if (got < 0)
            return got;
        if (got == 0)
            break;
    }
    *text = stream_buffer_length(input);
    if (*text == 0)
        return -ENODATA;
    return *text > limit ? -EMSGSIZE : (ssize_t)*text;
}

ssize_t twill_stream_read_until(twill_stream *stream, const char **data, const void *delimiter,
                                size_t delimiter_size, size_t limit, twill_time deadline)
{
    const bool valid =
        data && delimiter && delimiter_size > 0 && delimiter_size <= TWILL_MAX_DELIMITER;
    const int entered = stream_enter(stream, valid, deadline);
    if (entered < 0)
        return entered;
    search_for(&stream->search, delimiter, delimiter_size);
    size_t text = 0;
    const ssize_t size = await_record(stream, false, limit, &text, deadline);
    if (size > 0)
        *data = stream_take(stream, (size_t)size);
    return size;
}

ssize_t twill_stream_read_line(twill_stream *stream, char **line, size_t limit, twill_time deadline)
{
    const int entered = stream_enter(stream, line != NULL, deadline);
    if (entered < 0)
        return entered;
    search_for(&stream->search, "\n", 1);
    size_t text = 0;
    const ssize_t size = await_record(stream, true, limit, &text, deadline);
    if (size < 0)
        return size;
    *line = stream_take(stream, (size_t)size);
    (*line)[text] = '\0';
    return (ssize_t)text;
}
