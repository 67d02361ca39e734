/* The TLS handle: it waits on the transport on behalf of an engine. */
#include <stdlib.h>

#include <twill/fiber.h>
#include <twill/hosts.h>
#include <twill/io_ops.h>
#include <twill/net.h>
#include <twill/simulate.h>
#include <twill/version.h>

#include "lib/tls/closer.h"
#include "lib/tls/errors.h"
#include "lib/tls/records.h"

/* Reading stops while this much output is unsent, or a peer could make us buffer without limit. */
#define MAX_BACKLOG (4 * RECORD_SIZE)

/* What a read takes in past its deadline. A peer could send records with no text for ever. */
#define LATE_INPUT (2 * RECORD_SIZE)

/* Room for a sealed close_notify, under any cipher. */
#define ALERT_SIZE 128

struct connection {
    struct engine engine;
    twill_io *handle;
    struct closing closing; /* the writer's */
    struct sender sender;
    struct receiver receiver;
};

/* Sends what reading made: handshake messages and alerts. Input still counts if this fails. */
static void answer(struct connection *connection)
{
    if (atomic_exchange(&connection->engine.has_answer, false))
        (void)sender_deliver(&connection->sender, TWILL_NOWAIT);
}

static int limit_backlog(struct connection *connection, twill_time deadline)
{
    return connection->engine.output > MAX_BACKLOG ? sender_deliver(&connection->sender, deadline)
                                                   : 0;
}

/* Input that the engine holds does not show on the transport, where a select is looking. */
static void notify_if_readable(struct connection *connection)
{
    if (connection->engine.readable)
        twill_io_notify(connection->handle);
}

/* For an engine that needs input before it can make output. */
static int feed(struct connection *connection, uint64_t seen, twill_time deadline)
{
    /* The peer will not answer what could not be sent, but it may have said why it left. */
    const int failure = connection->sender.failure;
    int result = failure ? 0 : limit_backlog(connection, deadline);
    if (result == 0)
        result = receiver_fetch(&connection->receiver, seen, failure ? TWILL_NOWAIT : deadline);
    if (result == -ETIMEDOUT && failure)
        return failure;
    return result == -ESHUTDOWN ? -EPIPE : result;
}

/* Makes an engine call again and again, until it has had all the input that it needs. */
static int complete(struct connection *connection, int (*step)(struct engine *),
                    twill_time deadline)
{
    for (;;) {
        const uint64_t seen = connection->receiver.fetched;
        int result = step(&connection->engine);
        answer(connection);
        if (result != ENGINE_WANTS_INPUT || (result = feed(connection, seen, deadline)) < 0)
            return result;
    }
}

static int establish(struct connection *connection, twill_time deadline)
{
    if (connection->engine.established)
        return 0;
    const int result = complete(connection, engine_handshake, deadline);
    notify_if_readable(connection);
    return result;
}

static ssize_t receive(struct connection *connection,
                       ssize_t (*get)(struct engine *, void *, size_t), void *buf, size_t n,
                       twill_time deadline)
{
    int result = establish(connection, deadline);
    const uint64_t enough = connection->receiver.fetched + LATE_INPUT;
    while (result == 0) {
        const uint64_t seen = connection->receiver.fetched;
        const ssize_t got = get(&connection->engine, buf, n);
        answer(connection);
        if (got != ENGINE_WANTS_INPUT) {
            notify_if_readable(connection);
            return got;
        }
        if (seen >= enough && twill_now() >= deadline)
            return -ETIMEDOUT;
        if ((result = limit_backlog(connection, deadline)) == 0)
            result = receiver_fetch_unless_shut(&connection->receiver, seen, deadline);
    }
    return result == -ESHUTDOWN && connection->receiver.is_shut ? 0 : result;
}

static ssize_t connection_read(void *state, void *buf, size_t n, twill_time deadline)
{
    return receive(state, engine_read, buf, n, deadline);
}

/* Only decrypting a record tells text from a ticket or a key update. */
static int connection_await_input(void *state, twill_time deadline)
{
    char byte = 0;
    const ssize_t got = receive(state, engine_peek, &byte, sizeof byte, deadline);
    return got < 0 ? (int)got : 0;
}

static int seal(struct connection *connection, struct sealed_records *records,
                const struct iovec *v, int n, twill_time deadline)
{
    for (bool has_fed = false;; has_fed = true) {
        const uint64_t seen = connection->receiver.fetched;
        int result = records_seal(records, &connection->engine, v, n);
        if (has_fed)
            notify_if_readable(connection);
        if (result != ENGINE_WANTS_INPUT || (result = feed(connection, seen, deadline)) < 0)
            return result;
    }
}

static ssize_t connection_writev(void *state, const struct iovec *v, int n, twill_time deadline)
{
    struct connection *const connection = state;
    struct sealed_records records;
    int result;
    if ((result = establish(connection, deadline)) ||
        (result = sender_deliver(&connection->sender, deadline)) ||
        (result = seal(connection, &records, v, n, deadline)))
        return result;
    result = sender_deliver(&connection->sender, deadline);
    /* Records count as written however long the transport takes; if it fails, those that it took.
     */
    while (result < 0 && !wait_was_cut_short(result) &&
           records.each[records.count - 1].end > connection->sender.sent) {
        if (--records.count == 0)
            return result;
    }
    connection->closing.owed = records.each[records.count - 1].end;
    if (result == -EINTR)
        twill_interrupt_self();
    return records.each[records.count - 1].text;
}

static ssize_t connection_write(void *state, const void *buf, size_t n, twill_time deadline)
{
    return connection_writev(state, &(struct iovec){(void *)buf, n}, 1, deadline);
}

/* close_notify has told the peer, so it is no error if the transport cannot be shut down. */
static int ignore_unsupported(int result)
{
    return result == -ENOTSUP || result == -ENOTSOCK || result == -ENOTCONN ? 0 : result;
}

static int send_close_notify(struct connection *connection, twill_time deadline)
{
    if (connection->closing.is_flushed)
        return 0;
    int result = complete(connection, engine_shutdown, deadline);
    notify_if_readable(connection);
    if (result == 0)
        result = sender_deliver(&connection->sender, deadline);
    connection->closing.is_flushed = result == 0;
    return result;
}

static int connection_shutdown(void *state, int how, twill_time deadline)
{
    struct connection *const connection = state;
    int result = establish(connection, deadline);
    if (result == 0 && how != SHUT_RD)
        result = send_close_notify(connection, deadline);
    if (result == 0 && how != SHUT_WR) {
        result = ignore_unsupported(receiver_shut(&connection->receiver, deadline));
        twill_io_notify(connection->handle);
    }
    /* A TCP socket that is shut both ways answers any input with a reset. */
    if (result < 0 || how == SHUT_RD || connection->receiver.transport_is_shut)
        return result;
    result = twill_shutdown(connection->sender.transport, SHUT_WR, deadline);
    connection->closing.has_sent_fin |= result == 0;
    return ignore_unsupported(result);
}

static bool connection_ready(void *state, int op)
{
    const struct connection *const connection = state;
    return op == TWILL_READABLE && (connection->engine.readable || connection->receiver.is_shut);
}

/* Cancellation must not lose what was counted as written, and the time limits bound the wait. */
static int close_gracefully(struct connection *connection)
{
    const twill_time deadline = twill_after(CLOSE_TIME_LIMIT);
    connection->sender.is_closing = true;
    twill_shield();
    const int sealed = complete(connection, engine_shutdown, twill_after(CLOSE_STALL_LIMIT));
    const int result = closer_run(&connection->closing, deadline);
    twill_unshield();
    return result == 0 && sealed == -ETIMEDOUT ? -ECONNABORTED : result;
}

static int connection_close(void *state)
{
    struct connection *const connection = state;
    /* A close cannot be tried again, so its close_notify does not count on the heap. */
    char alert[ALERT_SIZE];
    struct block room = {.bytes = alert, .capacity = sizeof alert};
    /* But if a simulated host crashes meanwhile, this frame is gone before the engine is. */
    if (!twill_host_self())
        engine_lend(&connection->engine, &room);
    const int result = connection->engine.established ? close_gracefully(connection) : 0;
    sender_stop(&connection->sender);
    (void)twill_simulation_untrack(connection);
    engine_destroy(&connection->engine);
    free(connection);
    return result;
}

static const twill_io_ops ops = {
    .size = sizeof ops,
    .read = connection_read,
    .write = connection_write,
    .shutdown = connection_shutdown,
    .ready = connection_ready,
    .close = connection_close,
    .await_input = connection_await_input,
    .writev = connection_writev,
};

/* For a simulation that has crashed or abandoned the connection's users and its flusher. */
static void connection_discard(void *state)
{
    struct connection *const connection = state;
    block_queue_clear(&connection->sender.blocks);
    block_free(connection->receiver.block);
    engine_destroy(&connection->engine);
    free(connection);
}

static int connection_new(twill_io **out, twill_io *transport, twill_tls_config *config,
                          bool is_client, const char *host)
{
    if (!out || !transport || !config)
        return -EINVAL;
    struct connection *const connection = malloc_keeping_errno(sizeof *connection);
    if (!connection)
        return -ENOMEM;
    *connection = (struct connection){
        .closing = {.sender = &connection->sender,
                    .receiver = &connection->receiver,
                    .fd = twill_io_fd(transport)},
        .sender = {.engine = &connection->engine, .transport = transport},
        .receiver = {.engine = &connection->engine, .transport = transport},
    };
    twill_simulation_track(connection, connection_discard);
    int result = engine_init(&connection->engine, config, is_client, host);
    if (result == 0)
        result = twill_io_new(&connection->handle, &ops, connection, transport);
    if (result == 0)
        *out = connection->handle;
    else
        (void)connection_close(connection);
    return result;
}

int twill_tls_client(twill_io **out, twill_io *transport, twill_tls_config *config,
                     const char *host)
{
    return connection_new(out, transport, config, true, host);
}

int twill_tls_server(twill_io **out, twill_io *transport, twill_tls_config *config)
{
    return connection_new(out, transport, config, false, NULL);
}

int twill_tls_handshake(twill_io *io, twill_time deadline)
{
    struct connection *const connection = twill_io_state(io, &ops);
    if (!connection)
        return -EINVAL;
    if (deadline != TWILL_NOWAIT && twill_cancelled())
        return -ECANCELED;
    return establish(connection, deadline);
}

const char *twill_tls_protocol(const twill_io *io)
{
    const struct connection *const connection = twill_io_state(io, &ops);
    const bool has_one =
        connection && connection->engine.established && connection->engine.protocol;
    return has_one ? connection->engine.protocol : "";
}

const char *twill_tls_error(const twill_io *io, int error)
{
    const struct connection *const connection = twill_io_state(io, &ops);
    const bool is_ours = connection && error < 0 && connection->engine.failure == error;
    return is_ours && connection->engine.cause ? connection->engine.cause : twill_strerror(error);
}

struct ssl_st *twill_tls_ssl(const twill_io *io)
{
    const struct connection *const connection = twill_io_state(io, &ops);
    return connection ? connection->engine.ssl : NULL;
}
