/*
 * Frames are gathered in the session's output, except for large pieces of bodies, which are written
 * from where their senders have them. A sender cannot leave without the lock, so those pieces are
 * written or copied before it is released.
 */
#include "lib/http/h2/output.h"

#include "lib/http/h2/stream.h"

enum {
    FRAME_HEADER_SIZE = 9,
    FIRST_OUTPUT_SIZE = 1000, /* malloc keeps blocks up to about this size at hand */
    MAX_HELD = 32 << 10,
    MAX_BATCH = 256 << 10, /* bounds the output, and the time for which a write holds the lock */
    LEAST_LOAN = 4 << 10,
    MAX_LOANS = 32,
};

struct h2_batch {
    struct loan {
        size_t at; /* its place among the output's bytes */
        const char *bytes;
        size_t size;
    } loans[MAX_LOANS];
    size_t loan_count;
    size_t lent;
};

static bool is_full(const struct h2_session *session)
{
    return session->batch->loan_count == MAX_LOANS ||
           buffer_size(&session->output) + session->batch->lent >= MAX_BATCH;
}

static int append(struct h2_session *session, const void *bytes, size_t size)
{
    if (session->output.capacity == 0 && !buffer_reserve(&session->output, FIRST_OUTPUT_SIZE))
        return -ENOMEM;
    return buffer_append(&session->output, bytes, size);
}

int h2_gather_data(nghttp2_session *nghttp2, nghttp2_frame *frame, const uint8_t *header,
                   size_t size, nghttp2_data_source *source, void *arg)
{
    (void)nghttp2, (void)frame;
    struct h2_session *const session = arg;
    struct h2_batch *const batch = session->batch;
    /* offer_data has just found that the stream is still there. */
    struct h2_stream *const stream = source->ptr;
    const size_t buffered = MIN(size, buffer_size(&stream->unsent));
    const size_t lent = size - buffered;
    const bool copies = lent < LEAST_LOAN;
    if (append(session, header, FRAME_HEADER_SIZE) < 0 ||
        (buffered > 0 && append(session, buffer_data(&stream->unsent), buffered) < 0) ||
        (copies && append(session, stream->loan, lent) < 0))
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    if (!copies) {
        batch->loans[batch->loan_count++] =
            (struct loan){buffer_size(&session->output), stream->loan, lent};
        batch->lent += lent;
    }
    h2_stream_note_sent(stream, buffered, lent);
    return is_full(session) ? NGHTTP2_ERR_PAUSE : 0;
}

/* Returns whether more frames may be ready. */
static bool gather(struct h2_session *session)
{
    while (!is_full(session)) {
        const uint8_t *bytes;
        const ssize_t size = nghttp2_session_mem_send(session->nghttp2, &bytes);
        if (size == 0)
            return is_full(session);
        if (size < 0 || append(session, bytes, (size_t)size) < 0) {
            h2_session_fail(session, -ENOMEM);
            return false;
        }
    }
    return true;
}

/* Makes the output what is left of the pieces after `sent` bytes. */
static int keep_rest(struct h2_session *session, const struct iovec *pieces, size_t count,
                     size_t sent, size_t total)
{
    struct buffer rest = {.bytes = NULL};
    if (sent < total && !buffer_reserve(&rest, total - sent))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const size_t skipped = MIN(sent, pieces[i].iov_len);
        (void)buffer_append(&rest, (const char *)pieces[i].iov_base + skipped,
                            pieces[i].iov_len - skipped);
        sent -= skipped;
    }
    buffer_free(&session->output);
    session->output = rest;
    return 0;
}

static int write_batch(struct h2_session *session, const struct h2_batch *batch)
{
    struct iovec pieces[2 * MAX_LOANS + 1];
    char *const output = buffer_data(&session->output);
    const size_t size = buffer_size(&session->output);
    size_t count = 0;
    size_t at = 0;
    for (const struct loan *loan = batch->loans; loan < batch->loans + batch->loan_count; loan++) {
        pieces[count++] = (struct iovec){output + at, loan->at - at};
        pieces[count++] = (struct iovec){(void *)(uintptr_t)loan->bytes, loan->size};
        at = loan->at;
    }
    if (at < size)
        pieces[count++] = (struct iovec){output + at, size - at};
    const ssize_t sent = count == 1 ? twill_write(session->io, output, size, TWILL_NOWAIT)
                                    : twill_writev(session->io, pieces, (int)count, TWILL_NOWAIT);
    if (sent < 0 && sent != -ETIMEDOUT)
        return (int)sent;
    return keep_rest(session, pieces, count, (size_t)MAX(sent, 0), size + batch->lent);
}

static void fail_write(struct h2_session *session, int error)
{
    session->write_has_failed = error == -EPIPE || error == -ECONNRESET;
    h2_session_fail(session, error);
}

/* Gathers and writes one batch. Returns whether that leaves work for a writer. */
static bool send_batch(struct h2_session *session, bool may_hold)
{
    struct h2_batch batch;
    batch.loan_count = batch.lent = 0;
    session->batch = &batch;
    const bool has_more = gather(session);
    session->batch = NULL;
    const size_t size = buffer_size(&session->output);
    if (session->error || size == 0 || (may_hold && batch.lent == 0 && size < MAX_HELD))
        return false;
    const int result = write_batch(session, &batch);
    if (result < 0)
        fail_write(session, result);
    return result == 0 && (has_more || buffer_size(&session->output) > 0);
}

static int drain(struct h2_session *session, struct pace *pace)
{
    struct buffer *const output = &session->output;
    while (buffer_size(output) > 0) {
        const ssize_t sent = twill_write(session->io, buffer_data(output), buffer_size(output),
                                         pace_begin_wait(pace, &session->pace_limits));
        pace_end_wait(pace);
        if (sent < 0)
            return sent == -ETIMEDOUT ? -ECONNABORTED : (int)sent;
        pace_earn(pace, &session->pace_limits, (size_t)sent);
        buffer_drop(output, (size_t)sent);
    }
    buffer_free(output);
    /* The reader and the senders need their turns, if they are to add to the next batch. */
    return twill_yield();
}

static int writer(void *arg)
{
    struct h2_session *const session = arg;
    struct pace pace = {0, 0};
    for (;;) {
        const int result = drain(session, &pace);
        twill_mutex_lock(&session->lock);
        if (result < 0)
            fail_write(session, result);
        twill_cond_signal(&session->progress);
        if (session->error || !send_batch(session, false))
            break;
        twill_mutex_unlock(&session->lock);
    }
    session->has_writer = false;
    twill_detach(session->writer);
    session->writer = NULL;
    if (h2_is_spent(session) || link_is_alone(&session->streams))
        h2_session_wake(session);
    twill_mutex_unlock(&session->lock);
    return 0;
}

static void send_frames(struct h2_session *session, bool may_hold)
{
    if (session->error || session->has_writer)
        return;
    if (buffer_size(&session->output) == 0 && !nghttp2_session_want_write(session->nghttp2))
        return;
    if (!send_batch(session, may_hold) || !session->reader)
        return;
    const int result =
        twill_spawn_with(&session->writer, writer, session,
                         TWILL_FIBER_OPTIONS(.name = "http/2 writer", .runtime = session->runtime));
    session->has_writer = result == 0;
    if (result < 0)
        h2_session_fail(session, result);
}

void h2_send(struct h2_session *session)
{
    send_frames(session, session->is_corked);
}

void h2_send_now(struct h2_session *session)
{
    send_frames(session, false);
}

void h2_end_output(struct h2_session *session)
{
    while (session->writer) {
        twill_fiber *const fiber = session->writer;
        session->writer = NULL;
        if (session->error)
            twill_cancel(fiber);
        twill_mutex_unlock(&session->lock);
        (void)twill_join(fiber, NULL, TWILL_FOREVER);
        twill_mutex_lock(&session->lock);
    }
}
