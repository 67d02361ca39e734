/* HTTP/1 over TLS. */
#include <string.h>

#include "../../tls/certificates.h"
#include "raw.h"

/* Made once, as a simulation has no files. */
static twill_tls_config *serving, *trusting;

static void start_secure(struct raw_site *site)
{
    raw_make(site, NULL);
    site->tls = serving;
    raw_serve(site);
}

static twill_io *open_secure(const struct raw_site *site, const char *text)
{
    twill_io *io;
    CHECK_OK(twill_tls_client(&io, raw_open(site, ""), trusting, "good.test"));
    raw_say(io, text);
    return io;
}

static void requests_that_share_a_large_record_are_all_answered(void)
{
    struct raw_site site;
    start_secure(&site);
    twill_io *const io = open_secure(&site, HEAD_OF("GET /hello") "Content-Length: 50000\r\n\r\n");
    raw_say_many(io, 'x', 50000);
    raw_hear_reply(io, 200, "hello");
    char requests[200][sizeof ASK("GET /hello") - 1];
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        memcpy(requests[i], ASK("GET /hello"), sizeof requests[i]);
    CHECK_EQ(twill_write(io, requests, sizeof requests, TWILL_FOREVER), sizeof requests);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        raw_hear_reply(io, 200, "hello");
    raw_finish(&site, io);
}

static void a_body_that_ends_with_the_close_arrives_whole(void)
{
    struct raw_site site;
    start_secure(&site);
    twill_io *const io = open_secure(&site, "GET /bytes?n=1000000 HTTP/1.0\r\n\r\n");
    raw_hear_head(io, 200);
    CHECK_EQ(raw_drain(io), 1000000);
    raw_hear_end(io);
    raw_finish(&site, io);
}

static void a_handler_is_cancelled_when_its_secure_client_leaves(void)
{
    struct raw_site site;
    start_secure(&site);
    twill_io *const io = open_secure(&site, ASK("GET /hold"));
    raw_await_handler(&site);
    twill_close(io);
    raw_check_log(&site, 503, -ECANCELED);
    raw_finish(&site, NULL);
}

static void plain_http_on_the_port_harms_no_other_client(void)
{
    struct raw_site site;
    start_secure(&site);
    twill_io *const plain = raw_open(&site, ASK("GET /hold"));
    raw_drain(plain);
    twill_close(plain);
    raw_hear_refusal(open_secure(&site, "GET / HTTP/1.1\r\n\r\n"), 400, "Host is missing");
    raw_finish(&site, NULL);
}

static void a_handshake_that_trickles_in_is_cut_off_at_the_header_timeout(void)
{
    struct raw_site site;
    start_secure(&site);
    twill_io *const io = raw_open(&site, "\x16\x03\x01\x01\x01");
    int seconds = 0;
    for (; !raw_has_input(io, twill_after(TWILL_SEC)); seconds++) {
        CHECK_LE(seconds, 10);
        (void)twill_write(io, "\x01", 1, TWILL_FOREVER);
    }
    CHECK_GE(seconds, 9);
    raw_finish(&site, io);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(requests_that_share_a_large_record_are_all_answered, 4),
        SIMULATED_TEST(requests_that_share_a_large_record_are_all_answered, 3),
        FIBER_TEST(a_body_that_ends_with_the_close_arrives_whole, 4),
        SIMULATED_TEST(a_body_that_ends_with_the_close_arrives_whole, 3),
        REAL_AND_SIMULATED(a_handler_is_cancelled_when_its_secure_client_leaves),
        REAL_AND_SIMULATED(plain_http_on_the_port_harms_no_other_client),
        SIMULATED_TEST(a_handshake_that_trickles_in_is_cut_off_at_the_header_timeout, 5),
    };
    certificates_make();
    CHECK_OK(twill_tls_config_new(
        &serving,
        TWILL_TLS_OPTIONS(.certificate_file = "good.pem", .protocols = TWILL_HTTP_PROTOCOLS), NULL,
        0));
    CHECK_OK(twill_tls_config_new(&trusting, TWILL_TLS_OPTIONS(.trust_file = "ca.pem"), NULL, 0));
    certificates_remove();
    const int result = RUN_TESTS(tests);
    twill_tls_config_free(serving);
    twill_tls_config_free(trusting);
    return result;
}
