/* Client calls that check their own results. */
#ifndef TWILL_TESTS_HTTP_CLIENT_CALLS_H
#define TWILL_TESTS_HTTP_CLIENT_CALLS_H

#include <stdio.h>
#include <string.h>

#include <twill/http.h>

#include "support/fibers.h"

#define FIELDS(...) ((const twill_http_field[]){__VA_ARGS__, {NULL, NULL}})
#define FETCH TWILL_HTTP_FETCH_OPTIONS
#define CLIENT TWILL_HTTP_CLIENT_OPTIONS

/* The two texts joined, until the end of the block. */
#define JOINED(a, b) join_texts((char[JOINED_ROOM]){0}, a, b)
enum { JOINED_ROOM = 256 };

static inline const char *join_texts(char *room, const char *a, const char *b)
{
    CHECK_LE(snprintf(room, JOINED_ROOM, "%s%s", a, b), JOINED_ROOM - 1);
    return room;
}

static inline twill_time in_a_minute(void)
{
    return twill_after(60 * TWILL_SEC);
}

static inline twill_http_client *must_make_client(const twill_http_client_options *options)
{
    twill_http_client *client = NULL;
    CHECK_OK(twill_http_client_new(&client, options));
    return client;
}

/* The ways to speak to a server. A program that tries them defines run_one_way. */
enum { TLS = 1, H2 = 2 };
#define WAY(fn, name_, way) \
    ((struct test){.name = #fn name_, .body = (fn), .wrapper = run_one_way, .parameter = (way)})
#define EACH_WAY(fn) \
    WAY(fn, "/h1", 0), WAY(fn, "/h1+tls", TLS), WAY(fn, "/h2", H2), WAY(fn, "/h2+tls", H2 | TLS)

static inline twill_http_client *make_client_for(unsigned way, size_t max_per_origin)
{
    const int with_h2 = way & TLS ? TWILL_HTTP2_IF_OFFERED : TWILL_HTTP2_PRIOR_KNOWLEDGE;
    return must_make_client(CLIENT(.trust_file = "ca.pem", .max_per_origin = max_per_origin,
                                   .http2 = way & H2 ? with_h2 : TWILL_HTTP2_NEVER));
}

static inline twill_http_fetch_options with_why(const twill_http_fetch_options *options, char *why)
{
    twill_http_fetch_options copy = options ? *options : *FETCH(.method = NULL);
    copy.why = why;
    copy.why_size = JOINED_ROOM;
    return copy;
}

static inline twill_http_response *must_fetch(twill_http_client *client, const char *url,
                                              const twill_http_fetch_options *options)
{
    char why[JOINED_ROOM];
    const twill_http_fetch_options copy = with_why(options, why);
    twill_http_response *response = NULL;
    if (twill_http_fetch(client, &response, url, &copy, in_a_minute()) < 0)
        FAIL("%s: %s", url, why);
    return response;
}

/* Frees the response. */
static inline void expect_answer(twill_http_response *response, int status, const char *expected)
{
    const char *body = NULL;
    const ssize_t size = twill_http_response_read_all(response, &body);
    CHECK_TEXT(twill_http_response_error(response), "");
    CHECK_EQ(twill_http_response_status(response), status);
    CHECK_TEXT(body, expected);
    CHECK_EQ(size, strlen(expected));
    twill_http_response_free(response);
}

static inline void expect_body(twill_http_client *client, const char *url,
                               const twill_http_fetch_options *options, const char *text)
{
    expect_answer(must_fetch(client, url, options), 200, text);
}

/* The request fails, or else reading its body does. */
static inline void expect_failure(twill_http_client *client, const char *url,
                                  const twill_http_fetch_options *options, int error,
                                  const char *words)
{
    char why[JOINED_ROOM] = "";
    const twill_http_fetch_options copy = with_why(options, why);
    twill_http_response *response = NULL;
    ssize_t result = twill_http_fetch(client, &response, url, &copy, in_a_minute());
    const char *body = NULL;
    if (result == 0)
        result = twill_http_response_read_all(response, &body);
    CHECK_CONTAINS(response ? twill_http_response_error(response) : why, words);
    CHECK_EQ(result, error);
    twill_http_response_free(response);
}

/* Runs fn on that many fibers at once. */
static inline void run_crowd(size_t count, twill_fn fn, void *arg)
{
    twill_scope *scope = NULL;
    CHECK_OK(twill_scope_open(&scope, NULL));
    for (size_t i = 0; i < count; i++)
        CHECK_OK(twill_scope_spawn(scope, fn, arg, TWILL_FOREVER));
    CHECK_OK(twill_scope_close(scope));
}

#endif
