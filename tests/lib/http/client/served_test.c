/* The client against the library's own server, in each version of HTTP. */
#include <zlib.h>

#include "../../tls/certificates.h"
#include "calls.h"

enum { MUTUAL = 4, CROWD = 100 };

static unsigned way;
static twill_http_server *server;
static twill_io *listener;
static twill_tls_config *server_tls;
static twill_http_client *client;
static char origin[JOINED_ROOM];
static twill_waitgroup arrivals;
static char pattern[12 << 20];

static int echo(twill_http_request *request, void *unused)
{
    (void)unused;
    const char *const coding = twill_http_query(request, "coding");
    int result = coding ? twill_http_add_header(request, "Content-Encoding", coding) : 0;
    if (result == 0)
        result = twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH);
    char part[8192];
    for (ssize_t got; result == 0 && (got = twill_http_read(request, part, sizeof part)) != 0;)
        result = got < 0 ? (int)got : twill_http_write(request, part, (size_t)got);
    const twill_http_field *const trailer = twill_http_trailers(request);
    return result == 0 && trailer->name
               ? twill_http_add_trailer(request, trailer->name, trailer->value)
               : result;
}

static int tell_peer(twill_http_request *request, void *unused)
{
    (void)unused;
    if (twill_http_query(request, "together")) {
        twill_waitgroup_done(&arrivals);
        CHECK_OK(twill_waitgroup_wait(&arrivals, TWILL_FOREVER));
    }
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_io_peer_address(twill_http_connection(request), address, sizeof address));
    return twill_http_respond_text(request, 200, "%s", address);
}

static int stall(twill_http_request *request, void *unused)
{
    (void)request, (void)unused;
    return twill_sleep_until(TWILL_FOREVER);
}

static int flood(twill_http_request *request, void *unused)
{
    (void)unused;
    int result = twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH);
    while (result == 0)
        result = twill_http_write(request, pattern, 1 << 16);
    return result;
}

static int serve(void *unused)
{
    (void)unused;
    return twill_http_serve(server, listener, server_tls);
}

static void set_up(void)
{
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_listen(&listener, "127.0.0.1:0"));
    CHECK_OK(twill_io_local_address(listener, address, sizeof address));
    (void)join_texts(origin, way & TLS ? "https://" : "http://", address);
    CHECK_OK(twill_http_server_new(&server, NULL));
    CHECK_OK(twill_http_route(server, "/echo", echo, NULL));
    CHECK_OK(twill_http_route(server, "/peer", tell_peer, NULL));
    CHECK_OK(twill_http_route(server, "/stall", stall, NULL));
    CHECK_OK(twill_http_route(server, "/flood", flood, NULL));
}

static void tear_down(twill_fiber *serving)
{
    twill_http_client_free(client);
    twill_cancel(serving);
    (void)must_join(serving);
    twill_http_server_free(server);
}

/* The server has a runtime to itself, and the client outlives the test's. */
static void run_one_way(const struct test *test)
{
    way = test->parameter;
    if (way & TLS)
        CHECK_OK(
            twill_tls_config_new(&server_tls,
                                 TWILL_TLS_OPTIONS(.certificate_file = "good.pem",
                                                   .trust_file = way & MUTUAL ? "ca.pem" : NULL,
                                                   .protocols = TWILL_HTTP_PROTOCOLS),
                                 NULL, 0));
    set_up();
    client = make_client_for(way, 0);
    twill_runtime *const runtime = must_start_runtime(2);
    twill_fiber *const serving = must_spawn_on(runtime, serve, NULL);
    run_in_runtime(test->body, TWILL_OPTIONS(.workers = 4));
    tear_down(serving);
    CHECK_OK(twill_runtime_free(runtime));
    twill_tls_config_free(server_tls);
    server_tls = NULL;
}

static void expect_pattern(twill_http_response *response, size_t size)
{
    const char *body = NULL;
    const ssize_t got = twill_http_response_read_all(response, &body);
    CHECK_TEXT(twill_http_response_error(response), "");
    CHECK_EQ(got, size);
    CHECK(memcmp(body, pattern, size) == 0);
}

static void a_large_body_that_is_echoed_as_it_is_sent_comes_back(void)
{
    const char *const url = JOINED(origin, "/echo");
    twill_http_response *response =
        must_fetch(client, url, FETCH(.body = pattern, .body_size = sizeof pattern));
    CHECK_TEXT(twill_http_response_version(response), way & H2 ? "HTTP/2" : "HTTP/1.1");
    expect_pattern(response, sizeof pattern);
    twill_http_response_free(response);

    twill_http_upload *upload = NULL;
    CHECK_OK(twill_http_upload_begin(client, &upload, url, NULL, TWILL_HTTP_UNKNOWN_LENGTH,
                                     in_a_minute()));
    for (size_t at = 0; at < sizeof pattern; at += 1 << 16)
        CHECK_OK(twill_http_upload_write(upload, pattern + at, 1 << 16));
    CHECK_OK(twill_http_upload_finish(upload, &response, FIELDS({"Sum", "7"})));
    expect_pattern(response, sizeof pattern);
    CHECK_TEXT(twill_http_response_trailers(response)->value, "7");
    twill_http_response_free(response);
}

static void what_is_held_in_memory_is_bounded(void)
{
    expect_failure(client, JOINED(origin, "/flood"), FETCH(.max_body = 1 << 20), -EMSGSIZE,
                   "max_body");
    twill_http_upload *upload = NULL;
    CHECK_OK(twill_http_upload_begin(client, &upload, JOINED(origin, "/echo"),
                                     FETCH(.max_body = 1 << 16), TWILL_HTTP_UNKNOWN_LENGTH,
                                     in_a_minute()));
    int result;
    while ((result = twill_http_upload_write(upload, pattern, 1 << 20)) == 0)
        continue;
    CHECK_EQ(result, -EMSGSIZE);
    twill_http_upload_abort(upload);
}

static void the_deadline_holds_whether_the_server_is_silent_or_never_is(void)
{
    twill_http_response *response = NULL;
    const twill_time start = twill_now();
    CHECK_EQ(twill_http_fetch(client, &response, JOINED(origin, "/stall"),
                              FETCH(.body = pattern, .body_size = sizeof pattern),
                              twill_after(100 * TWILL_MS)),
             -ETIMEDOUT);
    /* A polite close of TLS would take 5 s. */
    CHECK_LE(twill_now() - start, 4 * TWILL_SEC);
    ssize_t got = twill_http_fetch(client, &response, JOINED(origin, "/flood"), NULL,
                                   twill_after(100 * TWILL_MS));
    for (char part[16]; got >= 0;)
        got = twill_http_response_read(response, part, sizeof part);
    CHECK_EQ(got, -ETIMEDOUT);
    twill_http_response_free(response);
}

static size_t put_gzip(void *out, size_t room, const char *text, size_t size)
{
    z_stream stream = {
        .next_in = (Bytef *)text, .avail_in = (uInt)size, .next_out = out, .avail_out = (uInt)room};
    CHECK_OK(deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY));
    CHECK_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
    CHECK_OK(deflateEnd(&stream));
    return stream.total_out;
}

static void gzip_is_decoded_whole_or_not_at_all(void)
{
    const char *const url = JOINED(origin, "/echo?coding=GZip");
    char coded[256] = "";
    const size_t first = put_gzip(coded, 128, "one ", 4);
    const size_t size = first + put_gzip(coded + first, 128, "two", 3);
    twill_http_response *const response =
        must_fetch(client, url, FETCH(.body = coded, .body_size = size, .max_decoded = 7));
    CHECK(!twill_http_response_header(response, "content-encoding"));
    char byte = 0;
    CHECK_EQ(twill_http_response_read(response, &byte, 1), 1);
    expect_answer(response, 200, "ne two");
    expect_failure(client, url, FETCH(.body = coded, .body_size = size, .max_decoded = 6),
                   -EMSGSIZE, "max_decoded (6 bytes)");
    for (size_t cut = 1; cut < size; cut++) {
        if (cut != first)
            expect_failure(client, url, FETCH(.body = coded, .body_size = cut), -EBADMSG,
                           "cut short");
    }
    expect_failure(client, url, FETCH(.body = coded, .body_size = size + 2), -EBADMSG, "gzip");
    expect_body(client, url, NULL, "");
    coded[first - 5] ^= 1;
    expect_failure(client, url, FETCH(.body = coded, .body_size = size), -EBADMSG, "data check");
}

static void copy_peer(const char *target, char *peer)
{
    twill_http_response *const response = must_fetch(client, JOINED(origin, target), NULL);
    const char *body = NULL;
    CHECK_GE(twill_http_response_read_all(response, &body), 1);
    (void)join_texts(peer, body, "");
    twill_http_response_free(response);
}

static int meet_the_others(void *peers)
{
    static atomic_uint next;
    copy_peer("/peer?together=1", ((char(*)[JOINED_ROOM])peers)[next++ % CROWD]);
    return 0;
}

static void first_requests_made_at_once_share_a_connection(void)
{
    static char peers[CROWD][JOINED_ROOM];
    twill_waitgroup_add(&arrivals, CROWD);
    run_crowd(CROWD, meet_the_others, peers);
    for (size_t i = 1; i < CROWD; i++)
        CHECK_TEXT(peers[i], peers[0]);
}

static int echo_some(void *unused)
{
    (void)unused;
    for (size_t size = 1; size < 100000; size *= 4) {
        twill_http_response *const response =
            must_fetch(client, JOINED(origin, "/echo"), FETCH(.body = pattern, .body_size = size));
        expect_pattern(response, size);
        twill_http_response_free(response);
    }
    return 0;
}

static int echo_in_a_crowd(void *unused)
{
    run_crowd(8, echo_some, unused);
    return 0;
}

static int echo_in_passing_runtimes(void *unused)
{
    for (int i = 0; i < 3; i++) {
        twill_runtime *const runtime = must_start_runtime(2);
        CHECK_OK(twill_call(runtime, echo_in_a_crowd, unused));
        CHECK_OK(twill_runtime_drain(runtime, twill_after(30 * TWILL_SEC)));
        CHECK_OK(twill_runtime_free(runtime));
    }
    return 0;
}

static void threads_and_runtimes_that_come_and_go_share_a_client(void)
{
    for (size_t cap = 0; cap <= 2; cap += 2) {
        twill_http_client_free(client);
        client = make_client_for(way, cap);
        struct test_thread threads[4];
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            must_start_thread(&threads[i], i % 2 ? echo_some : echo_in_passing_runtimes, NULL);
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            CHECK_OK(must_join_thread(&threads[i]));
    }
}

static void expect_refusal(const twill_http_client_options *options, const char *url, int error,
                           const char *words)
{
    twill_http_client *const other = must_make_client(options);
    expect_failure(other, url, NULL, error, words);
    twill_http_client_free(other);
}

static void a_server_that_cannot_be_verified_is_refused_with_the_reason(void)
{
    expect_refusal(NULL, origin, -EKEYREJECTED, "the peer's certificate was refused");
    expect_refusal(CLIENT(.trust_file = "ca.pem"),
                   JOINED("https://localhost", strrchr(origin, ':')), -EKEYREJECTED,
                   "hostname mismatch");
    expect_refusal(CLIENT(.trust_file = "absent.pem"), origin, -ENOENT, "absent.pem");
}

static void a_client_shows_its_certificate(void)
{
    expect_failure(client, origin, NULL, -EPROTO, "certificate required");
    twill_http_client_free(client);
    client = must_make_client(CLIENT(.trust_file = "ca.pem", .certificate_file = "other.pem"));
    expect_body(client, JOINED(origin, "/echo"), NULL, "");
}

static int echo_or_fail(void *unused)
{
    (void)unused;
    for (size_t size = 1; size < 100000; size *= 40) {
        twill_http_response *response = NULL;
        const char *body = NULL;
        if (twill_http_fetch(client, &response, JOINED(origin, "/echo"),
                             FETCH(.method = "PUT", .body = pattern, .body_size = size),
                             TWILL_FOREVER) == 0 &&
            twill_http_response_status(response) == 200 &&
            twill_http_response_read_all(response, &body) >= 0)
            expect_pattern(response, size);
        twill_http_response_free(response);
    }
    return 0;
}

static int weather_resets_and_cancels(void *unused)
{
    set_up();
    client = make_client_for(way, 2);
    twill_fiber *const serving = must_spawn(serve, NULL);
    twill_fiber *const victim = must_spawn(echo_or_fail, NULL);
    twill_fiber *const bystander = must_spawn(echo_or_fail, NULL);
    run_crowd(3, echo_or_fail, unused);
    twill_fiber *const late = must_spawn(echo_or_fail, NULL);
    twill_cancel(victim);
    (void)twill_yield();
    twill_cancel(late);
    CHECK_OK(must_join(victim) | must_join(bystander) | must_join(late));
    tear_down(serving);
    return 0;
}

static void no_schedule_of_resets_and_cancels_hangs_or_mixes_up_bodies(void)
{
    for (way = 0; way <= H2; way += H2)
        CHECK_OK(
            twill_explore(weather_resets_and_cancels, NULL,
                          TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(300), .reset_percent = 30)));
}

int main(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i % 251);
    certificates_make();
    const struct test tests[] = {
        EACH_WAY(a_large_body_that_is_echoed_as_it_is_sent_comes_back),
        EACH_WAY(what_is_held_in_memory_is_bounded),
        EACH_WAY(the_deadline_holds_whether_the_server_is_silent_or_never_is),
        EACH_WAY(threads_and_runtimes_that_come_and_go_share_a_client),
        WAY(gzip_is_decoded_whole_or_not_at_all, "", 0),
        WAY(first_requests_made_at_once_share_a_connection, "/h2", H2),
        WAY(first_requests_made_at_once_share_a_connection, "/h2+tls", H2 | TLS),
        WAY(a_server_that_cannot_be_verified_is_refused_with_the_reason, "", TLS),
        WAY(a_client_shows_its_certificate, "/h1", TLS | MUTUAL),
        WAY(a_client_shows_its_certificate, "/h2", H2 | TLS | MUTUAL),
        TEST(no_schedule_of_resets_and_cancels_hangs_or_mixes_up_bodies),
    };
    const int result = RUN_TESTS(tests);
    certificates_remove();
    return result;
}
