/* HTTP servers whose connections wait on a parked fiber, or with no stack. */
#include "servers.h"

#include "http.h"

#include <stdlib.h>

enum { IDLE_LIMIT_S = 60 };

/* Kept here, so that a connection needs no state but its handle. */
static struct {
    void (*welcome)(twill_io *client);
    bool has_idle_limit;
} server;

twill_time client_deadline(void)
{
    return server.has_idle_limit ? twill_after(IDLE_LIMIT_S * TWILL_SEC) : TWILL_FOREVER;
}

static int accept_forever(void *unused)
{
    (void)unused;
    twill_io *listener = NULL;
    MUST(twill_listen(&listener, "127.0.0.1:0"));
    http_announce(twill_io_fd(listener));
    for (;;) {
        twill_io *client = NULL;
        const int result = twill_accept(listener, &client, TWILL_FOREVER);
        if (result < 0)
            return result;
        server.welcome(client);
    }
}

static void serve(struct bench *bench, void (*welcome)(twill_io *client))
{
    server.welcome = welcome;
    run_on_fiber(bench, accept_forever);
}

void serve_keep_alive(struct bench *bench, void (*welcome)(twill_io *client))
{
    server.has_idle_limit = true;
    serve(bench, welcome);
}

/* Returns false once the connection is over. */
static inline bool answer_one_read(twill_io *client, struct http_scanner *scanner)
{
    char input[HTTP_READ_SIZE];
    const ssize_t size = twill_read(client, input, sizeof input, client_deadline());
    if (size <= 0)
        return false;
    for (size_t owed = http_scan(scanner, input, (size_t)size); owed > 0; owed--) {
        if (twill_write(client, HTTP_REPLY, HTTP_REPLY_SIZE, TWILL_FOREVER) != HTTP_REPLY_SIZE)
            return false;
    }
    return true;
}

static int answer_until_closed(void *client)
{
    struct http_scanner scanner = {0};
    while (answer_one_read(client, &scanner)) {
    }
    return twill_close(client);
}

static void welcome_parked(twill_io *client)
{
    MUST(twill_spawn(NULL, answer_until_closed, client));
}

int answer_and_leave_stack(void *client, int status)
{
    struct http_scanner scanner = {0};
    while (status == 0 && answer_one_read(client, &scanner)) {
        if (scanner.line_ends == 0) { /* there is nothing to remember */
            MUST(twill_continue_when_readable(client, answer_and_leave_stack, client,
                                              client_deadline()));
            return 0;
        }
    }
    return twill_close(client);
}

static void welcome_stackless(twill_io *client)
{
    MUST(
        twill_spawn_when_readable(NULL, client, answer_and_leave_stack, client, client_deadline()));
}

struct buffered_client {
    twill_io *io;
    twill_stream *stream;
};

/* Returns false once the connection is over. */
static bool answer_from_stream(twill_stream *stream)
{
    static const char blank_line[] = "\r\n\r\n";
    const twill_time deadline = client_deadline();
    struct http_scanner scanner = {0};
    const char *head = NULL;
    const ssize_t size = twill_stream_read_until(stream, &head, blank_line, sizeof blank_line - 1,
                                                 HTTP_READ_SIZE, deadline);
    return size > 0 && http_scan(&scanner, head, (size_t)size) == 1 &&
           twill_stream_write(stream, HTTP_REPLY, HTTP_REPLY_SIZE, deadline) == 0 &&
           twill_stream_flush(stream, deadline) == 0;
}

static int answer_buffered(void *arg, int status)
{
    struct buffered_client *client = arg;
    while (status == 0 && answer_from_stream(client->stream)) {
        const char *unread = NULL;
        if (twill_stream_peek(client->stream, &unread, 0, TWILL_NOWAIT) == 0) {
            MUST(twill_continue_when_readable(client->io, answer_buffered, client,
                                              client_deadline()));
            return 0;
        }
    }
    twill_stream_free(client->stream);
    const int result = twill_close(client->io);
    free(client);
    return result;
}

static void welcome_buffered(twill_io *io)
{
    struct buffered_client *client = bench_alloc(1, sizeof *client);
    client->io = io;
    MUST(twill_stream_new(&client->stream, io));
    MUST(twill_spawn_when_readable(NULL, io, answer_buffered, client, client_deadline()));
}

void run_serve(struct bench *bench)
{
    serve(bench, welcome_parked);
}

void run_serve_stackless(struct bench *bench)
{
    serve(bench, welcome_stackless);
}

void run_keep_alive(struct bench *bench)
{
    serve_keep_alive(bench, welcome_stackless);
}

void run_keep_alive_parked(struct bench *bench)
{
    serve_keep_alive(bench, welcome_parked);
}

void run_keep_alive_stream(struct bench *bench)
{
    serve_keep_alive(bench, welcome_buffered);
}
