/*
 * A server for the tests of HTTP/2.
 *
 *     /hello      "hello\n"
 *     /echo       the body as it comes, and then its trailers
 *     /fields     the host, the body's length and the headers
 *     /bytes/N    N bytes of h2_site_pattern, in one call
 *     /gate       waits for `gate`, and answers "passed"
 *     /stubborn   the same, even if it is cancelled
 *     /endless    "tick", and then nothing until it is cancelled
 *     /broken     "half", and then an error
 *     /count      reads the body, and answers with its length
 */
#ifndef TWILL_TESTS_H2_SITE_H
#define TWILL_TESTS_H2_SITE_H

#include <stdatomic.h>

#include <twill.h>
#include <twill/http.h>

#include "support/test.h"

/* A test whose body is simulated with that many seeds. */
#define EXPLORED_TEST(fn, seeds) \
    ((struct test){.name = #fn, .body = (fn), .wrapper = h2_wrap_explored, .parameter = (seeds)})

enum { H2_PATTERN_SIZE = 6 << 20 };

struct h2_site {
    twill_http_server *server;
    twill_io *listener;
    twill_tls_config *tls; /* the caller may set it */
    twill_fiber *fiber;
    char address[TWILL_ADDRESS_SIZE];
    twill_sem gate;
    twill_sem entered;  /* a permit for each handler that has reached the gate */
    twill_sem finished; /* and for each request that has been logged */
    atomic_int last_error;
    atomic_size_t last_body_size;
    atomic_int at_gate;
};

void h2_wrap_explored(const struct test *test);

const char *h2_site_pattern(void);

/* `site` starts as zero. The options' log is replaced. */
void h2_site_start(struct h2_site *site, twill_http_server_options *options);
/* Waits for the next request to end, and returns its error. */
int h2_site_outcome(struct h2_site *site);
/* Stops it gracefully. */
void h2_site_stop(struct h2_site *site);

#endif
