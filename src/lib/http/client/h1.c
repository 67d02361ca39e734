/* An HTTP/1 connection's life, and reading a response from it. */
#include "lib/http/client/h1.h"

#include <string.h>

#include "lib/http/memory.h"

enum {
    MAX_STATUS_LINE = 16 << 10,
    MAX_IDLE_BUFFER = 16 << 10,
    MAX_DISCARDED = 64 << 10, /* to save a connection whose response is not wanted */
    SCRAP_SIZE = 4096,
};

static int refuse(struct exchange *exchange, int error, const char *why)
{
    exchange->why = why;
    return error;
}

/* The text of TLS lasts only as long as the handle. */
static int explain_io(struct exchange *exchange, int error)
{
    const char *const why = twill_tls_error(h1_client_of(exchange)->io, error);
    return refuse(exchange, error, arena_copy(exchange->arena, why, strlen(why)));
}

static int explain_refusal(struct exchange *exchange, const struct h1_refusal *refusal)
{
    const bool is_too_long = refusal->status == 431;
    return refuse(exchange, -EBADMSG,
                  is_too_long ? "its headers or trailers are longer than max_headers"
                              : refusal->why);
}

/* Takes heads from the input, up to the final one. Returns 0, -EAGAIN or a failure. */
static int take_head(struct exchange *exchange)
{
    struct h1_client *const client = h1_client_of(exchange);
    struct h1_progress *const progress = &client->progress;
    while (!progress->has_head) {
        if (buffer_size(&client->input) == 0)
            return -EAGAIN;
        progress->has_input = true;
        const int result =
            h1_take_response(&client->input, &progress->scan, &client->limits,
                             exchange->request->is_head, exchange->arena, &progress->head);
        if (result < 0)
            return result == -EBADMSG ? explain_refusal(exchange, &progress->head.refusal) : result;
        const int status = progress->head.status;
        if (status == 101 && !exchange->request->upgrade_to)
            return refuse(exchange, -EBADMSG, "the server switched protocols unasked");
        progress->has_head = status >= 200 || status == 101;
        if (progress->has_head)
            h1_body_start(&progress->body, &progress->head, &client->limits, exchange->arena);
        else if (++progress->interim_count > MAX_INTERIM_RESPONSES)
            return refuse(exchange, -EBADMSG, "the server sent more than 32 interim responses");
    }
    return 0;
}

/* Moves the body out of the input, which is how to learn that it has ended. */
static int hold_body(struct exchange *exchange)
{
    struct h1_client *const client = h1_client_of(exchange);
    struct buffer *const held = &client->progress.held;
    while (buffer_size(&client->input) > 0) {
        char *const room = buffer_reserve(held, buffer_size(&client->input));
        if (!room)
            return -ENOMEM;
        const ssize_t got =
            h1_body_take(&client->progress.body, &client->input, room, buffer_room(held));
        if (got == -EAGAIN || got == -ENOMEM)
            return got == -EAGAIN ? 0 : -ENOMEM;
        /* A malformed body is left for a read to report. Bytes after the end spoil the connection.
         */
        if (got <= 0)
            return got < 0 || buffer_size(&client->input) > 0 ? -EPIPE : 0;
        held->end += (size_t)got;
        if (buffer_size(held) > exchange->max_held)
            return refuse(exchange, -EMSGSIZE, "the server sent more than max_body meanwhile");
    }
    return 0;
}

int h1_client_listen(struct exchange *exchange)
{
    struct h1_client *const client = h1_client_of(exchange);
    client->progress.unheeded = 0;
    const ssize_t got = h1_fill(&client->input, client->io, TWILL_NOWAIT);
    if (got <= 0)
        return got == -ETIMEDOUT ? 0 : got == -ENOMEM ? -ENOMEM : -EPIPE;
    const int result = take_head(exchange);
    if (result < 0)
        return result == -EAGAIN ? 0 : result;
    const int status = client->progress.head.status;
    return status >= 300 || status == 101 ? -EPIPE : hold_body(exchange);
}

/* For the end of the connection, or an error, before the final head. */
static int explain_no_head(struct exchange *exchange, int error)
{
    if (error != 0 && error != -ECONNRESET && error != -ECONNABORTED && error != -EPIPE)
        return explain_io(exchange, error);
    exchange->is_unanswered = !h1_client_of(exchange)->progress.has_input;
    return exchange->is_unanswered
               ? refuse(exchange, -ECONNRESET, "the server closed the connection without an answer")
               : refuse(exchange, -EBADMSG, "the connection ended before the response's head did");
}

static void note_any_end(struct exchange *exchange)
{
    const struct h1_progress *const progress = &h1_client_of(exchange)->progress;
    exchange->has_ended = h1_body_has_ended(&progress->body) && buffer_size(&progress->held) == 0;
    if (exchange->has_ended)
        exchange->trailers = progress->body.trailers;
}

static int receive(struct exchange *exchange)
{
    struct h1_client *const client = h1_client_of(exchange);
    int result;
    while ((result = take_head(exchange)) == -EAGAIN) {
        const ssize_t got = h1_fill(&client->input, client->io, exchange->deadline);
        if (got <= 0)
            return explain_no_head(exchange, (int)got);
    }
    if (result < 0)
        return result;
    const struct h1_head *const head = &client->progress.head;
    exchange->status = head->status;
    exchange->version = head->minor_version == 0 ? "HTTP/1.0" : "HTTP/1.1";
    exchange->headers = head->fields;
    exchange->body_length = head->length;
    note_any_end(exchange);
    return 0;
}

static ssize_t read_body(struct exchange *exchange, void *buf, size_t n)
{
    struct h1_client *const client = h1_client_of(exchange);
    struct h1_body *const body = &client->progress.body;
    ssize_t got = (ssize_t)buffer_take(&client->progress.held, buf, n);
    if (got == 0)
        got = h1_body_read(body, &client->input, client->io, buf, n, exchange->deadline);
    if (got < 0)
        return got == -EBADMSG ? explain_refusal(exchange, &body->refusal)
                               : explain_io(exchange, (int)got);
    note_any_end(exchange);
    return got;
}

static void discard_what_has_come(struct h1_client *client)
{
    char scrap[SCRAP_SIZE];
    struct h1_body *const body = &client->progress.body;
    for (ssize_t total = 0, got = 1; got > 0 && total < MAX_DISCARDED; total += got)
        got = h1_body_read(body, &client->input, client->io, scrap, sizeof scrap, TWILL_NOWAIT);
}

static void release(struct exchange *exchange)
{
    struct h1_client *const client = h1_client_of(exchange);
    struct h1_progress *const progress = &client->progress;
    const bool was_answered = progress->has_sent_all && progress->has_head;
    const bool may_stay = was_answered && progress->head.keeps_alive && !exchange->request->closes;
    if (may_stay && !h1_body_has_ended(&progress->body))
        discard_what_has_come(client);
    client->is_abandoned = !was_answered || !h1_body_has_ended(&progress->body);
    /* Bytes after the response would be taken for the next one. */
    client->is_reusable = may_stay && !client->is_abandoned && buffer_size(&client->input) == 0;
    buffer_free(&progress->held);
    if (client->input.capacity > MAX_IDLE_BUFFER)
        buffer_free(&client->input);
}

static size_t capacity(const struct client_connection *connection)
{
    return ((const struct h1_client *)connection)->is_reusable;
}

static bool is_alive(struct client_connection *connection)
{
    struct h1_client *const client = (struct h1_client *)connection;
    char byte;
    client->is_reusable = twill_read(client->io, &byte, sizeof byte, TWILL_NOWAIT) == -ETIMEDOUT;
    return client->is_reusable;
}

static void close_connection(struct client_connection *connection)
{
    struct h1_client *const client = (struct h1_client *)connection;
    if (client->is_abandoned)
        client_abandon(client->io);
    else
        (void)twill_close(client->io);
    buffer_free(&client->input);
    http_free(client);
}

void h1_client_hand_over(struct client_connection *connection, struct upgraded *out)
{
    struct h1_client *const client = (struct h1_client *)connection;
    *out = (struct upgraded){client->io, client->input};
    http_free(client);
}

int h1_client_new(struct client_connection **out, twill_io *io, size_t max_headers)
{
    static const struct transport transport = {
        .begin = h1_client_begin,
        .write = h1_client_write,
        .end = h1_client_end,
        .receive = receive,
        .read = read_body,
        .release = release,
        .capacity = capacity,
        .is_alive = is_alive,
        .close = close_connection,
    };
    struct h1_client *const client = http_alloc(sizeof *client);
    if (!client)
        return -ENOMEM;
    *client = (struct h1_client){
        .base.transport = &transport, .io = io, .limits = {MAX_STATUS_LINE, max_headers}};
    *out = &client->base;
    return 0;
}
