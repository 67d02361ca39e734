/* The client against servers that follow a script, in simulations. */
#include "lib/http/client/upgrade.h"
#include "script.h"

#define SIMULATED(fn) ((struct test){.name = #fn, .body = (fn), .wrapper = explore})
#define ON_SOCKETS(fn) \
    ((struct test){.name = #fn "/sockets", .body = (fn), .wrapper = run_for_real})
#define MOVED(status, to) "HTTP/1.1 " #status " X\r\nContent-Length: 1\r\nLocation: " to "\r\n\r\n."
#define REFUSAL "HTTP/1.1 413 X\r\nContent-Length: 2\r\n\r\nno"
#define SWITCH(to) "HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: " to "\r\n\r\n"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
#define TIMES_8(text) text text text text text text text text

static twill_http_client *client;
static struct script server;
static const char large[8 << 20];

static void use_client(const twill_http_client_options *options)
{
    twill_http_client_free(client);
    client = must_make_client(options);
}

static int run_body(void *test)
{
    client = must_make_client(NULL);
    ((const struct test *)test)->body();
    twill_http_client_free(client);
    script_stop(&server);
    return 0;
}

static void explore(const struct test *test)
{
    CHECK_OK(
        twill_explore(run_body, (void *)test, TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(30))));
}

static void run_for_real(const struct test *test)
{
    CHECK_OK(twill_run(run_body, (void *)test, TWILL_OPTIONS(.workers = 4)));
}

/* The replies have to outlive the function that names them. */
#define SERVE(...)                                                \
    do {                                                          \
        static const char *const replies[] = {__VA_ARGS__, NULL}; \
        script_start(&server, replies);                           \
    } while (0)

static void get_ok(void)
{
    expect_body(client, server.url, NULL, "ok");
}

static void a_request_is_written_as_asked(void)
{
    SERVE(OK, OK, OK);
    expect_body(client, JOINED(server.url, "/a b?c#d"), NULL, "ok");
    CHECK_TEXT(server.seen[0],
               JOINED(JOINED("GET /a%20b?c HTTP/1.1\r\nHost: ", server.url + strlen("http://")),
                      "\r\nUser-Agent: twill\r\nAccept-Encoding: gzip\r\n\r\n"));
    expect_body(client, server.url,
                FETCH(.type = "a/b", .body = "hi", .body_size = 2,
                      .headers = FIELDS({"host", "h"}, {"user-agent", " u "}, {"Range", "r"})),
                "ok");
    CHECK_TEXT(server.seen[1],
               "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\nuser-agent: u\r\n"
               "Range: r\r\nContent-Type: a/b\r\n\r\nhi");
    expect_body(client, server.url, FETCH(.method = "PUT"), "ok");
    CHECK_CONTAINS(server.seen[2], "Content-Length: 0\r\n");
    CHECK_EQ(server.connections, 1);
}

static void text_that_could_split_a_request_is_refused(void)
{
    SERVE(OK);
    const char *const url = server.url;
    expect_failure(client, JOINED(url, "/\r\nA: b"), NULL, -EINVAL, "control character");
    expect_failure(client, url, FETCH(.method = "GET /\r\n"), -EINVAL, "method");
    expect_failure(client, url, FETCH(.type = "a\nb"), -EINVAL, "Content-Type");
    expect_failure(client, url, FETCH(.headers = FIELDS({"A", "b\rc"})), -EINVAL, "value of A");
    expect_failure(client, url, FETCH(.headers = FIELDS({"Host", "b\r\nc"})), -EINVAL, "Host");
    expect_failure(client, url, FETCH(.headers = FIELDS({"A\n", "b"})), -EINVAL, "token");
    expect_failure(client, url, FETCH(.headers = FIELDS({"content-length", "1"})), -EINVAL,
                   "library's");
    CHECK_EQ(server.connections, 0);
}

static void every_framing_of_a_body_is_read(void)
{
    SERVE("HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 Hint\r\nA: 0\r\n\r\n" OK,
          "HTTP/1.1 200 OK\r\nA: 1\r\na: 2\r\nTransfer-Encoding: chunked\r\n\r\n"
          "1\r\no\r\n1\r\nk\r\n0\r\nSum: 7\r\n\r\n",
          OK_WITH("", 5), "HTTP/1.1 304 X\r\nContent-Length: 5\r\n\r\n",
          "HTTP/1.0 200 OK\r\n\r\nok" THEN_CLOSE);
    get_ok();
    twill_http_response *response = must_fetch(client, server.url, NULL);
    const char *body = NULL;
    CHECK_EQ(twill_http_response_read_all(response, &body), 2);
    CHECK_TEXT(twill_http_response_header(response, "A"), "1, 2");
    CHECK_TEXT(twill_http_response_trailers(response)[0].value, "7");
    expect_answer(response, 200, "ok");
    expect_body(client, server.url, FETCH(.method = "HEAD"), "");
    expect_answer(must_fetch(client, server.url, NULL), 304, "");
    response = must_fetch(client, server.url, NULL);
    CHECK_TEXT(twill_http_response_version(response), "HTTP/1.0");
    expect_answer(response, 200, "ok");
    CHECK_EQ(server.connections, 1);
}

static void a_bad_response_is_explained(void)
{
    SERVE(THEN_CLOSE, "HTTP/1.1 200 OK\r\nA" THEN_CLOSE, OK_WITH("ok", 3) THEN_CLOSE,
          CHUNKED "x\r\n", "HTTP/1.1 101 X\r\n\r\n", TIMES_8(TIMES_8("HTTP/1.1 100 Go\r\n\r\n")),
          "HTTP/1.1 200 OK\r\n" TIMES_8(TIMES_8("A: b\r\n")), OK_WITH("", 67108865));
    use_client(CLIENT(.max_headers = 200));
    expect_failure(client, server.url, NULL, -ECONNRESET, "without an answer");
    expect_failure(client, server.url, NULL, -EBADMSG, "before the response's head");
    expect_failure(client, server.url, NULL, -EBADMSG, "before the body");
    expect_failure(client, server.url, NULL, -EBADMSG, "chunk's size");
    expect_failure(client, server.url, NULL, -EBADMSG, "unasked");
    expect_failure(client, server.url, NULL, -EBADMSG, "interim");
    expect_failure(client, server.url, NULL, -EBADMSG, "max_headers");
    expect_failure(client, server.url, NULL, -EMSGSIZE, "max_body (67108864 bytes)");
    CHECK_EQ(server.connections, 8);
}

static void one_deadline_covers_redirects_and_the_body(void)
{
    SERVE(THEN_STALL, MOVED(302, "/b"), OK_WITH("o", 2) THEN_STALL);
    const twill_time start = twill_now();
    expect_failure(client, server.url, NULL, -ETIMEDOUT, "waiting for the response");
    expect_failure(client, server.url, NULL, -ETIMEDOUT, "reading the response's body");
    CHECK_EQ((twill_now() - start) / TWILL_SEC, 120);
}

static void a_connection_that_may_hold_more_is_not_used_again(void)
{
    SERVE(OK_WITH("o", 2), "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok",
          OK OK_WITH("no", 2), OK);
    twill_http_response_free(must_fetch(client, server.url, NULL));
    get_ok();
    get_ok();
    CHECK_OK(twill_sleep(TWILL_SEC));
    get_ok();
    CHECK_EQ(server.connections, 4);
}

static void a_get_that_meets_a_stale_connection_is_sent_once_more(void)
{
    SERVE(OK, THEN_CLOSE, OK, "HTTP/1.1 408 X\r\n\r\n" THEN_CLOSE, OK, THEN_CLOSE, THEN_CLOSE);
    get_ok();
    get_ok();
    get_ok();
    expect_failure(client, server.url, NULL, -ECONNRESET, "without an answer");
    CHECK_EQ(server.requests, 7);
}

static void a_request_that_may_have_been_acted_on_is_not_repeated(void)
{
    SERVE(OK, THEN_CLOSE, OK, "HTTP/1.1 2" THEN_CLOSE);
    get_ok();
    expect_failure(client, server.url, FETCH(.method = "POST"), -ECONNRESET, "without an answer");
    get_ok();
    expect_failure(client, server.url, NULL, -EBADMSG, "head");
    CHECK_EQ(server.requests, 4);
}

static void a_post_works_after_the_server_has_closed_an_idle_connection(void)
{
    SERVE(OK THEN_CLOSE_SOON, OK);
    get_ok();
    CHECK_OK(twill_sleep(8 * TWILL_MS));
    expect_body(client, server.url, FETCH(.method = "POST"), "ok");
}

static void idle_connections_are_bounded_in_number_and_age(void)
{
    SERVE(OK, OK, OK, OK, OK);
    use_client(CLIENT(.max_idle = 1, .idle_timeout = 5 * TWILL_SEC));
    twill_http_response *const held[] = {must_fetch(client, server.url, NULL),
                                         must_fetch(client, server.url, NULL),
                                         must_fetch(client, server.url, NULL)};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        expect_answer(held[i], 200, "ok");
    CHECK_OK(twill_sleep(4 * TWILL_SEC));
    CHECK_EQ(server.closed, 2);
    get_ok();
    CHECK_EQ(server.connections, 3);
    CHECK_OK(twill_sleep(6 * TWILL_SEC));
    get_ok();
    CHECK_EQ(server.connections, 4);
}

static int get_ok_on_fiber(void *unused)
{
    (void)unused;
    get_ok();
    return 0;
}

static void requests_past_the_cap_wait_for_a_connection(void)
{
    SERVE(OK, OK, OK THEN_CLOSE, OK, OK, OK);
    use_client(CLIENT(.max_per_origin = 1));
    twill_http_response *const held = must_fetch(client, server.url, NULL);
    expect_failure(client, server.url, NULL, -ETIMEDOUT, "waiting for a connection");
    twill_http_response_free(held);
    run_crowd(5, get_ok_on_fiber, NULL);
    CHECK_LE(server.connections, 3);
}

static void a_redirect_keeps_or_changes_the_method_by_its_status(void)
{
    SERVE(MOVED(307, "a/b"), MOVED(308, "../c?d"), MOVED(302, "?e"), OK, MOVED(301, "/f"),
          MOVED(303, "/g"), OK);
    twill_http_response *const response =
        must_fetch(client, server.url, FETCH(.type = "a/b", .body = "hi", .body_size = 2));
    CHECK_TEXT(twill_http_response_url(response), JOINED(server.url, "/c?e"));
    expect_answer(response, 200, "ok");
    CHECK_CONTAINS(server.seen[2], "POST /c?d ");
    CHECK_CONTAINS(server.seen[2], "\r\n\r\nhi");
    CHECK_CONTAINS(server.seen[3], "GET /c?e ");
    CHECK(!strstr(server.seen[3], "Content-"));
    expect_body(client, server.url, FETCH(.method = "DELETE"), "ok");
    CHECK_CONTAINS(server.seen[5], "DELETE /f ");
    CHECK_CONTAINS(server.seen[6], "GET /g ");
}

static void redirects_are_bounded_and_stay_with_http(void)
{
    SERVE(MOVED(302, "/"), MOVED(302, "/"), MOVED(302, "/"), MOVED(302, "file:///x"),
          MOVED(302, "/"));
    use_client(CLIENT(.max_redirects = 2));
    expect_failure(client, server.url, NULL, -ELOOP, "max_redirects (2)");
    expect_failure(client, server.url, NULL, -EBADMSG, "Location");
    use_client(CLIENT(.max_redirects = TWILL_HTTP_NO_REDIRECTS));
    expect_answer(must_fetch(client, server.url, NULL), 302, ".");
}

static void no_credential_follows_a_redirect_to_another_origin(void)
{
    static struct script other;
    static char away[JOINED_ROOM];
    static char back[JOINED_ROOM];
    SERVE(MOVED(302, "/same"), away, OK);
    SCRIPT_START(&other, back);
    (void)snprintf(away, sizeof away, MOVED(307, "%.100s"), other.url);
    (void)snprintf(back, sizeof back, MOVED(307, "%.100s"), server.url);
    expect_body(
        client, JOINED("http://me:pw@", server.url + strlen("http://")),
        FETCH(.headers = FIELDS({"Cookie", "secret"}, {"X-Api-Key", "secret"}, {"Host", "secret"},
                                {"Proxy-Authorization", "secret"}, {"Accept", "a/b"})),
        "ok");
    CHECK_CONTAINS(server.seen[1], "Authorization: Basic bWU6cHc=\r\n");
    CHECK_CONTAINS(server.seen[1], "Host: secret\r\nCookie: secret\r\n");
    CHECK_CONTAINS(other.seen[0], "Accept: a/b\r\n");
    CHECK(!strstr(other.seen[0], "secret") && !strstr(other.seen[0], "Authorization"));
    CHECK(!strstr(server.seen[2], "secret") && !strstr(server.seen[2], "Authorization"));
    script_stop(&other);
}

static twill_http_upload *must_begin(int64_t length)
{
    twill_http_upload *upload = NULL;
    CHECK_OK(twill_http_upload_begin(client, &upload, server.url, NULL, length, in_a_minute()));
    return upload;
}

static twill_http_response *upload_until_refused(void)
{
    twill_http_upload *const upload = must_begin(TWILL_HTTP_UNKNOWN_LENGTH);
    int result;
    while ((result = twill_http_upload_write(upload, large, 16 << 10)) == 0)
        continue;
    CHECK_EQ(result, -EPIPE);
    twill_http_response *response = NULL;
    CHECK_OK(twill_http_upload_finish(upload, &response, NULL));
    return response;
}

static void an_early_answer_ends_the_body_and_is_returned(void)
{
    SERVE(REFUSAL THEN_STALL, REFUSAL THEN_DISCARD, OK THEN_STALL, REFUSAL THEN_STALL);
    expect_answer(upload_until_refused(), 413, "no");
    expect_answer(upload_until_refused(), 413, "no");
    expect_answer(upload_until_refused(), 200, "ok");
    expect_answer(must_fetch(client, server.url, FETCH(.body = large, .body_size = sizeof large)),
                  413, "no");
}

static void an_answer_outlasts_the_reset_that_follows_it(void)
{
    SERVE(REFUSAL THEN_CLOSE);
    expect_answer(upload_until_refused(), 413, "no");
}

static void a_streamed_body_is_not_sent_again(void)
{
    SERVE(MOVED(307, "/a") THEN_STALL, MOVED(303, "/b") THEN_STALL, OK);
    expect_answer(upload_until_refused(), 307, ".");
    expect_answer(upload_until_refused(), 200, "ok");
    CHECK_CONTAINS(server.seen[2], "GET /b ");
}

static void an_upload_is_held_to_its_length(void)
{
    SERVE(THEN_STALL, THEN_STALL, THEN_STALL);
    twill_http_response *response = NULL;
    twill_http_upload *const upload = must_begin(1);
    CHECK_EQ(twill_http_upload_write(upload, "ab", 2), -EOVERFLOW);
    CHECK_EQ(twill_http_upload_finish(upload, &response, NULL), -EOVERFLOW);
    CHECK_EQ(twill_http_upload_finish(must_begin(1), &response, NULL), -ENODATA);
    CHECK_EQ(twill_http_upload_finish(must_begin(TWILL_HTTP_UNKNOWN_LENGTH), &response,
                                      FIELDS({"A", "\n"})),
             -EINVAL);
}

static void an_upgrade_hands_over_the_connection(void)
{
    SERVE(SWITCH("Chat") "hi" THEN_CLOSE, SWITCH("other"), MOVED(302, "/"));
    const char *const url = JOINED("ws", server.url + strlen("http"));
    twill_http_response *response = NULL;
    struct upgraded upgraded;
    CHECK_OK(client_upgrade(client, &response, url, "chat", NULL, in_a_minute(), &upgraded));
    CHECK_CONTAINS(server.seen[0], "Upgrade: chat\r\nConnection: Upgrade\r\n");
    expect_answer(response, 101, "");
    char text[3] = "";
    size_t size = buffer_take(&upgraded.unread, text, 2);
    while (size < 2)
        CHECK_EQ(twill_read(upgraded.io, &text[size++], 1, TWILL_FOREVER), 1);
    CHECK_TEXT(text, "hi");
    buffer_free(&upgraded.unread);
    CHECK_OK(twill_close(upgraded.io));
    CHECK_EQ(client_upgrade(client, &response, url, "chat", NULL, in_a_minute(), &upgraded),
             -EBADMSG);
    CHECK_OK(client_upgrade(client, &response, url, "chat", NULL, in_a_minute(), &upgraded));
    CHECK(!upgraded.io);
    expect_answer(response, 302, ".");
}

int main(void)
{
    const struct test tests[] = {
        SIMULATED(a_request_is_written_as_asked),
        SIMULATED(text_that_could_split_a_request_is_refused),
        SIMULATED(every_framing_of_a_body_is_read),
        SIMULATED(a_bad_response_is_explained),
        SIMULATED(one_deadline_covers_redirects_and_the_body),
        SIMULATED(a_connection_that_may_hold_more_is_not_used_again),
        SIMULATED(a_get_that_meets_a_stale_connection_is_sent_once_more),
        SIMULATED(a_request_that_may_have_been_acted_on_is_not_repeated),
        SIMULATED(a_post_works_after_the_server_has_closed_an_idle_connection),
        SIMULATED(idle_connections_are_bounded_in_number_and_age),
        SIMULATED(requests_past_the_cap_wait_for_a_connection),
        SIMULATED(a_redirect_keeps_or_changes_the_method_by_its_status),
        SIMULATED(redirects_are_bounded_and_stay_with_http),
        SIMULATED(no_credential_follows_a_redirect_to_another_origin),
        SIMULATED(an_early_answer_ends_the_body_and_is_returned),
        ON_SOCKETS(an_early_answer_ends_the_body_and_is_returned),
        ON_SOCKETS(an_answer_outlasts_the_reset_that_follows_it),
        SIMULATED(a_streamed_body_is_not_sent_again),
        SIMULATED(an_upload_is_held_to_its_length),
        SIMULATED(an_upgrade_hands_over_the_connection),
    };
    return RUN_TESTS(tests);
}
