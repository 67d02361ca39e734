/* What a handler's reads and writes come to in HTTP/1: its struct protocol. */
#include <string.h>

#include "lib/http/date.h"
#include "lib/http/server/h1.h"
#include "lib/http/server/server.h"
#include "lib/http/status.h"

/* Room for the status line and the headers that the server adds, but for the type's value. */
enum { FIXED_HEAD_ROOM = 256, NUMBER_ROOM = 24 };

#define PUT_LITERAL(at, text) ((char *)mempcpy(at, text, sizeof(text) - 1))

static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";

static int lock(struct h1_session *session)
{
    return twill_mutex_lock_until(&session->lock, TWILL_FOREVER);
}

static int unlock(struct h1_session *session, int result)
{
    twill_mutex_unlock(&session->lock);
    return result;
}

/* With the lock, which orders it for the watcher. */
static void set_phase(struct h1_session *session, enum h1_phase phase)
{
    atomic_store_explicit(&session->phase, phase, memory_order_relaxed);
}

static int unlock_after_body(struct h1_session *session, int result)
{
    if (result)
        session->request.response.partly_sent = session->output.partly_sent;
    return unlock(session, result);
}

static int add_continue(struct h1_session *session)
{
    const bool is_owed = session->owes_continue;
    session->owes_continue = false;
    return is_owed ? buffer_append(&session->output.buffer, go_on, sizeof go_on - 1) : 0;
}

static int flush(twill_http_request *request)
{
    struct h1_session *const session = h1_session_of(request);
    const int error = lock(session);
    return error ? error : unlock(session, h1_output_flush(&session->output));
}

static ssize_t wait_for_body(struct h1_session *session, void *buf, size_t n)
{
    const struct pace_limits *const limits = &session->connection->server->pace_limits;
    int error = lock(session);
    if (error)
        return error;
    error = add_continue(session);
    if ((error = unlock(session, error ? error : h1_output_flush(&session->output))))
        return error;
    if (pace_has_run_out(&session->body_pace, limits))
        return -ETIMEDOUT;
    const ssize_t count = h1_body_read(&session->body, &session->input, session->connection->io,
                                       buf, n, pace_begin_wait(&session->body_pace, limits));
    pace_end_wait(&session->body_pace);
    return count;
}

static ssize_t read_body(twill_http_request *request, void *buf, size_t n)
{
    struct h1_session *const session = h1_session_of(request);
    struct h1_body *const body = &session->body;
    const bool had_ended = h1_body_has_ended(body);
    ssize_t count = h1_body_take(body, &session->input, buf, n);
    if (count == -EAGAIN)
        count = wait_for_body(session, buf, n);
    /* A fault that has been seen already goes before the data, while a 400 can still be sent. */
    if (body->state == H1_BODY_REFUSED)
        count = -EBADMSG;
    if (count > 0)
        pace_earn(&session->body_pace, &request->server->pace_limits, (size_t)count);
    if (count == -EBADMSG) {
        request->complaint = body->refusal.why;
        request->trailers_were_too_large = body->refusal.status == 431;
    }
    /* A body that is here needs no asking for, and a 100 must not follow the watcher's probe. */
    session->owes_continue &= !h1_body_has_ended(body);
    request->body_was_late |= count == -ETIMEDOUT;
    session->keeps_alive &= count != -EBADMSG && count != -ETIMEDOUT;
    request->trailers = body->trailers;
    if (!session->body_had_arrived && !had_ended && h1_body_has_ended(body))
        twill_sem_release(&session->body_has_come, 1);
    return count;
}

static char *put_number(char *at, uint64_t number, unsigned base)
{
    char digits[NUMBER_ROOM];
    size_t count = 0;
    do
        digits[count++] = "0123456789abcdef"[number % base];
    while ((number /= base) > 0);
    while (count > 0)
        *at++ = digits[--count];
    return at;
}

/* Adds the fields and the empty line. */
static int add_fields(struct buffer *buffer, const struct field_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const twill_http_field *const field = &list->fields[i];
        const size_t name_size = strlen(field->name);
        const size_t value_size = strlen(field->value);
        char *const at = buffer_reserve(buffer, name_size + value_size + 4);
        if (!at)
            return -ENOMEM;
        char *const value = PUT_LITERAL(mempcpy(at, field->name, name_size), ": ");
        PUT_LITERAL(mempcpy(value, field->value, value_size), "\r\n");
        buffer->end += name_size + value_size + 4;
    }
    return buffer_append(buffer, "\r\n", 2);
}

static char *put_status_line(struct h1_session *session, char *at, int status)
{
    if (session->probed == 0)
        at = PUT_LITERAL(at, H1_STATUS_LINE_START);
    else
        at = stpcpy(at, &H1_STATUS_LINE_START[session->probed]);
    session->probed = 0;
    set_phase(session, H1_SENDING);
    if (status == 200)
        return PUT_LITERAL(at, "200 OK\r\n");
    at = PUT_LITERAL(put_number(at, (uint64_t)status, 10), " ");
    return PUT_LITERAL(stpcpy(at, status_reason(status)), "\r\n");
}

/* Whether the next request can be reached, if the handler reads no more of this one. */
static bool can_skip_body(const struct h1_session *session)
{
    return h1_body_has_ended(&session->body) ||
           (!session->owes_continue && session->body.left <= H1_MOST_DROPPED);
}

static char *put_framing(struct h1_session *session, char *at, int64_t length)
{
    const struct response *const response = &session->request.response;
    const bool is_http_1_0 = session->head.minor_version == 0;
    const bool is_empty = response->status == 204 || response->status == 304;
    session->is_chunked = length < 0 && !is_http_1_0 && !response->has_no_body;
    session->ends_by_close = length < 0 && is_http_1_0 && !response->has_no_body;
    if (response->closes || session->ends_by_close || connection_is_stopping(session->connection) ||
        (response->is_whole && !can_skip_body(session)))
        session->keeps_alive = false;
    if (length >= 0 && !is_empty)
        at = PUT_LITERAL(put_number(PUT_LITERAL(at, "Content-Length: "), (uint64_t)length, 10),
                         "\r\n");
    else if (session->is_chunked)
        at = PUT_LITERAL(at, "Transfer-Encoding: chunked\r\n");
    if (!session->keeps_alive)
        return PUT_LITERAL(at, "Connection: close\r\n");
    return is_http_1_0 ? PUT_LITERAL(at, "Connection: keep-alive\r\n") : at;
}

static int add_head(struct h1_session *session, int64_t length)
{
    const struct response *const response = &session->request.response;
    struct buffer *const buffer = &session->output.buffer;
    const size_t type_size = response->type ? strlen(response->type) : 0;
    /* A handler that streams may read later, when it is too late to ask for the body. */
    if (!response->is_whole && add_continue(session) != 0)
        return -ENOMEM;
    char *at = buffer_reserve(buffer, FIXED_HEAD_ROOM + type_size);
    if (!at)
        return -ENOMEM;
    at = put_status_line(session, at, response->status);
    if (!response->has_date) {
        date_format_now(at = PUT_LITERAL(at, "Date: "));
        at = PUT_LITERAL(at + DATE_LENGTH, "\r\n");
    }
    if (response->type)
        at = PUT_LITERAL(mempcpy(PUT_LITERAL(at, "Content-Type: "), response->type, type_size),
                         "\r\n");
    buffer->end = (size_t)(put_framing(session, at, length) - buffer->bytes);
    session->owes_continue = false;
    const int error = add_fields(buffer, &response->headers);
    if (session->is_chunked && !error)
        set_phase(session, H1_AWAITS_CHUNK);
    return error;
}

static int send_head(twill_http_request *request, int64_t length)
{
    struct h1_session *const session = h1_session_of(request);
    const int error = lock(session);
    return error ? error : unlock(session, add_head(session, length));
}

static int add_chunk_size(struct h1_session *session, size_t n)
{
    char line[NUMBER_ROOM];
    const char *const end = PUT_LITERAL(put_number(line, n, 16), "\r\n");
    return buffer_append(&session->output.buffer, line, (size_t)(end - line));
}

static int add_body(struct h1_session *session, const void *buf, size_t n)
{
    const int error = session->is_chunked ? add_chunk_size(session, n) : 0;
    return error ? error
                 : h1_output_write(&session->output, buf, n, session->is_chunked ? "\r\n" : "",
                                   false);
}

static int send_body(twill_http_request *request, const void *buf, size_t n)
{
    struct h1_session *const session = h1_session_of(request);
    int error = lock(session);
    if (error)
        return error;
    /* A failure may leave a chunk part-written. */
    if ((error = add_body(session, buf, n)))
        set_phase(session, H1_SENDING);
    return unlock_after_body(session, error);
}

static int send_file(twill_http_request *request, twill_io *file, off_t at, size_t n)
{
    struct h1_session *const session = h1_session_of(request);
    const int error = session->is_chunked ? -ENOTSUP : lock(session);
    return error ? error
                 : unlock_after_body(session, h1_output_send_file(&session->output, file, at, n));
}

static int add_end(struct h1_session *session, const void *buf, size_t n)
{
    /* While more requests are here, their responses can share a system call. */
    const bool flushes =
        session->is_slow || buffer_size(&session->input) == 0 || !h1_body_has_ended(&session->body);
    set_phase(session, H1_ANSWERED);
    session->is_flushed = flushes;
    if (!session->is_chunked && h1_client_is_done(session))
        return h1_output_write_last(&session->output, buf, n);
    if (!session->is_chunked)
        return h1_output_write(&session->output, buf, n, "", flushes);
    int error = n > 0 ? add_body(session, buf, n) : 0;
    if (error || (error = add_chunk_size(session, 0)) ||
        (error = add_fields(&session->output.buffer, &session->request.response.trailers)))
        return error;
    return h1_output_write(&session->output, NULL, 0, "", flushes);
}

static int finish(twill_http_request *request, const void *buf, size_t n)
{
    struct h1_session *const session = h1_session_of(request);
    const int error = lock(session);
    return error ? error : unlock_after_body(session, add_end(session, buf, n));
}

static void cancel_on_stop(twill_http_request *request)
{
    struct h1_session *const session = h1_session_of(request);
    connection_set_on_stop(session->connection, STOP_CANCELS);
    if (lock(session) != 0)
        return;
    session->is_endless = true;
    if (session->client_closed)
        twill_cancel(session->connection->fiber);
    unlock(session, 0);
}

static int upgrade(twill_http_request *request, const char *to, struct upgraded *out)
{
    struct h1_session *const session = h1_session_of(request);
    if (session->head.minor_version == 0 || !h1_body_has_ended(&session->body))
        return -ENOTSUP;
    session->keeps_alive = false;
    int error = h1_watch_end(session);
    connection_set_on_stop(session->connection, STOP_CANCELS);
    struct buffer *const buffer = &session->output.buffer;
    char *at = error ? NULL : buffer_reserve(buffer, FIXED_HEAD_ROOM + strlen(to));
    if (!at)
        return -ENOMEM;
    at = PUT_LITERAL(put_status_line(session, at, 101), "Connection: Upgrade\r\nUpgrade: ");
    buffer->end = (size_t)(PUT_LITERAL(stpcpy(at, to), "\r\n") - buffer->bytes);
    if ((error = add_fields(buffer, &request->response.headers)) ||
        (error = h1_output_flush(&session->output)))
        return error;
    *out = (struct upgraded){.io = session->connection->io};
    return buffer_append(&out->unread, buffer_data(&session->input), buffer_size(&session->input));
}

const struct protocol h1_protocol = {.read = read_body,
                                     .send_head = send_head,
                                     .send_body = send_body,
                                     .send_file = send_file,
                                     .flush = flush,
                                     .finish = finish,
                                     .cancel_on_stop = cancel_on_stop,
                                     .upgrade = upgrade};
