/*
 * The TLS handle: it waits on the transport on behalf of an engine.
 *
 * Only one caller fetches input at a time: whoever holds `handshaking` until the handshake is done,
 * and after that the reader.
 */
#include <stdlib.h>

#include <twill/fiber.h>
#include <twill/io_ops.h>
#include <twill/net.h>
#include <twill/version.h>

#include "tls/sender.h"

/* A peer that provokes answers and reads none of them is not read from past this many bytes. */
#define MAX_BACKLOG (4 * RECORD_SIZE)

struct connection {
    struct engine engine;
    twill_io *handle;
    twill_io *transport;
    twill_mutex handshaking;
    atomic_bool reading_shut;
    bool interrupted; /* the writer's: an interrupt that came too late for the last write */
    struct sender sender;
    char input[RECORD_SIZE];
};

/* Sends what reading made: handshake messages and alerts. Input still counts if this fails. */
static void answer(struct connection *connection)
{
    if (atomic_exchange(&connection->engine.has_answer, false))
        (void)sender_deliver(&connection->sender, TWILL_NOWAIT);
}

static int fetch_input(struct connection *connection, twill_time deadline)
{
    if (connection->engine.output > MAX_BACKLOG) {
        const int flushed = sender_deliver(&connection->sender, deadline);
        if (flushed < 0)
            return flushed;
    }
    const ssize_t got =
        twill_read(connection->transport, connection->input, sizeof connection->input, deadline);
    if (got < 0)
        return (int)got;
    /* An end of our own making is no truncation. */
    if (got == 0 && connection->reading_shut && connection->engine.established)
        return 0;
    return engine_give_input(&connection->engine, connection->input, (size_t)got);
}

static int shake_hands(struct connection *connection, twill_time deadline)
{
    for (;;) {
        int result = engine_handshake(&connection->engine);
        answer(connection);
        if (result != ENGINE_HUNGRY)
            return result;
        result = fetch_input(connection, deadline);
        if (result < 0)
            return result;
    }
}

/* Input that the engine holds no longer shows on the transport, where a select is looking. */
static void tell_selects(struct connection *connection)
{
    if (connection->engine.readable)
        twill_io_notify(connection->handle);
}

static int establish(struct connection *connection, twill_time deadline)
{
    if (connection->engine.established)
        return 0;
    int result = twill_mutex_lock_until(&connection->handshaking, deadline);
    if (result < 0)
        return result;
    result = shake_hands(connection, deadline);
    twill_mutex_unlock(&connection->handshaking);
    tell_selects(connection);
    return result;
}

static ssize_t connection_read(void *state, void *buf, size_t n, twill_time deadline)
{
    struct connection *const connection = state;
    int result = establish(connection, deadline);
    while (result == 0) {
        const ssize_t got = engine_read(&connection->engine, buf, n);
        answer(connection);
        if (got != ENGINE_HUNGRY) {
            tell_selects(connection);
            return got;
        }
        if (connection->reading_shut)
            return 0;
        result = fetch_input(connection, deadline);
    }
    return result;
}

static ssize_t connection_write(void *state, const void *buf, size_t n, twill_time deadline)
{
    struct connection *const connection = state;
    if (connection->interrupted && deadline != TWILL_NOWAIT) {
        connection->interrupted = false;
        return -EINTR;
    }
    int result = establish(connection, deadline);
    if (result == 0)
        result = sender_deliver(&connection->sender, deadline);
    if (result < 0)
        return result;
    const ssize_t sealed = engine_write(&connection->engine, buf, n);
    if (sealed < 0)
        return sealed;
    /* The record now counts as written, however long the transport takes. */
    result = sender_deliver(&connection->sender, deadline);
    connection->interrupted |= result == -EINTR;
    return result < 0 && !wait_was_cut_short(result) ? result : sealed;
}

static int connection_shutdown(void *state, int how, twill_time deadline)
{
    struct connection *const connection = state;
    int result = establish(connection, deadline);
    if (result == 0 && how != SHUT_RD)
        result = engine_shutdown(&connection->engine);
    if (result == 0 && how != SHUT_RD)
        result = sender_deliver(&connection->sender, deadline);
    if (result < 0)
        return result;
    if (how != SHUT_WR)
        connection->reading_shut = true;
    result = twill_shutdown(connection->transport, how, deadline);
    /* The peer has been told in TLS's own terms, whatever the transport can add. */
    return result == -ENOTSUP || result == -ENOTSOCK || result == -ENOTCONN ? 0 : result;
}

static bool connection_ready(void *state, int op)
{
    const struct connection *const connection = state;
    return op == TWILL_READABLE && connection->engine.readable;
}

static int connection_close(void *state)
{
    struct connection *const connection = state;
    if (connection->engine.established && engine_shutdown(&connection->engine) == 0)
        (void)sender_flush(&connection->sender, TWILL_NOWAIT);
    sender_stop(&connection->sender);
    engine_destroy(&connection->engine);
    free(connection);
    return 0;
}

static const twill_io_ops ops = {
    .size = sizeof ops,
    .read = connection_read,
    .write = connection_write,
    .shutdown = connection_shutdown,
    .ready = connection_ready,
    .close = connection_close,
};

static int connection_new(twill_io **out, twill_io *transport, twill_tls_config *config,
                          bool is_client, const char *host)
{
    if (!out || !transport || !config)
        return -EINVAL;
    /* Not zeroed: the buffers cost no memory until they are used. */
    const int saved = errno;
    struct connection *const connection = malloc(sizeof *connection);
    *(volatile int *)&errno = saved; /* compilers assume that malloc left it alone */
    if (!connection)
        return -ENOMEM;
    connection->transport = transport;
    connection->handshaking = (twill_mutex){{0}};
    atomic_init(&connection->reading_shut, false);
    connection->interrupted = false;
    sender_init(&connection->sender, &connection->engine, transport);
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
    return connection && connection->engine.established ? connection->engine.protocol : "";
}

const char *twill_tls_error(const twill_io *io, int error)
{
    const struct connection *const connection = twill_io_state(io, &ops);
    const bool is_ours = connection && error < 0 && connection->engine.failure == error;
    return is_ours ? connection->engine.cause : twill_strerror(error);
}

struct ssl_st *twill_tls_ssl(const twill_io *io)
{
    const struct connection *const connection = twill_io_state(io, &ops);
    return connection ? connection->engine.ssl : NULL;
}
