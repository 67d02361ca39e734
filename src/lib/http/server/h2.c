/*
 * An HTTP/2 connection of the server. Its fiber is the session's reader, and starts a fiber for
 * each request. A handler keeps its place among max_streams until it returns, so resets cannot pile
 * handlers up. A request that finds no place waits in a queue, which the limit on streams bounds.
 */
#include "lib/http/server/h2.h"

#include <string.h>

#include "lib/http/h2/output.h"
#include "lib/http/server/server.h"

/* How long a stop waits for requests that crossed its warning, if the ping is not answered. */
#define WARNING_TIME TWILL_SEC

static struct h2_served *served_of(struct h2_stream *stream)
{
    return container_of(stream, struct h2_served, stream);
}

static struct h2_served *served_at(struct link *link)
{
    return container_of(link, struct h2_served, stream.link);
}

static void release(struct h2_served *served, uint32_t code)
{
    link_remove(&served->in_queue);
    h2_stream_release(&served->stream, code);
    twill_detach(served->fiber);
    http_free(served);
}

static int begin_stream(struct h2_session *session, int32_t id)
{
    struct h2_served *const served = http_alloc(sizeof *served);
    if (!served)
        return -ENOMEM;
    memset(served, 0, offsetof(struct h2_served, words));
    link_init(&served->in_queue);
    h2_stream_init(&served->stream, session, arena_over(served->words, COUNT_OF(served->words)));
    served->stream.id = id;
    (void)nghttp2_session_set_stream_user_data(session->nghttp2, id, &served->stream);
    return 0;
}

static int take_pseudo_field(struct h2_stream *stream, const char *name, const char *value,
                             size_t size)
{
    struct h2_served *const served = served_of(stream);
    const twill_http_server_options *const options =
        &h2_server_of(stream->session)->connection->server->options;
    const char **const place = strcmp(name, ":path") == 0        ? &served->target
                               : strcmp(name, ":method") == 0    ? &served->method
                               : strcmp(name, ":authority") == 0 ? &served->authority
                                                                 : NULL;
    if (place == &served->target) {
        served->has_long_target = size > options->max_target;
        if (served->has_long_target)
            return 0;
    } else if (!place || !h2_fields_admit(&stream->head, size, options->max_headers)) {
        return 0;
    }
    *place = arena_copy(&stream->arena, value, size);
    return *place ? 0 : -ENOMEM;
}

static void take_head(struct h2_stream *stream)
{
    served_of(stream)->has_body = !stream->has_received_end;
    link_append(&h2_server_of(stream->session)->queue, &served_of(stream)->in_queue);
}

static void go_away(struct h2_server *server)
{
    if (server->stop != H2_GONE_AWAY)
        h2_session_go_away(&server->session, NGHTTP2_NO_ERROR);
    server->stop = H2_GONE_AWAY;
}

static void take_control_frame(struct h2_session *session, const nghttp2_frame *frame)
{
    struct h2_server *const server = h2_server_of(session);
    if (!server->has_settings)
        server->idle_deadline = 0;
    server->has_settings = true;
    /* The client has seen the warning, so every request that it sent before has arrived. */
    if (server->stop == H2_WARNED && frame->hd.type == NGHTTP2_PING &&
        (frame->hd.flags & NGHTTP2_FLAG_ACK))
        server->warning_deadline = 0;
}

static void stream_closed(struct h2_stream *stream)
{
    struct h2_served *const served = served_of(stream);
    if (!served->is_started)
        release(served, NGHTTP2_NO_ERROR);
    else if (served->has_run && !stream->has_sent_end && !served->is_answered)
        twill_cancel(served->fiber);
}

static void dispatch(struct h2_session *session);

static int run_handler(void *arg)
{
    struct h2_served *const served = arg;
    struct h2_session *const session = served->stream.session;
    struct h2_server *const server = h2_server_of(session);
    twill_mutex_lock(&session->lock);
    if (--session->unstarted == 0)
        twill_cond_signal(&session->progress);
    served->has_run = true;
    const bool is_wanted = !served->stream.is_closed;
    twill_mutex_unlock(&session->lock);

    const bool is_finished = is_wanted && h2_answer(served);

    twill_mutex_lock(&session->lock);

    /* A reset without an error tells the client that the rest of its body is not needed. */
    release(served, is_finished ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR);
    server->running--;
    dispatch(session);
    h2_send(session);
    if (server->running == 0)
        h2_session_wake(session);
    if (server->is_leaving)
        twill_cond_signal(&session->progress);
    twill_mutex_unlock(&session->lock);
    return 0;
}

static void dispatch(struct h2_session *session)
{
    struct h2_server *const server = h2_server_of(session);
    while (!link_is_alone(&server->queue) && server->running < session->max_streams) {
        struct h2_served *const served =
            container_of(server->queue.next, struct h2_served, in_queue);
        link_remove(&served->in_queue);
        if (twill_spawn(&served->fiber, run_handler, served) < 0) {
            served->fiber = NULL;
            release(served, NGHTTP2_REFUSED_STREAM);
            continue;
        }
        served->is_started = true;
        session->unstarted++;
        server->running++;
        server->idle_deadline = 0;
        if (server->connection->is_surplus)
            go_away(server);
    }
}

/* RFC 9113, section 6.8: a first GOAWAY refuses nothing, and the real one comes a ping later. */
static void begin_stop(struct h2_server *server)
{
    struct h2_session *const session = &server->session;
    server->is_stopping = true;
    for (struct link *link = session->streams.next; link != &session->streams; link = link->next) {
        if (served_at(link)->cancels_on_stop)
            twill_cancel(served_at(link)->fiber);
    }
    if (server->stop != H2_SERVING)
        return;
    server->stop = H2_WARNED;
    server->warning_deadline = twill_after(WARNING_TIME);
    h2_session_require(session, nghttp2_submit_shutdown_notice(session->nghttp2));
}

/* Only requests count as activity, so that pings cannot keep a connection for ever. */
static twill_time idle_deadline(struct h2_server *server)
{
    const struct connection *const connection = server->connection;
    if (server->idle_deadline == 0)
        server->idle_deadline = server->has_settings && !connection->is_surplus
                                    ? twill_after(connection->server->options.idle_timeout)
                                    : connection_head_deadline(connection);
    return server->idle_deadline;
}

static twill_time review(struct h2_session *session)
{
    struct h2_server *const server = h2_server_of(session);
    if (!server->is_stopping && connection_is_stopping(server->connection))
        begin_stop(server);
    const bool is_in_block = session->block_continues || session->block_stream;
    const bool is_idle = link_is_alone(&session->streams);
    if (!is_in_block && !is_idle && server->stop != H2_WARNED)
        return TWILL_FOREVER;

    const twill_time now = twill_now();
    if (server->stop == H2_WARNED && now >= server->warning_deadline)
        go_away(server);
    if (is_idle && server->stop == H2_GONE_AWAY)
        return H2_CLOSE;
    twill_time deadline = is_idle ? idle_deadline(server) : TWILL_FOREVER;
    if (is_in_block) {
        if (session->block_deadline == 0)
            session->block_deadline = connection_head_deadline(server->connection);
        deadline = MIN(deadline, session->block_deadline);
    }
    if (now >= deadline)
        return H2_CLOSE;
    return server->stop == H2_WARNED ? MIN(deadline, server->warning_deadline) : deadline;
}

/* Cancels the handlers while their streams are open, so that they can answer as in HTTP/1. */
static void take_leave(struct h2_session *session)
{
    struct h2_server *const server = h2_server_of(session);
    server->is_leaving = true;
    for (struct link *link = session->streams.next, *next; link != &session->streams; link = next) {
        next = link->next;
        if (served_at(link)->is_started)
            twill_cancel(served_at(link)->fiber);
        else
            release(served_at(link), NGHTTP2_REFUSED_STREAM);
    }
    twill_shield();
    go_away(server);
    h2_send(session);
    const twill_time deadline = twill_after(PARTING_TIME);
    /* A fiber that has yet to run may never get a stack. */
    while (!session->error && (server->running > session->unstarted || session->has_writer) &&
           twill_cond_wait(&session->progress, &session->lock, deadline) == 0)
        continue;
    twill_unshield();
}

/* Every stream that is left has a handler, which is cancelled unless its response was finished. */
static void join_handlers(struct h2_session *session)
{
    twill_mutex_lock(&session->lock);
    while (!link_is_alone(&session->streams)) {
        struct h2_served *const served = served_at(session->streams.next);
        twill_fiber *const fiber = served->fiber;
        served->fiber = NULL;
        twill_mutex_unlock(&session->lock);
        int result = 0;
        (void)twill_join(fiber, &result, TWILL_FOREVER);
        twill_mutex_lock(&session->lock);
        if (result < 0) /* it never got a stack */
            release(served, NGHTTP2_NO_ERROR);
    }
    twill_mutex_unlock(&session->lock);
}

static void free_server(struct h2_server *server)
{
    h2_session_free(&server->session);
    http_free(server);
}

static void end(struct h2_session *session)
{
    struct h2_server *const server = h2_server_of(session);
    struct connection *const connection = server->connection;
    const bool is_lost = session->is_lost;
    twill_mutex_unlock(&session->lock);
    if (!is_lost) {
        connection_drop_interrupt();
        connection_linger(connection);
    }
    join_handlers(session);
    free_server(server);
    if (is_lost)
        twill_io_abort(connection->io);
    connection_end(connection);
}

static const struct h2_role role = {
    .is_server = true,
    .first_window = NGHTTP2_INITIAL_WINDOW_SIZE,
    .begin_stream = begin_stream,
    .take_pseudo_field = take_pseudo_field,
    .take_head = take_head,
    .take_control_frame = take_control_frame,
    .stream_closed = stream_closed,
    .dispatch = dispatch,
    .review = review,
    .take_leave = take_leave,
    .end = end,
};

void h2_serve(struct connection *connection, const struct buffer *input)
{
    struct h2_server *const server = http_alloc(sizeof *server);
    if (server) {
        *server = (struct h2_server){
            .session = {.role = &role,
                        .io = connection->io,
                        .reader = connection->fiber,
                        .pace_limits = connection->server->pace_limits,
                        .max_headers = connection->server->options.max_headers,
                        .max_streams = connection->server->options.max_streams},
            .connection = connection,
        };
        link_init(&server->queue);
        if (h2_session_init(&server->session) == 0) {
            connection->h2 = &server->session;
            h2_session_run(&server->session, input);
            return;
        }
        free_server(server);
    }
    connection_end(connection);
}
