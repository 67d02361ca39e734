/*
 * A server on loopback, and a client that says and hears plain bytes. The server has these routes:
 *
 *     GET /hello   "hello"
 *     /echo        the body, read whole, and then its trailers as " name=value"
 *     /stream      the body, sent back piece by piece as it is read
 *     /hold        releases `entered`, waits for `released`, and says "held"
 *     GET /bytes   as many bytes as ?n= says, in writes of 1000, with no length
 */
#ifndef TWILL_TESTS_HTTP_RAW_H
#define TWILL_TESTS_HTTP_RAW_H

#include <sys/socket.h>

#include <twill/http.h>

#include "support/fibers.h"

#define HEAD_OF(line) line " HTTP/1.1\r\nHost: h\r\n"
#define ASK(line) HEAD_OF(line) "\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

/* A test that runs in a simulation, once for each of some seeds. */
#define SIMULATED_TEST(fn, seeds) \
    ((struct test){               \
        .name = #fn "/simulated", .body = (fn), .wrapper = raw_explore, .parameter = (seeds)})
#define REAL_AND_SIMULATED(fn) FIBER_TEST(fn, 4), SIMULATED_TEST(fn, 20)

struct raw_site {
    twill_http_server *server;
    twill_tls_config *tls;
    twill_io *listener;
    twill_fiber *fiber;
    twill_chan *log;
    twill_sem entered;
    twill_sem released;
    char address[TWILL_ADDRESS_SIZE];
};

struct raw_logged {
    char request[64]; /* its method and target */
    char version[16];
    twill_http_outcome outcome;
};

struct raw_reply {
    int status;
    char head[1024]; /* without its Date */
    char body[1024];
};

void raw_explore(const struct test *test);

/* raw_start is the other two. Between those, a test can add routes, or set `tls`. */
void raw_start(struct raw_site *site, const twill_http_server_options *options);
void raw_make(struct raw_site *site, const twill_http_server_options *given);
void raw_serve(struct raw_site *site);

/* Waits for twill_http_serve, frees the site, and returns the result. */
int raw_join(struct raw_site *site);
/* Closes a client, which may be NULL, stops gracefully and joins. */
void raw_finish(struct raw_site *site, twill_io *client);

/* Waits until a handler has released `entered`. */
void raw_await_handler(struct raw_site *site);
/* What a handler does for /hold, before it answers. */
int raw_hold(struct raw_site *site);
/* Waits for the next entry of the log, and checks it. */
struct raw_logged raw_check_log(struct raw_site *site, int status, int error);

/* Connects, and says the text. */
twill_io *raw_open(const struct raw_site *site, const char *text);
void raw_say(twill_io *io, const char *text);
void raw_say_many(twill_io *io, char byte, size_t count);

/* These read just what they name, and fail the test on anything else. */
void raw_hear(twill_io *io, const char *expected);
void raw_hear_end(twill_io *io);
struct raw_reply raw_hear_head(twill_io *io, int status);
/* The body is the one that Content-Length gives. */
struct raw_reply raw_hear_reply(twill_io *io, int status, const char *body);
/* A page that has the cause and "Connection: close", and then the end. It closes io. */
void raw_hear_refusal(twill_io *io, int status, const char *cause);

/* Waits for input or the end, and takes nothing. False if the deadline comes first. */
bool raw_has_input(twill_io *io, twill_time deadline);

/* Reads until the end or an error, and returns the count. */
size_t raw_drain(twill_io *io);

#endif
