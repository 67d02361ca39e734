/* One request on an HTTP/2 stream, on its handler's fiber. */
#include <stdlib.h>

#include "lib/http/date.h"
#include "lib/http/h2/head.h"
#include "lib/http/h2/output.h"
#include "lib/http/server/h2.h"
#include "lib/http/server/request.h"
#include "lib/http/server/server.h"

#define TIME_TO_GIVE_UP (250 * TWILL_MS)
/* Of an upload that is dropped: how long it may go on, and how long it may pause. */
#define TIME_TO_FINISH (5 * TWILL_SEC)
#define LONGEST_PAUSE TWILL_SEC

struct h2_request {
    twill_http_request request;
    struct h2_served *served;
    bool owes_continue;
    bool holds_end; /* of a whole response, until the handler has returned and the upload is over */
};

static struct h2_request *h2_request_of(twill_http_request *request)
{
    return container_of(request, struct h2_request, request);
}

static struct h2_stream *lock_stream(twill_http_request *request)
{
    struct h2_stream *const stream = &h2_request_of(request)->served->stream;
    twill_mutex_lock(&stream->session->lock);
    return stream;
}

static void unlock_stream(struct h2_stream *stream)
{
    twill_mutex_unlock(&stream->session->lock);
}

static int unlock_after_body(twill_http_request *request, struct h2_stream *stream, int result)
{
    if (result < 0)
        request->response.partly_sent = stream->partly_sent;
    unlock_stream(stream);
    return result;
}

static void send_any_continue(struct h2_request *h2, struct h2_stream *stream)
{
    struct h2_session *const session = stream->session;
    const bool is_owed = h2->owes_continue && !stream->is_closed && !stream->has_received_end;
    h2->owes_continue = false;
    if (!is_owed)
        return;
    struct h2_head head;
    (void)h2_head_init(&head, 1, no_fields);
    h2_head_add(&head, ":status", "100");
    h2_session_require(session, nghttp2_submit_headers(session->nghttp2, 0, stream->id, NULL,
                                                       head.fields, head.count, NULL));
    h2_send(session);
}

static ssize_t read_body(twill_http_request *request, void *buf, size_t n)
{
    struct h2_stream *const stream = lock_stream(request);
    send_any_continue(h2_request_of(request), stream);
    if (buffer_size(&stream->unread) == 0 && !stream->has_received_end)
        h2_stream_resume(stream);
    const ssize_t got = h2_stream_read(stream, buf, n);
    if (got == 0)
        request->trailers = field_list_fields(&stream->trailers.list);
    unlock_stream(stream);
    request->body_was_late |= got == -ETIMEDOUT;
    if (got != -EMSGSIZE)
        return got;
    request->complaint = "the trailers are too large";
    request->trailers_were_too_large = true;
    return -EBADMSG;
}

static int submit_head(twill_http_request *request, const struct h2_head *head, bool has_body)
{
    struct h2_stream *const stream = lock_stream(request);
    const nghttp2_data_provider body = h2_stream_provider(stream);
    /* A handler that streams may read later, when it is too late to ask for the body. */
    h2_request_of(request)->owes_continue &= !request->response.is_whole;
    send_any_continue(h2_request_of(request), stream);
    int result = stream->is_closed ? h2_stream_failure(stream) : 0;
    if (result == 0 && nghttp2_submit_response(stream->session->nghttp2, stream->id, head->fields,
                                               head->count, has_body ? &body : NULL) < 0)
        result = -ENOMEM;
    unlock_stream(stream);
    return result;
}

/*
 * After a success curl 7.88 goes on sending, and fails if the stream is reset. But once it has the
 * response's end or its Content-Length, it reads no more, and so never gets more window.
 */
static bool is_early_success(twill_http_request *request)
{
    if (request->body_length <= NGHTTP2_INITIAL_WINDOW_SIZE || request->response.status >= 300 ||
        request->response.has_no_body || h2_request_of(request)->owes_continue)
        return false;
    struct h2_stream *const stream = lock_stream(request);
    const bool is_early = !stream->has_received_end;
    unlock_stream(stream);
    return is_early;
}

/* Sends n >= 0 bytes, and drops the upload before it ends the response. */
static int finish_after_upload(struct h2_stream *stream, const void *buf, size_t n,
                               const twill_http_field *trailers)
{
    const int error = h2_stream_send(stream, buf, n);
    if (error)
        return error;
    char dropped[4096];
    const twill_time end = twill_after(TIME_TO_FINISH);
    do
        stream->deadline = MIN(end, twill_after(LONGEST_PAUSE));
    while (h2_stream_read(stream, dropped, sizeof dropped) > 0 && twill_now() < end);
    stream->deadline = 0;
    return h2_stream_finish(stream, NULL, 0, trailers);
}

static int send_head(twill_http_request *request, int64_t length)
{
    const struct response *const response = &request->response;
    const twill_http_field *const fields = field_list_fields(&response->headers);
    char status[H2_NUMBER_SIZE];
    char size[H2_NUMBER_SIZE];
    char date[DATE_LENGTH + 1];
    struct h2_head head;
    if (h2_head_init(&head, 4, fields) < 0)
        return -ENOMEM;
    h2_request_of(request)->holds_end = response->is_whole && is_early_success(request);
    if (h2_request_of(request)->holds_end)
        length = TWILL_HTTP_UNKNOWN_LENGTH;
    h2_head_add(&head, ":status", h2_number(status, (uint64_t)response->status));
    if (!response->has_date) {
        date_format_now(date);
        date[DATE_LENGTH] = '\0';
        h2_head_add(&head, "date", date);
    }
    if (response->type)
        h2_head_add(&head, "content-type", response->type);
    if (length >= 0 && response->status != 204 && response->status != 304)
        h2_head_add(&head, "content-length", h2_number(size, (uint64_t)length));
    h2_head_add_all(&head, fields);
    const int result = submit_head(request, &head, !response->has_no_body && length != 0);
    h2_head_free(&head);
    return result;
}

static int send_body(twill_http_request *request, const void *buf, size_t n)
{
    struct h2_stream *const stream = lock_stream(request);
    return unlock_after_body(request, stream, h2_stream_write(stream, buf, n));
}

static int flush(twill_http_request *request)
{
    struct h2_stream *const stream = lock_stream(request);
    const int result = h2_stream_send(stream, NULL, 0);
    unlock_stream(stream);
    return result;
}

static int finish(twill_http_request *request, const void *buf, size_t n)
{
    /* A response of unknown length is finished only once its handler has returned. */
    const bool drops_upload = request->response.length < 0 && is_early_success(request);
    struct h2_stream *const stream = lock_stream(request);
    const twill_http_field *const trailers = field_list_fields(&request->response.trailers);
    const int result = h2_request_of(request)->holds_end ? h2_stream_send(stream, buf, n)
                       : drops_upload ? finish_after_upload(stream, buf, n, trailers)
                                      : h2_stream_finish(stream, buf, n, trailers);
    h2_request_of(request)->served->is_answered = result == 0;
    return unlock_after_body(request, stream, result);
}

static void cancel_on_stop(twill_http_request *request)
{
    struct h2_served *const served = h2_request_of(request)->served;
    struct h2_stream *const stream = lock_stream(request);
    served->cancels_on_stop = true;
    if (h2_server_of(stream->session)->is_stopping)
        twill_cancel(served->fiber);
    unlock_stream(stream);
}

static const struct protocol protocol = {
    .read = read_body,
    .send_head = send_head,
    .send_body = send_body,
    .flush = flush,
    .finish = finish,
    .cancel_on_stop = cancel_on_stop,
};

/* RFC 9113, section 8.2.3: a client may split its Cookie, which applications expect whole. */
static int join_cookies(struct field_list *list, struct arena *arena)
{
    const char *joined;
    if (fields_joined(list->fields, "cookie", arena, &joined) < 0)
        return -ENOMEM;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->fields[i].name, "cookie") != 0) {
            list->fields[kept++] = list->fields[i];
        } else if (joined) {
            list->fields[kept++] = (twill_http_field){"cookie", joined};
            joined = NULL;
        }
    }
    list->count = kept;
    list->fields[kept] = no_fields[0];
    return 0;
}

static const struct h1_refusal no_memory = {500, NULL};

/* nghttp2 has checked the syntax, and that Content-Length is one number and matches the body. */
static struct h1_refusal read_fields(struct h2_request *h2)
{
    twill_http_request *const request = &h2->request;
    struct field_list *const list = &h2->served->stream.head.list;
    const char *host = NULL;
    size_t cookies = 0;
    for (const twill_http_field *field = field_list_fields(list); field->name; field++) {
        if (strcmp(field->name, "cookie") == 0) {
            cookies++;
        } else if (strcmp(field->name, "content-length") == 0) {
            request->body_length = strtoll(field->value, NULL, 10);
        } else if (strcmp(field->name, "host") == 0) {
            host = field->value;
        } else if (strcmp(field->name, "expect") == 0 && field->value[0]) {
            if (!same_name(field->value, "100-continue"))
                return (struct h1_refusal){417, "Expect can only be 100-continue"};
            h2->owes_continue = true;
        }
    }
    const char *const authority = h2->served->authority ? h2->served->authority : host;
    if (!authority || !h1_is_authority(authority) || (host && !same_name(host, authority)))
        return (struct h1_refusal){400, ":authority is malformed, or differs from Host"};
    if ((cookies > 1 && join_cookies(list, &request->arena) < 0) ||
        (!host && field_list_add(list, &request->arena, "host", authority) < 0))
        return no_memory;
    request->host = authority;
    request->headers = list->fields;
    return (struct h1_refusal){0, NULL};
}

static bool is_target(const char *target, const char *method)
{
    if (target[0] != '/')
        return strcmp(target, "*") == 0 && strcmp(method, "OPTIONS") == 0;
    while ((unsigned char)*target > ' ' && *target != '\x7f')
        target++;
    return *target == '\0';
}

/* Fills in the request, or gives a refusal with a status. */
static struct h1_refusal read_head(struct h2_request *h2)
{
    const struct h2_served *const served = h2->served;
    h2->request.method = served->method;
    if (served->target && is_target(served->target, served->method))
        h2->request.target = served->target;
    if (h2_server_of(served->stream.session)->connection->is_surplus)
        return (struct h1_refusal){503, "too many connections"};
    if (served->has_long_target)
        return (struct h1_refusal){414, "the target is too long"};
    if (served->stream.head.is_too_large)
        return (struct h1_refusal){431, "the headers are too large"};
    if (strcmp(served->method, "CONNECT") == 0)
        return (struct h1_refusal){501, "CONNECT is not supported"};
    if (!h2->request.target)
        return (struct h1_refusal){400, ":path is not a path"};
    return read_fields(h2);
}

/*
 * A client that is refused stops sending by itself, and gets a moment to do so. curl 7.88 would
 * drop a response that came together with the reset.
 */
static void let_client_give_up(twill_http_request *request)
{
    struct h2_stream *const stream = lock_stream(request);
    const twill_time deadline = twill_after(TIME_TO_GIVE_UP);
    while (!stream->is_closed && h2_stream_wait(stream, deadline) == 0)
        continue;
    unlock_stream(stream);
}

static bool send_held_end(twill_http_request *request)
{
    struct h2_stream *const stream = lock_stream(request);
    const int error = finish_after_upload(stream, NULL, 0, no_fields);
    unlock_stream(stream);
    return error == 0;
}

bool h2_answer(struct h2_served *served)
{
    const struct connection *const connection = h2_server_of(served->stream.session)->connection;
    void *words[128];
    struct h2_request h2 = {
        .request = {.protocol = &protocol,
                    .server = connection->server,
                    .io = connection->io,
                    .arena = arena_over(words, COUNT_OF(words)),
                    .version = "HTTP/2",
                    .trailers = no_fields,
                    .body_length = served->has_body ? TWILL_HTTP_UNKNOWN_LENGTH : 0},
        .served = served,
    };
    const struct h1_refusal refusal = read_head(&h2);
    const bool is_finished = refusal.status
                                 ? request_refuse(&h2.request, refusal.status, refusal.why)
                                 : request_serve(&h2.request);
    if (is_finished && h2.holds_end)
        return send_held_end(&h2.request);
    if (is_finished && served->has_body && h2.request.response.status >= 300)
        let_client_give_up(&h2.request);
    return is_finished;
}
