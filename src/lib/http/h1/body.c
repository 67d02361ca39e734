#include "lib/http/h1/body.h"

#include <stdint.h>
#include <string.h>

#include "lib/http/h1/lines.h"
#include "lib/http/memory.h"

enum {
    /*
     * A chunk's line may have PLAIN_LINE bytes, enough for any size and a CRLF. More comes out of
     * EXTENSION_ROOM, which data earns back, so that a body cannot be nearly all framing.
     */
    PLAIN_LINE = 18,
    EXTENSION_ROOM = 16 * 1024,
    LEAST_DIRECT_READ = 1024, /* for less, a copy is cheaper than the extra reads */
    FIRST_INPUT_ROOM = 4096,
    LEAST_INPUT_ROOM = 512,
};

void h1_body_start(struct h1_body *body, const struct h1_head *head, const struct h1_limits *limits,
                   struct arena *arena)
{
    *body = (struct h1_body){.limits = limits,
                             .arena = arena,
                             .trailers = no_fields,
                             .is_response = head->status != 0,
                             .extension_room = EXTENSION_ROOM};
    if (head->is_chunked) {
        body->state = H1_BODY_CHUNK_SIZE;
    } else if (head->length != 0) {
        body->state = head->length > 0 ? H1_BODY_COUNTED : H1_BODY_UNTIL_CLOSE;
        body->left = head->length > 0 ? (uint64_t)head->length : UINT64_MAX;
    }
}

bool h1_body_has_ended(const struct h1_body *body)
{
    return body->state == H1_BODY_ENDED;
}

bool h1_body_has_arrived(const struct h1_body *body, const struct buffer *input)
{
    return body->state == H1_BODY_ENDED ||
           (body->state == H1_BODY_COUNTED && body->left <= buffer_size(input));
}

static int refuse(struct h1_body *body, const char *why)
{
    return h1_refuse(&body->refusal, 400, why);
}

/* The skips below stay within a line, as they all stop at a CR. NULL is for a fault. */

static const char *skip_spaces(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

static const char *skip_token(const char *at)
{
    const char *const start = at;
    while (token_bytes[(unsigned char)*at])
        at++;
    return at > start ? at : NULL;
}

static const char *skip_quoted(const char *at)
{
    for (at++; *at != '"'; at++) {
        at += *at == '\\';
        if (((unsigned char)*at < ' ' && *at != '\t') || *at == '\x7f')
            return NULL;
    }
    return at + 1;
}

/* RFC 9112, section 7.1.1. */
static const char *skip_extension(const char *at)
{
    at = skip_spaces(at);
    at = *at == ';' ? skip_token(skip_spaces(at + 1)) : NULL;
    if (!at || *skip_spaces(at) != '=')
        return at;
    at = skip_spaces(skip_spaces(at) + 1);
    return *at == '"' ? skip_quoted(at) : skip_token(at);
}

static int read_chunk_line(struct h1_body *body, const char *line, const char *lf)
{
    if (lf == line || lf[-1] != '\r')
        return refuse(body, "a chunk's line does not end in CRLF");
    const char *at = line;
    uint64_t size = 0;
    for (int digit; (digit = hex_digit(*at)) >= 0; at++) {
        if (size > INT64_MAX / 16)
            return refuse(body, "a chunk's size is too large");
        size = size * 16 + (uint64_t)digit;
    }
    if (at == line || (at != lf - 1 && *skip_spaces(at) != ';'))
        return refuse(body, "a chunk's size is malformed");
    while (at && at != lf - 1)
        at = skip_extension(at);
    if (!at)
        return refuse(body, "a chunk's extension is malformed");
    body->left = size;
    return 0;
}

static int take_chunk_size(struct h1_body *body, struct buffer *input)
{
    const char *const line = buffer_data(input);
    const size_t limit = PLAIN_LINE + body->extension_room;
    const size_t end = MIN(buffer_size(input), limit);
    const char *const lf = memchr(line + body->scan.searched, '\n', end - body->scan.searched);
    body->scan.searched = lf ? 0 : end;
    if (!lf)
        return end < limit ? -EAGAIN : refuse(body, "the chunk extensions are too large");
    if (read_chunk_line(body, line, lf) < 0)
        return -EBADMSG;

    const size_t size = (size_t)(lf - line) + 1;
    const uint64_t room = MIN(limit - size, body->extension_room) + body->left;
    body->extension_room = (size_t)MIN(room, (uint64_t)EXTENSION_ROOM);
    body->state = body->left > 0 ? H1_BODY_CHUNK_DATA : H1_BODY_TRAILERS;
    buffer_drop(input, size);
    return 0;
}

static int take_chunk_end(struct h1_body *body, struct buffer *input)
{
    const int size = line_end_size(buffer_data(input), buffer_size(input));
    if (size != 2)
        return size < 0 ? size : refuse(body, "a chunk's data does not end in CRLF");
    body->state = H1_BODY_CHUNK_SIZE;
    buffer_drop(input, 2);
    return 0;
}

static int split_trailers(struct h1_body *body, const char *lines, size_t size)
{
    char *const text = lines_copy(body->arena, lines, size);
    if (!text)
        return -ENOMEM;
    twill_http_field *fields;
    const int error =
        lines_split(text, body->scan.line_count, body->is_response ? LINES_MAY_FOLD : 0,
                    body->arena, &fields, &body->refusal);
    if (error < 0)
        return error;
    twill_http_field *kept = fields;
    for (const twill_http_field *field = fields; field->name; field++) {
        if (!is_framing_field(field->name))
            *kept++ = *field;
    }
    *kept = no_fields[0];
    body->trailers = fields;
    return 0;
}

static int take_trailers(struct h1_body *body, struct buffer *input)
{
    const char *const lines = buffer_data(input);
    const ssize_t size =
        lines_find_end(lines, buffer_size(input), body->limits->max_headers, &body->scan);
    if (size == -EMSGSIZE)
        return h1_refuse(&body->refusal, 431, "the trailers are too large");
    if (size < 0)
        return (int)size;
    const bool has_none = size == 2 && lines[0] == '\r';
    const int error = has_none ? 0 : split_trailers(body, lines, (size_t)size);
    if (error < 0)
        return error;
    body->state = H1_BODY_ENDED;
    buffer_drop(input, (size_t)size);
    return 0;
}

static bool is_at_data(const struct h1_body *body)
{
    return body->state == H1_BODY_COUNTED || body->state == H1_BODY_CHUNK_DATA ||
           body->state == H1_BODY_UNTIL_CLOSE;
}

/* Returns 0 once it is at data or at the end. */
static int take_framing(struct h1_body *body, struct buffer *input)
{
    while (!is_at_data(body) && body->state != H1_BODY_ENDED) {
        if (body->state == H1_BODY_REFUSED)
            return -EBADMSG;
        if (buffer_size(input) == 0)
            return -EAGAIN;
        const int error = body->state == H1_BODY_CHUNK_SIZE  ? take_chunk_size(body, input)
                          : body->state == H1_BODY_CHUNK_END ? take_chunk_end(body, input)
                                                             : take_trailers(body, input);
        if (error == -EBADMSG)
            body->state = H1_BODY_REFUSED;
        if (error < 0)
            return error;
    }
    return 0;
}

static void count_data(struct h1_body *body, size_t n)
{
    body->left -= n;
    if (body->left == 0)
        body->state = body->state == H1_BODY_CHUNK_DATA ? H1_BODY_CHUNK_END : H1_BODY_ENDED;
}

ssize_t h1_body_take(struct h1_body *body, struct buffer *input, void *buf, size_t n)
{
    size_t taken = 0;
    int error;
    while ((error = take_framing(body, input)) == 0 && is_at_data(body) && taken < n) {
        const size_t count = buffer_take(input, (char *)buf + taken, MIN(n - taken, body->left));
        if (count == 0) {
            error = -EAGAIN;
            break;
        }
        count_data(body, count);
        taken += count;
    }
    /* The data before an error comes first. The next call meets the error again. */
    return taken > 0 ? (ssize_t)taken : error;
}

static int meet_close(struct h1_body *body)
{
    if (body->state == H1_BODY_UNTIL_CLOSE) {
        body->state = H1_BODY_ENDED;
        return 0;
    }
    body->state = H1_BODY_REFUSED;
    return refuse(body, "the connection ended before the body did");
}

ssize_t h1_body_read(struct h1_body *body, struct buffer *input, twill_io *io, void *buf, size_t n,
                     twill_time deadline)
{
    ssize_t count;
    while ((count = h1_body_take(body, input, buf, n)) == -EAGAIN) {
        const size_t wanted = is_at_data(body) ? MIN(n, body->left) : 0;
        const bool is_direct = wanted >= LEAST_DIRECT_READ;
        count = is_direct ? twill_read(io, buf, wanted, deadline) : h1_fill(input, io, deadline);
        if (count <= 0)
            return count < 0 ? count : meet_close(body);
        if (is_direct) {
            count_data(body, (size_t)count);
            break;
        }
    }
    return count;
}

ssize_t h1_fill(struct buffer *input, twill_io *io, twill_time deadline)
{
    char *const room =
        buffer_reserve(input, input->capacity > 0 ? LEAST_INPUT_ROOM : FIRST_INPUT_ROOM);
    if (!room)
        return -ENOMEM;
    const ssize_t count = twill_read(io, room, buffer_room(input), deadline);
    if (count > 0)
        input->end += (size_t)count;
    return count;
}
