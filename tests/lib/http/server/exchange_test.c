/* HTTP/1 requests and responses, byte for byte. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <twill/file.h>

#include "raw.h"

#define PLAIN "HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\n"
#define EXPECTS "Expect: 100-continue\r\n"
#define GO_ON "HTTP/1.1 100 Continue\r\n\r\n"

static twill_io *start_with(struct raw_site *site, twill_http_handler handler, const char *text)
{
    raw_make(site, NULL);
    CHECK_OK(twill_http_route(site->server, "/it", handler, NULL));
    raw_serve(site);
    return raw_open(site, text);
}

static void finish_after_one_more(struct raw_site *site, twill_io *io)
{
    raw_say(io, ASK("GET /hello"));
    raw_hear_reply(io, 200, "hello");
    raw_finish(site, io);
}

static void head_gets_the_headers_of_get_and_no_body(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("GET /hello") ASK("HEAD /hello") ASK("HEAD /none")
                                             ASK("HEAD /bytes?n=999999999999"));
    const struct raw_reply get = raw_hear_reply(io, 200, "hello");
    const struct raw_reply head = raw_hear_head(io, 200);
    CHECK_TEXT(get.head, PLAIN "Content-Length: 5\r\n\r\n");
    CHECK_TEXT(head.head, get.head);
    raw_hear_head(io, 404);
    raw_hear_head(io, 200);
    finish_after_one_more(&site, io);
}

static void a_refused_head_request_gets_no_body_either(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, HEAD_OF("HEAD /hello") "Expect: more\r\n\r\n");
    raw_hear_head(io, 417);
    raw_hear_end(io);
    raw_finish(&site, io);
}

static void a_connection_closes_when_the_client_asks(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    raw_hear_refusal(
        raw_open(&site, HEAD_OF("GET /hello") "Connection: close\r\n\r\n" ASK("GET /hold")), 200,
        "hello");
    twill_io *const io = raw_open(&site, "GET /hello HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n");
    const struct raw_reply reply = raw_hear_reply(io, 200, "hello");
    CHECK_CONTAINS(reply.head, "\r\nConnection: keep-alive\r\n");
    raw_say(io, "GET /hello HTTP/1.0\r\n\r\n");
    raw_hear_refusal(io, 200, "hello");
    raw_finish(&site, NULL);
}

static int say_numbered_requests(void *io)
{
    for (int i = 0; i < 300; i++) {
        char text[128];
        if (i % 2)
            snprintf(text, sizeof text, HEAD_OF("PUT /echo") "Content-Length: 3\r\n\r\n%03d\r\n",
                     i);
        else
            snprintf(text, sizeof text, HEAD_OF("PUT /echo") CHUNKED "3\r\n%03d\r\n0\r\n\r\n", i);
        raw_say(io, text);
    }
    return 0;
}

static void pipelined_requests_are_answered_in_order(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, "");
    twill_fiber *const sender = must_spawn(say_numbered_requests, io);
    for (int i = 0; i < 300; i++) {
        char number[16];
        snprintf(number, sizeof number, "%03d", i);
        raw_hear_reply(io, 200, number);
    }
    must_join(sender);
    raw_finish(&site, io);
}

static void a_response_does_not_wait_for_the_request_behind_it(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("GET /hello") ASK("GET /hold") "GET /hel");
    raw_hear_reply(io, 200, "hello");
    raw_say(io, "lo");
    twill_sem_release(&site.released, 1);
    raw_hear_reply(io, 200, "held");
    raw_say(io, ASK(""));
    raw_hear_reply(io, 200, "hello");
    raw_finish(&site, io);
}

static void chunks_and_trailers_reach_the_handler(void)
{
    static const char request[] = HEAD_OF("PUT /echo") CHUNKED
        "2;a=b\r\nab\r\n1\r\nc\r\n0\r\nSum: 7\r\nContent-Length: 1\r\n\r\n";
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, request);
    raw_hear_reply(io, 200, "abc sum=7");
    for (const char *at = request; *at; at++)
        raw_say_many(io, *at, 1);
    raw_hear_reply(io, 200, "abc sum=7");
    finish_after_one_more(&site, io);
}

static int write_parts(twill_http_request *request, void *arg)
{
    (void)arg;
    CHECK_EQ(twill_http_write(request, "x", 1), -EINVAL);
    CHECK_OK(twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH));
    CHECK_OK(twill_http_write(request, "0123456789", 10));
    CHECK_OK(twill_http_write(request, "", 0));
    CHECK_OK(twill_http_write(request, "z", 1));
    CHECK_EQ(twill_http_add_header(request, "Late", "1"), -EALREADY);
    CHECK_EQ(twill_http_add_trailer(request, "Sum", "1\r\n\r\nHTTP/1.1 200 OK"), -EINVAL);
    CHECK_EQ(twill_http_add_trailer(request, "Content-Length", "1"), -EINVAL);
    CHECK_EQ(twill_http_add_trailer(request, "te", "gzip"), -EINVAL);
    return twill_http_add_trailer(request, "Sum", "11");
}

static void a_body_of_unknown_length_is_chunked_or_ends_with_the_close(void)
{
    struct raw_site site;
    twill_io *const io = start_with(&site, write_parts, ASK("GET /it"));
    struct raw_reply reply = raw_hear_head(io, 200);
    CHECK_TEXT(reply.head, PLAIN CHUNKED);
    raw_hear(io, "a\r\n0123456789\r\n1\r\nz\r\n0\r\nSum: 11\r\n\r\n");
    raw_say(io, "GET /it HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    reply = raw_hear_head(io, 200);
    CHECK_TEXT(reply.head, PLAIN "Connection: close\r\n\r\n");
    raw_hear(io, "0123456789z");
    raw_hear_end(io);
    raw_finish(&site, io);
}

static void a_handler_can_answer_each_piece_as_it_comes(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, HEAD_OF("PUT /stream") EXPECTS CHUNKED);
    raw_hear(io, GO_ON);
    raw_hear_head(io, 200);
    for (int i = 0; i < 3; i++) {
        raw_say(io, "1\r\nx\r\n");
        raw_hear(io, "1\r\nx\r\n");
    }
    raw_say(io, "0\r\n\r\n");
    raw_hear(io, "0\r\n\r\n");
    finish_after_one_more(&site, io);
}

enum { LARGE_BODY = 300000 };

static int say_large_body(void *io)
{
    for (int letter = 'a'; letter < 'a' + 10; letter++)
        raw_say_many(io, (char)letter, LARGE_BODY / 10);
    return 0;
}

static int begin_after_reading(twill_http_request *request, void *unused)
{
    (void)unused;
    char bytes[64];
    const ssize_t count = twill_http_read(request, bytes, sizeof bytes);
    return count < 0 ? (int)count : twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH);
}

static void a_bad_chunk_that_came_with_a_good_one_gets_400(void)
{
    struct raw_site site;
    raw_make(&site, NULL);
    CHECK_OK(twill_http_route(site.server, "/eager", begin_after_reading, NULL));
    raw_serve(&site);
    raw_hear_refusal(raw_open(&site, HEAD_OF("PUT /eager") CHUNKED "5\r\nhello\r\nZZ\r\n"), 400,
                     "size is malformed");
    raw_finish(&site, NULL);
}

static void a_large_body_streams_both_ways_at_once(void)
{
    struct raw_site site;
    raw_start(&site, TWILL_HTTP_SERVER_OPTIONS(.max_body = 10));
    twill_io *const io = raw_open(&site, HEAD_OF("PUT /stream") "Content-Length: 300000\r\n\r\n");
    twill_fiber *const sender = must_spawn(say_large_body, io);
    raw_hear_head(io, 200);
    for (int at = 0; at < LARGE_BODY; at += 1000) {
        char expected[1001] = "";
        raw_hear(io, memset(expected, 'a' + at / (LARGE_BODY / 10), 1000));
    }
    must_join(sender);
    finish_after_one_more(&site, io);
}

static void a_client_is_told_to_continue_only_if_its_body_is_read(void)
{
    struct raw_site site;
    raw_start(&site, TWILL_HTTP_SERVER_OPTIONS(.max_body = 2));
    twill_io *const io = raw_open(&site, HEAD_OF("PUT /echo") EXPECTS "Content-Length: 2\r\n\r\n");
    raw_hear(io, GO_ON);
    raw_say(io, "ab");
    raw_hear_reply(io, 200, "ab");
    raw_say(io, HEAD_OF("PUT /echo") EXPECTS "Content-Length: 3\r\n\r\n");
    raw_hear_refusal(io, 413, "longer than");
    raw_hear_refusal(raw_open(&site, HEAD_OF("PUT /none") EXPECTS CHUNKED), 404, "Not Found");
    raw_finish(&site, NULL);
}

static void an_unread_body_is_never_taken_for_a_request(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, HEAD_OF("GET /hello") "Content-Length: 31\r\n\r\n");
    raw_hear_reply(io, 200, "hello");
    raw_say(io, ASK("GET /hold") HEAD_OF("GET /hello") CHUNKED
            "1f\r\n" ASK("GET /hold") "\r\n0\r\nA: b\r\n\r\n");
    raw_hear_reply(io, 200, "hello");
    raw_say(io, HEAD_OF("GET /hello") CHUNKED);
    raw_hear_reply(io, 200, "hello");
    raw_say(io, ASK("GET /hold"));
    raw_hear_end(io);
    raw_finish(&site, io);
}

static void a_client_that_sends_a_huge_unread_body_still_hears_the_answer(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *io = raw_open(&site, HEAD_OF("GET /hello") "Content-Length: 2097152\r\n\r\n");
    raw_say_many(io, 'x', 2097152);
    raw_hear_refusal(io, 200, "hello");
    io = raw_open(&site, HEAD_OF("GET /hello") CHUNKED "200000\r\n");
    raw_say_many(io, 'x', 2097152);
    raw_hear_reply(io, 200, "hello");
    raw_hear_end(io);
    raw_finish(&site, io);
}

static int try_injections(twill_http_request *request, void *arg)
{
    (void)arg;
    static const twill_http_field bad[] = {{"A", "b\r\nC: d"},
                                           {"A", "b\n"},
                                           {"A", "\r"},
                                           {"A\r\nB", "c"},
                                           {"A: b", "c"},
                                           {"", "a"},
                                           {"A ", "b"},
                                           {"content-LENGTH", "0"},
                                           {"Content-Type", "a/b"},
                                           {"Transfer-Encoding", "chunked"},
                                           {"TE", "trailers"},
                                           {"Connection", "upgrade"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQ(twill_http_add_header(request, bad[i].name, bad[i].value), -EINVAL);
    CHECK_EQ(twill_http_add_header(request, "Location", twill_http_query(request, "to")), -EINVAL);
    CHECK_EQ(twill_http_respond(request, 200, "a/b\r\nC: d", "", 0), -EINVAL);
    CHECK_EQ(twill_http_respond(request, 101, NULL, "", 0), -EINVAL);
    CHECK_OK(twill_http_add_header(request, "A", " 1 "));
    CHECK_OK(twill_http_add_header(request, "A", "2"));
    CHECK_OK(twill_http_respond(request, 304, "a/b", "left out", 8));
    CHECK_EQ(twill_http_respond(request, 200, NULL, "", 0), -EALREADY);
    return 0;
}

static void a_handler_cannot_break_the_framing_of_its_response(void)
{
    struct raw_site site;
    twill_io *const io = start_with(&site, try_injections, ASK("GET /it?to=/%0d%0aSet-Cookie:a"));
    const struct raw_reply reply = raw_hear_head(io, 304);
    CHECK_TEXT(reply.head, "HTTP/1.1 304 Not Modified\r\nA: 1\r\nA: 2\r\n\r\n");
    finish_after_one_more(&site, io);
}

static int number_in(const twill_http_request *request, const char *name)
{
    return (int)strtol(twill_http_query(request, name), NULL, 10);
}

static int fail_at_once(twill_http_request *request, void *arg)
{
    (void)arg;
    CHECK_OK(twill_http_add_header(request, "Cache-Control", "max-age=999"));
    return number_in(request, "error");
}

static void a_handlers_result_picks_the_status(void)
{
    static const struct {
        int error, status;
        const char *page;
    } cases[] = {{0, 204, ""},
                 {-EBADMSG, 400, "400 Bad Request\n"},
                 {-EMEDIUMTYPE, 415, "415 Unsupported Media Type\n"},
                 {-ETIMEDOUT, 503, "503 Service Unavailable\n"},
                 {-EIO, 500, "500 Internal Server Error\n"}};
    struct raw_site site;
    twill_io *const io = start_with(&site, fail_at_once, "");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[64];
        snprintf(text, sizeof text, ASK("GET /it?error=%d"), cases[i].error);
        raw_say(io, text);
        const struct raw_reply reply = raw_hear_reply(io, cases[i].status, cases[i].page);
        CHECK_EQ(strstr(reply.head, "max-age") != NULL, cases[i].error == 0);
        raw_check_log(&site, cases[i].status, cases[i].error);
    }
    raw_finish(&site, io);
}

static int stop_part_way(twill_http_request *request, void *arg)
{
    (void)arg;
    const int length = number_in(request, "length");
    CHECK_OK(twill_http_begin(request, 200, NULL, length));
    CHECK_OK(twill_http_write(request, "x", 1));
    if (length > 0)
        CHECK_EQ(twill_http_write(request, "yz", 2), -EOVERFLOW);
    return length > 0 ? 0 : -EIO;
}

static void a_response_that_is_cut_short_does_not_look_whole(void)
{
    struct raw_site site;
    twill_io *io = start_with(&site, stop_part_way, ASK("GET /it?length=-1") ASK("GET /hello"));
    raw_hear_head(io, 200);
    raw_hear(io, "1\r\nx\r\n");
    raw_hear_end(io);
    twill_close(io);
    raw_check_log(&site, 200, -EIO);
    io = raw_open(&site, ASK("GET /it?length=2") ASK("GET /hello"));
    raw_hear_head(io, 200);
    CHECK_EQ(raw_drain(io), 1);
    raw_check_log(&site, 200, -ENODATA);
    raw_finish(&site, io);
}

static void http_1_0_learns_of_a_failure_by_a_reset(void)
{
    struct raw_site site;
    twill_io *const io = start_with(&site, stop_part_way, "GET /it?length=-1 HTTP/1.0\r\n\r\n");
    char heard[256];
    ssize_t count;
    while ((count = twill_read(io, heard, sizeof heard, TWILL_FOREVER)) > 0)
        continue;
    CHECK_EQ(count, -ECONNRESET);
    raw_finish(&site, io);
}

static void the_log_hears_of_every_request_once(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("GET /bytes?n=2500") ASK("HEAD /hello") "\x01");
    raw_drain(io);
    struct raw_logged logged = raw_check_log(&site, 200, 0);
    CHECK_TEXT(logged.request, "GET /bytes?n=2500");
    CHECK_EQ(logged.outcome.body_size, 2500);
    CHECK_EQ(raw_check_log(&site, 200, 0).outcome.body_size, 0);
    logged = raw_check_log(&site, 400, 0);
    CHECK_TEXT(logged.request, " ");
    CHECK_EQ(twill_chan_recv(site.log, &logged, TWILL_NOWAIT), -ETIMEDOUT);
    raw_finish(&site, io);
}

static void a_stream_whose_body_is_left_out_logs_no_error(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("HEAD /bytes?n=5"));
    CHECK_EQ(raw_check_log(&site, 200, 0).outcome.body_size, 0);
    raw_finish(&site, io);
}

enum { HUGE_SIZE = 64 << 20, HEARD_SIZE = 1 << 20 };

static uint64_t noise[HUGE_SIZE / sizeof(uint64_t)];

/* In one call, of the kind that the query names. */
static int send_huge(twill_http_request *request, void *arg)
{
    (void)arg;
    if (twill_http_query(request, "whole"))
        return twill_http_respond(request, 200, NULL, noise, HUGE_SIZE);
    const bool is_chunked = twill_http_query(request, "chunk");
    CHECK_OK(
        twill_http_begin(request, 200, NULL, is_chunked ? TWILL_HTTP_UNKNOWN_LENGTH : HUGE_SIZE));
    if (is_chunked)
        return twill_http_write(request, noise, HUGE_SIZE);
    char name[] = "/tmp/twill-huge-XXXXXX";
    twill_io *file;
    CHECK_OK(close(mkstemp(name)) || truncate(name, HUGE_SIZE));
    CHECK_OK(twill_open_with(&file, name, O_RDONLY, NULL, TWILL_FOREVER));
    CHECK_OK(unlink(name));
    const int error = twill_http_write_file(request, file, 0, HUGE_SIZE);
    twill_close(file);
    return error;
}

static void the_log_has_what_was_sent_of_a_response_that_was_abandoned(void)
{
    static const char *const requests[] = {
        ASK("GET /it?whole"), ASK("GET /it?chunk"), ASK("GET /it?file"),
        HEAD_OF("GET /it?whole") "Accept-Encoding: gzip\r\n\r\n"};
    static char heard[2 * HEARD_SIZE];
    struct test_rng rng = test_rng_new(1);
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        noise[i] = test_rng_next(&rng);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct raw_site site;
        raw_make(&site, NULL);
        CHECK_OK(twill_http_use(site.server, "/", twill_http_gzip, NULL));
        CHECK_OK(twill_http_route(site.server, "/it", send_huge, NULL));
        raw_serve(&site);
        twill_io *const io = raw_open(&site, requests[i]);
        for (ssize_t total = 0, n; total < (ssize_t)sizeof heard; total += n) {
            n = twill_read(io, heard, sizeof heard, TWILL_FOREVER);
            CHECK_GE(n, 1);
        }
        twill_close(io);
        struct raw_logged logged;
        CHECK_OK(twill_chan_recv(site.log, &logged, TWILL_FOREVER));
        CHECK_GE(logged.outcome.body_size, HEARD_SIZE);
        CHECK_LE(logged.outcome.body_size, HUGE_SIZE - 1);
        raw_finish(&site, NULL);
    }
}

int main(void)
{
    const struct test tests[] = {
        REAL_AND_SIMULATED(head_gets_the_headers_of_get_and_no_body),
        REAL_AND_SIMULATED(a_refused_head_request_gets_no_body_either),
        REAL_AND_SIMULATED(a_connection_closes_when_the_client_asks),
        FIBER_TEST(pipelined_requests_are_answered_in_order, 4),
        SIMULATED_TEST(pipelined_requests_are_answered_in_order, 3),
        REAL_AND_SIMULATED(a_response_does_not_wait_for_the_request_behind_it),
        REAL_AND_SIMULATED(chunks_and_trailers_reach_the_handler),
        REAL_AND_SIMULATED(a_body_of_unknown_length_is_chunked_or_ends_with_the_close),
        REAL_AND_SIMULATED(a_handler_can_answer_each_piece_as_it_comes),
        FIBER_TEST(a_bad_chunk_that_came_with_a_good_one_gets_400, 4),
        FIBER_TEST(a_large_body_streams_both_ways_at_once, 4),
        SIMULATED_TEST(a_large_body_streams_both_ways_at_once, 3),
        REAL_AND_SIMULATED(a_client_is_told_to_continue_only_if_its_body_is_read),
        REAL_AND_SIMULATED(an_unread_body_is_never_taken_for_a_request),
        FIBER_TEST(a_client_that_sends_a_huge_unread_body_still_hears_the_answer, 4),
        SIMULATED_TEST(a_client_that_sends_a_huge_unread_body_still_hears_the_answer, 3),
        REAL_AND_SIMULATED(a_handler_cannot_break_the_framing_of_its_response),
        REAL_AND_SIMULATED(a_handlers_result_picks_the_status),
        REAL_AND_SIMULATED(a_response_that_is_cut_short_does_not_look_whole),
        FIBER_TEST(http_1_0_learns_of_a_failure_by_a_reset, 4),
        REAL_AND_SIMULATED(the_log_hears_of_every_request_once),
        FIBER_TEST(a_stream_whose_body_is_left_out_logs_no_error, 2),
        FIBER_TEST(the_log_has_what_was_sent_of_a_response_that_was_abandoned, 2),
    };
    return RUN_TESTS(tests);
}
