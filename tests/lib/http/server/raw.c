#include "raw.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LOG_ENTRIES = 64 };

void raw_explore(const struct test *test)
{
    void (*body)(void) = test->body;
    CHECK_OK(twill_explore(
        test_call_body, (void *)&body,
        TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(test->parameter), .forbid_leaks = 1)));
}

static int hello(twill_http_request *request, void *arg)
{
    (void)arg;
    return twill_http_respond_text(request, 200, "hello");
}

static int echo(twill_http_request *request, void *arg)
{
    (void)arg;
    const char *body;
    const ssize_t size = twill_http_read_all(request, &body);
    if (size < 0)
        return (int)size;
    char trailers[256] = "";
    for (const twill_http_field *field = twill_http_trailers(request); field->name; field++) {
        const size_t at = strlen(trailers);
        snprintf(trailers + at, sizeof trailers - at, " %s=%.20s", field->name, field->value);
    }
    return twill_http_respond_text(request, 200, "%s%s", body, trailers);
}

static int stream(twill_http_request *request, void *arg)
{
    (void)arg;
    char piece[4096];
    ssize_t count = 0;
    int error = twill_http_begin(request, 200, NULL, twill_http_body_length(request));
    while (!error && (count = twill_http_read(request, piece, sizeof piece)) > 0)
        error = twill_http_write(request, piece, (size_t)count);
    return error ? error : (int)count;
}

int raw_hold(struct raw_site *site)
{
    twill_sem_release(&site->entered, 1);
    return twill_sem_acquire(&site->released, 1, TWILL_FOREVER);
}

static int hold(twill_http_request *request, void *site)
{
    const int error = raw_hold(site);
    return error ? error : twill_http_respond_text(request, 200, "held");
}

static int send_bytes(twill_http_request *request, void *arg)
{
    (void)arg;
    static const char piece[1000];
    int error = twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH);
    for (long left = strtol(twill_http_query(request, "n"), NULL, 10); !error && left > 0;
         left -= 1000)
        error = twill_http_write(request, piece, left < 1000 ? (size_t)left : 1000);
    return error;
}

/* Entries that nobody has made room for are dropped. */
static void keep_log(twill_http_request *request, const twill_http_outcome *outcome, void *log)
{
    struct raw_logged logged = {.outcome = *outcome};
    snprintf(logged.request, sizeof logged.request, "%s %s", twill_http_method(request),
             twill_http_target(request));
    snprintf(logged.version, sizeof logged.version, "%s", twill_http_version(request));
    (void)twill_chan_send(log, &logged, TWILL_NOWAIT);
}

void raw_make(struct raw_site *site, const twill_http_server_options *given)
{
    *site = (struct raw_site){.log = must_make_chan(sizeof(struct raw_logged), LOG_ENTRIES)};
    twill_http_server_options options =
        given ? *given : (twill_http_server_options){.size = sizeof options};
    options.log = keep_log;
    options.log_arg = site->log;
    CHECK_OK(twill_http_server_new(&site->server, &options));
    CHECK_OK(twill_http_route(site->server, "GET /hello", hello, NULL));
    CHECK_OK(twill_http_route(site->server, "/echo", echo, NULL));
    CHECK_OK(twill_http_route(site->server, "/stream", stream, NULL));
    CHECK_OK(twill_http_route(site->server, "/hold", hold, site));
    CHECK_OK(twill_http_route(site->server, "GET /bytes", send_bytes, NULL));
}

static int serve(void *arg)
{
    const struct raw_site *const site = arg;
    return twill_http_serve(site->server, site->listener, site->tls);
}

void raw_serve(struct raw_site *site)
{
    CHECK_OK(twill_listen(&site->listener, "127.0.0.1:0"));
    CHECK_OK(twill_io_local_address(site->listener, site->address, sizeof site->address));
    site->fiber = must_spawn(serve, site);
}

void raw_start(struct raw_site *site, const twill_http_server_options *options)
{
    raw_make(site, options);
    raw_serve(site);
}

int raw_join(struct raw_site *site)
{
    const int result = must_join(site->fiber);
    twill_http_server_free(site->server);
    twill_chan_free(site->log);
    return result;
}

void raw_finish(struct raw_site *site, twill_io *client)
{
    twill_close(client);
    twill_http_stop(site->server, TWILL_FOREVER);
    CHECK_OK(raw_join(site));
}

void raw_await_handler(struct raw_site *site)
{
    CHECK_OK(twill_sem_acquire(&site->entered, 1, TWILL_FOREVER));
}

struct raw_logged raw_check_log(struct raw_site *site, int status, int error)
{
    struct raw_logged logged;
    CHECK_OK(twill_chan_recv(site->log, &logged, TWILL_FOREVER));
    CHECK_EQ(logged.outcome.status, status);
    CHECK_EQ(logged.outcome.error, error);
    return logged;
}

twill_io *raw_open(const struct raw_site *site, const char *text)
{
    twill_io *io;
    CHECK_OK(twill_connect(&io, site->address, TWILL_FOREVER));
    raw_say(io, text);
    return io;
}

void raw_say(twill_io *io, const char *text)
{
    CHECK_EQ(twill_write(io, text, strlen(text), TWILL_FOREVER), strlen(text));
}

void raw_say_many(twill_io *io, char byte, size_t count)
{
    char piece[8192];
    memset(piece, byte, sizeof piece);
    for (size_t n; (n = count < sizeof piece ? count : sizeof piece) > 0; count -= n)
        CHECK_EQ(twill_write(io, piece, n, TWILL_FOREVER), n);
}

static void read_text(twill_io *io, char *text, size_t size)
{
    for (size_t at = 0; at < size;) {
        const ssize_t count = twill_read(io, text + at, size - at, TWILL_FOREVER);
        if (count <= 0)
            FAIL("a read gave %zd after \"%.*s\"", count, (int)at, text);
        at += (size_t)count;
    }
    text[size] = '\0';
}

void raw_hear(twill_io *io, const char *expected)
{
    char heard[1024];
    CHECK(strlen(expected) < sizeof heard);
    read_text(io, heard, strlen(expected));
    CHECK_TEXT(heard, expected);
}

void raw_hear_end(twill_io *io)
{
    char byte;
    CHECK_EQ(twill_read(io, &byte, 1, TWILL_FOREVER), 0);
}

struct raw_reply raw_hear_head(twill_io *io, int status)
{
    struct raw_reply reply = {.status = status};
    for (size_t size = 0; size < 4 || strcmp(reply.head + size - 4, "\r\n\r\n") != 0; size++) {
        CHECK(size + 1 < sizeof reply.head);
        read_text(io, reply.head + size, 1);
    }
    char start[32];
    snprintf(start, sizeof start, "HTTP/1.1 %d ", status);
    if (strncmp(reply.head, start, strlen(start)) != 0)
        FAIL("expected status %d, and heard %s", status, reply.head);
    char *const date = strstr(reply.head, "\r\nDate: ");
    CHECK(date != NULL);
    const char *const rest = strstr(date + 2, "\r\n");
    memmove(date, rest, strlen(rest) + 1);
    return reply;
}

static struct raw_reply hear_any_body(twill_io *io, int status)
{
    static const char name[] = "\r\nContent-Length: ";
    struct raw_reply reply = raw_hear_head(io, status);
    const char *const length = strstr(reply.head, name);
    const size_t size = length ? strtoul(length + strlen(name), NULL, 10) : 0;
    CHECK(size < sizeof reply.body);
    read_text(io, reply.body, size);
    return reply;
}

struct raw_reply raw_hear_reply(twill_io *io, int status, const char *body)
{
    const struct raw_reply reply = hear_any_body(io, status);
    CHECK_TEXT(reply.body, body);
    return reply;
}

void raw_hear_refusal(twill_io *io, int status, const char *cause)
{
    const struct raw_reply reply = hear_any_body(io, status);
    CHECK_CONTAINS(reply.body, cause);
    CHECK_CONTAINS(reply.head, "\r\nConnection: close\r\n");
    CHECK_CONTAINS(reply.head, "\r\nContent-Type: text/plain");
    raw_hear_end(io);
    twill_close(io);
}

bool raw_has_input(twill_io *io, twill_time deadline)
{
    twill_case input = {.op = TWILL_READABLE, .io = io};
    const int result = twill_select(&input, 1, deadline);
    CHECK(result == 0 || result == -ETIMEDOUT);
    return result == 0;
}

size_t raw_drain(twill_io *io)
{
    char piece[8192];
    size_t total = 0;
    for (ssize_t count; (count = twill_read(io, piece, sizeof piece, TWILL_FOREVER)) > 0;)
        total += (size_t)count;
    return total;
}
