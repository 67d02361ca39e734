/* Every case is parsed whole, a byte at a time, and cut in two at every point. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/test.h"
#include "transcript.h"

#define GET "GET / HTTP/1.1\r\nHost: h\r\n"
#define GOT "GET / 1.1 @h keep|host=h|"
#define CHUNKS GET "Transfer-Encoding: chunked\r\n\r\n"
#define GOT_CHUNKS GOT "transfer-encoding=chunked|"
#define OK "HTTP/1.1 200 OK\r\n"
#define NO_BODY "<>|.|..."

#define GIVES(of_kind, input, expected, ...) \
    check_feed((struct feed){input, sizeof(input) - 1, .kind = of_kind, __VA_ARGS__}, expected)
#define REQUEST(input, expected) GIVES(REQUESTS, input, expected, .read_size = 0)
#define RESPONSE(input, expected) GIVES(RESPONSES, input, expected, .read_size = 0)

static void check_transcript(const struct feed *feed, const char *expected)
{
    char *const text = transcribe(feed);
    CHECK_TEXT(text, expected);
    free(text);
}

static void check_feed(struct feed feed, const char *expected)
{
    test_set_detail(feed.bytes);
    for (feed.first_piece = 0; feed.first_piece < feed.size; feed.first_piece++)
        check_transcript(&feed, expected);
    feed.read_size = 1;
    check_transcript(&feed, expected);
    feed.first_piece = feed.later_pieces = 1;
    check_transcript(&feed, expected);
}

/* For many inputs with one outcome: each NULL-ended variant goes between `before` and `after`. */
static void check_each(const char *before, const char *const *variants, const char *after,
                       const char *part)
{
    for (; *variants; variants++) {
        static char input[256];
        const int size = snprintf(input, sizeof input, "%s%s%s", before, *variants, after);
        const struct feed feed = {.bytes = input, .size = (size_t)size};
        char *const text = transcribe(&feed);
        check_feed(feed, text);
        CHECK_CONTAINS(text, part);
        free(text);
    }
}
#define EACH(before, after, part, ...) \
    check_each(before, (const char *const[]){__VA_ARGS__, NULL}, after, part)

static void headers_keep_their_order_with_names_in_lower_case(void)
{
    REQUEST(
        "get /a?b=c HTTP/1.1\r\nhOST: H\r\nX-A: 1\r\nx-a:\t two\twords \r\nEmpty:\r\nB: \r\n\r\n",
        "get /a?b=c 1.1 @H keep|host=H|x-a=1|x-a=two\\x09words|empty=|b=|" NO_BODY);
    REQUEST("GET /\xc3\xa9 HTTP/1.1\r\nHost: h\r\nA: \x80\xff\r\n\r\n",
            "GET /\\xc3\\xa9 1.1 @h keep|host=h|a=\\x80\\xff|" NO_BODY);
}

static void a_head_may_have_bare_line_feeds_and_a_few_empty_lines_before_it(void)
{
    REQUEST("GET / HTTP/1.1\nHost: h\n\n", GOT NO_BODY);
    REQUEST("\r\n\n" GET "\n", GOT NO_BODY);
    REQUEST("\n\n\n\n\n\n\n\n" GET "\r\n\r\n" GET "\r\n", GOT "<>|.|" GOT NO_BODY);
    REQUEST("\n\n\n\n\n\n\n\n\r\n", "!400 too many empty lines come before the message");
}

static void the_version_and_connection_decide_on_keeping_alive(void)
{
    REQUEST("GET / HTTP/1.0\r\n\r\n", "GET / 1.0 @ close|" NO_BODY);
    EACH("GET / HTTP/1.0\r\nConnection: ", "\r\n\r\n", "@ keep|", "keep-alive", "TE, Keep-Alive");
    EACH(GET "Connection: ", "\r\n\r\n", "@h close|", "Close", "keep-alive, close",
         "close\r\nConnection: keep-alive");
    EACH(GET "Connection: ", "\r\n\r\n", "@h keep|", "", "closed", "Upgrade");
    REQUEST("GET / HTTP/1.9\r\nHost: h\r\n\r\n", GOT NO_BODY);
    EACH("GET / HTTP/", "\r\n", "!505 ", "0.9", "2.0", "3.0");
}

static void an_absolute_target_gives_the_host(void)
{
#define AFTER_TARGET " HTTP/1.1\r\nHost: other\r\n\r\n"
    EACH("GET ", AFTER_TARGET, "GET /p?q 1.1 @a:81 ", "http://a:81/p?q", "HTTPS://a:81/p?q");
    EACH("GET ", AFTER_TARGET, "GET / 1.1 @[::1] ", "http://[::1]");
    EACH("GET ", AFTER_TARGET, "GET /?q 1.1 @a ", "http://a?q");
    EACH("OPTIONS ", AFTER_TARGET, "OPTIONS * 1.1 ", "*", "http://a");
    EACH("GET ", AFTER_TARGET, "!400 the target's host", "http://", "http://u@a/", "http://:1/");
    EACH("GET ", AFTER_TARGET, "!400 the target is neither", "a", "ftp://a/", "http:/a", "http",
         "?");
    EACH("GET ", AFTER_TARGET, "!400 only OPTIONS", "*");
    EACH("CONNECT ", AFTER_TARGET, "!501 CONNECT", "a:443", "/");
}

static void a_bad_request_line_is_refused_at_its_first_wrong_byte(void)
{
    REQUEST("\x16", "!400 TLS was sent where plain HTTP was expected");
    REQUEST("\0", "!400 what was sent is not HTTP");
    EACH("", "", "!400 what was sent is not HTTP", " ", "{", "GET\t", "PING\r", "\rG");
    EACH("GET /", "", "!400 the target has a control", "\t", "\x7f", "a\x01");
    REQUEST("GET /\0", "!400 the target has a control character");
    REQUEST("GET /a#", "!400 the target has a fragment");
    REQUEST("GET  ", "!400 the request line has no target");
    REQUEST("GET /\r", "!400 the request line has no version");
    EACH("GET / ", "", "!400 the version is malformed", " ", "b", "http", "HTTP/1\r", "HTTP/1.1 ",
         "HTTP/1.11", "HTTP/1.1\rX", "HTTP/a");
    REQUEST("AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA",
            "!501 the method is too long");
}

static void bad_header_lines_are_refused(void)
{
    EACH(GET, "\r\n\r\n", "!400 a header has a space before", "A : b", "Content-Length\t: 0");
    EACH(GET, "\r\n\r\n", "!400 a header line is folded", " more", "\tA: b", " ");
    EACH(GET, "\r\n\r\n", "!400 a header has a CR", "A: b\rC: d", "A: b\r", "\rA: b");
    EACH(GET, "\r\n\r\n", "!400 a header's name", ": b", "A B: c", "A\xe9: b", "(A): b");
    REQUEST(GET "A\r\n\r\n", "!400 a header line has no colon");
    REQUEST("GET / HTTP/1.1\r\n Host: h\r\n\r\n",
            "!400 a header line is folded, or starts with a space");
}

static void a_value_takes_any_byte_but_a_control_at_any_offset(void)
{
    for (int byte = 0; byte < 256; byte++) {
        for (size_t at = 0; at < 17; at++) {
            char input[] = GET "A:0123456789abcdefg$\r\n\r\n";
            input[sizeof GET + 1 + at] = (char)byte;
            char *const text = transcribe(&(struct feed){.bytes = input, .size = sizeof input - 1});
            CHECK_EQ(text[0] == '!', (byte < ' ' && byte != '\t') || byte == 0x7f);
            free(text);
        }
    }
}

static void a_request_needs_one_good_host(void)
{
#define HOST "GET / HTTP/1.1\r\nHost: "
    REQUEST("GET / HTTP/1.1\r\n\r\n", "!400 Host is missing");
    REQUEST("GET http://h/ HTTP/1.1\r\n\r\n", "!400 Host is missing");
    REQUEST(GET "Host: h\r\n\r\n", "!400 Host is repeated");
    EACH(HOST, "\r\n\r\n", "!400 Host is malformed", "a b", "a/b", "u@a", "a:b", "a:1:2", ":80",
         "::1", "[::1", "[]", "[a]", "[::g]", "[::1]x", "a%", "a%4", "<a>", "\xc3\xa9", "a\\b");
    EACH(HOST, "\r\n\r\n", NO_BODY, "", "a:", "My_host.example.:8080", "127.0.0.1:1", "[::1]:80",
         "[fe80::1%25eth0]", "[::ffff:1.2.3.4]", "%2Ftmp%2Fsocket");
}

static void framing_that_could_be_read_in_two_ways_is_refused(void)
{
    EACH(GET "Content-Length: 1\r\ncontent-length: ", "\r\n\r\n", "!400 Content-Length is repeated",
         "1", "2", "");
    EACH(GET "Content-Length: ", "\r\n\r\n", "!400 Content-Length is not one", "", "1, 1", "1,",
         "+1", "-1", "0x1", "1 1", "1.0");
    EACH(GET "Content-Length: ", "\r\n\r\n", "!400 Content-Length is too large",
         "9223372036854775808", "18446744073709551617");
    EACH(GET "Content-Length: 0\r\nTransfer-Encoding: ", "\r\n\r\n",
         "!400 Content-Length comes with", "chunked", "identity", "");
    EACH(GET "Transfer-Encoding: ", "\r\n\r\n", "!400 Transfer-Encoding does not end", "", "gzip",
         "chunked, gzip", "xchunked", "\"chunked\"", "chunked;a=b",
         "chunked\r\nTransfer-Encoding: x");
    EACH(GET "Transfer-Encoding: ", "chunked\r\n\r\n", "!501 ", "gzip, ",
         "x\r\nTransfer-Encoding: ");
    EACH(GET "Transfer-Encoding: ", "chunked\r\n\r\n", "!400 Transfer-Encoding has chunked twice",
         "chunked,", "chunked\r\nTransfer-Encoding: ");
    REQUEST("GET / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
            "!400 HTTP/1.0 has no Transfer-Encoding");
}

static void only_continue_can_be_expected(void)
{
    EACH(GET "Content-Length: 1\r\nExpect: ", "\r\n\r\n", " keep continue|", "100-Continue");
    EACH(GET "Expect: ", "\r\n\r\n", " keep|", "100-continue", "");
    EACH("PUT / HTTP/1.0\r\nContent-Length: 1\r\nExpect: ", "\r\n\r\n", " close|", "100-continue");
    EACH(GET "Expect: ", "\r\n\r\n", "!417 ", "200-ok", "100-continue, more");
}

static void limits_are_exact_and_do_not_wait_for_the_end(void)
{
#define LIMITED(input, expected) GIVES(REQUESTS, input, expected, .limits = {4, 30})
    LIMITED("GET /234 HTTP/1.0\r\n\r\n", "GET /234 1.0 @ close|" NO_BODY);
    LIMITED("GET /234", "...");
    LIMITED("GET /2345", "!414 the target is too long");
    LIMITED(GET "A: 4567890123456789\r\n\r\n", GOT "a=4567890123456789|" NO_BODY);
    LIMITED(GET "A: 4567890123456789\r\nB", "!431 the headers are too large");
    LIMITED(GET "A: 456789012345678901", "!431 the headers are too large");
    GIVES(REQUESTS, CHUNKS "0\r\nA: 4567890123456789012345678901234567890",
          GOT_CHUNKS "<>|!431 the trailers are too large", .limits = {4, 40});
    GIVES(RESPONSES, "HTTP/1.1 200 45678901234567890", "!431 the headers are too large",
          .limits = {0, 30});
}

static void a_body_ends_where_the_next_request_starts(void)
{
    REQUEST(GET "Content-Length: 003\r\n\r\na\0c" GET "\r\n",
            GOT "content-length=003|<a\\x00c>|.|" GOT NO_BODY);
    REQUEST(GET "Content-Length: 9223372036854775807\r\n\r\nab",
            GOT "content-length=9223372036854775807|<ab>|...");
    REQUEST(CHUNKS "2\r\nab\r\n00A\r\n0123456\r\n9\r\n000\r\n\r\n" GET "\r\n",
            GOT_CHUNKS "<ab0123456\\x0d\\x0a9>|.|" GOT NO_BODY);
    EACH(CHUNKS "1", "\r\nx\r\n0;last\r\n\r\n", "<x>|.|", ";a", ";a=b;c", " ; a = \"q\\\";\" ;b");
}

static void bad_chunks_are_refused_after_the_data_before_them(void)
{
#define ONE CHUNKS "1\r\nx\r\n"
    EACH(ONE, "\r\n", "<x>|!400 a chunk's size is malformed", "", "g", "-1", "+1", "0x1", " 1",
         "1 ", "1\r", ";a", "1_0");
    EACH(ONE, "\r\n", "<x>|!400 a chunk's size is too large", "8000000000000000",
         "10000000000000001");
    EACH(ONE "1;", "\r\n", "<x>|!400 a chunk's extension", "", "a=", "a b", "a=\"b", "a=\"\r\"",
         "a\r", "a=\"\\", "=b", "a ");
    EACH(ONE, "\n", "<x>|!400 a chunk's line does not end in CRLF", "", "1", "1;a=\"");
    EACH(CHUNKS "1\r\nx", "", "<x>|!400 a chunk's data does not end in CRLF", "\n", "y", "\r0");
    EACH(ONE "0\r\n", "", "<x>|!400 a line after the last chunk", "\n", "A: b\n\r\n", "A: b\r\n\n");
    EACH(ONE "0\r\n", "\r\n\r\n", "<x>|!400 a header", "A : b", "A: b\r\n c", "GET / HTTP/1.1");
}

static void trailers_lose_their_framing_fields(void)
{
    REQUEST(CHUNKS "0\r\nContent-Length: 5\r\nSum: 1\r\nTransfer-Encoding: chunked\r\n"
                   "Connection: close\r\nB:\r\n\r\n",
            GOT_CHUNKS "<>|sum=1|b=|.|...");
}

/* Feeds `start`, `count` times `unit`, and `end`, a byte at a time: quadratic work would show. */
static void check_long(const char *start, const char *unit, size_t count, const char *end,
                       const char *part)
{
    char *const input = malloc(strlen(start) + count * strlen(unit) + strlen(end) + 1);
    CHECK(input != NULL);
    char *at = stpcpy(input, start);
    for (size_t i = 0; i < count; i++)
        at = stpcpy(at, unit);
    const size_t size = (size_t)(stpcpy(at, end) - input);
    char *const text = transcribe(
        &(struct feed){.bytes = input, .size = size, .first_piece = 1, .later_pieces = 1});
    CHECK_CONTAINS(text, part);
    free(text);
    free(input);
}

static void long_heads_cost_linear_time(void)
{
    const size_t size = test_scaled(2000000);
    check_long("GET /", "a", size, "z HTTP/1.0\r\n\r\n", "az 1.0 @ close|" NO_BODY);
    check_long(GET "Cookie: ", "a", size, "z\r\n\r\n", "az|" NO_BODY);
    check_long(GET, "a:\n", size / 8, "z:\n\n", "a=|z=|" NO_BODY);
}

static void chunk_extensions_are_bounded_by_the_data(void)
{
    check_long(CHUNKS "1;", "a", 16000, "\r\nx\r\n0\r\n\r\n", "<x>|.|");
    check_long(CHUNKS "1;", "a", 17000, "", "!400 the chunk extensions are too large");
    check_long(CHUNKS, "0", 17000, "", "!400 the chunk extensions are too large");
    check_long(CHUNKS, "1;a=0123456789012345678901234567890123456789\r\nx\r\n", 1000, "",
               "!400 the chunk extensions are too large");
    check_long(CHUNKS, "10;a=01234567890123456789012345\r\n0123456789abcdef\r\n", 5000, "0\r\n\r\n",
               "f>|.|");
    check_long(CHUNKS, "1\r\nx\r\n", 20000, "0\r\n\r\n", "x>|.|");
}

static void a_reason_may_be_empty_or_missing(void)
{
    RESPONSE("HTTP/1.1 204 No \xe9\tcontent\r\n\r\n", "204 1.1 keep|" NO_BODY);
    RESPONSE("HTTP/1.1 204 \r\n\r\n", "204 1.1 keep|" NO_BODY);
    RESPONSE("\r\nHTTP/1.0 204\n\n", "204 1.0 close|" NO_BODY);
}

static void some_responses_have_no_body_whatever_they_say(void)
{
    RESPONSE("HTTP/1.1 100 Continue\r\n\r\n" OK "Content-Length: 1\r\n\r\nx",
             "100 1.1 keep|<>|.|200 1.1 keep|content-length=1|<x>|.|...");
    RESPONSE("HTTP/1.1 304 \r\nContent-Length: 5\r\n\r\n",
             "304 1.1 keep|content-length=5|" NO_BODY);
    GIVES(RESPONSES_TO_HEAD, OK "Transfer-Encoding: chunked\r\n\r\n",
          "200 1.1 keep|transfer-encoding=chunked|" NO_BODY, .read_size = 0);
}

static void a_response_with_no_length_lasts_until_the_close(void)
{
    RESPONSE(OK "\r\nall of it", "200 1.1 close|<all of it>|...");
}

static void folded_lines_of_a_response_are_unfolded(void)
{
    RESPONSE(OK "A: b\r\n c\n\td\r\nE:\r\n f\r\n \r\nTransfer-Encoding:\r\n chunked\r\n\r\n"
                "0\r\nG: h\r\n i\r\n\r\n",
             "200 1.1 keep|a=b   c \\x09d|e=f|transfer-encoding=chunked|<>|g=h   i|.|...");
    RESPONSE(OK " A: b\r\n\r\n", "!400 a header line is folded, or starts with a space");
}

static void bad_responses_are_refused(void)
{
    RESPONSE("\x15", "!400 TLS was sent where plain HTTP was expected");
    RESPONSE("SSH", "!400 what was sent is not HTTP");
    RESPONSE("HTTP/2.0 200", "!505 the version is not HTTP/1");
    RESPONSE("HTTP/1.1 20 ", "!400 the status line is malformed");
    RESPONSE("HTTP/1.1 2000\r\n\r\n", "!400 the status line is malformed");
    RESPONSE("HTTP/1.1 099\r\n\r\n", "!400 the status line is malformed");
    RESPONSE("HTTP/1.1 200 O\rK\r\n\r\n", "!400 the status line is malformed");
    RESPONSE(OK "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
             "!400 Content-Length comes with Transfer-Encoding");
}

int main(void)
{
    const struct test tests[] = {
        TEST(headers_keep_their_order_with_names_in_lower_case),
        TEST(a_head_may_have_bare_line_feeds_and_a_few_empty_lines_before_it),
        TEST(the_version_and_connection_decide_on_keeping_alive),
        TEST(an_absolute_target_gives_the_host),
        TEST(a_bad_request_line_is_refused_at_its_first_wrong_byte),
        TEST(bad_header_lines_are_refused),
        TEST(a_value_takes_any_byte_but_a_control_at_any_offset),
        TEST(a_request_needs_one_good_host),
        TEST(framing_that_could_be_read_in_two_ways_is_refused),
        TEST(only_continue_can_be_expected),
        TEST(limits_are_exact_and_do_not_wait_for_the_end),
        TEST(a_body_ends_where_the_next_request_starts),
        TEST(bad_chunks_are_refused_after_the_data_before_them),
        TEST(trailers_lose_their_framing_fields),
        TEST(long_heads_cost_linear_time),
        TEST(chunk_extensions_are_bounded_by_the_data),
        TEST(a_reason_may_be_empty_or_missing),
        TEST(some_responses_have_no_body_whatever_they_say),
        TEST(a_response_with_no_length_lasts_until_the_close),
        TEST(folded_lines_of_a_response_are_unfolded),
        TEST(bad_responses_are_refused),
    };
    return RUN_TESTS(tests);
}
