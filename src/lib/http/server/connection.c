#include "lib/http/server/connection.h"

#include <string.h>

#include "lib/http/date.h"
#include "lib/http/h2/session.h"
#include "lib/http/server/h1.h"
#include "lib/http/server/service.h"

/* Lingering ends when the client has been quiet for the first, and in any case after the second. */
#define LINGER_QUIET TWILL_SEC
#define LINGER_LONGEST (30 * TWILL_SEC)

/* A client past max_connections gets only so long to ask, and hear why it is refused. */
#define SURPLUS_TIMEOUT TWILL_SEC

static atomic_size_t *count_of(twill_http_server *server, bool is_surplus)
{
    return is_surplus ? &server->surplus_count : &server->connection_count;
}

static void forget(struct connection *connection)
{
    struct shard *const shard = connection->shard;
    struct service *const service = shard->service;
    twill_mutex_lock(&shard->lock);
    link_remove(&connection->link);
    twill_mutex_unlock(&shard->lock);
    --*count_of(connection->server, connection->is_surplus);
    if (!connection->is_awaited)
        twill_detach(connection->fiber);
    http_free(connection);
    /* Pairs with stop_connections: either it sees the count, or we see that it is stopping. */
    if (--service->connection_count == 0 && service->is_stopping)
        twill_sem_release(&service->news, 1);
    twill_waitgroup_done(&service->users);
}

void connection_end(struct connection *connection)
{
    twill_close(connection->io);
    forget(connection);
}

twill_time connection_head_deadline(const struct connection *connection)
{
    const int64_t timeout = connection->server->options.header_timeout;
    return twill_after(connection->is_surplus ? MIN(timeout, SURPLUS_TIMEOUT) : timeout);
}

static bool take_place(atomic_size_t *count, size_t most)
{
    const bool has_room = (*count)++ < most;
    if (!has_room)
        --*count;
    return has_room;
}

/* Tells a plain client that there is no descriptor to spare for it. Nothing here waits. */
static void refuse_at_once(twill_io *io)
{
    char refusal[] = "HTTP/1.1 503 Service Unavailable\r\n"
                     "Date: Sun, 06 Nov 1994 08:49:37 GMT\r\n"
                     "Content-Type: text/plain; charset=utf-8\r\n"
                     "Content-Length: 46\r\nConnection: close\r\n\r\n"
                     "503 Service Unavailable: too many connections\n";
    date_format_now(strstr(refusal, "Sun"));
    (void)twill_write(io, refusal, sizeof refusal - 1, TWILL_NOWAIT);
    /* Input that is left unread would turn the close into a reset. */
    char dropped[4096];
    (void)twill_read(io, dropped, sizeof dropped, TWILL_NOWAIT);
}

void connection_start(struct service *service, twill_io *io)
{
    twill_http_server *const server = service->server;
    const bool is_surplus = !take_place(&server->connection_count, server->options.max_connections);
    if (is_surplus && !take_place(&server->surplus_count, server->max_surplus)) {
        if (!service->tls)
            refuse_at_once(io);
        twill_close(io);
        return;
    }
    struct connection *const connection = http_alloc(sizeof *connection);
    twill_io *secured = io;
    if (!connection || (service->tls && twill_tls_server(&secured, io, service->tls) != 0)) {
        --*count_of(server, is_surplus);
        http_free(connection);
        twill_close(io);
        return;
    }
    struct shard *const shard = &service->shards[service->accepted++ % SHARD_COUNT];
    *connection = (struct connection){
        .shard = shard, .server = server, .io = secured, .is_new = true, .is_surplus = is_surplus};
    service->connection_count++;
    twill_waitgroup_add(&service->users, 1);
    twill_mutex_lock(&shard->lock);
    link_append(&shard->connections, &connection->link);
    twill_mutex_unlock(&shard->lock);
    if (twill_spawn_when_readable(&connection->fiber, secured, h1_serve, connection,
                                  connection_head_deadline(connection)) != 0)
        connection_end(connection);
}

bool connection_is_stopping(const struct connection *connection)
{
    return connection->shard->service->is_stopping;
}

void connection_stop_locked(struct connection *connection)
{
    if (connection->on_stop == STOP_CANCELS) {
        twill_cancel(connection->fiber);
    } else if (connection->on_stop == STOP_INTERRUPTS) {
        connection->is_interrupted = true;
        twill_interrupt(connection->fiber);
    }
}

/* Does on the caller's stack what the fiber would have done, and is cancelled as it was. */
static void end_in_place_of_fiber(struct connection *connection)
{
    twill_deadline stretch;
    twill_deadline_begin(&stretch, TWILL_NOWAIT);
    if (connection->h2)
        h2_session_resume(connection->h2, -ECANCELED);
    else
        connection_end(connection);
    twill_deadline_end(&stretch, 0);
}

void connection_await_and_unlock(struct connection *connection)
{
    /* No join, since HTTP/2's handlers may use the fiber's handle until the connection has ended.
     */
    twill_case end = {.op = TWILL_FIBER_ENDS, .fiber = connection->fiber};
    connection->is_awaited = true;
    twill_mutex_unlock(&connection->shard->lock);
    twill_shield();
    while (twill_select(&end, 1, TWILL_FOREVER) == -EINTR)
        continue;
    twill_unshield();
    /* A cancelled fiber that can get no stack ends without running. */
    if (end.result == -ENOMEM)
        end_in_place_of_fiber(connection);
    twill_detach(end.fiber);
}

bool connection_set_on_stop_locked(struct connection *connection, enum on_stop on_stop)
{
    connection->on_stop = on_stop;
    if (on_stop == STOP_CANCELS && connection_is_stopping(connection))
        twill_cancel(connection->fiber);
    const bool was_interrupted = connection->is_interrupted;
    connection->is_interrupted = false;
    return was_interrupted;
}

void connection_drop_interrupt(void)
{
    /* A wait may have taken it already. With one that is sure to be there, this does not sleep. */
    twill_interrupt_self();
    (void)twill_sleep(TWILL_SEC);
}

void connection_set_on_stop(struct connection *connection, enum on_stop on_stop)
{
    twill_mutex_lock(&connection->shard->lock);
    const bool was_interrupted = connection_set_on_stop_locked(connection, on_stop);
    twill_mutex_unlock(&connection->shard->lock);
    if (was_interrupted)
        connection_drop_interrupt();
}

void connection_linger(struct connection *connection)
{
    connection_set_on_stop(connection, STOP_WAITS);
    const twill_time latest =
        twill_after(connection->is_surplus ? SURPLUS_TIMEOUT : LINGER_LONGEST);
    char dropped[4096];
    ssize_t count = twill_shutdown(connection->io, SHUT_WR, latest) == 0;
    for (twill_time now; count > 0 && (now = twill_now()) < latest;)
        count = twill_read(connection->io, dropped, sizeof dropped, now + LINGER_QUIET);
}
