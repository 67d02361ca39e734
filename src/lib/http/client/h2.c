/* An HTTP/2 connection of the client. It has a reader only while it has exchanges. */
#include "lib/http/client/h2.h"

#include "lib/http/h2/output.h"

enum {
    MAX_STREAMS = 1000, /* however many the server allows */
    FIRST_WINDOW = 256 << 10,
    MAX_IDLE_READS = 16,
};

/* How long the frames of released exchanges may keep fibers, and so a runtime, alive. */
#define REST_TIME TWILL_SEC

/* Requests have their own deadlines. This ends a connection that takes nothing at all. */
static const struct pace_limits pace_limits = {60 * TWILL_SEC, TWILL_SEC};

static struct h2_client *client_of(struct h2_session *session)
{
    return container_of(session, struct h2_client, session);
}

bool h2_client_update_capacity(struct h2_client *client)
{
    nghttp2_session *const nghttp2 = client->session.nghttp2;
    const bool is_open = !client->session.error && nghttp2_session_check_request_allowed(nghttp2);
    const uint32_t limit =
        nghttp2_session_get_remote_settings(nghttp2, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    /* A limit of 0 is only a pause, through which nghttp2 holds a request back. */
    const size_t capacity = is_open ? MIN(MAX(limit, 1U), (uint32_t)MAX_STREAMS) : 0;
    /* It is a hint that orders nothing: `begin` looks again, with the lock. */
    atomic_store_explicit(&client->capacity, capacity, memory_order_relaxed);
    return is_open;
}

int h2_client_need_reader(struct h2_client *client)
{
    struct h2_session *const session = &client->session;
    client->rest_deadline = 0;
    if (session->reader)
        return 0;
    twill_fiber *reader;
    const int result =
        twill_spawn_when_readable(&reader, session->io, h2_session_resume, session, TWILL_FOREVER);
    if (result == 0) {
        session->reader = reader;
        session->reader_waits = true;
        session->runtime = twill_runtime_self();
    }
    return result;
}

static void take_control_frame(struct h2_session *session, const nghttp2_frame *frame)
{
    (void)frame;
    /* nghttp2 accepts no other frame first. */
    client_of(session)->has_settings = true;
    (void)h2_client_update_capacity(client_of(session));
}

static twill_time review(struct h2_session *session)
{
    struct h2_client *const client = client_of(session);
    if (!link_is_alone(&session->streams))
        return TWILL_FOREVER;
    if (!session->has_writer)
        return H2_REST;
    if (client->rest_deadline == 0)
        client->rest_deadline = twill_after(REST_TIME);
    else if (twill_now() >= client->rest_deadline)
        h2_session_fail(session, -ECONNABORTED);
    return client->rest_deadline;
}

/* Releases the lock. */
static void destroy(struct h2_client *client)
{
    struct h2_session *const session = &client->session;
    h2_session_go_away(session, NGHTTP2_NO_ERROR);
    h2_send(session);
    twill_mutex_unlock(&session->lock);
    client_abandon(session->io);
    h2_session_free(session);
    http_free(client);
}

static void end(struct h2_session *session)
{
    struct h2_client *const client = client_of(session);
    twill_detach(session->reader);
    session->reader = NULL;
    (void)h2_client_update_capacity(client);
    if (client->is_given_up)
        destroy(client);
    else
        twill_mutex_unlock(&session->lock);
}

static const struct h2_role role = {
    .first_window = FIRST_WINDOW,
    .take_pseudo_field = h2_call_take_status,
    .take_head = h2_call_take_head,
    .take_control_frame = take_control_frame,
    .sender_waits = h2_call_hold_response,
    .review = review,
    .end = end,
};

static size_t capacity(const struct client_connection *connection)
{
    _Static_assert(offsetof(struct h2_client, connection) == 0, "for the cast");
    const struct h2_client *const client = (const struct h2_client *)connection;
    return atomic_load_explicit(&client->capacity, memory_order_relaxed);
}

static bool is_alive(struct client_connection *connection)
{
    struct h2_client *const client = h2_client_of(connection);
    struct h2_session *const session = &client->session;
    twill_mutex_lock(&session->lock);
    for (int i = 0; i < MAX_IDLE_READS && !session->reader && !session->error; i++) {
        if (!h2_session_receive(session))
            break;
    }
    const bool result = h2_client_update_capacity(client);
    twill_mutex_unlock(&session->lock);
    return result;
}

static void close_connection(struct client_connection *connection)
{
    struct h2_client *const client = h2_client_of(connection);
    twill_mutex_lock(&client->session.lock);
    client->is_given_up = true;
    /* The last release has woken it. */
    if (client->session.reader)
        twill_mutex_unlock(&client->session.lock);
    else
        destroy(client);
}

static const struct transport transport = {
    .begin = h2_exchange_begin,
    .write = h2_exchange_write,
    .end = h2_exchange_end,
    .receive = h2_exchange_receive,
    .read = h2_exchange_read,
    .release = h2_exchange_release,
    .capacity = capacity,
    .is_alive = is_alive,
    .close = close_connection,
};

/* Nobody else knows of the session yet, so this needs no lock. */
static int trade_prefaces(struct h2_client *client, twill_time deadline, const char **why)
{
    struct h2_session *const session = &client->session;
    while (!client->has_settings) {
        h2_send(session);
        if (session->error || h2_is_spent(session)) {
            *why = "the server did not answer in HTTP/2";
            return session->error && session->error != -EPROTO ? session->error : -EBADMSG;
        }
        twill_case ready = {.io = session->io,
                            .op = buffer_size(&session->output) > 0 ? TWILL_WRITABLE
                                                                    : TWILL_READABLE};
        const int result = twill_select(&ready, 1, deadline);
        if (result < 0)
            return result;
        (void)h2_session_receive(session);
    }
    return 0;
}

int h2_client_new(struct client_connection **out, twill_io *io, size_t max_headers,
                  twill_time deadline, const char **why)
{
    struct h2_client *const client = http_alloc(sizeof *client);
    if (!client)
        return -ENOMEM;
    *client = (struct h2_client){
        .connection = {.transport = &transport},
        .session = {.role = &role,
                    .io = io,
                    .pace_limits = pace_limits,
                    .max_headers = max_headers,
                    .max_streams = MAX_STREAMS},
    };
    int result = h2_session_init(&client->session);
    if (result == 0)
        result = trade_prefaces(client, deadline, why);
    if (result == 0) {
        *out = &client->connection;
    } else {
        h2_session_free(&client->session);
        http_free(client);
    }
    return result;
}
