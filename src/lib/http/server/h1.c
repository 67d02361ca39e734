/* The loop over an HTTP/1 connection's requests. */
#include "lib/http/server/h1.h"

#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "lib/http/server/server.h"

/* What most requests need. It is on the stack, which an idle connection does not have. */
enum { INPUT_ROOM = 4096, OUTPUT_ROOM = 4096, ARENA_WORDS = 256 };

/* At a stop, a request that is already on its way gets this long to arrive. */
#define LAST_CALL (100 * TWILL_MS)

static const char h2_preface_start[] = "PRI * HTTP/2.0\r\n";

enum next {
    NEXT_REQUEST,
    NEXT_IDLE,
    NEXT_HTTP_2,
    NEXT_CLOSE,
    NEXT_LINGER, /* the client may be sending */
    NEXT_RESET,  /* a close would pass for the end of the body */
};

/* Whether the input is, or may yet turn out to be, the start of HTTP/2. */
static bool may_be_http_2(const struct h1_session *session)
{
    const size_t size = MIN(buffer_size(&session->input), sizeof h2_preface_start - 1);
    return session->connection->is_new &&
           memcmp(buffer_data(&session->input), h2_preface_start, size) == 0;
}

/* Sends what is buffered, and ends the duty. */
static int pause_serving(struct h1_session *session)
{
    if (!session->is_on_duty || session->is_flushed)
        return h1_watch_end(session);
    /* The watcher may hold the lock while the client stalls, so a cancelled fiber ends it first. */
    if (twill_mutex_lock_until(&session->lock, TWILL_FOREVER) != 0) {
        const int watch_error = h1_watch_end(session);
        return watch_error ? watch_error : h1_output_flush(&session->output);
    }
    const int error = h1_output_flush(&session->output);
    twill_mutex_unlock(&session->lock);
    const int watch_error = h1_watch_end(session);
    return error ? error : watch_error;
}

static int read_more_of_head(struct h1_session *session, twill_time *deadline)
{
    const size_t size = buffer_size(&session->input);
    const int error = pause_serving(session);
    if (error || buffer_size(&session->input) > size)
        return error;
    if (!*deadline)
        *deadline = connection_head_deadline(session->connection);
    const ssize_t count = h1_fill(&session->input, session->connection->io, *deadline);
    return count > 0 || count == -EINTR ? 0 : count == 0 ? -ENODATA : (int)count;
}

static void go_on_duty(struct h1_session *session, bool body_has_arrived)
{
    /* Pairs with on_end_of_input: the last response is whole in the buffer before any probe. */
    atomic_store_explicit(&session->phase, H1_AWAITS_HEAD, memory_order_release);
    session->is_flushed = false;
    if (!session->is_on_duty)
        h1_watch_begin(session, body_has_arrived);
}

static enum next refuse(struct h1_session *session, int status, const char *why)
{
    session->head = (struct h1_head){.minor_version = 1, .fields = no_fields};
    h1_body_start(&session->body, &session->head, &session->connection->server->h1_limits,
                  &session->request.arena);
    session->keeps_alive = session->owes_continue = false;
    go_on_duty(session, true);
    request_refuse(&session->request, status, why);
    return NEXT_LINGER;
}

static void adopt_request_line(twill_http_request *request, const struct h1_head *head)
{
    request->method = head->method;
    request->target = head->target;
    request->version = head->minor_version == 0 ? "HTTP/1.0" : "HTTP/1.1";
}

/* Returns NEXT_REQUEST once session->head is filled in. */
static enum next read_head(struct h1_session *session)
{
    const bool follows_request = !session->connection->is_new;
    struct h1_scan scan = {.empty_lines = session->connection->empty_lines};
    twill_time deadline = 0;
    int error;
    do {
        error = -EAGAIN;
        if (!may_be_http_2(session))
            error = h1_take_request(&session->input, &scan, &session->connection->server->h1_limits,
                                    &session->request.arena, &session->head);
        else if (buffer_size(&session->input) >= sizeof h2_preface_start - 1)
            return NEXT_HTTP_2;
        /* Some clients send an empty line after a body. That starts no request. */
        session->connection->empty_lines = (unsigned char)scan.empty_lines;
        if (error == -EAGAIN && follows_request && buffer_size(&session->input) == 0)
            return NEXT_IDLE;
    } while (error == -EAGAIN && !(error = read_more_of_head(session, &deadline)));
    if (!error)
        return NEXT_REQUEST;
    /* The log gets a request line that was valid, and the refusal of a HEAD has no body. */
    h1_recall_request_line(&session->input, &scan, &session->request.arena, &session->head);
    if ((error == -EBADMSG || scan.line_size > 0) && *session->head.method)
        adopt_request_line(&session->request, &session->head);
    if (error == -EBADMSG)
        return refuse(session, session->head.refusal.status, session->head.refusal.why);
    if (error == -ETIMEDOUT && deadline)
        return refuse(session, 408, "the request's head came too slowly");
    if (error == -ENODATA)
        return refuse(session, 400, "the request ends before its head does");
    arena_free(&session->request.arena);
    return NEXT_CLOSE;
}

static bool drop_body(struct h1_session *session)
{
    char dropped[2048];
    ssize_t count;
    for (size_t total = 0;
         (count = h1_protocol.read(&session->request, dropped, sizeof dropped)) > 0 &&
         (total += (size_t)count) <= H1_MOST_DROPPED;)
        continue;
    arena_free(&session->request.arena);
    return count == 0;
}

static enum next after_response(struct h1_session *session, bool is_finished)
{
    if (!is_finished)
        return session->ends_by_close ? NEXT_RESET : NEXT_LINGER;
    if (!session->keeps_alive)
        return h1_client_is_done(session) ? NEXT_CLOSE : NEXT_LINGER;
    if (twill_cancelled() || (!h1_body_has_ended(&session->body) && !drop_body(session)))
        return NEXT_LINGER;
    /* A watcher, and the leave for it to read, are for one request. */
    if ((duty_is_watched(&session->duty) || !session->body_had_arrived || session->is_endless) &&
        pause_serving(session) != 0)
        return NEXT_CLOSE;
    return buffer_size(&session->input) > 0 ? NEXT_REQUEST : NEXT_IDLE;
}

static enum next serve_request(struct h1_session *session)
{
    struct connection *const connection = session->connection;
    const struct h1_head *const head = &session->head;
    twill_http_request *const request = &session->request;
    connection->is_new = false;
    adopt_request_line(request, head);
    request->host = head->host;
    request->headers = head->fields;
    request->body_length = head->length;
    if (connection->is_surplus)
        return refuse(session, 503, "too many connections");

    h1_body_start(&session->body, head, &connection->server->h1_limits, &request->arena);
    const bool body_has_arrived = h1_body_has_arrived(&session->body, &session->input);
    /* The watcher of an earlier request must not read this one's body. */
    if (!body_has_arrived && pause_serving(session) != 0) {
        arena_free(&request->arena);
        return NEXT_CLOSE;
    }
    session->body_pace = (struct pace){0, 0};
    session->owes_continue = head->expects_continue && !body_has_arrived;
    session->keeps_alive = head->keeps_alive;
    session->ends_by_close = false;
    go_on_duty(session, body_has_arrived);
    return after_response(session, request_serve(request));
}

static enum next serve_requests(struct h1_session *session)
{
    struct connection *const connection = session->connection;
    void *words[ARENA_WORDS];
    enum next next;
    do {
        zero_record(&session->request, sizeof session->request);
        session->request.protocol = &h1_protocol;
        session->request.server = connection->server;
        session->request.io = connection->io;
        session->request.arena = arena_over(words, ARENA_WORDS);
        if ((next = read_head(session)) == NEXT_REQUEST)
            next = serve_request(session);
        if (next == NEXT_REQUEST)
            continue;
        const size_t size = buffer_size(&session->input);
        if (pause_serving(session) != 0)
            return session->ends_by_close ? NEXT_RESET : NEXT_CLOSE;
        if (buffer_size(&session->input) > size && (next == NEXT_IDLE || next == NEXT_CLOSE))
            next = next == NEXT_IDLE ? NEXT_REQUEST : NEXT_LINGER;
    } while (next == NEXT_REQUEST);
    return next;
}

/* Up to 20 ms late. The exact clock would cost a hundredth of a small request. */
static twill_time roughly_after(int64_t ns)
{
    const int64_t longest_tick = 10 * TWILL_MS;
    struct timespec tick;
    if (ns < TWILL_SEC || ns > TWILL_FOREVER / 2 || twill_host_self() ||
        clock_gettime(CLOCK_MONOTONIC_COARSE, &tick) != 0)
        return twill_after(ns);
    return tick.tv_sec * TWILL_SEC + tick.tv_nsec + 2 * longest_tick + ns;
}

static int go_idle(struct connection *connection)
{
    const twill_time deadline = connection_is_stopping(connection) ? twill_after(LAST_CALL)
                                : connection->is_new
                                    ? connection_head_deadline(connection)
                                    : roughly_after(connection->server->options.idle_timeout);
    return twill_continue_when_readable(connection->io, h1_serve, connection, deadline);
}

static void part(struct connection *connection, enum next next)
{
    if (next == NEXT_LINGER) {
        connection_linger(connection);
    } else if (next == NEXT_RESET) {
        const int fd = twill_io_fd(connection->io);
        if (fd >= 0)
            setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        twill_io_abort(connection->io);
    }
    connection_end(connection);
}

int h1_serve(void *arg, int status)
{
    struct connection *const connection = arg;
    char input[INPUT_ROOM];
    char output[OUTPUT_ROOM];
    struct h1_session session;
    /* Each request sets what comes before. */
    zero_record(&session.connection, sizeof session - offsetof(struct h1_session, connection));
    session.connection = connection;
    session.input = buffer_over(input, sizeof input);
    session.output = (struct h1_output){.io = connection->io,
                                        .limits = &connection->server->pace_limits,
                                        .buffer = buffer_over(output, sizeof output)};
    enum next next = status == -EINTR ? NEXT_IDLE : NEXT_CLOSE;
    if (status == 0) {
        const ssize_t count = h1_fill(&session.input, connection->io, TWILL_NOWAIT);
        next = count > 0 ? serve_requests(&session) : count == -ETIMEDOUT ? NEXT_IDLE : NEXT_CLOSE;
    }
    buffer_free(&session.output.buffer);
    if (next == NEXT_HTTP_2)
        h2_serve(connection, &session.input);
    else if (next != NEXT_IDLE || go_idle(connection) != 0)
        part(connection, next);
    buffer_free(&session.input);
    return 0;
}
