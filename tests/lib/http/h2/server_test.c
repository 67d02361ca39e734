/* The server, against a client that sends raw frames. Time is simulated. */
#include <string.h>

#include "h2_site.h"
#include "peer.h"
#include "support/fibers.h"

enum { END = NGHTTP2_FLAG_END_STREAM, SEEDS = 20, FIRST_WINDOW = 65535 };

static struct h2_site site;
static struct peer *peer;

static void start_with(twill_http_server_options *options, uint16_t setting, uint32_t value)
{
    memset(&site, 0, sizeof site);
    h2_site_start(&site, options);
    peer = peer_connect(site.address, setting, value);
}

static void start(void)
{
    start_with(TWILL_HTTP_SERVER_OPTIONS(), 0, 0);
}

static void stop(void)
{
    peer_close(peer);
    h2_site_stop(&site);
}

static void send_pattern(int32_t id, size_t size)
{
    for (size_t n; size > 0; size -= n) {
        n = size < PEER_MAX_FRAME ? size : PEER_MAX_FRAME;
        peer_frame(peer, NGHTTP2_DATA, 0, id, h2_site_pattern(), n);
    }
}

static void await_gate(size_t count)
{
    CHECK_OK(twill_sem_acquire(&site.entered, count, TWILL_FOREVER));
}

static void expect_refusal(int32_t id, const char *status, const char *why)
{
    peer_expect_status(peer, id, status);
    peer_expect(peer, NGHTTP2_DATA, id);
    CHECK_CONTAINS((const char *)peer->payload, why);
}

static void expect_goaway(uint32_t last_id)
{
    peer_expect(peer, NGHTTP2_GOAWAY, 0);
    CHECK_EQ(peer_word(peer, 0), last_id);
    CHECK_EQ(peer_word(peer, 4), NGHTTP2_NO_ERROR);
}

static void expect_nothing_more(void)
{
    peer_frame(peer, NGHTTP2_PING, 0, 0, "12345678", 8);
    peer_expect(peer, NGHTTP2_PING, 0);
}

static void check_seconds_since(twill_time began, int64_t seconds)
{
    CHECK_EQ((twill_now() - began + TWILL_SEC / 2) / TWILL_SEC, seconds);
}

static void a_handler_sees_what_it_would_in_http_1(void)
{
    start();
    peer_request(peer, END, 1, "GET", "/fields",
                 PEER_FIELDS("cookie", "a=1", "x", " padded ", "cookie", "b=2"));
    peer_expect_answer(peer, 1, "HTTP/2 site:8000 0|cookie=a=1; b=2|x=padded|host=site:8000");
    peer_fields(peer, END, 3,
                PEER_FIELDS(":method", "GET", ":scheme", "http", ":path", "/fields", "host", "h"));
    peer_expect_answer(peer, 3, "HTTP/2 h 0|host=h");
    peer_request(peer, END, 5, "HEAD", "/hello", NULL);
    peer_expect_status(peer, 5, "200");
    CHECK_CONTAINS(peer->fields, "content-length: 6\n");
    CHECK_CONTAINS(peer->fields, " GMT\n");
    CHECK(peer->flags & END);
    stop();
}

static void an_echo_flows_before_the_request_ends_and_has_trailers(void)
{
    start();
    peer_request(peer, 0, 1, "POST", "/echo", PEER_FIELDS("expect", "100-continue"));
    peer_expect_status(peer, 1, "100");
    peer_frame(peer, NGHTTP2_DATA, 0, 1, "ping", 4);
    peer_expect_status(peer, 1, "200");
    for (size_t got = 0; got < 4; got += peer->size)
        peer_expect(peer, NGHTTP2_DATA, 1);
    peer_fields(peer, END, 1, PEER_FIELDS("sum", "42"));
    do
        CHECK_NE(peer_read(peer), PEER_ENDED);
    while (peer->type != NGHTTP2_HEADERS);
    CHECK_TEXT(peer->fields, "sum: 42\n");
    CHECK(peer->flags & END);
    stop();
}

static void bad_requests_are_refused_and_the_connection_goes_on(void)
{
    start_with(TWILL_HTTP_SERVER_OPTIONS(.max_target = 100, .max_headers = 1000), 0, 0);
    char text[1200] = "/";
    memset(text + 1, 'x', sizeof text - 2);
    peer_get(peer, 1, text);
    expect_refusal(1, "414", "target");
    peer_request(peer, END, 3, "GET", "/hello", PEER_FIELDS("big", text));
    expect_refusal(3, "431", "headers");
    peer_fields(peer, END, 5, PEER_FIELDS(":method", "CONNECT", ":authority", "site:1"));
    expect_refusal(5, "501", "CONNECT");
    peer_request(peer, END, 7, "GET", "/hello", PEER_FIELDS("host", "other"));
    expect_refusal(7, "400", "Host");
    peer_request(peer, END, 9, "GET", "/hello", PEER_FIELDS("expect", "more"));
    expect_refusal(9, "417", "Expect");
    peer_fields(peer, END, 11,
                PEER_FIELDS(":method", "GET", ":scheme", "x", ":authority", "a", ":path", "y"));
    expect_refusal(11, "400", ":path");
    peer_request(peer, 0, 13, "POST", "/count", NULL);
    peer_fields(peer, END, 13, PEER_FIELDS("big", text));
    expect_refusal(13, "431", "trailers");
    peer_request(peer, END, 15, "GET", "/hello", PEER_FIELDS("x", "a\r\nb"));
    peer_expect_reset(peer, 15, NGHTTP2_PROTOCOL_ERROR);
    peer_request(peer, 0, 17, "POST", "/count", PEER_FIELDS("content-length", "5"));
    peer_frame(peer, NGHTTP2_DATA, END, 17, "1234", 4);
    peer_expect_reset(peer, 17, NGHTTP2_PROTOCOL_ERROR);
    peer_get(peer, 19, "/hello");
    peer_expect_answer(peer, 19, "hello\n");
    stop();
}

static void streams_past_the_limit_are_refused(void)
{
    start_with(TWILL_HTTP_SERVER_OPTIONS(.max_streams = 1), 0, 0);
    peer_get(peer, 1, "/gate");
    peer_get(peer, 3, "/hello");
    peer_expect_reset(peer, 3, NGHTTP2_REFUSED_STREAM);
    stop();
}

static void a_reset_tells_a_broken_response_from_an_unread_body(void)
{
    start();
    peer_get(peer, 1, "/broken");
    peer_expect_status(peer, 1, "200");
    peer_expect(peer, NGHTTP2_DATA, 1);
    CHECK_EQ(peer->flags, 0);
    peer_expect_reset(peer, 1, NGHTTP2_INTERNAL_ERROR);
    peer_request(peer, 0, 3, "POST", "/hello", PEER_FIELDS("expect", "100-continue"));
    peer_expect_answer(peer, 3, "hello\n");
    peer_expect_reset(peer, 3, NGHTTP2_NO_ERROR);
    /* After a refusal the reset is a moment late. */
    peer_request(peer, 0, 5, "POST", "/missing", NULL);
    expect_refusal(5, "404", "Not Found");
    expect_nothing_more();
    peer_expect_reset(peer, 5, NGHTTP2_NO_ERROR);
    stop();
}

static void begin_unwanted_upload(int32_t id)
{
    peer_request(peer, 0, id, "POST", "/hello", PEER_FIELDS("content-length", "163840"));
    peer_expect_status(peer, id, "200");
    CHECK(!strstr(peer->fields, "content-length"));
    peer_expect(peer, NGHTTP2_DATA, id);
    CHECK_TEXT((const char *)peer->payload, "hello\n");
    CHECK_EQ(peer->flags, 0);
}

static void expect_bare_end(int32_t id)
{
    peer_expect(peer, NGHTTP2_DATA, id);
    CHECK_EQ(peer->size, 0);
    CHECK_EQ(peer->flags, END);
}

static void an_early_success_ends_when_the_upload_does(void)
{
    start();
    begin_unwanted_upload(1);
    for (int i = 0; i < 10; i++) {
        send_pattern(1, PEER_MAX_FRAME);
        CHECK_OK(twill_sleep(300 * TWILL_MS));
    }
    expect_nothing_more();
    peer_frame(peer, NGHTTP2_DATA, END, 1, "", 0);
    expect_bare_end(1);
    expect_nothing_more();
    stop();
}

static void an_unwanted_upload_is_reset_when_it_pauses_or_drags_on(void)
{
    start();
    twill_time began = twill_now();
    begin_unwanted_upload(1);
    expect_bare_end(1);
    peer_expect_reset(peer, 1, NGHTTP2_NO_ERROR);
    check_seconds_since(began, 1);

    began = twill_now();
    begin_unwanted_upload(3);
    for (int i = 0; i < 8; i++) {
        CHECK_OK(twill_sleep(600 * TWILL_MS));
        send_pattern(3, 1);
    }
    expect_bare_end(3);
    peer_expect_reset(peer, 3, NGHTTP2_NO_ERROR);
    check_seconds_since(began, 5);
    stop();
}

static void a_reset_or_a_lost_connection_cancels_the_handler(void)
{
    start();
    peer_get(peer, 1, "/gate");
    peer_get(peer, 3, "/gate");
    await_gate(2);
    peer_number(peer, NGHTTP2_RST_STREAM, 1, NGHTTP2_CANCEL);
    CHECK_EQ(h2_site_outcome(&site), -ECANCELED);
    expect_nothing_more();
    CHECK_EQ(site.at_gate, 1);
    peer_close(peer);
    CHECK_EQ(h2_site_outcome(&site), -ECANCELED);
    h2_site_stop(&site);
}

static void an_unread_body_gets_no_window_and_stalls_no_other(void)
{
    start();
    peer_request(peer, 0, 1, "POST", "/gate", NULL);
    send_pattern(1, FIRST_WINDOW);
    peer_request(peer, 0, 3, "POST", "/count", NULL);
    size_t window = FIRST_WINDOW;
    size_t largest = 0;
    for (size_t sent = 0; sent < 1 << 20;) {
        send_pattern(3, window);
        sent += window;
        do {
            CHECK_NE(peer_read(peer), PEER_ENDED);
            CHECK_NE(peer->id, 1);
        } while (peer->id != 3);
        CHECK_EQ(peer->type, NGHTTP2_WINDOW_UPDATE);
        window = peer_word(peer, 0);
        largest = window > largest ? window : largest;
    }
    CHECK_GE(largest, 2 * FIRST_WINDOW);
    peer_frame(peer, NGHTTP2_DATA, END, 3, "", 0);
    peer_expect_status(peer, 3, "200");
    peer_expect(peer, NGHTTP2_DATA, 3);
    send_pattern(1, 1);
    peer_expect_reset(peer, 1, NGHTTP2_FLOW_CONTROL_ERROR);
    stop();
}

static void cancelled_handlers_keep_their_places_until_they_return(void)
{
    start_with(TWILL_HTTP_SERVER_OPTIONS(.max_streams = 3), 0, 0);
    int32_t id = 1;
    for (int i = 0; i < 200; i++, id += 2) {
        peer_get(peer, id, "/stubborn");
        if (i < 3)
            await_gate(1);
        expect_nothing_more();
        peer_number(peer, NGHTTP2_RST_STREAM, id, NGHTTP2_CANCEL);
    }
    peer_get(peer, id, "/hello");
    expect_nothing_more();
    CHECK_EQ(site.at_gate, 3);
    twill_sem_release(&site.gate, 3);
    peer_expect_answer(peer, id, "hello\n");
    stop();
}

/* Returns how many frames the server took before it stopped reading, or closed. */
static int flood(uint8_t type, int32_t id, const void *payload, size_t size)
{
    int count = 0;
    while (count < 200000 &&
           peer_try_frame(peer, type, 0, id, payload, size, twill_after(TWILL_SEC)))
        count++;
    return count;
}

static void a_flood_that_is_not_read_back_is_soon_not_read(void)
{
    start();
    CHECK_LE(flood(NGHTTP2_PING, 0, "12345678", 8), 100000);
    peer_close(peer);
    peer = peer_connect(site.address, 0, 0);
    CHECK_LE(flood(NGHTTP2_SETTINGS, 0, "", 0), 100000);
    peer_close(peer);
    peer = peer_connect(site.address, 0, 0);
    peer_frame(peer, NGHTTP2_HEADERS, 0, 1, "\x82", 1);
    CHECK_LE(flood(NGHTTP2_CONTINUATION, 1, "", 0), 100000);
    stop();
}

/* nghttp2 itself puts no limit on the resets that it queues. */
static void a_client_that_reads_no_resets_is_not_read_and_then_dropped(void)
{
    start();
    const twill_time began = twill_now();
    int32_t id = 1;
    while (peer_try_frame(peer, NGHTTP2_HEADERS, END | NGHTTP2_FLAG_END_HEADERS, id, "\x82", 1,
                          TWILL_FOREVER))
        CHECK_LE(id += 2, 200000);
    CHECK_GE(twill_now() - began, 30 * TWILL_SEC);
    stop();
}

static void a_block_that_expands_without_bound_ends_the_connection(void)
{
    start();
    char value[3000] = "";
    memset(value, 'v', sizeof value - 1);
    peer_request(peer, END, 1, "GET", "/hello", PEER_FIELDS("big", value));
    peer_expect_answer(peer, 1, "hello\n");
    char references[1000];
    memset(references, 0x80 | 62, sizeof references);
    peer_frame(peer, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 3, references, sizeof references);
    peer_expect(peer, NGHTTP2_GOAWAY, 0);
    CHECK_EQ(peer_word(peer, 4), NGHTTP2_ENHANCE_YOUR_CALM);
    stop();
}

static void a_header_block_that_never_ends_times_out(void)
{
    start();
    peer_get(peer, 1, "/gate");
    const twill_time began = twill_now();
    peer_frame(peer, NGHTTP2_HEADERS, 0, 3, "\x82", 1);
    CHECK_OK(twill_sleep(6 * TWILL_SEC));
    peer_frame(peer, NGHTTP2_CONTINUATION, 0, 3, "\x86", 1);
    peer_expect(peer, NGHTTP2_GOAWAY, 0);
    check_seconds_since(began, 10);
    CHECK_EQ(h2_site_outcome(&site), -ECANCELED);
    stop();
}

static void idleness_counts_from_the_last_request_whatever_the_pings(void)
{
    start();
    peer_get(peer, 1, "/gate");
    CHECK_OK(twill_sleep(200 * TWILL_SEC));
    twill_sem_release(&site.gate, 1);
    peer_expect_answer(peer, 1, "passed");
    const twill_time began = twill_now();
    CHECK_OK(twill_sleep(50 * TWILL_SEC));
    expect_nothing_more();
    expect_goaway(1);
    check_seconds_since(began, 75);
    peer_expect(peer, PEER_ENDED, 0);
    stop();
}

static void a_body_that_trickles_gets_408(void)
{
    start();
    const twill_time began = twill_now();
    peer_request(peer, 0, 1, "POST", "/count", NULL);
    CHECK_OK(twill_sleep(20 * TWILL_SEC));
    send_pattern(1, 512);
    peer_expect_status(peer, 1, "408");
    check_seconds_since(began, 32);
    stop();
}

static void a_stream_with_no_window_times_out_alone(void)
{
    start_with(TWILL_HTTP_SERVER_OPTIONS(), NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 10);
    const twill_time began = twill_now();
    peer_get(peer, 1, "/bytes/11");
    peer_expect_status(peer, 1, "200");
    peer_expect(peer, NGHTTP2_DATA, 1);
    CHECK_EQ(peer->size, 10);
    peer_expect_reset(peer, 1, NGHTTP2_CANCEL);
    check_seconds_since(began, 30);
    CHECK_EQ(h2_site_outcome(&site), -ETIMEDOUT);
    peer_get(peer, 3, "/hello");
    peer_expect_answer(peer, 3, "hello\n");
    stop();
}

static void ask_for_all_at_once(void)
{
    start_with(TWILL_HTTP_SERVER_OPTIONS(), NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1 << 30);
    peer_number(peer, NGHTTP2_WINDOW_UPDATE, 0, 1 << 30);
    peer_get(peer, 1, "/bytes/2000000");
}

static void a_client_that_stops_reading_is_dropped(void)
{
    ask_for_all_at_once();
    const twill_time began = twill_now();
    CHECK(h2_site_outcome(&site) < 0);
    CHECK_GE(twill_now() - began, 30 * TWILL_SEC);
    h2_site_stop(&site);
    CHECK_LE(twill_now() - began, 62 * TWILL_SEC);
    peer_close(peer);
}

static void a_slow_but_steady_reader_gets_it_all(void)
{
    ask_for_all_at_once();
    peer_expect_status(peer, 1, "200");
    for (size_t got = 0; got < 2000000; got += peer->size) {
        CHECK_OK(twill_sleep(5 * TWILL_SEC));
        peer_expect(peer, NGHTTP2_DATA, 1);
        CHECK_OK(memcmp(peer->payload, h2_site_pattern() + got, peer->size));
    }
    CHECK_EQ(peer->flags, END);
    stop();
}

static void a_surplus_connection_gets_503_and_goaway(void)
{
    start_with(TWILL_HTTP_SERVER_OPTIONS(.max_connections = 1), 0, 0);
    struct peer *const first = peer;
    peer = peer_connect(site.address, 0, 0);
    peer_get(peer, 1, "/hello");
    expect_goaway(1);
    expect_refusal(1, "503", "too many connections");
    peer_expect(peer, PEER_ENDED, 0);
    peer_close(first);
    stop();
}

static void a_stop_serves_the_request_that_crossed_its_warning(void)
{
    start();
    peer_get(peer, 1, "/gate");
    await_gate(1);
    twill_http_stop(site.server, TWILL_FOREVER);
    expect_goaway(INT32_MAX);
    peer_expect(peer, NGHTTP2_PING, 0);
    peer_get(peer, 3, "/hello");
    peer_expect_answer(peer, 3, "hello\n");
    const twill_time began = twill_now();
    peer_frame(peer, NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, "\0\0\0\0\0\0\0", 8);
    expect_goaway(3);
    check_seconds_since(began, 0);
    peer_get(peer, 5, "/hello");
    twill_sem_release(&site.gate, 1);
    peer_expect_answer(peer, 1, "passed");
    peer_expect(peer, PEER_ENDED, 0);
    stop();
}

static void a_stop_ends_endless_responses_and_its_deadline_the_rest(void)
{
    start();
    peer_get(peer, 1, "/gate");
    peer_get(peer, 3, "/endless");
    peer_expect_status(peer, 3, "200");
    peer_expect(peer, NGHTTP2_DATA, 3);
    const twill_time began = twill_now();
    twill_http_stop(site.server, twill_after(5 * TWILL_SEC));
    while (peer_read(peer) != NGHTTP2_DATA)
        CHECK_NE(peer->type, PEER_ENDED);
    CHECK_EQ(peer->flags, END);
    check_seconds_since(began, 0);
    while (peer_read(peer) != NGHTTP2_HEADERS)
        CHECK_NE(peer->type, PEER_ENDED);
    CHECK_CONTAINS(peer->fields, ":status: 503\n");
    peer_expect(peer, NGHTTP2_DATA, 1);
    CHECK_EQ(peer->flags, END);
    CHECK_EQ(must_join(site.fiber), -ETIMEDOUT);
    check_seconds_since(began, 5);
    CHECK_EQ(site.last_error, -ECANCELED);
    twill_http_server_free(site.server);
    peer_close(peer);
}

static void the_log_has_what_was_sent_of_a_response_that_was_reset(void)
{
    start();
    peer_get(peer, 1, "/bytes/900000");
    peer_expect_status(peer, 1, "200");
    for (size_t total = 0; total < FIRST_WINDOW; total += peer->size)
        peer_expect(peer, NGHTTP2_DATA, 1);
    peer_number(peer, NGHTTP2_RST_STREAM, 1, NGHTTP2_CANCEL);
    CHECK_EQ(h2_site_outcome(&site), -ECANCELED);
    CHECK_EQ(site.last_body_size, FIRST_WINDOW);
    stop();
}

static void a_value_is_sent_without_blanks_around_it(void)
{
    start();
    peer_get(peer, 1, "/hello");
    peer_expect_status(peer, 1, "200");
    CHECK_CONTAINS(peer->fields, "content-type: text/plain\n");
    stop();
}

int main(void)
{
    const struct test tests[] = {
        EXPLORED_TEST(a_handler_sees_what_it_would_in_http_1, SEEDS),
        EXPLORED_TEST(an_echo_flows_before_the_request_ends_and_has_trailers, SEEDS),
        EXPLORED_TEST(bad_requests_are_refused_and_the_connection_goes_on, SEEDS),
        EXPLORED_TEST(streams_past_the_limit_are_refused, SEEDS),
        EXPLORED_TEST(a_reset_tells_a_broken_response_from_an_unread_body, SEEDS),
        EXPLORED_TEST(an_early_success_ends_when_the_upload_does, 3),
        EXPLORED_TEST(an_unwanted_upload_is_reset_when_it_pauses_or_drags_on, SEEDS),
        EXPLORED_TEST(a_reset_or_a_lost_connection_cancels_the_handler, SEEDS),
        EXPLORED_TEST(an_unread_body_gets_no_window_and_stalls_no_other, 3),
        EXPLORED_TEST(cancelled_handlers_keep_their_places_until_they_return, 3),
        EXPLORED_TEST(a_flood_that_is_not_read_back_is_soon_not_read, 1),
        EXPLORED_TEST(a_client_that_reads_no_resets_is_not_read_and_then_dropped, 1),
        EXPLORED_TEST(a_block_that_expands_without_bound_ends_the_connection, 3),
        EXPLORED_TEST(a_header_block_that_never_ends_times_out, SEEDS),
        EXPLORED_TEST(idleness_counts_from_the_last_request_whatever_the_pings, SEEDS),
        EXPLORED_TEST(a_body_that_trickles_gets_408, SEEDS),
        EXPLORED_TEST(a_stream_with_no_window_times_out_alone, SEEDS),
        EXPLORED_TEST(a_client_that_stops_reading_is_dropped, 3),
        EXPLORED_TEST(a_slow_but_steady_reader_gets_it_all, 3),
        EXPLORED_TEST(a_surplus_connection_gets_503_and_goaway, SEEDS),
        EXPLORED_TEST(a_stop_serves_the_request_that_crossed_its_warning, SEEDS),
        EXPLORED_TEST(a_stop_ends_endless_responses_and_its_deadline_the_rest, SEEDS),
        EXPLORED_TEST(the_log_has_what_was_sent_of_a_response_that_was_reset, 3),
        EXPLORED_TEST(a_value_is_sent_without_blanks_around_it, 1),
    };
    return RUN_TESTS(tests);
}
