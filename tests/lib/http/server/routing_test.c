/* Routes, middleware, and what a handler sees of a request. */
#include <stdio.h>
#include <string.h>

#include "raw.h"

#define NOT_FOUND "404 Not Found\n"

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static int name_route(twill_http_request *request, void *pattern)
{
    return twill_http_respond_text(request, 200, "%s: %s", (const char *)pattern,
                                   or_dash(twill_http_param(request, "x")));
}

static void add_named(struct raw_site *site, const char *pattern)
{
    CHECK_OK(twill_http_route(site->server, pattern, name_route, (void *)pattern));
}

static struct raw_reply check_answer(twill_io *io, const char *line, int status, const char *body)
{
    test_set_detail(line);
    raw_say(io, line);
    raw_say(io, ASK(""));
    return raw_hear_reply(io, status, body);
}

static void text_goes_before_a_parameter_and_that_before_the_rest(void)
{
    struct raw_site site;
    raw_make(&site, NULL);
    add_named(&site, "/a/{x...}");
    add_named(&site, "GET /a/{x}");
    add_named(&site, "GET /a/b");
    add_named(&site, "GET /a/{x}/c");
    add_named(&site, "GET /");
    raw_serve(&site);
    twill_io *const io = raw_open(&site, "");
    check_answer(io, "GET /a/b", 200, "GET /a/b: -");
    check_answer(io, "GET /a/%7A%20z?q", 200, "GET /a/{x}: z z");
    check_answer(io, "GET /a/y%2Fz", 200, "GET /a/{x}: y/z");
    check_answer(io, "GET /a/b/c", 200, "GET /a/{x}/c: b");
    check_answer(io, "GET /a/b/d/", 200, "/a/{x...}: b/d/");
    check_answer(io, "GET /a/", 200, "/a/{x...}: ");
    check_answer(io, "PUT /a/b", 200, "/a/{x...}: b");
    check_answer(io, "GET /../c/..//a/./b", 200, "GET /a/b: -");
    check_answer(io, "GET http://other", 200, "GET /: -");
    check_answer(io, "GET /a", 404, NOT_FOUND);
    check_answer(io, "GET /A/b", 404, NOT_FOUND);
    check_answer(io, "GET /a/b%00", 400, "400 Bad Request: the target encodes a NUL\n");
    raw_finish(&site, io);
}

static void a_path_with_other_methods_names_them(void)
{
    struct raw_site site;
    raw_make(&site, NULL);
    add_named(&site, "GET /a");
    add_named(&site, "PUT /{x}");
    raw_serve(&site);
    twill_io *const io = raw_open(&site, "");
    struct raw_reply reply = check_answer(io, "POST /a", 405, "405 Method Not Allowed\n");
    CHECK_CONTAINS(reply.head, "\r\nAllow: GET, HEAD, PUT\r\n");
    reply = check_answer(io, "OPTIONS /b", 204, "");
    CHECK_TEXT(reply.head, "HTTP/1.1 204 No Content\r\nAllow: PUT\r\n\r\n");
    check_answer(io, "OPTIONS *", 204, "");
    check_answer(io, "OPTIONS /b/c", 404, NOT_FOUND);
    raw_finish(&site, io);
}

static void bad_and_late_routes_are_refused(void)
{
    static const char *const bad[] = {"",         "a",         "GET",   "get /a", "/{",   "/{}",
                                      "/{x}/{x}", "/{x...}/a", "/a//b", "/a/..",  "/a?b", "/a{x}"};
    struct raw_site site;
    raw_make(&site, NULL);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQ(twill_http_route(site.server, bad[i], name_route, NULL), -EINVAL);
    add_named(&site, "/a/{x}");
    CHECK_EQ(twill_http_route(site.server, "/a/{y}", name_route, NULL), -EEXIST);
    CHECK_EQ(twill_http_use(site.server, "/a/*", name_route, NULL), -EINVAL);
    raw_serve(&site);
    twill_io *const io = raw_open(&site, "");
    check_answer(io, "GET /hello", 200, "hello");
    CHECK_EQ(twill_http_route(site.server, "/late", name_route, NULL), -EBUSY);
    CHECK_EQ(twill_http_use(site.server, "/", name_route, NULL), -EBUSY);
    raw_finish(&site, io);
}

static int stamp(twill_http_request *request, void *name)
{
    CHECK_OK(twill_http_add_header(request, name, or_dash(twill_http_local(request, "last"))));
    CHECK_OK(twill_http_set_local(request, "last", name));
    return twill_http_next(request);
}

static void middleware_runs_in_order_even_with_no_route(void)
{
    struct raw_site site;
    raw_make(&site, NULL);
    CHECK_OK(twill_http_use(site.server, "/", stamp, "One"));
    CHECK_OK(twill_http_use(site.server, "/hello", stamp, "Two"));
    CHECK_OK(twill_http_use(site.server, "/", stamp, "Three"));
    raw_serve(&site);
    twill_io *const io = raw_open(&site, "");
    struct raw_reply reply = check_answer(io, "GET /hello", 200, "hello");
    CHECK_CONTAINS(reply.head, "One: -\r\nTwo: One\r\nThree: Two\r\n");
    reply = check_answer(io, "GET /hellos", 404, NOT_FOUND);
    CHECK_CONTAINS(reply.head, "One: -\r\nThree: One\r\n");
    raw_finish(&site, io);
}

static int forbid(twill_http_request *request, void *arg)
{
    (void)arg;
    return twill_http_respond_text(request, 403, "no");
}

static void no_spelling_of_a_path_gets_past_its_middleware(void)
{
    static const char *const lines[] = {
        "GET /admin",         "GET /admin/",           "GET //admin/a",  "GET /%61dmin/a",
        "GET /a/../admin/a",  "GET /a/%2e%2E/admin/a", "GET /./admin?a", "GET http://h/admin/a",
        "GET /../../admin/a", "GET /admin/a%2F..%2F.."};
    struct raw_site site;
    raw_make(&site, NULL);
    add_named(&site, "/{x...}");
    CHECK_OK(twill_http_use(site.server, "/admin/", forbid, NULL));
    raw_serve(&site);
    twill_io *const io = raw_open(&site, "");
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        check_answer(io, lines[i], 403, "no");
    check_answer(io, "GET /admin%2Fa", 404, NOT_FOUND);
    check_answer(io, "GET /administer", 200, "/{x...}: administer");
    raw_finish(&site, io);
}

static int describe(twill_http_request *request, void *arg)
{
    (void)arg;
    return twill_http_respond_text(
        request, 200, "%s|%s|%s|%s|%s|%s|%s|%s|%s", twill_http_method(request),
        twill_http_target(request), twill_http_path(request), twill_http_host(request),
        twill_http_version(request), or_dash(twill_http_query(request, "q r")),
        or_dash(twill_http_header(request, "X-a")), or_dash(twill_http_header(request, "cookie")),
        or_dash(twill_http_headers(request)->name));
}

static void a_handler_sees_the_request_decoded(void)
{
    struct raw_site site;
    raw_make(&site, NULL);
    CHECK_OK(twill_http_route(site.server, "/{x}", describe, NULL));
    raw_serve(&site);
    twill_io *const io = raw_open(&site, "PATCH /%c3%a9?a&q+r=1%2B+%&q+r=2 HTTP/1.1\r\nX-A: 1\r\n"
                                         "Cookie: a\r\nHOST: h:1\r\nx-a: 2\r\nCookie: b\r\n\r\n");
    raw_hear_reply(io, 200,
                   "PATCH|/%c3%a9?a&q+r=1%2B+%&q+r=2|/\xc3\xa9|h:1|HTTP/1.1|1+ %|1, 2|a; b|x-a");
    raw_say(io, ASK("GET /a%2fb") ASK("GET /a%252Fb"));
    raw_hear_reply(io, 200, "GET|/a%2fb|/a%2Fb|h|HTTP/1.1|-|-|-|host");
    raw_hear_reply(io, 200, "GET|/a%252Fb|/a%2Fb|h|HTTP/1.1|-|-|-|host");
    raw_say(io, "GET /a HTTP/1.0\n\n");
    raw_hear_reply(io, 200, "GET|/a|/a||HTTP/1.0|-|-|-|-");
    raw_finish(&site, io);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(text_goes_before_a_parameter_and_that_before_the_rest, 2),
        FIBER_TEST(a_path_with_other_methods_names_them, 2),
        FIBER_TEST(bad_and_late_routes_are_refused, 2),
        FIBER_TEST(middleware_runs_in_order_even_with_no_route, 2),
        FIBER_TEST(no_spelling_of_a_path_gets_past_its_middleware, 2),
        FIBER_TEST(a_handler_sees_the_request_decoded, 2),
    };
    return RUN_TESTS(tests);
}
