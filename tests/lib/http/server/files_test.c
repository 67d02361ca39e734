#include <fcntl.h>

#include "site.h"

#define MODIFIED "Sun, 06 Nov 1994 08:49:37 GMT"
#define EARLIER "Sun, 06 Nov 1994 08:49:36 GMT"

enum { LARGE = 700000 };

static char large[LARGE];

static void put_text(const char *path, const char *text)
{
    put_file(path, text, strlen(text));
    const struct timespec times[] = {{784111777, 0}, {784111777, 0}};
    CHECK_OK(utimensat(AT_FDCWD, path, times, 0));
}

static void fill_root(void)
{
    static const char *const folders[] = {
        "www",        "www/docs",           "www/bare", "www/.git", "www/.well-known",
        "www/\\a b?", "www/bare/index.html"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        CHECK_OK(mkdir(folders[i], 0700));
    static const char *const files[] = {
        "secret",   "www/index.html",  "www/docs/index.html", "www/a b+%.CSS", "www/żółw.png",
        "www/.env", "www/.git/config", "www/.well-known/id",  "www/x.zip",     "www/x.atom"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        put_text(files[i], files[i]);
    put_text("www/ten.txt", "0123456789");
    put_text("www/empty", "");
    fill_with_sequence(large, LARGE, 0);
    put_file("www/large", large, LARGE);
    CHECK_OK(symlink("docs/index.html", "www/in") || symlink("../secret", "www/out") ||
             symlink("..", "www/up") || symlink("www", "current") || mkfifo("www/fifo", 0600));
}

static int send_by_query(twill_http_request *request, void *root)
{
    CHECK_OK(twill_http_add_header(request, "Cache-Control", "private"));
    return twill_http_send_file(request, root, twill_http_query(request, "name"),
                                TWILL_HTTP_FILE_OPTIONS(.type = "text/x-named"));
}

static void add_routes(twill_http_server *server)
{
    CHECK_OK(twill_http_route_files(server, "/", "www", NULL));
    CHECK_OK(twill_http_route_files(server, "/live/", "current", NULL));
    CHECK_OK(twill_http_route_files(server, "/dev", "/dev", NULL));
    CHECK_OK(twill_http_route_files(
        server, "/all", "www",
        TWILL_HTTP_FILE_OPTIONS(.show_hidden = 1, .index = "ten.txt", .cache_control = "")));
    CHECK_OK(twill_http_route(server, "POST /only-posted", send_by_query, "www"));
    CHECK_OK(twill_http_route(server, "/named", send_by_query, "www"));
    CHECK_EQ(twill_http_route_files(server, "/x", "missing", NULL), -ENOENT);
    CHECK_EQ(twill_http_route_files(server, "/x", "secret", NULL), -ENOTDIR);
    CHECK_EQ(twill_http_route_files(server, "/all", "www", NULL), -EEXIST);
    CHECK_EQ(twill_http_route_files(server, "/x", "www",
                                    TWILL_HTTP_FILE_OPTIONS(.cache_control = "a\r\nb")),
             -EINVAL);
}

static void names_lead_to_files_and_types(void)
{
    static const char *const cases[][3] = {
        {"GET /", "www/index.html", "text/html; charset=utf-8"},
        {"GET /docs/?x", "www/docs/index.html", "text/html; charset=utf-8"},
        {"GET /a%20b+%25.CSS", "www/a b+%.CSS", "text/css; charset=utf-8"},
        {"GET /%C5%BC%C3%B3%C5%82w.png", "www/żółw.png", "image/png"},
        {"GET /x.atom", "www/x.atom", "application/atom+xml"},
        {"GET /x.zip", "www/x.zip", "application/zip"},
        {"GET /in", "www/docs/index.html", "application/octet-stream"},
        {"GET /.well-known/id", "www/.well-known/id", "application/octet-stream"},
        {"GET /empty", "", "application/octet-stream"},
        {"GET /all/.env", "www/.env", "application/octet-stream"},
        {"GET /all/", "0123456789", "text/plain; charset=utf-8"},
        {"HEAD /large", "", "application/octet-stream"},
        {"POST /named?name=./ten.txt", "0123456789", "text/x-named"},
    };
    site_start(add_routes);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_set_detail(cases[i][0]);
        CHECK_EQ(site_fetch(cases[i][0], ""), 200);
        CHECK_TEXT(reply.body, cases[i][1]);
        CHECK_TEXT(reply_header("Content-Type"), cases[i][2]);
        CHECK_TEXT(reply_header("X-Content-Type-Options"), "nosniff");
    }
    CHECK_TEXT(reply_header("Cache-Control"), "private");
    CHECK(!strstr(reply.head, "no-cache"));
    CHECK_EQ(site_fetch("PUT /ten.txt", ""), 405);
    CHECK_EQ(site_fetch("GET /only-posted", ""), 405);
    CHECK_TEXT(reply_header("Allow"), "POST");
    site_stop();
}

static void only_regular_files_inside_the_root_are_served(void)
{
    static const char *const requests[] = {"GET /missing",
                                           "GET /../secret",
                                           "GET /%2e%2e/secret",
                                           "GET /..%2fsecret",
                                           "GET /out",
                                           "GET /up/secret",
                                           "GET /up",
                                           "GET /.env",
                                           "GET /%2eenv",
                                           "GET /.git/config",
                                           "GET /.git",
                                           "GET /bare/",
                                           "GET /ten.txt/",
                                           "GET /fifo",
                                           "GET /dev/zero",
                                           "GET /all/out",
                                           "GET /named?name=../secret",
                                           "GET /named?name=/dev/null",
                                           "GET /named?name=docs",
                                           "GET /named?name="};
    site_start(add_routes);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        test_set_detail(requests[i]);
        CHECK_EQ(site_fetch(requests[i], ""), 404);
    }
    char long_name[6000] = "GET /";
    memset(long_name + 5, 'a', sizeof long_name - 6);
    CHECK_EQ(site_fetch(long_name, ""), 404);
    site_stop();
}

static void a_folder_is_redirected_to_its_slash_on_this_host(void)
{
    static const char *const cases[][2] = {{"GET /docs?a=%20", "/docs/?a=%20"},
                                           {"GET /live", "/live/"},
                                           {"GET //host.test/../docs", "/docs/"},
                                           {"GET /%5Ca%20b%3f", "/%5Ca%20b%3F/"}};
    site_start(add_routes);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQ(site_fetch(cases[i][0], ""), 301);
        CHECK_TEXT(reply_header("Location"), cases[i][1]);
    }
    site_stop();
}

static void preconditions_apply_in_their_order(void)
{
    static const struct {
        const char *headers;
        int status;
    } cases[] = {
        {"If-None-Match: @", 304},
        {"If-None-Match: \"a,b\", W/@", 304},
        {"If-None-Match: \"a\"\r\nIf-None-Match: @", 304},
        {"If-None-Match: *\r\nRange: bytes=99-", 304},
        {"If-None-Match: \"a\"\r\nIf-Modified-Since: " MODIFIED, 200},
        {"If-Modified-Since: " MODIFIED, 304},
        {"If-Modified-Since: Sunday, 06-Nov-94 08:49:37 GMT", 304},
        {"If-Modified-Since: Sun Nov  6 08:49:37 1994", 304},
        {"If-Modified-Since: Wed Nov 16 08:49:37 1994", 304},
        {"If-Modified-Since: " EARLIER, 200},
        {"If-Modified-Since: Sun, 06 Nov 2994", 200},
        {"If-Match: \"a\", @", 200},
        {"If-Match: *\r\nIf-Unmodified-Since: " EARLIER, 200},
        {"If-Match: W/@", 412},
        {"If-Match: \"a\"\r\nIf-None-Match: @", 412},
        {"If-Unmodified-Since: " MODIFIED, 200},
        {"If-Unmodified-Since: " EARLIER "\r\nIf-None-Match: @", 412},
        {"If-Unmodified-Since: never", 200},
        {"Range: bytes=1-\r\nIf-Range: @", 206},
        {"Range: bytes=1-\r\nIf-Range: " MODIFIED, 206},
        {"Range: bytes=1-\r\nIf-Range: W/@", 200},
        {"Range: bytes=99-\r\nIf-Range: " EARLIER, 200},
    };
    site_start(add_routes);
    CHECK_EQ(site_fetch("GET /ten.txt", ""), 200);
    CHECK_TEXT(reply_header("Last-Modified"), MODIFIED);
    char *const etag = strdup(reply_header("ETag"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQ(site_fetch_with("GET /ten.txt", cases[i].headers, etag), cases[i].status);
        CHECK_TEXT(reply_header("ETag"), cases[i].status == 412 ? "" : etag);
        CHECK_EQ(reply.size == 0, cases[i].status == 304);
    }
    CHECK_EQ(site_fetch_with("POST /named?name=ten.txt", "If-None-Match: @", etag), 412);
    free(etag);
    site_stop();
}

static void one_range_is_sent_and_several_get_the_whole(void)
{
    static const char *const cases[][3] = {
        {"bytes=0-0", "bytes 0-0/10", "0"},
        {"BYTES=2-4", "bytes 2-4/10", "234"},
        {"bytes=7-", "bytes 7-9/10", "789"},
        {"bytes=-2", "bytes 8-9/10", "89"},
        {"bytes=-11", "bytes 0-9/10", "0123456789"},
        {"bytes=9-99999999999999999999999", "bytes 9-9/10", "9"},
        {"bytes=20-, 1-2,,30-", "bytes 1-2/10", "12"},
        {"bytes=10-", "bytes */10", "416 Range Not Satisfiable\n"},
        {"bytes=-0,18446744073709551616-", "bytes */10", "416 Range Not Satisfiable\n"},
        {"bytes=0-1,3-4", "", "0123456789"},
        {"bytes=4-2", "", "0123456789"},
        {"bytes=-", "", "0123456789"},
        {"bytes=1", "", "0123456789"},
        {"bytes=", "", "0123456789"},
        {"lines=1-2", "", "0123456789"},
    };
    site_start(add_routes);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int status = !*cases[i][1] ? 200 : strchr(cases[i][1], '*') ? 416 : 206;
        CHECK_EQ(site_fetch_with("GET /ten.txt", "Range: @", cases[i][0]), status);
        CHECK_TEXT(reply_header("Content-Range"), cases[i][1]);
        CHECK_TEXT(reply.body, cases[i][2]);
    }
    CHECK_EQ(site_fetch("HEAD /ten.txt", "Range: bytes=1-"), 200);
    CHECK_EQ(site_fetch("GET /empty", "Range: bytes=0-"), 200);
    CHECK_EQ(site_fetch("GET /large", "Range: bytes=4097-"), 206);
    CHECK_EQ(reply.size, LARGE - 4097);
    CHECK_OK(memcmp(reply.body, large + 4097, reply.size));
    site_stop();
}

static void check_changed(const char *request, const char *text)
{
    CHECK_EQ(site_fetch_with(request, "If-None-Match: @", reply_header("ETag")), 200);
    CHECK_TEXT(reply.body, text);
}

/* Each version has the same size and date. */
static void a_changed_file_or_root_is_seen_at_once(void)
{
    site_start(add_routes);
    put_text("www/news", "one");
    CHECK_EQ(site_fetch("GET /live/news", ""), 200);
    put_text("www/news", "two");
    check_changed("GET /live/news", "two");
    put_text("next", "new");
    CHECK_OK(rename("next", "www/news"));
    check_changed("GET /live/news", "new");
    put_text("www/docs/news", "far");
    CHECK_OK(symlink("www/docs", "next") || rename("next", "current"));
    check_changed("GET /live/news", "far");
    CHECK_OK(unlink("www/docs/news"));
    CHECK_EQ(site_fetch("GET /live/news", ""), 404);
    site_stop();
}

static void a_file_that_shrinks_cuts_its_response_short(void)
{
    enum { HUGE_SIZE = 1 << 30 };
    site_start(add_routes);
    put_text("www/shrinks", "");
    CHECK_OK(truncate("www/shrinks", HUGE_SIZE));
    twill_io *const io = site_ask("GET /shrinks", "Connection: keep-alive");
    CHECK_EQ(site_hear_head(io), 200);
    CHECK_TEXT(reply_header("Content-Length"), "1073741824");
    CHECK_OK(truncate("www/shrinks", 1));
    size_t total = 0;
    for (ssize_t n; (n = twill_read(io, reply.head, SITE_REPLY_SIZE, TWILL_FOREVER)) > 0;)
        total += (size_t)n;
    CHECK_LE(total, HUGE_SIZE / 2);
    CHECK_OK(twill_close(io));
    site_stop();
}

static void check_pipelined_files(void)
{
    twill_io *const io = dial(site.address);
    say(io, "GET /large HTTP/1.1\r\nHost: a\r\n\r\nGET /ten.txt HTTP/1.1\r\nHost: a\r\n\r\n"
            "GET /large HTTP/1.1\r\nHost: a\r\n\r\n");
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(site_hear_head(io), 200);
        hear_bytes(io, reply.head, i == 1 ? 10 : LARGE);
        CHECK_OK(i == 1 ? memcmp(reply.head, "0123456789", 10) : memcmp(reply.head, large, LARGE));
    }
    CHECK_OK(twill_close(io));
}

static void clients_that_pipeline_or_leave_cost_no_descriptor(void)
{
    const int64_t before = test_open_descriptors();
    site_start(add_routes);
    check_pipelined_files();
    for (int i = 0; i < 50; i++)
        CHECK_OK(twill_close(site_ask("GET /large", "")));
    site_stop();
    /* The runtime's poller has a few. */
    CHECK_LE(test_open_descriptors(), before + 10);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(names_lead_to_files_and_types, 1),
        FIBER_TEST(only_regular_files_inside_the_root_are_served, 1),
        FIBER_TEST(a_folder_is_redirected_to_its_slash_on_this_host, 1),
        FIBER_TEST(preconditions_apply_in_their_order, 1),
        FIBER_TEST(one_range_is_sent_and_several_get_the_whole, 4),
        FIBER_TEST(a_changed_file_or_root_is_seen_at_once, 1),
        FIBER_TEST(a_file_that_shrinks_cuts_its_response_short, 4),
        FIBER_TEST(clients_that_pipeline_or_leave_cost_no_descriptor, 4),
    };
    return site_run(__FILE__, tests, COUNT_OF(tests), fill_root);
}
