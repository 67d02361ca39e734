/* Writing an HTTP/1.1 request. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/http/client/h1.h"
#include "lib/http/memory.h"

enum { HEAD_ROOM = 2048, HEED_EVERY = 256 << 10 };

/*
 * A server that has answered in full, and with success, may or may not go on reading the body. If
 * it takes nothing for this long, it is held not to.
 */
#define PATIENCE_AFTER_ANSWER TWILL_SEC

struct text {
    struct buffer buffer;
    bool lacks_memory;
};

static void put(struct text *text, const char *string)
{
    text->lacks_memory |= buffer_append(&text->buffer, string, strlen(string)) < 0;
}

static void put_field(struct text *text, const char *name, const char *value)
{
    put(text, name);
    put(text, ": ");
    put(text, value);
    put(text, "\r\n");
}

static void put_fields_and_end(struct text *text, const twill_http_field *fields)
{
    for (; fields->name; fields++)
        put_field(text, fields->name, fields->value);
    put(text, "\r\n");
}

static void put_head(struct text *text, const struct outgoing *request)
{
    put(text, request->method);
    put(text, " ");
    put(text, request->target);
    put(text, " HTTP/1.1\r\n");
    put_field(text, "Host", request->authority);
    if (request->length == TWILL_HTTP_UNKNOWN_LENGTH) {
        put_field(text, "Transfer-Encoding", "chunked");
    } else if (request->states_length) {
        char digits[sizeof "-9223372036854775808"];
        snprintf(digits, sizeof digits, "%" PRId64, request->length);
        put_field(text, "Content-Length", digits);
    }
    if (request->upgrade_to)
        put_field(text, "Upgrade", request->upgrade_to);
    if (request->upgrade_to || request->closes)
        put_field(text, "Connection", request->upgrade_to ? "Upgrade" : "close");
    put_fields_and_end(text, request->fields);
}

/* Waits until a write may succeed, and takes in the response meanwhile. */
static int await_room(struct exchange *exchange)
{
    const struct h1_client *const client = h1_client_of(exchange);
    const bool is_answered = client->progress.has_head && h1_body_has_ended(&client->progress.body);
    twill_case cases[] = {{.io = client->io, .op = TWILL_WRITABLE},
                          {.io = client->io, .op = TWILL_READABLE}};
    const twill_time limit = is_answered ? twill_after(PATIENCE_AFTER_ANSWER) : TWILL_FOREVER;
    const int chosen = twill_select(cases, COUNT_OF(cases), MIN(limit, exchange->deadline));
    if (chosen < 0)
        return chosen == -ETIMEDOUT && is_answered ? -EPIPE : chosen;
    if (twill_now() >= exchange->deadline)
        return -ETIMEDOUT;
    return cases[chosen].op == TWILL_READABLE ? h1_client_listen(exchange) : 0;
}

/* Drops n bytes from the parts, and returns how many parts that used up. */
static int advance(struct iovec *parts, int count, size_t n)
{
    int used = 0;
    for (; used < count && n >= parts[used].iov_len; used++)
        n -= parts[used].iov_len;
    if (used < count)
        parts[used] = (struct iovec){(char *)parts[used].iov_base + n, parts[used].iov_len - n};
    return used;
}

static int send_parts(struct exchange *exchange, struct iovec *parts, int count)
{
    struct h1_client *const client = h1_client_of(exchange);
    /* A server that refuses a body may drop it so fast that we never have to wait. */
    if (client->progress.unheeded >= HEED_EVERY) {
        const int result = h1_client_listen(exchange);
        if (result < 0)
            return result;
    }
    for (;;) {
        const ssize_t sent =
            count == 1 ? twill_write(client->io, parts->iov_base, parts->iov_len, TWILL_NOWAIT)
                       : twill_writev(client->io, parts, count, TWILL_NOWAIT);
        if (sent < 0 && sent != -ETIMEDOUT)
            return sent == -ENOMEM ? -ENOMEM : -EPIPE;
        const int used = advance(parts, count, (size_t)MAX(sent, 0));
        client->progress.unheeded += (size_t)MAX(sent, 0);
        parts += used;
        count -= used;
        const int result = count > 0 ? await_room(exchange) : 0;
        if (count == 0 || result < 0)
            return result;
    }
}

/* Sends the text and then n bytes, and frees the text. */
static int send_text(struct exchange *exchange, struct text *text, const void *buf, size_t n)
{
    struct iovec parts[] = {{buffer_data(&text->buffer), buffer_size(&text->buffer)},
                            {(void *)buf, n}};
    const int result = text->lacks_memory ? -ENOMEM : send_parts(exchange, parts, n > 0 ? 2 : 1);
    buffer_free(&text->buffer);
    return result;
}

int h1_client_begin(struct exchange *exchange)
{
    struct h1_client *const client = h1_client_of(exchange);
    const struct outgoing *const request = exchange->request;
    client->progress = (struct h1_progress){.has_head = false};
    char room[HEAD_ROOM];
    struct text text = {.buffer = buffer_over(room, sizeof room)};
    put_head(&text, request);
    const size_t size = request->is_streamed ? 0 : (size_t)request->length;
    const int result = send_text(exchange, &text, request->body, size);
    client->progress.has_sent_all = result == 0 && !request->is_streamed;
    return result;
}

int h1_client_write(struct exchange *exchange, const void *buf, size_t n)
{
    if (exchange->request->length != TWILL_HTTP_UNKNOWN_LENGTH)
        return send_parts(exchange, &(struct iovec){(void *)buf, n}, 1);
    char line[sizeof "ffffffffffffffff\r\n"];
    char end[] = {'\r', '\n'};
    const int size = snprintf(line, sizeof line, "%zx\r\n", n);
    struct iovec parts[] = {{line, (size_t)size}, {(void *)buf, n}, {end, sizeof end}};
    return send_parts(exchange, parts, COUNT_OF(parts));
}

int h1_client_end(struct exchange *exchange, const twill_http_field *trailers)
{
    int result = 0;
    if (exchange->request->length == TWILL_HTTP_UNKNOWN_LENGTH) {
        char room[HEAD_ROOM];
        struct text text = {.buffer = buffer_over(room, sizeof room)};
        put(&text, "0\r\n");
        put_fields_and_end(&text, trailers);
        result = send_text(exchange, &text, NULL, 0);
    }
    h1_client_of(exchange)->progress.has_sent_all = result == 0;
    return result;
}
