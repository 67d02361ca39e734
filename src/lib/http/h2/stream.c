#include "lib/http/h2/stream.h"

#include "lib/http/h2/head.h"
#include "lib/http/h2/output.h"

enum {
    MAX_UNSENT = 16 << 10,
    /* A window starts small, and grows while its reader keeps up. This one fills 1 Gbit/s at 30 ms.
     */
    MAX_WINDOW = 4 << 20,
    WINDOW_GROWTH = 4,
    MAX_WINDOW_LENT = 16 << 20,
};

void h2_stream_init(struct h2_stream *stream, struct h2_session *session, struct arena arena)
{
    *stream = (struct h2_stream){
        .session = session, .arena = arena, .window = session->role->first_window};
    link_append(&session->streams, &stream->link);
}

/* nghttp2 may keep its own record until the reset has left, but no longer leads to ours. */
static void detach(struct h2_stream *stream, uint32_t code)
{
    struct h2_session *const session = stream->session;
    (void)nghttp2_session_set_stream_user_data(session->nghttp2, stream->id, NULL);
    h2_session_require(session, nghttp2_submit_rst_stream(session->nghttp2, 0, stream->id, code));
}

void h2_stream_release(struct h2_stream *stream, uint32_t code)
{
    struct h2_session *const session = stream->session;
    if (!stream->is_closed && stream->id > 0)
        detach(stream, code);
    if (session->block_stream == stream)
        session->block_stream = NULL;
    session->window_lent -= stream->window - session->role->first_window;
    link_remove(&stream->link);
    buffer_free(&stream->unread);
    buffer_free(&stream->unsent);
    arena_free(&stream->arena);
}

void h2_stream_close(struct h2_stream *stream, int error)
{
    struct h2_session *const session = stream->session;
    if (stream->is_closed)
        return;
    stream->is_closed = true;
    stream->error = error;
    (void)nghttp2_session_set_stream_user_data(session->nghttp2, stream->id, NULL);
    if (session->block_stream == stream)
        session->block_stream = NULL;
    h2_stream_notify(stream);
    if (session->role->stream_closed)
        session->role->stream_closed(stream);
}

void h2_stream_reset(struct h2_stream *stream, uint32_t code, int error)
{
    if (!stream->is_closed)
        detach(stream, code);
    h2_stream_close(stream, error);
}

int h2_stream_wait(struct h2_stream *stream, twill_time deadline)
{
    stream->waiters++;
    const int result = twill_cond_wait(&stream->changed, &stream->session->lock, deadline);
    stream->waiters--;
    return result;
}

/* Gives 0 at the deadline too, as the peer may have earned more time meanwhile. */
static int wait_for_peer(struct h2_stream *stream, struct pace *pace)
{
    const struct pace_limits *const limits = &stream->session->pace_limits;
    if (stream->is_closed)
        return h2_stream_failure(stream);
    if (stream->deadline)
        return h2_stream_wait(stream, stream->deadline);
    if (pace_has_run_out(pace, limits))
        return -ETIMEDOUT;
    const int result = h2_stream_wait(stream, pace_begin_wait(pace, limits));
    pace_end_wait(pace);
    return result == -ETIMEDOUT ? 0 : result;
}

/* For a reader who has run dry. If it has taken much of the window, that may be the cause. */
static void grow_window(struct h2_stream *stream)
{
    struct h2_session *const session = stream->session;
    const size_t wanted = MIN(WINDOW_GROWTH * stream->window, (size_t)MAX_WINDOW);
    const size_t extra = MIN(wanted - stream->window, MAX_WINDOW_LENT - session->window_lent);
    if (stream->taken < stream->window / 2 || extra == 0 || stream->is_closed)
        return;
    stream->taken = 0;
    stream->window += extra;
    session->window_lent += extra;
    h2_session_require(session, nghttp2_session_set_local_window_size(
                                    session->nghttp2, 0, stream->id, (int32_t)stream->window));
}

static void credit(struct h2_stream *stream, size_t n)
{
    struct h2_session *const session = stream->session;
    if (n == 0 || stream->has_received_end || stream->is_closed)
        return;
    h2_session_require(session, nghttp2_session_consume_stream(session->nghttp2, stream->id, n));
    h2_send(session);
}

ssize_t h2_stream_read(struct h2_stream *stream, void *buf, size_t n)
{
    struct h2_session *const session = stream->session;
    while (buffer_size(&stream->unread) == 0) {
        if (stream->has_received_end)
            return stream->trailers.is_too_large ? -EMSGSIZE : 0;
        grow_window(stream);
        h2_send(session);
        const int result = wait_for_peer(stream, &stream->read_pace);
        if (result < 0)
            return result;
    }
    const size_t count = buffer_take(&stream->unread, buf, n);
    stream->taken += count;
    pace_earn(&stream->read_pace, &session->pace_limits, count);
    const size_t credited = MIN(count, stream->credited);
    stream->credited -= credited;
    credit(stream, count - credited);
    return (ssize_t)count;
}

void h2_stream_credit_unread(struct h2_stream *stream)
{
    const size_t owed = buffer_size(&stream->unread) - stream->credited;
    stream->credited += owed;
    credit(stream, owed);
}

static size_t count_unsent(const struct h2_stream *stream)
{
    return buffer_size(&stream->unsent) + stream->loan_size;
}

static int submit_trailers(struct h2_stream *stream)
{
    struct h2_head head;
    int result = h2_head_init(&head, 0, stream->ending_trailers);
    if (result == 0) {
        h2_head_add_all(&head, stream->ending_trailers);
        result =
            nghttp2_submit_trailer(stream->session->nghttp2, stream->id, head.fields, head.count);
    }
    h2_head_free(&head);
    return result;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is nghttp2's */
static ssize_t offer_data(nghttp2_session *nghttp2, int32_t id, uint8_t *buf, size_t room,
                          uint32_t *flags, nghttp2_data_source *source, void *arg)
{
    (void)buf, (void)source, (void)arg;
    /* Not from `source`, which may outlive the stream. */
    struct h2_stream *const stream = nghttp2_session_get_stream_user_data(nghttp2, id);
    if (!stream)
        return NGHTTP2_ERR_DEFERRED;
    const size_t size = count_unsent(stream);
    if (size == 0 && !stream->is_ending) {
        stream->is_deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (size > room || !stream->is_ending)
        return (ssize_t)MIN(size, room);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (stream->ending_trailers->name) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (submit_trailers(stream) < 0)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)size;
}

nghttp2_data_provider h2_stream_provider(struct h2_stream *stream)
{
    return (nghttp2_data_provider){.source.ptr = stream, .read_callback = offer_data};
}

void h2_stream_note_sent(struct h2_stream *stream, size_t buffered, size_t lent)
{
    buffer_drop(&stream->unsent, buffered);
    if (lent > 0) {
        stream->loan += lent;
        stream->loan_size -= lent;
    }
    stream->data_sent += buffered + lent;
    stream->session->data_sent += buffered + lent;
    if (count_unsent(stream) == 0)
        h2_stream_notify(stream);
}

void h2_stream_resume(struct h2_stream *stream)
{
    struct h2_session *const session = stream->session;
    if (!stream->is_deferred || (count_unsent(stream) == 0 && !stream->is_ending))
        return;
    stream->is_deferred = false;
    h2_session_require(session, nghttp2_session_resume_data(session->nghttp2, stream->id));
}

static bool is_sending(const struct h2_stream *stream)
{
    return stream->is_ending ? !stream->has_sent_end : count_unsent(stream) > 0;
}

static int wait_for_room(struct h2_stream *stream)
{
    const struct h2_session *const session = stream->session;
    const int refusal = session->role->sender_waits ? session->role->sender_waits(stream) : 0;
    if (refusal < 0 || !is_sending(stream))
        return refusal;
    const uint64_t own = stream->data_sent;
    const uint64_t all = session->data_sent;
    const int result = wait_for_peer(stream, &stream->send_pace);
    /* A stream that has a window, and only waits for its turn, is as fast as its connection. */
    const bool has_window =
        nghttp2_session_get_stream_remote_window_size(session->nghttp2, stream->id) > 0;
    const uint64_t moved = has_window ? session->data_sent - all : stream->data_sent - own;
    pace_earn(&stream->send_pace, &session->pace_limits, (size_t)MIN(moved, SIZE_MAX));
    /* The peer cannot answer what is still here. The writer holds it to the pace meanwhile. */
    if (session->has_writer)
        stream->send_pace.behind = 0;
    return result;
}

int h2_stream_send(struct h2_stream *stream, const void *buf, size_t n)
{
    stream->loan = buf;
    stream->loan_size = n;
    h2_stream_resume(stream);
    if (stream->is_ending)
        h2_send(stream->session);
    else
        h2_send_now(stream->session);
    int result = 0;
    while (result == 0 && is_sending(stream))
        result = wait_for_room(stream);
    const size_t left = stream->loan_size;
    stream->loan_size = 0;
    if (result < 0) {
        stream->partly_sent = n - left;
        h2_stream_reset(stream, NGHTTP2_CANCEL, result);
        h2_send(stream->session);
    }
    return result;
}

int h2_stream_write(struct h2_stream *stream, const void *buf, size_t n)
{
    const bool fits = n < MAX_UNSENT - buffer_size(&stream->unsent) && !stream->is_closed;
    return fits && buffer_append(&stream->unsent, buf, n) == 0 ? 0 : h2_stream_send(stream, buf, n);
}

int h2_stream_finish(struct h2_stream *stream, const void *buf, size_t n,
                     const twill_http_field *trailers)
{
    stream->is_ending = true;
    stream->ending_trailers = trailers;
    return h2_stream_send(stream, buf, n);
}
