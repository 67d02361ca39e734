/* What the HTTP/1 server refuses, and how long it waits. Times are a simulation's. */
#include <string.h>
#include <sys/resource.h>

#include "lib/http/server/server.h"
#include "raw.h"

#define PUT HEAD_OF("PUT /echo")

static void check_took(twill_time began, int64_t seconds)
{
    CHECK_GE(twill_now() - began, seconds * TWILL_SEC - 500 * TWILL_MS);
    CHECK_LE(twill_now() - began, seconds * TWILL_SEC + 500 * TWILL_MS);
}

/* Says the text each second, until the server answers or closes. */
static void trickle(twill_io *io, const char *text)
{
    for (int i = 0; !raw_has_input(io, twill_after(TWILL_SEC)); i++) {
        CHECK_LE(i, 1000);
        raw_say(io, text);
    }
}

static void a_refusal_names_its_cause_and_ends_the_connection(void)
{
    static const struct {
        const char *request;
        int status;
        const char *cause;
    } cases[] = {
        {"\x16\x03\x01", 400, "TLS was sent"},
        {"PRI * HTTP/3.0\r\n", 505, "version"},
        {"GET /<script># HTTP/1.1\r\n", 400, "400 Bad Request: the target has a fragment\n"},
        {"GET / HTTP/1.1\r\n\r\n", 400, "Host is missing"},
        {ASK("CONNECT h:1"), 501, "CONNECT"},
        {PUT "A : b\r\n\r\n", 400, "space before its colon"},
        {PUT "A: b\r\n c\r\n\r\n", 400, "folded"},
        {PUT "Content-Length: 0\r\nContent-Length: 0\r\n\r\n", 400, "repeated"},
        {PUT "Content-Length: 5\r\n" CHUNKED "0\r\n\r\n", 400, "comes with"},
        {PUT "Transfer-Encoding: gzip, chunked\r\n\r\n", 501, "coding"},
        {PUT "Expect: more\r\n\r\n", 417, "Expect"},
        {PUT CHUNKED "1\nx\r\n0\r\n\r\n", 400, "does not end in CRLF"},
        {PUT CHUNKED "1\r\nxy\r\n0\r\n\r\n", 400, "does not end in CRLF"},
    };
    struct raw_site site;
    raw_start(&site, NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_set_detail(cases[i].request);
        twill_io *const io = raw_open(&site, cases[i].request);
        raw_say(io, ASK("GET /hello"));
        raw_hear_refusal(io, cases[i].status, cases[i].cause);
    }
    raw_finish(&site, NULL);
}

static void a_request_that_ends_early_is_refused(void)
{
    static const char *const starts[] = {"P", PUT, PUT "Content-Length: 2\r\n\r\nx",
                                         PUT "Content-Length: 5000\r\n\r\nx", PUT CHUNKED "0\r\n"};
    struct raw_site site;
    raw_start(&site, NULL);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        twill_io *const io = raw_open(&site, starts[i]);
        CHECK_OK(twill_shutdown(io, SHUT_WR, TWILL_FOREVER));
        raw_hear_refusal(io, 400, "before");
    }
    raw_finish(&site, NULL);
}

static twill_io *open_padded(const struct raw_site *site, const char *start, size_t padding,
                             const char *end)
{
    twill_io *const io = raw_open(site, start);
    raw_say_many(io, 'x', padding);
    raw_say(io, end);
    return io;
}

static void sizes_up_to_the_default_limits_pass_and_no_more(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    raw_hear_refusal(open_padded(&site, "GET /hello?", 16384 - 7, " HTTP/1.0\n\n"), 200, "hello");
    raw_hear_refusal(open_padded(&site, "GET /hello?", 16384 - 6, ""), 414, "target");
    raw_hear_refusal(open_padded(&site, "GET /hello HTTP/1.0\nCookie:", 65536 - 8, "\n\n"), 200,
                     "hello");
    raw_hear_refusal(open_padded(&site, "GET /hello HTTP/1.0\nCookie:", 65536 - 7, ""), 431,
                     "headers");
    raw_hear_refusal(open_padded(&site, PUT CHUNKED "0\r\nA:", 65536, ""), 431, "trailers");
    raw_hear_refusal(open_padded(&site, PUT CHUNKED "1;", 20000, ""), 400, "extensions");
    raw_hear_refusal(raw_open(&site, PUT "Content-Length: 16777217\r\n\r\n"), 413, "longer");
    raw_finish(&site, NULL);
}

static int count_body(twill_http_request *request, void *arg)
{
    (void)arg;
    const char *body;
    const ssize_t size = twill_http_read_all(request, &body);
    return size < 0 ? (int)size : twill_http_respond_text(request, 200, "%zd", size);
}

static void max_body_holds_for_chunks_and_a_route_can_have_its_own(void)
{
    struct raw_site site;
    raw_make(&site, TWILL_HTTP_SERVER_OPTIONS(.max_body = 3));
    CHECK_OK(twill_http_route_with(site.server, "/more", count_body, NULL,
                                   TWILL_HTTP_ROUTE_OPTIONS(.max_body = 4)));
    raw_serve(&site);
    twill_io *const io = raw_open(&site, PUT CHUNKED "3\r\nabc\r\n0\r\n\r\n");
    raw_hear_reply(io, 200, "abc");
    raw_say(io, HEAD_OF("PUT /more") CHUNKED "4\r\nabcd\r\n0\r\n\r\n");
    raw_hear_reply(io, 200, "4");
    raw_say(io, PUT CHUNKED "2\r\nab\r\n2\r\ncd\r\n");
    raw_hear_head(io, 413);
    raw_finish(&site, io);
}

static void a_client_past_max_connections_is_told_so(void)
{
    struct raw_site site;
    raw_start(&site, TWILL_HTTP_SERVER_OPTIONS(.max_connections = 1));
    twill_io *io = raw_open(&site, ASK("GET /hello"));
    raw_hear_reply(io, 200, "hello");
    raw_hear_refusal(raw_open(&site, ASK("GET /hello")), 503, "too many connections");
    twill_io *const silent = raw_open(&site, "");
    const twill_time began = twill_now();
    raw_hear_end(silent);
    check_took(began, 1);
    twill_close(silent);
    twill_close(io);
    CHECK_OK(twill_sleep(TWILL_SEC));
    io = raw_open(&site, ASK("GET /hello"));
    raw_hear_reply(io, 200, "hello");
    raw_finish(&site, io);
}

static void a_silent_or_idle_client_is_closed_without_a_word(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const silent = raw_open(&site, "");
    twill_io *const idle = raw_open(&site, ASK("GET /hello") "\r\n");
    const twill_time began = twill_now();
    raw_hear_reply(idle, 200, "hello");
    raw_hear_end(silent);
    check_took(began, 10);
    raw_hear_end(idle);
    check_took(began, 75);
    twill_close(silent);
    raw_finish(&site, idle);
}

static void empty_lines_cannot_keep_a_connection_open(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("GET /hello"));
    raw_hear_reply(io, 200, "hello");
    trickle(io, "\r\n");
    raw_hear_refusal(io, 400, "empty lines");
    raw_finish(&site, NULL);
}

static void a_head_that_trickles_in_gets_408(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, PUT);
    const twill_time began = twill_now();
    trickle(io, "A: b\r\n");
    check_took(began, 10);
    raw_hear_refusal(io, 408, "too slowly");
    raw_finish(&site, NULL);
}

static void a_body_may_be_slow_but_not_slower_than_min_rate(void)
{
    struct raw_site site;
    raw_start(&site, TWILL_HTTP_SERVER_OPTIONS(.min_rate = 4, .stall_timeout = 6 * TWILL_SEC));
    twill_io *io = raw_open(&site, PUT "Content-Length: 400\r\n\r\n");
    char expected[401] = "";
    for (int i = 0; i < 80; i++) {
        CHECK_OK(twill_sleep(TWILL_SEC));
        raw_say(io, "xxxxx");
    }
    raw_hear_reply(io, 200, memset(expected, 'x', 400));

    /* It loses 0.75 s each second, so with 7 bytes the time is up at 7.75 s. */
    raw_say(io, PUT "Content-Length: 400\r\n\r\n");
    twill_time began = twill_now();
    trickle(io, "x");
    check_took(began, 8);
    raw_hear_refusal(io, 408, "Timeout");

    io = raw_open(&site, PUT CHUNKED "1;");
    began = twill_now();
    trickle(io, "framing-earns-no-time");
    check_took(began, 6);
    raw_hear_refusal(io, 408, "Timeout");
    raw_finish(&site, NULL);
}

static void an_unread_body_that_never_comes_ends_the_connection(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, HEAD_OF("GET /hello") "Content-Length: 9\r\n\r\n");
    const twill_time began = twill_now();
    raw_hear_reply(io, 200, "hello");
    check_took(began, 0);
    raw_hear_end(io);
    check_took(began, 30);
    raw_finish(&site, io);
}

static void a_client_that_stops_reading_is_dropped(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("GET /bytes?n=999999999"));
    const struct raw_logged logged = raw_check_log(&site, 200, -ETIMEDOUT);
    CHECK_GE(logged.outcome.duration, 30 * TWILL_SEC);
    CHECK_LE(logged.outcome.duration, 61 * TWILL_SEC);
    CHECK_LE(raw_drain(io), 2 * logged.outcome.body_size);
    raw_finish(&site, io);
}

static void a_client_that_reads_slowly_but_steadily_gets_it_all(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, "GET /bytes?n=500000 HTTP/1.0\r\n\r\n");
    raw_hear_head(io, 200);
    char piece[2000];
    ssize_t total = 0;
    for (ssize_t count; (count = twill_read(io, piece, sizeof piece, TWILL_FOREVER)) > 0;
         total += count)
        CHECK_OK(twill_sleep(count * TWILL_MS));
    CHECK_EQ(total, 500000);
    raw_check_log(&site, 200, 0);
    raw_finish(&site, io);
}

static int sleep_a_minute(twill_http_request *request, void *arg)
{
    (void)request, (void)arg;
    return twill_sleep(60 * TWILL_SEC);
}

static void a_handler_past_its_timeout_gets_503_and_the_connection_goes_on(void)
{
    struct raw_site site;
    raw_make(&site, TWILL_HTTP_SERVER_OPTIONS(.handler_timeout = 2 * TWILL_SEC));
    CHECK_OK(twill_http_route_with(site.server, "/long", sleep_a_minute, NULL,
                                   TWILL_HTTP_ROUTE_OPTIONS(.handler_timeout = TWILL_FOREVER)));
    raw_serve(&site);
    twill_io *const io = raw_open(&site, ASK("GET /hold") ASK("GET /long"));
    const twill_time began = twill_now();
    raw_hear_reply(io, 503, "503 Service Unavailable\n");
    check_took(began, 2);
    raw_hear_reply(io, 204, "");
    check_took(began, 62);
    raw_finish(&site, io);
}

static void silent_clients_past_max_connections_do_not_silence_the_refusal(void)
{
    struct raw_site site;
    raw_start(&site, TWILL_HTTP_SERVER_OPTIONS(.max_connections = 1));
    twill_io *clients[1 + 64];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = raw_open(&site, "");
    twill_io *const io = raw_open(&site, "");
    raw_hear_reply(io, 503, "503 Service Unavailable: too many connections\n");
    raw_hear_end(io);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        twill_close(clients[i]);
    raw_finish(&site, io);
}

static void a_low_limit_on_descriptors_leaves_some_spare(void)
{
    struct rlimit limit;
    twill_http_server *server;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}));
    CHECK_OK(twill_http_server_new(&server, NULL));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    CHECK_EQ(server->options.max_connections, 32);
    CHECK_EQ(server->max_surplus, 8);
    twill_http_server_free(server);
}

static void a_refusal_is_logged_with_its_request_line_if_that_was_valid(void)
{
    static const struct {
        const char *request;
        int status;
        const char *logged, *version;
    } cases[] = {
        {"GET /a HTTP/1.1\r\n\r\n", 400, "GET /a", "HTTP/1.1"},
        {"PUT /b HTTP/1.0\r\nA : b\r\n\r\n", 400, "PUT /b", "HTTP/1.0"},
        {ASK("GET http://^/c"), 400, "GET /c", "HTTP/1.1"},
        {PUT "Expect: more\r\n\r\n", 417, "PUT /echo", "HTTP/1.1"},
        {PUT "A: 0123456789012345678901234567890123456789", 431, "PUT /echo", "HTTP/1.1"},
        {PUT, 408, "PUT /echo", "HTTP/1.1"},
        {"GET /d HTTP", 408, " ", ""},
        {ASK("GET /\x1b"), 400, " ", ""},
    };
    struct raw_site site;
    raw_start(&site, TWILL_HTTP_SERVER_OPTIONS(.max_headers = 40));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        twill_io *const io = raw_open(&site, cases[i].request);
        const struct raw_logged logged = raw_check_log(&site, cases[i].status, 0);
        CHECK_TEXT(logged.request, cases[i].logged);
        CHECK_TEXT(logged.version, cases[i].version);
        twill_close(io);
    }
    raw_finish(&site, NULL);
}

int main(void)
{
    const struct test tests[] = {
        REAL_AND_SIMULATED(a_refusal_names_its_cause_and_ends_the_connection),
        REAL_AND_SIMULATED(a_request_that_ends_early_is_refused),
        REAL_AND_SIMULATED(sizes_up_to_the_default_limits_pass_and_no_more),
        REAL_AND_SIMULATED(max_body_holds_for_chunks_and_a_route_can_have_its_own),
        SIMULATED_TEST(a_client_past_max_connections_is_told_so, 10),
        SIMULATED_TEST(a_silent_or_idle_client_is_closed_without_a_word, 10),
        SIMULATED_TEST(empty_lines_cannot_keep_a_connection_open, 10),
        SIMULATED_TEST(a_head_that_trickles_in_gets_408, 10),
        SIMULATED_TEST(a_body_may_be_slow_but_not_slower_than_min_rate, 10),
        SIMULATED_TEST(an_unread_body_that_never_comes_ends_the_connection, 10),
        SIMULATED_TEST(a_client_that_stops_reading_is_dropped, 10),
        SIMULATED_TEST(a_client_that_reads_slowly_but_steadily_gets_it_all, 10),
        SIMULATED_TEST(a_handler_past_its_timeout_gets_503_and_the_connection_goes_on, 10),
        SIMULATED_TEST(silent_clients_past_max_connections_do_not_silence_the_refusal, 2),
        TEST(a_low_limit_on_descriptors_leaves_some_spare),
        SIMULATED_TEST(a_refusal_is_logged_with_its_request_line_if_that_was_valid, 3),
    };
    return RUN_TESTS(tests);
}
