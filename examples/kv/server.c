#include "server.h"

#include <stdlib.h>

#include "commands.h"

struct client {
    twill_io *io;
    twill_stream *stream;
    struct kv_store *store;
    int64_t patience;
};

/* Replies go out only when no whole request is left, so a pipeline is answered in one write. */
static int read_request(const struct client *client, struct kv_request *request)
{
    twill_time deadline = TWILL_FOREVER; /* between requests, a client may rest */
    for (size_t needed = 0;; needed = request->size) {
        const char *bytes = NULL;
        const ssize_t size = twill_stream_peek(client->stream, &bytes, needed, deadline);
        if (size < 0)
            return (int)size;
        const enum kv_status status = kv_parse(bytes, (size_t)size, request);
        if (status != KV_PARTIAL)
            return status == KV_COMPLETE ? 0 : -EPROTO;
        const int flushed = twill_stream_flush(client->stream, twill_after(client->patience));
        if (flushed < 0)
            return flushed;
        if (size > 0 && deadline == TWILL_FOREVER)
            deadline = twill_after(client->patience);
    }
}

/* Closing with input unread resets the connection, and the client might never see why. */
static void refuse(const struct client *client, const char *why)
{
    twill_stream *const stream = client->stream;
    twill_deadline stretch;
    twill_deadline_begin(&stretch, twill_after(client->patience));
    if (twill_stream_printf(stream, TWILL_FOREVER, "-ERR Protocol error: %s\r\n", why) == 0 &&
        twill_stream_flush(stream, TWILL_FOREVER) == 0 &&
        twill_shutdown(client->io, SHUT_WR, TWILL_FOREVER) == 0) {
        const char *unread = NULL;
        for (ssize_t size = 0; (size = twill_stream_peek(stream, &unread, 1, TWILL_FOREVER)) > 0;)
            (void)twill_stream_skip(stream, (size_t)size);
    }
    (void)twill_deadline_end(&stretch, 0);
}

static void converse(const struct client *client)
{
    struct kv_request request;
    request.error = NULL;
    while (read_request(client, &request) == 0) {
        if (kv_execute(client->store, &request, client->stream, twill_after(client->patience)) < 0)
            return;
        (void)twill_stream_skip(client->stream, request.size);
    }
    if (request.error)
        refuse(client, request.error);
}

/* It returns 0 whatever the client did: a child's error would cancel the whole scope. */
static int serve_client(void *arg)
{
    struct client *const client = arg;
    if (twill_stream_new(&client->stream, client->io) == 0)
        converse(client);
    twill_stream_free(client->stream);
    (void)twill_close(client->io);
    free(client);
    return 0;
}

static void start_client(twill_scope *clients, struct client given)
{
    struct client *const client = malloc(sizeof *client);
    if (client) {
        *client = given;
        if (twill_scope_spawn(clients, serve_client, client, TWILL_FOREVER) == 0)
            return;
    }
    (void)twill_close(given.io);
    free(client);
}

static int accept_clients(const struct kv_config *config, struct kv_store *store,
                          twill_scope *clients)
{
    for (;;) {
        twill_io *io = NULL;
        const int result = twill_accept(config->listener, &io, TWILL_FOREVER);
        if (result == 0)
            start_client(clients, (struct client){io, NULL, store, config->patience});
        else if (!twill_accept_may_retry(result))
            return result;
    }
}

int kv_serve(void *config)
{
    struct kv_store *const store = kv_store_new(((const struct kv_config *)config)->capacity);
    twill_scope *clients = NULL;
    int result =
        store ? twill_scope_open(&clients, TWILL_SCOPE_OPTIONS(.name = "client")) : -ENOMEM;
    if (result == 0) {
        result = accept_clients(config, store, clients);
        twill_scope_cancel(clients);
        (void)twill_scope_close(clients);
    }
    kv_store_free(store);
    return result == -ECANCELED ? 0 : result;
}
