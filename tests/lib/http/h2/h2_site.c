#include "h2_site.h"

#include <stdlib.h>
#include <string.h>

#include "lib/http/server/request.h"
#include "support/fibers.h"

void h2_wrap_explored(const struct test *test)
{
    void (*body)(void) = test->body;
    CHECK_OK(twill_explore(
        test_call_body, (void *)&body,
        TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(test->parameter), .forbid_leaks = 1)));
}

static char pattern[H2_PATTERN_SIZE];

static void fill_pattern(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)('a' + (i + i / 251) % 26);
}

const char *h2_site_pattern(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_pattern);
    return pattern;
}

static int hello(twill_http_request *request, void *arg)
{
    (void)arg;
    return twill_http_respond(request, 200, " text/plain ", "hello\n", 6);
}

static int echo(twill_http_request *request, void *arg)
{
    (void)arg;
    char piece[20000];
    ssize_t got = twill_http_read(request, piece, sizeof piece);
    int error =
        got < 0 ? (int)got : twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH);
    while (!error && got > 0 && !(error = twill_http_write(request, piece, (size_t)got)))
        got = twill_http_read(request, piece, sizeof piece);
    for (const twill_http_field *field = twill_http_trailers(request); field->name; field++)
        CHECK_OK(twill_http_add_trailer(request, field->name, field->value));
    return error ? error : (int)got;
}

static int fields(twill_http_request *request, void *arg)
{
    (void)arg;
    char text[512] = "";
    char *end = text;
    for (const twill_http_field *field = twill_http_headers(request); field->name; field++)
        end = stpcpy(stpcpy(stpcpy(stpcpy(end, "|"), field->name), "="), field->value);
    return twill_http_respond_text(request, 200, "%s %s %d%s", twill_http_version(request),
                                   twill_http_host(request), (int)twill_http_body_length(request),
                                   text);
}

static int bytes(twill_http_request *request, void *arg)
{
    (void)arg;
    const size_t size = strtoul(twill_http_param(request, "size"), NULL, 10);
    CHECK_LE(size, sizeof pattern);
    return twill_http_respond(request, 200, NULL, h2_site_pattern(), size);
}

static int gate(twill_http_request *request, void *arg)
{
    struct h2_site *const site = arg;
    site->at_gate++;
    twill_sem_release(&site->entered, 1);
    const int error = twill_sem_acquire(&site->gate, 1, TWILL_FOREVER);
    site->at_gate--;
    return error ? error : twill_http_respond_text(request, 200, "passed");
}

static int stubborn(twill_http_request *request, void *arg)
{
    twill_shield();
    const int error = gate(request, arg);
    twill_unshield();
    return error;
}

static int send_part(twill_http_request *request, const char *text)
{
    int error = twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH);
    if (!error)
        error = twill_http_write(request, text, strlen(text));
    return error ? error : twill_http_flush(request);
}

static int endless(twill_http_request *request, void *arg)
{
    (void)arg;
    response_make_endless(request);
    const int error = send_part(request, "tick");
    return error ? error : twill_sleep_until(TWILL_FOREVER);
}

static int broken(twill_http_request *request, void *arg)
{
    (void)arg;
    const int error = send_part(request, "half");
    return error ? error : -EIO;
}

static int count(twill_http_request *request, void *arg)
{
    (void)arg;
    const char *body;
    const ssize_t size = twill_http_read_all(request, &body);
    return size < 0 ? (int)size : twill_http_respond_text(request, 200, "%zd", size);
}

static void note_outcome(twill_http_request *request, const twill_http_outcome *outcome, void *arg)
{
    (void)request;
    struct h2_site *const site = arg;
    site->last_error = outcome->error;
    site->last_body_size = (size_t)outcome->body_size;
    twill_sem_release(&site->finished, 1);
}

static int serve(void *arg)
{
    const struct h2_site *const site = arg;
    return twill_http_serve(site->server, site->listener, site->tls);
}

void h2_site_start(struct h2_site *site, twill_http_server_options *options)
{
    static const struct {
        const char *pattern;
        twill_http_handler handler;
    } routes[] = {{"/hello", hello},        {"/echo", echo},     {"/fields", fields},
                  {"/bytes/{size}", bytes}, {"/gate", gate},     {"/stubborn", stubborn},
                  {"/endless", endless},    {"/broken", broken}, {"/count", count}};
    options->log = note_outcome;
    options->log_arg = site;
    CHECK_OK(twill_http_server_new(&site->server, options));
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
        CHECK_OK(twill_http_route(site->server, routes[i].pattern, routes[i].handler, site));
    CHECK_OK(twill_listen(&site->listener, "127.0.0.1:0"));
    CHECK_OK(twill_io_local_address(site->listener, site->address, sizeof site->address));
    site->fiber = must_spawn(serve, site);
}

int h2_site_outcome(struct h2_site *site)
{
    CHECK_OK(twill_sem_acquire(&site->finished, 1, TWILL_FOREVER));
    return site->last_error;
}

void h2_site_stop(struct h2_site *site)
{
    twill_http_stop(site->server, TWILL_FOREVER);
    CHECK_OK(must_join(site->fiber));
    twill_http_server_free(site->server);
}
