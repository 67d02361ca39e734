/* A session's life, and its reader. */
#include "lib/http/h2/session.h"

#include "lib/http/h2/frames.h"
#include "lib/http/h2/output.h"
#include "lib/http/h2/stream.h"

enum {
    STACK_READ_SIZE = 8 << 10,
    BULK_READ_SIZE = 96 << 10, /* malloc maps 128 KiB and more afresh each time */
    /* The streams' own windows bound memory, so this one need never hold the peer back. */
    CONNECTION_WINDOW = 1 << 30,
    MAX_SENT_HEADER_BLOCK = 16 << 20,
    /* Frames that may be queued for a peer that does not read, besides those of its streams. */
    MAX_QUEUED_ANSWERS = 256,
    FRAMES_PER_STREAM = 4,
    /* The reader then goes on, even if a new fiber has yet to run. That may lack a stack. */
    MAX_HOLDS = 16,
    MAX_LAST_READS = 16,
};

/* The longest that output waits for new fibers, when others keep the workers busy. */
#define HOLD_TIME TWILL_MS

static void *allocate(size_t size, void *unused)
{
    (void)unused;
    return http_alloc(size);
}

static void *allocate_zeroed(size_t count, size_t size, void *unused)
{
    (void)unused;
    return http_calloc(count, size);
}

static void *reallocate(void *memory, size_t size, void *unused)
{
    (void)unused;
    return http_realloc(memory, size);
}

static void deallocate(void *memory, void *unused)
{
    (void)unused;
    http_free(memory);
}

static int make_nghttp2(struct h2_session *session)
{
    nghttp2_mem memory = {NULL, allocate, deallocate, allocate_zeroed, reallocate};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *option = NULL;
    int result = NGHTTP2_ERR_NOMEM;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0) {
        h2_set_frame_callbacks(callbacks);
        nghttp2_session_callbacks_set_send_data_callback(callbacks, h2_gather_data);
        nghttp2_option_set_no_auto_window_update(option, 1);
        nghttp2_option_set_no_closed_streams(option, 1);
        nghttp2_option_set_max_send_header_block_length(option, MAX_SENT_HEADER_BLOCK);
        /* Real peers send values with blanks around them. They are trimmed, as in HTTP/1. */
        nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(option, 1);
        nghttp2_session *made = NULL;
        result = session->role->is_server
                     ? nghttp2_session_server_new3(&made, callbacks, session, option, &memory)
                     : nghttp2_session_client_new3(&made, callbacks, session, option, &memory);
        session->nghttp2 = result == 0 ? made : NULL;
    }
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
    return result;
}

int h2_session_init(struct h2_session *session)
{
    link_init(&session->streams);
    session->max_streams = MIN(session->max_streams, (size_t)INT32_MAX / FRAMES_PER_STREAM);
    const nghttp2_settings_entry streams = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                            (uint32_t)session->max_streams};
    const nghttp2_settings_entry no_push = {NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    const nghttp2_settings_entry settings[] = {
        session->role->is_server ? streams : no_push,
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, session->role->first_window},
    };
    const bool is_made =
        make_nghttp2(session) == 0 &&
        nghttp2_submit_settings(session->nghttp2, 0, settings, COUNT_OF(settings)) == 0 &&
        nghttp2_session_set_local_window_size(session->nghttp2, 0, 0, CONNECTION_WINDOW) == 0;
    return is_made ? 0 : -ENOMEM;
}

void h2_session_free(struct h2_session *session)
{
    nghttp2_session_del(session->nghttp2);
    buffer_free(&session->output);
}

void h2_session_wake(struct h2_session *session)
{
    if (session->reader_waits)
        twill_interrupt(session->reader);
    session->reader_waits = false;
}

void h2_session_fail(struct h2_session *session, int error)
{
    if (!session->error)
        session->error = error;
    h2_session_wake(session);
}

static void parse(struct h2_session *session, const char *bytes, size_t size)
{
    const ssize_t result = nghttp2_session_mem_recv(session->nghttp2, (const uint8_t *)bytes, size);
    if (result < 0)
        h2_session_fail(session, result == NGHTTP2_ERR_NOMEM ? -ENOMEM : -EPROTO);
}

/* Not inlined, so that the reader yields with less of its stack in use. */
__attribute__((noinline)) bool h2_session_receive(struct h2_session *session)
{
    char small[STACK_READ_SIZE];
    char *const large = session->last_read_was_full ? http_alloc(BULK_READ_SIZE) : NULL;
    char *const bytes = large ? large : small;
    const ssize_t got =
        twill_read(session->io, bytes, large ? BULK_READ_SIZE : sizeof small, TWILL_NOWAIT);
    if (got > 0) {
        session->last_read_was_full = got >= STACK_READ_SIZE;
        parse(session, bytes, (size_t)got);
    } else if (got != -ETIMEDOUT) {
        h2_session_fail(session, got == 0 ? -ECONNRESET : (int)got);
    }
    if (large)
        http_free(large);
    return got > 0;
}

/* Lets the fibers that have just got work add to the next write. It waits for none that sleeps. */
static void collect_batch(struct h2_session *session)
{
    session->is_corked = true;
    if (session->has_woken && session->unstarted == 0) {
        twill_mutex_unlock(&session->lock);
        (void)twill_yield();
        twill_mutex_lock(&session->lock);
    }
    for (int i = 0; i < MAX_HOLDS && session->unstarted > 0; i++) {
        if (twill_cond_wait(&session->progress, &session->lock, twill_after(HOLD_TIME)) < 0)
            h2_send_now(session);
    }
    session->has_woken = session->is_corked = false;
}

/* More input would only add to the answers that the peer is not taking. */
static bool is_choked(const struct h2_session *session)
{
    return session->has_writer && nghttp2_session_get_outbound_queue_size(session->nghttp2) >
                                      MAX_QUEUED_ANSWERS + FRAMES_PER_STREAM * session->max_streams;
}

/* Acts on what was read. Returns as `review` does. */
static twill_time respond(struct h2_session *session)
{
    if (twill_cancelled()) {
        if (session->role->take_leave && !session->error)
            session->role->take_leave(session);
        h2_session_fail(session, -ECANCELED);
    }
    if (session->role->dispatch && !session->error)
        session->role->dispatch(session);
    collect_batch(session);
    h2_send(session);
    const twill_time deadline = session->error ? H2_CLOSE : session->role->review(session);
    h2_send(session);
    return session->error || h2_is_spent(session) ? H2_CLOSE : deadline;
}

static void finish(struct h2_session *session)
{
    /* A peer that a write has found gone may have answered first. */
    for (int i = 0; i < MAX_LAST_READS && session->write_has_failed; i++) {
        if (!h2_session_receive(session))
            break;
    }
    if (!session->error && !h2_is_spent(session)) {
        h2_session_go_away(session, NGHTTP2_NO_ERROR);
        h2_send(session);
    }
    const int error = session->error ? session->error : -ECONNRESET;
    for (struct link *link = session->streams.next, *next; link != &session->streams; link = next) {
        next = link->next;
        h2_stream_close(container_of(link, struct h2_stream, link), error);
    }
    h2_end_output(session);
    session->is_lost = session->error != 0;
    h2_session_fail(session, error);
}

/* Releases the lock, and either asks for a continuation or ends the session. */
static void carry_on(struct h2_session *session)
{
    twill_time deadline;
    while ((deadline = respond(session)) != H2_CLOSE && deadline != H2_REST) {
        session->reader_waits = true;
        if (is_choked(session)) {
            (void)twill_cond_wait(&session->progress, &session->lock, deadline);
            session->reader_waits = false;
            continue;
        }
        const int result =
            twill_continue_when_readable(session->io, h2_session_resume, session, deadline);
        if (result == 0) {
            twill_mutex_unlock(&session->lock);
            return;
        }
        h2_session_fail(session, result);
    }
    if (deadline == H2_CLOSE)
        finish(session);
    session->role->end(session);
}

int h2_session_resume(void *arg, int status)
{
    struct h2_session *const session = arg;
    twill_mutex_lock(&session->lock);
    session->reader_waits = false;
    if (status == 0)
        (void)h2_session_receive(session);
    if (status < 0 && status != -ETIMEDOUT && status != -EINTR && !twill_cancelled())
        h2_session_fail(session, status);
    carry_on(session);
    return 0;
}

void h2_session_run(struct h2_session *session, const struct buffer *input)
{
    twill_mutex_lock(&session->lock);
    parse(session, buffer_data(input), buffer_size(input));
    carry_on(session);
}
