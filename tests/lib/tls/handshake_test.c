#include <openssl/ssl.h>

#include "pair.h"
#include "support/bodies.h"

static void a_certificate_is_accepted_for_its_name_or_address(void)
{
    static const char *const hosts[][2] = {
        {"good.test", "good.test"}, {"GOOD.test.", "GOOD.test"}, {"127.0.0.1", "none"}};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const struct pair pair = pair_connect(TRUSTING(), hosts[i][0], SERVING("good.pem"));
        const char *sni = SSL_get_servername(twill_tls_ssl(pair.server), TLSEXT_NAMETYPE_host_name);
        CHECK_TEXT(sni ? sni : "none", hosts[i][1]);
        pair_check_and_close(&pair);
    }
}

static void a_bad_certificate_is_refused_with_its_fault_unless_insecure(void)
{
    static const char *const cases[][3] = {
        {"expired.pem", "good.test", "certificate has expired"},
        {"other.pem", "good.test", "hostname mismatch"},
        {"good.pem", "127.0.0.2", "IP address mismatch"},
        {"untrusted.pem", "good.test", "self-signed certificate in certificate chain"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pair pair = pair_connect(TRUSTING(), cases[i][1], SERVING(cases[i][0]));
        check_failure(pair.client, pair.client_result, -EKEYREJECTED, cases[i][2]);
        check_failure(pair.server, pair.server_result, -EPROTO, "the peer gave up");
        CHECK_EQ(twill_write(pair.client, "secret", 6, TWILL_FOREVER), -EKEYREJECTED);
        pair_close(&pair);
        pair = pair_connect(TRUSTING(.insecure = 1), cases[i][1], SERVING(cases[i][0]));
        pair_check_and_close(&pair);
    }
}

static void with_no_options_a_client_trusts_only_the_systems_store(void)
{
    struct pair pair = pair_connect(NULL, "good.test", SERVING("good.pem"));
    CHECK_EQ(pair.client_result, -EKEYREJECTED);
    pair_close(&pair);
    pair = pair_connect(NULL, "good.test", SERVING("untrusted.pem"));
    pair_check_and_close(&pair);
}

static void alpn_follows_the_servers_order(void)
{
    const twill_tls_options *server = SERVING("good.pem", .protocols = "h2,http/1.1");
    struct pair pair = pair_connect(TRUSTING(.protocols = "x,http/1.1,h2"), "good.test", server);
    CHECK_TEXT(twill_tls_protocol(pair.client), "h2");
    CHECK_TEXT(twill_tls_protocol(pair.server), "h2");
    pair_check_and_close(&pair);
    pair = pair_connect(TRUSTING(), "good.test", server);
    CHECK_TEXT(twill_tls_protocol(pair.server), "");
    pair_check_and_close(&pair);
    pair = pair_connect(TRUSTING(.protocols = "x"), "good.test", server);
    check_failure(pair.client, pair.client_result, -EPROTO, "no application protocol");
    pair_close(&pair);
}

static void a_server_with_authorities_demands_a_good_client_certificate(void)
{
    const twill_tls_options *server = TRUSTING(.certificate_file = "good.pem");
    struct pair pair = pair_connect(TRUSTING(.certificate_file = "other.pem"), "good.test", server);
    CHECK(SSL_get0_peer_certificate(twill_tls_ssl(pair.server)));
    pair_check_and_close(&pair);
    pair = pair_connect(TRUSTING(), "good.test", server);
    check_failure(pair.server, pair.server_result, -EKEYREJECTED, "no certificate");
    check_failure(pair.client, hear_end(pair.client), -EPROTO, "certificate required");
    pair_close(&pair);
    pair = pair_connect(TRUSTING(.certificate_file = "expired.pem"), "good.test", server);
    check_failure(pair.server, pair.server_result, -EKEYREJECTED, "expired");
    pair_close(&pair);
}

static int choose_certificate(SSL *ssl, void *unused)
{
    (void)unused;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    const char *file = strcmp(name, "other.test") == 0 ? "other.pem" : "good.pem";
    return SSL_use_certificate_chain_file(ssl, file) &&
           SSL_use_PrivateKey_file(ssl, file, SSL_FILETYPE_PEM);
}

static void the_callers_own_context_is_used_and_names_are_still_checked(void)
{
    SSL_CTX *own = SSL_CTX_new(TLS_method());
    CHECK(SSL_CTX_load_verify_file(own, "ca.pem"));
    CHECK(SSL_CTX_set_max_proto_version(own, TLS1_2_VERSION));
    SSL_CTX *by_name = SSL_CTX_new(TLS_method());
    SSL_CTX_set_cert_cb(by_name, choose_certificate, NULL);
    static const char *const hosts[] = {"good.test", "other.test", "third.test"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const struct pair pair = pair_connect(TWILL_TLS_OPTIONS(.ssl_ctx = own), hosts[i],
                                              TWILL_TLS_OPTIONS(.ssl_ctx = by_name));
        CHECK_EQ(pair.client_result, i < 2 ? 0 : -EKEYREJECTED);
        CHECK_EQ(SSL_version(twill_tls_ssl(pair.server)), TLS1_2_VERSION);
        pair_close(&pair);
    }
    SSL_CTX_free(own);
    SSL_CTX_free(by_name);
}

static void a_peer_that_is_not_tls_or_leaves_is_named(void)
{
    struct pair pair = pair_new(TRUSTING(), "good.test", SERVING("good.pem"));
    say(pair.below_client, "GET / HTTP/1.1\r\n\r\n");
    check_failure(pair.server, hear_end(pair.server), -EPROTO, "http request");
    CHECK_OK(twill_shutdown(pair.below_server, SHUT_WR, TWILL_FOREVER));
    check_failure(pair.client, hear_end(pair.client), -ECONNABORTED, "during the handshake");
    pair_close(&pair);
}

static void a_certificate_that_does_not_parse_is_no_alert_from_the_peer(void)
{
    SSL_CTX *const in_the_clear = SSL_CTX_new(TLS_method());
    CHECK(SSL_CTX_set_max_proto_version(in_the_clear, TLS1_2_VERSION));
    SSL_CTX_set_cert_cb(in_the_clear, choose_certificate, NULL);
    const struct pair pair =
        pair_new(TRUSTING(), "good.test", TWILL_TLS_OPTIONS(.ssl_ctx = in_the_clear));
    SSL_CTX_free(in_the_clear);
    CHECK_EQ(twill_tls_handshake(pair.client, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_tls_handshake(pair.server, TWILL_NOWAIT), -ETIMEDOUT);
    unsigned char flight[8192];
    const ssize_t size = twill_read(pair.below_client, flight, sizeof flight, TWILL_NOWAIT);
    /* Past the first record, the second's header, the message's, and two lengths. */
    flight[5 + (flight[3] << 8 | flight[4]) + 5 + 4 + 3 + 3] ^= 1;
    CHECK_EQ(twill_write(pair.below_server, flight, (size_t)size, TWILL_NOWAIT), size);
    check_failure(pair.client, twill_tls_handshake(pair.client, TWILL_NOWAIT), -EPROTO,
                  "TLS failed");
    pair_close(&pair);
}

static ssize_t read_below(void *below, void *buf, size_t n, twill_time deadline)
{
    return twill_read(below, buf, n, deadline);
}

static void a_transport_that_cannot_send_fails_the_handshake_with_its_own_error(void)
{
    static const twill_io_ops read_only = {.size = sizeof read_only, .read = read_below};
    twill_io *io = NULL;
    twill_io *silent = NULL;
    make_linked_handles(&io, &silent);
    CHECK_OK(twill_io_new(&io, &read_only, io, io));
    io = secure(io, TRUSTING(), true, "good.test");
    CHECK_EQ(twill_tls_handshake(io, TWILL_FOREVER), -ENOTSUP);
    CHECK_OK(twill_close(io));
    CHECK_OK(twill_close(silent));
}

static void check_refused(const twill_tls_options *options, int error, const char *expected)
{
    twill_tls_config *config = NULL;
    char why[256];
    errno = EDOM;
    CHECK_EQ(twill_tls_config_new(&config, options, why, sizeof why), error);
    CHECK_EQ(errno, EDOM);
    CHECK_CONTAINS(why, expected);
    CHECK_EQ(twill_tls_config_new(&config, options, NULL, 0), error);
}

static void bad_options_and_hosts_are_refused(void)
{
    check_refused(SERVING("missing.pem"), -ENOENT, "certificate in missing.pem: No such file");
    check_refused(SERVING("/dev/null"), -EINVAL, "no start line");
    check_refused(SERVING("good.pem", .key_file = "other.pem"), -EINVAL, "key values mismatch");
    check_refused(TWILL_TLS_OPTIONS(.trust_file = "missing.pem"), -ENOENT, "authorities in");
    check_refused(TRUSTING(.key_file = "good.pem"), -EINVAL, "needs a certificate_file");
    check_refused(TRUSTING(.protocols = "h2, x"), -EINVAL, "without spaces");
    check_refused(TRUSTING(.protocols = "h2,"), -EINVAL, "protocols");
    check_refused(&(twill_tls_options){.size = 1}, -EINVAL, "size");

    twill_tls_config *config = NULL;
    CHECK_OK(twill_tls_config_new(&config, TRUSTING(), NULL, 0));
    twill_io *ends[2];
    twill_io *io = NULL;
    make_linked_handles(&ends[0], &ends[1]);
    static const char *const hosts[] = {NULL, "", ".", ".test", "good.test:443", "[::1]"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        CHECK_EQ(twill_tls_client(&io, ends[0], config, hosts[i]), -EINVAL);
    CHECK_EQ(twill_tls_server(&io, ends[0], config), -EINVAL);
    CHECK_EQ(twill_tls_handshake(ends[0], TWILL_FOREVER), -EINVAL);
    CHECK(!twill_tls_ssl(ends[0]));
    say(ends[0], "still ours");
    CHECK_OK(twill_close(ends[0]));
    CHECK_OK(twill_close(ends[1]));
    twill_tls_config_free(config);
}

static void verify_both_ways(void)
{
    const twill_tls_options *options = TRUSTING(.certificate_file = "good.pem");
    const struct pair pair = pair_connect(options, "good.test", options);
    pair_check_and_close(&pair);
}

/* The header asks for twice this. It comes first, to meet OpenSSL's one-time set-up. */
static void a_handshake_fits_a_stack_of_32_kib(void)
{
    const size_t size = test_is_slowed() ? 0 : 32 * 1024;
    run_in_runtime(verify_both_ways, TWILL_OPTIONS(.workers = 1, .stack_size = size));
}

static int hold_a_helper(void *released)
{
    return twill_waitgroup_wait(released, TWILL_FOREVER);
}

static int block_until_released(void *released)
{
    return twill_blocking(hold_a_helper, released);
}

static void a_configuration_is_made_while_jobs_have_every_helper(void)
{
    SKIP_IF(test_is_slowed(), "too many threads");
    static twill_fiber *jobs[520];
    twill_waitgroup released = {{0}};
    twill_waitgroup_add(&released, 1);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = must_spawn(block_until_released, &released);
    let_others_block();
    twill_tls_config *config = NULL;
    CHECK_OK(twill_tls_config_new(&config, SERVING("good.pem"), NULL, 0));
    twill_tls_config_free(config);
    twill_waitgroup_done(&released);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        CHECK_OK(must_join(jobs[i]));
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_handshake_fits_a_stack_of_32_kib),
        FIBER_TEST(a_certificate_is_accepted_for_its_name_or_address, 1),
        FIBER_TEST(a_bad_certificate_is_refused_with_its_fault_unless_insecure, 1),
        TEST(with_no_options_a_client_trusts_only_the_systems_store),
        FIBER_TEST(alpn_follows_the_servers_order, 1),
        FIBER_TEST(a_server_with_authorities_demands_a_good_client_certificate, 1),
        FIBER_TEST(the_callers_own_context_is_used_and_names_are_still_checked, 1),
        FIBER_TEST(a_peer_that_is_not_tls_or_leaves_is_named, 1),
        FIBER_TEST(a_certificate_that_does_not_parse_is_no_alert_from_the_peer, 1),
        FIBER_TEST(a_transport_that_cannot_send_fails_the_handshake_with_its_own_error, 1),
        FIBER_TEST(bad_options_and_hosts_are_refused, 1),
        FIBER_TEST(a_configuration_is_made_while_jobs_have_every_helper, 1),
    };
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
