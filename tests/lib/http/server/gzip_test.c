#define ZLIB_CONST
#include <zlib.h>

#include "site.h"

#define GZIP "Accept-Encoding: gzip"

enum { TEXT_SIZE = 300000 };

/* It compresses by about half. */
static char text[TEXT_SIZE + 1];

static void fill_root(void)
{
    uint32_t state = 1;
    for (size_t i = 0; i < TEXT_SIZE; i++)
        text[i] = (char)('a' + ((state = state * 1664525 + 1013904223) >> 28));
    put_file("page.html", text, TEXT_SIZE);
    put_file("photo.png", text, TEXT_SIZE);
}

/* The query gives the size, the type, a header, and the size of each write. */
static int make_up(twill_http_request *request, void *unused)
{
    (void)unused;
    const size_t size = strtoul(twill_http_query(request, "size"), NULL, 10);
    const char *const type = twill_http_query(request, "type");
    const char *const name = twill_http_query(request, "name");
    if (name)
        CHECK_OK(twill_http_add_header(request, name, twill_http_query(request, "value")));
    if (!twill_http_query(request, "step"))
        return twill_http_respond(request, 200, type, text, size);
    const size_t step = strtoul(twill_http_query(request, "step"), NULL, 10);
    int error = twill_http_begin(request, 200, type, TWILL_HTTP_UNKNOWN_LENGTH);
    for (size_t at = 0; at < size && !error; at += step)
        error = twill_http_write(request, text + at, size - at < step ? size - at : step);
    return error;
}

/* The first word is flushed by a call, and the second by waiting to read. */
static int converse(twill_http_request *request, void *go_on)
{
    CHECK_OK(twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH));
    CHECK_OK(twill_http_write(request, "one", 3) || twill_http_flush(request));
    CHECK_OK(twill_sem_acquire(go_on, 1, TWILL_FOREVER));
    CHECK_OK(twill_http_write(request, "two", 3));
    return (int)twill_http_read(request, &(char){0}, 1) - 1;
}

static twill_sem go_on;

static void add_routes(twill_http_server *server)
{
    CHECK_OK(twill_http_use(server, "/", twill_http_gzip, NULL));
    CHECK_OK(twill_http_use(server, "/made", twill_http_gzip, NULL));
    CHECK_OK(twill_http_route_files(server, "/", ".", NULL));
    CHECK_OK(twill_http_route(server, "/made", make_up, NULL));
    CHECK_OK(twill_http_route(server, "/talk", converse, &go_on));
}

static void check_unzips(size_t size)
{
    static unsigned char plain[TEXT_SIZE + 1];
    CHECK_TEXT(reply_header("Content-Encoding"), "gzip");
    CHECK_TEXT(reply_header("Vary"), "Accept-Encoding");
    z_stream stream = {.next_in = (const unsigned char *)reply.body,
                       .avail_in = (unsigned)reply.size,
                       .next_out = plain,
                       .avail_out = sizeof plain};
    CHECK_OK(inflateInit2(&stream, 16 + MAX_WBITS));
    CHECK_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
    CHECK_EQ(stream.avail_in, 0);
    CHECK_EQ(stream.total_out, size);
    CHECK_OK(memcmp(plain, text, size));
    CHECK_OK(inflateEnd(&stream));
}

static void whole_and_streamed_bodies_unzip_to_what_was_written(void)
{
    static const size_t sizes[] = {256, 763, 32768, 65536, TEXT_SIZE};
    static const char *const steps[] = {"", "&step=7", "&step=32768", "&step=100000"};
    site_start(add_routes);
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(steps); i++) {
        const size_t size = sizes[i / COUNT_OF(steps)];
        char request[64];
        (void)snprintf(request, sizeof request, "GET /made?size=%zu%s", size,
                       steps[i % COUNT_OF(steps)]);
        CHECK_EQ(site_fetch(request, GZIP), 200);
        check_unzips(size);
        CHECK_LE(reply.size, size * 3 / 4);
    }
    CHECK_EQ(site_fetch("GET /made?size=0&step=1", GZIP), 200);
    check_unzips(0);
    site_stop();
}

static void the_clients_qualities_decide(void)
{
    static const char *const takers[] = {"GZIP",   "br, gzip;q=0.001",       "*",
                                         "x-gzip", "gzip ; Q=1.0, identity", "*;q=0, gzip"};
    static const char *const refusers[] = {
        "",        "br, deflate",          "gzip;q=0", "gzip;q=0.000, *", "*;q=0",
        "gzipped", "gzip;q=0.5, identity", "gzip;q"};
    site_start(add_routes);
    for (size_t i = 0; i < COUNT_OF(takers); i++) {
        CHECK_EQ(site_fetch_with("GET /made?size=999", "Accept-Encoding: @", takers[i]), 200);
        check_unzips(999);
    }
    for (size_t i = 0; i < COUNT_OF(refusers); i++) {
        CHECK_EQ(site_fetch_with("GET /made?size=999", "Accept-Encoding: @", refusers[i]), 200);
        CHECK_TEXT(reply_header("Content-Length"), "999");
        CHECK_TEXT(reply_header("Vary"), "Accept-Encoding");
    }
    site_stop();
}

static void what_does_not_suit_is_left_alone(void)
{
    static const char *const requests[] = {
        "GET /made?size=255",
        "GET /photo.png",
        "GET /made?size=999&type=text/event-stream;a=b",
        "GET /made?size=999&name=Content-Encoding&value=br",
        "GET /made?size=999&name=Content-Digest&value=x",
        "GET /made?size=999&name=cache-control&value=public,no-transform"};
    site_start(add_routes);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        test_set_detail(requests[i]);
        CHECK_EQ(site_fetch(requests[i], GZIP), 200);
        CHECK_OK(memcmp(reply.body, text, 255));
        CHECK_TEXT(reply_header("Vary"), "");
    }
    CHECK_EQ(site_fetch("GET /page.html", GZIP "\r\nRange: bytes=1-"), 206);
    CHECK_TEXT(reply.body, text + 1);
    CHECK_TEXT(reply_header("Vary"), "Accept-Encoding");
    CHECK_EQ(site_fetch("GET /made?size=999&type=application/problem%2Bjson;a=b", GZIP), 200);
    check_unzips(999);
    site_stop();
}

static void each_coding_has_its_own_etag(void)
{
    site_start(add_routes);
    CHECK_EQ(site_fetch("GET /page.html", ""), 200);
    char *const plain = strdup(reply_header("ETag"));
    CHECK_EQ(site_fetch("GET /page.html", GZIP), 200);
    check_unzips(TEXT_SIZE);
    char *const zipped = strdup(reply_header("ETag"));
    CHECK_NE(strcmp(plain, zipped), 0);

    CHECK_EQ(site_fetch("HEAD /page.html", GZIP), 200);
    CHECK_TEXT(reply_header("ETag"), zipped);
    CHECK_TEXT(reply_header("Content-Encoding"), "gzip");
    CHECK_TEXT(reply_header("Content-Length"), "");
    CHECK_EQ(reply.size, 0);
    CHECK_EQ(site_fetch_with("GET /page.html", GZIP "\r\nIf-None-Match: \"a\", W/@", zipped), 304);
    CHECK_TEXT(reply_header("ETag"), zipped);
    CHECK_TEXT(reply_header("Vary"), "Accept-Encoding");
    CHECK_EQ(site_fetch_with("GET /page.html", GZIP "\r\nIf-None-Match: @", plain), 304);
    CHECK_TEXT(reply_header("ETag"), plain);
    CHECK_EQ(site_fetch_with("GET /page.html", "If-None-Match: @", zipped), 200);
    CHECK_EQ(site_fetch_with("GET /page.html", GZIP "\r\nIf-Match: @", zipped), 200);
    CHECK_EQ(site_fetch_with("GET /page.html", GZIP "\r\nRange: bytes=9-\r\nIf-Range: @", zipped),
             200);
    free(plain);
    free(zipped);
    site_stop();
}

static void hear_unzipped(twill_io *io, z_stream *stream, const char *word)
{
    char plain[4] = "";
    stream->next_out = (unsigned char *)plain;
    for (stream->avail_out = 3; stream->avail_out > 0;) {
        unsigned char byte;
        hear_bytes(io, &byte, 1);
        stream->next_in = &byte;
        stream->avail_in = 1;
        CHECK_OK(inflate(stream, Z_SYNC_FLUSH));
    }
    CHECK_TEXT(plain, word);
}

static void a_flush_or_a_read_sends_all_that_was_written(void)
{
    site_start(add_routes);
    twill_io *const io = site_ask("POST /talk", GZIP "\r\nContent-Length: 1");
    CHECK_EQ(site_hear_head(io), 200);
    z_stream stream = {0};
    CHECK_OK(inflateInit2(&stream, 16 + MAX_WBITS));
    hear_unzipped(io, &stream, "one");
    twill_sem_release(&go_on, 1);
    hear_unzipped(io, &stream, "two");
    say(io, "x");
    CHECK_OK(inflateEnd(&stream));
    site_stop();
    CHECK_OK(twill_close(io));
}

static void curl_decodes_it(void)
{
    site_start(add_routes);
    char command[256];
    (void)snprintf(
        command, sizeof command,
        "curl -sS --noproxy '*' --compressed -D head http://%s/page.html | cmp - page.html"
        " && grep -q 'Content-Encoding: gzip' head",
        site.address);
    struct test_child child;
    test_exec(&child, (const char *const[]){"/bin/sh", "-c", command, NULL});
    CHECK_TEXT(child.err, "");
    CHECK_OK(child.exit_code);
    site_stop();
}

static int get_stuck(twill_http_request *request, void *unused)
{
    (void)unused;
    const char *body;
    CHECK_EQ(twill_http_read_all(request, &body), 20000);
    CHECK_OK(twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH));
    CHECK_OK(twill_http_write(request, body, 20000));
    return twill_sleep_until(TWILL_FOREVER);
}

static void add_stuck_route(twill_http_server *server)
{
    CHECK_OK(twill_http_use(server, "/", twill_http_gzip, NULL));
    CHECK_OK(twill_http_route(server, "/", get_stuck, NULL));
}

static int deadlock_in_a_request(void *unused)
{
    (void)unused;
    site_start(add_stuck_route);
    twill_io *const io = site_ask("POST /", GZIP "\r\nContent-Length: 20000");
    CHECK_EQ(twill_write(io, text, 20000, TWILL_FOREVER), 20000);
    return twill_sleep_until(TWILL_FOREVER);
}

/* LeakSanitizer is the judge. */
static void a_simulation_that_deadlocks_in_a_request_leaks_nothing(void)
{
    for (uint64_t seed = 0; seed < 3; seed++)
        CHECK_EQ(twill_simulate(deadlock_in_a_request, NULL, seed), -EDEADLK);
    memset(&site, 0, sizeof site);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(whole_and_streamed_bodies_unzip_to_what_was_written, 4),
        FIBER_TEST(the_clients_qualities_decide, 1),
        FIBER_TEST(what_does_not_suit_is_left_alone, 1),
        FIBER_TEST(each_coding_has_its_own_etag, 1),
        FIBER_TEST(a_flush_or_a_read_sends_all_that_was_written, 4),
        FIBER_TEST(curl_decodes_it, 4),
        TEST(a_simulation_that_deadlocks_in_a_request_leaks_nothing),
    };
    return site_run(__FILE__, tests, COUNT_OF(tests), fill_root);
}
