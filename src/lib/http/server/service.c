/*
 * Accepting, and stopping. A stop goes:
 *
 *  1. Take the clients that the kernel has already let in, and close the listener.
 *  2. Tell each connection, in the way that its on_stop asks for.
 *  3. Wait for them until the deadline, and then cancel those that are left.
 */
#include "lib/http/server/service.h"

#include "lib/http/server/connection.h"
#include "lib/http/server/lookout.h"

enum { MOST_CLIENTS_QUEUED = 4096 };

/* What requests under way get when the listener fails. */
#define TIME_TO_FINISH (10 * TWILL_SEC)

static int accept_clients(void *arg)
{
    struct service *const service = arg;
    twill_io *io;
    int error;
    while (!(error = twill_accept(service->listener, &io, TWILL_FOREVER)) ||
           twill_accept_may_retry(error)) {
        if (!error)
            connection_start(service, io);
    }
    service->accept_error = error;
    twill_sem_release(&service->news, 1);
    return 0;
}

static twill_time stop_deadline(twill_http_server *server)
{
    twill_mutex_lock(&server->lock);
    const twill_time deadline = server->stop_deadline;
    twill_mutex_unlock(&server->lock);
    return deadline;
}

static int await_news(struct service *service, twill_time deadline)
{
    const int error = twill_sem_acquire(&service->news, 1, deadline);
    return error == -EINTR ? 0 : error;
}

/* Returns 0 after twill_http_stop, or what else ended it. */
static int accept_until_stopped(struct service *service)
{
    twill_fiber *acceptor;
    int error = twill_spawn_with(&acceptor, accept_clients, service,
                                 TWILL_FIBER_OPTIONS(.name = "http acceptor"));
    if (error)
        return error;
    while (!error && !stop_deadline(service->server) && !(error = service->accept_error))
        error = await_news(service, TWILL_FOREVER);
    twill_cancel(acceptor);
    twill_join(acceptor, NULL, TWILL_FOREVER);
    twill_io *io;
    for (size_t i = 0; !error && i < MOST_CLIENTS_QUEUED &&
                       twill_accept(service->listener, &io, TWILL_NOWAIT) == 0;
         i++)
        connection_start(service, io);
    return error;
}

static void for_each_connection(struct service *service, void (*visit)(struct connection *))
{
    for (struct shard *shard = service->shards; shard < service->shards + SHARD_COUNT; shard++) {
        twill_mutex_lock(&shard->lock);
        for (struct link *at = shard->connections.next; at != &shard->connections; at = at->next)
            visit(container_of(at, struct connection, link));
        twill_mutex_unlock(&shard->lock);
    }
}

static void cancel(struct connection *connection)
{
    twill_cancel(connection->fiber);
}

static void await_connections(struct shard *shard)
{
    twill_mutex_lock(&shard->lock);
    while (!link_is_alone(&shard->connections)) {
        connection_await_and_unlock(container_of(shard->connections.next, struct connection, link));
        twill_mutex_lock(&shard->lock);
    }
    twill_mutex_unlock(&shard->lock);
}

/* Returns 0, -ECANCELED, or -ETIMEDOUT if requests were cut short. */
static int stop_connections(struct service *service, twill_time latest)
{
    twill_http_server *const server = service->server;
    service->is_stopping = true;
    for_each_connection(service, connection_stop_locked);
    int error = 0;
    while (!error && service->connection_count > 0) {
        const twill_time asked = stop_deadline(server);
        error = await_news(service, asked ? MIN(asked, latest) : latest);
    }
    const size_t cancelled_before = server->cancelled_requests;
    for_each_connection(service, cancel);
    for (size_t i = 0; i < SHARD_COUNT; i++)
        await_connections(&service->shards[i]);
    twill_waitgroup_wait(&service->users, TWILL_FOREVER);
    return error == -ETIMEDOUT && server->cancelled_requests == cancelled_before ? 0 : error;
}

static int serve(void *arg)
{
    struct service *const service = arg;
    twill_fiber *lookout = NULL;
    int error = twill_spawn_with(&lookout, lookout_run, service,
                                 TWILL_FIBER_OPTIONS(.name = "http lookout"));
    if (!error)
        error = accept_until_stopped(service);
    twill_close(service->listener);
    service->listener = NULL;
    const int stop_error =
        stop_connections(service, error ? twill_after(TIME_TO_FINISH) : TWILL_FOREVER);
    if (lookout) {
        twill_cancel(lookout);
        twill_join(lookout, NULL, TWILL_FOREVER);
    }
    return error ? error : stop_error;
}

int twill_http_serve(twill_http_server *server, twill_io *listener, twill_tls_config *tls)
{
    if (!server || !listener) {
        twill_close(listener);
        return -EINVAL;
    }
    struct service service = {.server = server, .listener = listener, .tls = tls};
    for (struct shard *shard = service.shards; shard < service.shards + SHARD_COUNT; shard++) {
        shard->service = &service;
        link_init(&shard->connections);
        link_init(&shard->duties);
    }
    server->has_served = true;
    twill_mutex_lock(&server->lock);
    link_append(&server->services, &service.link);
    twill_mutex_unlock(&server->lock);

    const int error = twill_runtime_self() ? serve(&service) : twill_run(serve, &service, NULL);

    twill_mutex_lock(&server->lock);
    link_remove(&service.link);
    twill_mutex_unlock(&server->lock);
    twill_close(service.listener);
    return error;
}
