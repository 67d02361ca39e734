/* One request of the client, on an HTTP/2 stream. */
#include <stdlib.h>

#include "lib/http/client/h2.h"
#include "lib/http/h2/head.h"
#include "lib/http/h2/output.h"

static struct h2_call *call_of(struct h2_stream *stream)
{
    return container_of(stream, struct h2_call, stream);
}

/* nghttp2 lets no other pseudo-header through, and only three digits. */
int h2_call_take_status(struct h2_stream *stream, const char *name, const char *value, size_t size)
{
    (void)name, (void)size;
    call_of(stream)->status = (int)strtol(value, NULL, 10);
    return 0;
}

static void refuse_head(struct h2_stream *stream, const char *why)
{
    stream->has_head = stream->has_received_end = false;
    call_of(stream)->why = why;
    h2_stream_reset(stream, NGHTTP2_CANCEL, -EBADMSG);
}

void h2_call_take_head(struct h2_stream *stream)
{
    struct h2_call *const call = call_of(stream);
    if (stream->head.is_too_large) {
        refuse_head(stream, "the response's headers are too large");
    } else if (call->status < 200 && ++call->interim_count > MAX_INTERIM_RESPONSES) {
        refuse_head(stream, "too many 1xx responses came");
    } else if (call->status < 200) {
        stream->has_head = false;
        stream->head = (struct h2_fields){.size = 0};
        arena_free(&stream->arena);
    }
}

int h2_call_hold_response(struct h2_stream *stream)
{
    struct h2_call *const call = call_of(stream);
    if (stream->is_closed)
        return 0;
    /* After a success the server may still be reading. After anything else it has no reason to. */
    if (stream->has_received_end && call->status >= 300)
        return -EPIPE;
    if (buffer_size(&stream->unread) > call->max_held)
        return -EMSGSIZE;
    h2_stream_credit_unread(stream);
    return 0;
}

static struct h2_stream *lock_stream(const struct exchange *exchange)
{
    twill_mutex_lock(&h2_client_of(exchange->connection)->session.lock);
    return exchange->stream;
}

static void unlock_stream(const struct exchange *exchange)
{
    twill_mutex_unlock(&h2_client_of(exchange->connection)->session.lock);
}

static bool is_callers_own(int error)
{
    return error == -ETIMEDOUT || error == -EINTR || error == -ENOMEM ||
           (error == -ECANCELED && twill_cancelled());
}

/* Takes the error of a call that waited for the response, and returns the one to report. */
static int explain(struct exchange *exchange, int error)
{
    struct h2_stream *const stream = exchange->stream;
    if (is_callers_own(error))
        return error;
    const struct h2_call *const call = call_of(stream);
    if (error == -EBADMSG || error == -EPROTO || error == -EMSGSIZE) {
        exchange->why = call->why ? call->why
                        : error == -EMSGSIZE
                            ? "the headers or trailers are too large"
                            : "the server broke the rules of HTTP/2, or said that we did";
        return -EBADMSG;
    }
    const bool is_lost = stream->session->error != 0;
    if (stream->has_head) {
        exchange->why = is_lost ? "the connection ended in the middle of the body"
                                : "the server reset the stream in the middle of the body";
        return -EBADMSG;
    }
    exchange->is_unprocessed = stream->was_refused || !stream->has_sent_head;
    exchange->is_unanswered = is_lost && call->status == 0;
    exchange->why = stream->was_refused ? "the server refused the stream"
                    : is_lost           ? "the connection ended with no response"
                                        : "the server reset the stream";
    return error == -ECANCELED || error == -EPIPE ? -ECONNRESET : error;
}

/* Takes the result of a call that sent. Whatever the server did, `receive` will tell. */
static int after_sending(struct exchange *exchange, int result)
{
    const struct h2_stream *const stream = exchange->stream;
    if (result == -EMSGSIZE)
        exchange->why = "too much of the response came before the request was sent";
    if (result == 0 || result == -EMSGSIZE || is_callers_own(result))
        return result;
    if (!stream->has_head)
        (void)explain(exchange, result);
    return -EPIPE;
}

static int submit_request(struct h2_stream *stream, const struct outgoing *request, bool has_body)
{
    struct h2_head head;
    if (h2_head_init(&head, 5, request->fields) < 0)
        return -ENOMEM;
    h2_head_add(&head, ":method", request->method);
    h2_head_add(&head, ":scheme", request->scheme);
    h2_head_add(&head, ":authority", request->authority);
    h2_head_add(&head, ":path", request->target);
    char length[H2_NUMBER_SIZE];
    if (request->states_length)
        h2_head_add(&head, "content-length", h2_number(length, (uint64_t)request->length));
    for (const twill_http_field *field = request->fields; field->name; field++) {
        /* RFC 9113, section 8.2.2: HTTP/2 has no transfer codings. */
        if (!same_name(field->name, "te"))
            h2_head_add(&head, field->name, field->value);
        else if (list_has(field->value, "trailers"))
            h2_head_add(&head, "te", "trailers");
    }
    const nghttp2_data_provider body = h2_stream_provider(stream);
    stream->id = nghttp2_submit_request(stream->session->nghttp2, NULL, head.fields, head.count,
                                        has_body ? &body : NULL, stream);
    h2_head_free(&head);
    return stream->id > 0 ? 0 : -ENOMEM;
}

static int open_stream(struct exchange *exchange, struct h2_client *client)
{
    if (!h2_client_update_capacity(client)) {
        exchange->is_unprocessed = true;
        exchange->why = "the connection was closing";
        return -ECONNRESET;
    }
    struct h2_call *const call = http_alloc(sizeof *call);
    if (!call)
        return -ENOMEM;
    memset(call, 0, offsetof(struct h2_call, words));
    h2_stream_init(&call->stream, &client->session, arena_over(call->words, COUNT_OF(call->words)));
    call->stream.deadline = MAX(exchange->deadline, TWILL_NOWAIT);
    call->max_held = exchange->max_held;
    exchange->stream = &call->stream;
    return h2_client_need_reader(client);
}

int h2_exchange_begin(struct exchange *exchange)
{
    const struct outgoing *const request = exchange->request;
    struct h2_client *const client = h2_client_of(exchange->connection);
    const bool has_whole_body = !request->is_streamed && request->length > 0;
    (void)lock_stream(exchange);
    int result = open_stream(exchange, client);
    struct h2_stream *const stream = exchange->stream;
    if (result == 0)
        result = submit_request(stream, request, has_whole_body || request->is_streamed);
    /* A server gives no more window to a stream that it is not going to process. */
    if (request->is_streamed)
        exchange->max_unprocessed = nghttp2_session_get_remote_settings(
            client->session.nghttp2, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE);
    if (result == 0 && has_whole_body)
        result = after_sending(
            exchange, h2_stream_finish(stream, request->body, (size_t)request->length, no_fields));
    else if (result == 0)
        h2_send(&client->session);
    unlock_stream(exchange);
    return result;
}

int h2_exchange_write(struct exchange *exchange, const void *buf, size_t n)
{
    const int result = after_sending(exchange, h2_stream_send(lock_stream(exchange), buf, n));
    unlock_stream(exchange);
    return result;
}

int h2_exchange_end(struct exchange *exchange, const twill_http_field *trailers)
{
    const int result =
        after_sending(exchange, h2_stream_finish(lock_stream(exchange), NULL, 0, trailers));
    unlock_stream(exchange);
    return result;
}

/* The copy outlives the stream. NULL if there is no memory. */
static const twill_http_field *copy_fields(const struct field_list *list, struct arena *arena)
{
    struct field_list copy = {NULL, 0, 0};
    for (const twill_http_field *field = field_list_fields(list); field->name; field++) {
        const char *const name = arena_copy(arena, field->name, strlen(field->name));
        if (field_list_add(&copy, arena, name,
                           arena_copy(arena, field->value, strlen(field->value))) < 0)
            return NULL;
    }
    return field_list_fields(&copy);
}

/* Returns 0 or -ENOMEM. */
static int note_any_end(struct exchange *exchange)
{
    const struct h2_stream *const stream = exchange->stream;
    if (!stream->has_received_end || buffer_size(&stream->unread) > 0 ||
        stream->trailers.is_too_large)
        return 0;
    exchange->trailers = copy_fields(&stream->trailers.list, exchange->arena);
    exchange->has_ended = exchange->trailers != NULL;
    return exchange->has_ended ? 0 : -ENOMEM;
}

static int report_head(struct exchange *exchange, struct h2_stream *stream)
{
    exchange->status = call_of(stream)->status;
    exchange->version = "HTTP/2";
    exchange->headers = copy_fields(&stream->head.list, exchange->arena);
    if (!exchange->headers)
        return -ENOMEM;
    const char *const length = fields_first(exchange->headers, "content-length");
    const bool has_no_body =
        exchange->request->is_head || exchange->status == 204 || exchange->status == 304;
    exchange->body_length = has_no_body ? 0
                            : length    ? strtoll(length, NULL, 10)
                                        : TWILL_HTTP_UNKNOWN_LENGTH;
    return note_any_end(exchange);
}

int h2_exchange_receive(struct exchange *exchange)
{
    struct h2_stream *const stream = lock_stream(exchange);
    int result = 0;
    while (result == 0 && !stream->has_head)
        result = stream->is_closed ? stream->error : h2_stream_wait(stream, stream->deadline);
    result = result == 0 ? report_head(exchange, stream) : explain(exchange, result);
    unlock_stream(exchange);
    return result;
}

ssize_t h2_exchange_read(struct exchange *exchange, void *buf, size_t n)
{
    const ssize_t got = h2_stream_read(lock_stream(exchange), buf, n);
    const int error = got < 0 ? explain(exchange, (int)got) : note_any_end(exchange);
    unlock_stream(exchange);
    return error < 0 ? error : got;
}

void h2_exchange_release(struct exchange *exchange)
{
    struct h2_client *const client = h2_client_of(exchange->connection);
    struct h2_stream *const stream = lock_stream(exchange);
    if (stream) {
        h2_stream_release(stream, NGHTTP2_CANCEL);
        http_free(call_of(stream));
        h2_send(&client->session);
    }
    if (link_is_alone(&client->session.streams))
        h2_session_wake(&client->session);
    (void)h2_client_update_capacity(client);
    unlock_stream(exchange);
}
