/* The client: against a server that sends raw frames, and against ours. */
#include <stdio.h>
#include <string.h>

#include "../../tls/certificates.h"
#include "h2_site.h"
#include "peer.h"
#include "support/fibers.h"

enum { END = NGHTTP2_FLAG_END_STREAM, SEEDS = 20, URL_SIZE = 200, FIRST_WINDOW = 65535 };

static twill_http_client *client;
static char origin[TWILL_ADDRESS_SIZE + 8];
static struct h2_site site;
static twill_io *listener;

static void make_client(const char *scheme, const char *address, twill_http_client_options *options)
{
    options->http2 = TWILL_HTTP2_PRIOR_KNOWLEDGE;
    CHECK_OK(twill_http_client_new(&client, options));
    snprintf(origin, sizeof origin, "%s://%s", scheme, address);
}

static const char *url_of(char url[static URL_SIZE], const char *path)
{
    snprintf(url, URL_SIZE, "%s%s", origin, path);
    return url;
}

/* One request, on a fiber of its own. */
struct call {
    const char *path;
    size_t body_size;
    size_t part_size; /* if it is an upload */
    int64_t timeout;
    twill_fiber *fiber;
    twill_http_response *response;
    const char *body;
    char why[200];
};

static int upload_in_parts(struct call *call, const char *url)
{
    twill_http_upload *upload;
    int error = twill_http_upload_begin(client, &upload, url, NULL, TWILL_HTTP_UNKNOWN_LENGTH,
                                        TWILL_FOREVER);
    CHECK_OK(error);
    for (size_t at = 0; !error && at < call->body_size; at += call->part_size)
        error = twill_http_upload_write(upload, h2_site_pattern() + at, call->part_size);
    return twill_http_upload_finish(upload, &call->response,
                                    (const twill_http_field[]){{"sum", "7"}, {NULL, NULL}});
}

/* Returns the length of the response's body. */
static int run_call(void *arg)
{
    struct call *const call = arg;
    char url[URL_SIZE];
    const twill_http_fetch_options *const options =
        TWILL_HTTP_FETCH_OPTIONS(.body = call->body_size ? h2_site_pattern() : NULL,
                                 .body_size = call->body_size, .why = call->why,
                                 .why_size = sizeof call->why);
    (void)url_of(url, call->path ? call->path : "/");
    const int error = call->part_size ? upload_in_parts(call, url)
                                      : twill_http_fetch(client, &call->response, url, options,
                                                         call->timeout ? twill_after(call->timeout)
                                                                       : TWILL_FOREVER);
    return error ? error : (int)twill_http_response_read_all(call->response, &call->body);
}

static void start_call(struct call *call)
{
    call->fiber = must_spawn(run_call, call);
}

static void expect_result(struct call *call, int result)
{
    CHECK_EQ(must_join(call->fiber), result);
    twill_http_response_free(call->response);
}

/* Starts the call, and returns the server's end once the request's head has come. */
static struct peer *start_raw(struct call *call, uint32_t max_streams)
{
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_listen(&listener, "127.0.0.1:0"));
    CHECK_OK(twill_io_local_address(listener, address, sizeof address));
    make_client("http", address,
                TWILL_HTTP_CLIENT_OPTIONS(.max_headers = 1000, .max_per_origin = 1));
    start_call(call);
    struct peer *const peer =
        peer_accept(listener, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams);
    peer_expect(peer, NGHTTP2_HEADERS, 1);
    return peer;
}

static void stop_raw(struct peer *peer)
{
    twill_http_client_free(client);
    peer_close(peer);
    twill_close(listener);
}

static void answer(struct peer *peer, int32_t id)
{
    peer_fields(peer, 0, id, PEER_FIELDS(":status", "200"));
    peer_frame(peer, NGHTTP2_DATA, END, id, "yes", 3);
}

static void interim_responses_are_skipped_and_trailers_kept(void)
{
    struct call call = {.path = "/a?b"};
    struct peer *const peer = start_raw(&call, 10);
    CHECK_CONTAINS(peer->fields, ":path: /a?b\n");
    peer_fields(peer, 0, 1, PEER_FIELDS(":status", "103", "link", "early"));
    peer_fields(peer, 0, 1, PEER_FIELDS(":status", "201", "x", "1"));
    peer_frame(peer, NGHTTP2_DATA, 0, 1, "body", 4);
    peer_fields(peer, END, 1, PEER_FIELDS("sum", "42"));
    CHECK_EQ(must_join(call.fiber), 4);
    CHECK_EQ(twill_http_response_status(call.response), 201);
    CHECK_TEXT(twill_http_response_version(call.response), "HTTP/2");
    CHECK_TEXT(twill_http_response_header(call.response, "x"), "1");
    CHECK(!twill_http_response_header(call.response, "link"));
    CHECK_TEXT(twill_http_response_trailers(call.response)->value, "42");
    twill_http_response_free(call.response);
    stop_raw(peer);
}

static void a_deadline_or_a_cancel_resets_only_its_stream(void)
{
    struct call patient = {0};
    struct call hasty = {.timeout = TWILL_SEC};
    struct call cancelled = {0};
    struct peer *const peer = start_raw(&patient, 10);
    start_call(&hasty);
    peer_expect(peer, NGHTTP2_HEADERS, 3);
    peer_expect_reset(peer, 3, NGHTTP2_CANCEL);
    expect_result(&hasty, -ETIMEDOUT);
    start_call(&cancelled);
    peer_expect(peer, NGHTTP2_HEADERS, 5);
    twill_cancel(cancelled.fiber);
    peer_expect_reset(peer, 5, NGHTTP2_CANCEL);
    expect_result(&cancelled, -ECANCELED);
    answer(peer, 1);
    expect_result(&patient, 3);
    stop_raw(peer);
}

static void a_request_past_the_servers_limit_waits(void)
{
    struct call first = {0};
    struct call second = {0};
    struct peer *const peer = start_raw(&first, 1);
    start_call(&second);
    CHECK_OK(twill_sleep(TWILL_SEC));
    peer_frame(peer, NGHTTP2_PING, 0, 0, "12345678", 8);
    peer_expect(peer, NGHTTP2_PING, 0);
    answer(peer, 1);
    peer_expect(peer, NGHTTP2_HEADERS, 3);
    answer(peer, 3);
    expect_result(&first, 3);
    expect_result(&second, 3);
    stop_raw(peer);
}

static void a_post_that_was_refused_is_sent_again(void)
{
    struct call call = {.body_size = 5};
    struct peer *const peer = start_raw(&call, 10);
    peer_expect(peer, NGHTTP2_DATA, 1);
    peer_number(peer, NGHTTP2_RST_STREAM, 1, NGHTTP2_REFUSED_STREAM);
    peer_expect(peer, NGHTTP2_HEADERS, 3);
    peer_frame(peer, NGHTTP2_GOAWAY, 0, 0, "\0\0\0\1\0\0\0", 8);
    struct peer *const next = peer_accept(listener, 0, 0);
    peer_expect(next, NGHTTP2_HEADERS, 1);
    peer_expect(next, NGHTTP2_DATA, 1);
    CHECK_EQ(next->size, 5);
    answer(next, 1);
    expect_result(&call, 3);
    peer_close(next);
    stop_raw(peer);
}

/* Checks that so many bytes of the pattern come, from that offset. */
static void expect_pattern(struct peer *peer, int32_t id, size_t at, size_t size)
{
    for (const size_t end = at + size; at < end; at += peer->size) {
        peer_expect(peer, NGHTTP2_DATA, id);
        CHECK_OK(memcmp(peer->payload, h2_site_pattern() + at, peer->size));
    }
}

static void an_upload_starts_over_if_it_is_refused_midway_or_at_its_end(void)
{
    struct call call = {.body_size = 90000, .part_size = 10000};
    struct peer *const peer = start_raw(&call, 10);
    expect_pattern(peer, 1, 0, FIRST_WINDOW);
    peer_frame(peer, NGHTTP2_GOAWAY, 0, 0, "\0\0\0\0\0\0\0", 8);
    struct peer *const next = peer_accept(listener, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 99999);
    peer_number(next, NGHTTP2_WINDOW_UPDATE, 0, 1 << 20);
    peer_expect(next, NGHTTP2_HEADERS, 1);
    expect_pattern(next, 1, 0, 90000);
    peer_expect(next, NGHTTP2_HEADERS, 1);
    peer_number(next, NGHTTP2_RST_STREAM, 1, NGHTTP2_REFUSED_STREAM);
    struct peer *const last = peer_accept(listener, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 99999);
    peer_number(last, NGHTTP2_WINDOW_UPDATE, 0, 1 << 20);
    peer_expect(last, NGHTTP2_HEADERS, 1);
    expect_pattern(last, 1, 0, 90000);
    peer_expect(last, NGHTTP2_HEADERS, 1);
    CHECK_TEXT(last->fields, "sum: 7\n");
    answer(last, 1);
    expect_result(&call, 3);
    peer_close(next);
    peer_close(last);
    stop_raw(peer);
}

static void an_upload_that_was_given_more_window_is_not_kept(void)
{
    struct call call = {.body_size = 90000, .part_size = 10000};
    struct peer *const peer = start_raw(&call, 10);
    peer_number(peer, NGHTTP2_WINDOW_UPDATE, 0, 1 << 20);
    peer_number(peer, NGHTTP2_WINDOW_UPDATE, 1, 1 << 20);
    expect_pattern(peer, 1, 0, 90000);
    peer_expect(peer, NGHTTP2_HEADERS, 1);
    peer_number(peer, NGHTTP2_RST_STREAM, 1, NGHTTP2_REFUSED_STREAM);
    expect_result(&call, -ECONNRESET);
    stop_raw(peer);
}

static void a_server_that_refuses_everything_is_soon_given_up(void)
{
    struct call call = {0};
    struct peer *peer = start_raw(&call, 10);
    peer_number(peer, NGHTTP2_RST_STREAM, 1, NGHTTP2_REFUSED_STREAM);
    peer_expect(peer, NGHTTP2_HEADERS, 3);
    peer_number(peer, NGHTTP2_RST_STREAM, 3, NGHTTP2_REFUSED_STREAM);
    for (int i = 0; i < 3; i++) {
        struct peer *const next = peer_accept(listener, 0, 0);
        peer_close(peer);
        peer_expect(peer = next, NGHTTP2_HEADERS, 1);
        peer_number(peer, NGHTTP2_RST_STREAM, 1, NGHTTP2_REFUSED_STREAM);
    }
    expect_result(&call, -ECONNRESET);
    CHECK_CONTAINS(call.why, "refused the stream");
    stop_raw(peer);
}

static void a_post_that_may_have_run_is_not(void)
{
    struct call call = {.body_size = 5};
    struct peer *const peer = start_raw(&call, 10);
    peer_number(peer, NGHTTP2_RST_STREAM, 1, NGHTTP2_INTERNAL_ERROR);
    expect_result(&call, -ECONNRESET);
    CHECK_CONTAINS(call.why, "reset the stream");
    stop_raw(peer);
}

static void bad_responses_fail_alone(void)
{
    struct call call = {0};
    struct peer *const peer = start_raw(&call, 10);
    char large[1100] = "";
    memset(large, 'x', sizeof large - 1);
    peer_fields(peer, 0, 1, PEER_FIELDS(":status", "200", "large", large));
    expect_result(&call, -EBADMSG);
    CHECK_CONTAINS(call.why, "too large");
    peer_expect_reset(peer, 1, NGHTTP2_CANCEL);

    start_call(&call);
    peer_expect(peer, NGHTTP2_HEADERS, 3);
    for (int i = 0; i < 40; i++)
        peer_fields(peer, 0, 3, PEER_FIELDS(":status", "102"));
    expect_result(&call, -EBADMSG);
    peer_expect_reset(peer, 3, NGHTTP2_CANCEL);

    start_call(&call);
    peer_expect(peer, NGHTTP2_HEADERS, 5);
    peer_fields(peer, 0, 5, PEER_FIELDS(":status", "200", "content-length", "9"));
    peer_frame(peer, NGHTTP2_DATA, END, 5, "short", 5);
    expect_result(&call, -EBADMSG);
    peer_expect_reset(peer, 5, NGHTTP2_PROTOCOL_ERROR);

    start_call(&call);
    peer_expect(peer, NGHTTP2_HEADERS, 7);
    peer_fields(peer, 0, 7, PEER_FIELDS(":status", "200"));
    peer_number(peer, NGHTTP2_RST_STREAM, 7, NGHTTP2_NO_ERROR);
    expect_result(&call, -EBADMSG);
    stop_raw(peer);
}

static void an_early_refusal_ends_an_upload_that_has_no_window(void)
{
    struct call call = {.body_size = 100000};
    struct peer *const peer = start_raw(&call, 10);
    peer_fields(peer, END, 1, PEER_FIELDS(":status", "413"));
    CHECK_OK(must_join(call.fiber));
    CHECK_EQ(twill_http_response_status(call.response), 413);
    twill_http_response_free(call.response);
    stop_raw(peer);
}

static void start_site(twill_tls_config *tls)
{
    memset(&site, 0, sizeof site);
    site.tls = tls;
    h2_site_start(&site, TWILL_HTTP_SERVER_OPTIONS(.max_streams = 8));
    make_client(tls ? "https" : "http", site.address,
                TWILL_HTTP_CLIENT_OPTIONS(.trust_file = tls ? "ca.pem" : NULL));
}

static void stop_site(void)
{
    twill_http_client_free(client);
    h2_site_stop(&site);
}

static void an_upload_carries_its_trailers(void)
{
    start_site(NULL);
    char url[URL_SIZE];
    twill_http_upload *upload;
    CHECK_OK(twill_http_upload_begin(client, &upload, url_of(url, "/echo"), NULL,
                                     TWILL_HTTP_UNKNOWN_LENGTH, TWILL_FOREVER));
    for (size_t at = 0; at < 500000; at += 50000)
        CHECK_OK(twill_http_upload_write(upload, h2_site_pattern() + at, 50000));
    twill_http_response *response;
    CHECK_OK(twill_http_upload_finish(upload, &response,
                                      (const twill_http_field[]){{"Sum", "7"}, {NULL, NULL}}));
    const char *body;
    CHECK_EQ(twill_http_response_read_all(response, &body), 500000);
    CHECK_OK(memcmp(body, h2_site_pattern(), 500000));
    CHECK_TEXT(twill_http_response_trailers(response)->name, "sum");
    twill_http_response_free(response);
    stop_site();
}

static void an_unread_response_stalls_no_other(void)
{
    start_site(NULL);
    char url[URL_SIZE];
    twill_http_response *unread;
    CHECK_OK(twill_http_fetch(client, &unread, url_of(url, "/bytes/900000"), NULL, TWILL_FOREVER));
    struct call call = {.path = "/bytes/900000"};
    start_call(&call);
    expect_result(&call, 900000);
    CHECK_OK(h2_site_outcome(&site));
    twill_http_response_free(unread);
    CHECK_EQ(h2_site_outcome(&site), -ECANCELED);
    stop_site();
}

static struct {
    size_t fibers, rounds, largest;
    bool may_fail;
} load;

/* Whatever comes back whole must be right. One call in five is cancelled at some point. */
static int make_calls(void *arg)
{
    size_t state = *(const size_t *)arg;
    for (size_t round = 0; round < load.rounds; round++) {
        state = (state * 1103515245 + 12345) % 2147483647;
        const size_t size = 1 + state / 7 % (state % 7 == 0 ? load.largest : 3000);
        char path[32];
        snprintf(path, sizeof path, state % 2 ? "/echo" : "/bytes/%zu", size);
        struct call call = {.path = path, .body_size = state % 2 ? size : 0};
        start_call(&call);
        const bool cancels = state % 5 == 0;
        for (size_t i = 0; cancels && i < state % 23; i++)
            (void)twill_yield();
        if (cancels)
            twill_cancel(call.fiber);
        const int result = must_join(call.fiber);
        if (result < 0 && !load.may_fail && !(cancels && result == -ECANCELED))
            FAIL("%s: %d, %s", path, result, call.why);
        if (result >= 0) {
            CHECK_EQ(result, size);
            CHECK_OK(memcmp(call.body, h2_site_pattern(), size));
        }
        twill_http_response_free(call.response);
    }
    return 0;
}

static void run_load(twill_tls_config *tls)
{
    start_site(tls);
    size_t seeds[32];
    twill_fiber *fibers[32];
    for (size_t i = 0; i < load.fibers; i++) {
        seeds[i] = i * 7919;
        fibers[i] = must_spawn(make_calls, &seeds[i]);
    }
    for (size_t i = 0; i < load.fibers; i++)
        CHECK_OK(must_join(fibers[i]));
    stop_site();
}

static void set_load(size_t fibers, size_t rounds, size_t largest, bool may_fail)
{
    load.fibers = fibers, load.rounds = rounds, load.largest = largest, load.may_fail = may_fail;
}

static void many_calls_share_connections(void)
{
    set_load(24, 40, 1 << 20, false);
    run_load(NULL);
}

static void many_calls_share_connections_with_tls(void)
{
    twill_tls_config *tls;
    CHECK_OK(twill_tls_config_new(
        &tls, TWILL_TLS_OPTIONS(.certificate_file = "good.pem", .protocols = "h2"), NULL, 0));
    set_load(24, 20, 1 << 20, false);
    run_load(tls);
    twill_tls_config_free(tls);
}

static void calls_succeed_in_any_order_of_events(void)
{
    set_load(10, 4, 200000, false);
    run_load(NULL);
}

static int run_plain_load(void *unused)
{
    (void)unused;
    run_load(NULL);
    return 0;
}

static void a_network_that_resets_corrupts_and_leaks_nothing(void)
{
    set_load(10, 4, 200000, true);
    CHECK_OK(twill_explore(
        run_plain_load, NULL,
        TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(100), .forbid_leaks = 1, .reset_percent = 70)));
}

static void an_idle_connection_outlives_its_runtime(void)
{
    start_site(NULL);
    for (int i = 0; i < 2; i++) {
        twill_runtime *const runtime = must_start_runtime(1);
        struct call call = {.path = "/hello"};
        call.fiber = must_spawn_on(runtime, run_call, &call);
        expect_result(&call, 6);
        CHECK_OK(twill_runtime_drain(runtime, TWILL_FOREVER));
        CHECK_OK(twill_runtime_free(runtime));
    }
    stop_site();
}

int main(void)
{
    const struct test tests[] = {
        EXPLORED_TEST(interim_responses_are_skipped_and_trailers_kept, SEEDS),
        EXPLORED_TEST(a_deadline_or_a_cancel_resets_only_its_stream, SEEDS),
        EXPLORED_TEST(a_request_past_the_servers_limit_waits, SEEDS),
        EXPLORED_TEST(a_post_that_was_refused_is_sent_again, SEEDS),
        EXPLORED_TEST(an_upload_starts_over_if_it_is_refused_midway_or_at_its_end, SEEDS),
        EXPLORED_TEST(an_upload_that_was_given_more_window_is_not_kept, SEEDS),
        EXPLORED_TEST(a_server_that_refuses_everything_is_soon_given_up, SEEDS),
        EXPLORED_TEST(a_post_that_may_have_run_is_not, SEEDS),
        EXPLORED_TEST(bad_responses_fail_alone, SEEDS),
        EXPLORED_TEST(an_early_refusal_ends_an_upload_that_has_no_window, SEEDS),
        EXPLORED_TEST(an_upload_carries_its_trailers, SEEDS),
        EXPLORED_TEST(an_unread_response_stalls_no_other, SEEDS),
        EXPLORED_TEST(calls_succeed_in_any_order_of_events, 100),
        TEST(a_network_that_resets_corrupts_and_leaks_nothing),
        FIBER_TEST(many_calls_share_connections, 1),
        FIBER_TEST(many_calls_share_connections, 4),
        FIBER_TEST(many_calls_share_connections_with_tls, 4),
        FIBER_TEST(an_idle_connection_outlives_its_runtime, 1),
    };
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
