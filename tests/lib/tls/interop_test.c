/* Against other programs, on loopback. */
#include "pair.h"
#include "support/program.h"

#define UPLOAD_LINE "one of the many lines that are queued when the client closes"
#define UPLOAD_LINES test_scaled(20000)

static const char *const versions[] = {"-tls1_2", "-tls1_3"};
static struct program peer;
static char address[TWILL_ADDRESS_SIZE];

static twill_io *accept_one(twill_io *listener, const twill_tls_options *options)
{
    twill_io *transport = NULL;
    CHECK_OK(twill_accept(listener, &transport, TWILL_FOREVER));
    CHECK_OK(twill_close(listener));
    return secure(transport, options, false, NULL);
}

static void s_client_talks_to_our_server(void)
{
    SKIP_UNDER_QEMU();
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        twill_io *listener = listen_on_loopback(address);
        program_start(&peer,
                      "openssl s_client -quiet -connect %s %s -CAfile ca.pem -verify_return_error "
                      "-verify_hostname good.test -cert other.pem -alpn echo",
                      address, versions[i]);
        twill_io *io =
            accept_one(listener, TRUSTING(.certificate_file = "good.pem", .protocols = "echo"));
        say(peer.io, "question\n");
        hear(io, "question\n");
        CHECK_TEXT(twill_tls_protocol(io), "echo");
        say(io, "answer\n");
        CHECK_OK(twill_close(io));
        CHECK_CONTAINS(program_finish(&peer, 0), "answer\n");
    }
}

static int echo_with_no_stack(void *io, int status)
{
    char text[64];
    const ssize_t got = status ? status : twill_read(io, text, sizeof text, TWILL_FOREVER);
    if (got <= 0)
        return (int)got;
    CHECK_EQ(twill_write(io, text, (size_t)got, TWILL_FOREVER), got);
    return twill_continue_when_readable(io, echo_with_no_stack, io, TWILL_FOREVER);
}

static void s_client_gets_echoes_from_a_fiber_with_no_stack(void)
{
    SKIP_UNDER_QEMU();
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        twill_io *listener = listen_on_loopback(address);
        program_start(&peer, "openssl s_client -brief -connect %s %s -CAfile ca.pem", address,
                      versions[i]);
        twill_io *io = accept_one(listener, SERVING("good.pem"));
        twill_fiber *server = NULL;
        CHECK_OK(twill_spawn_when_readable(&server, io, echo_with_no_stack, io, TWILL_FOREVER));
        program_await(&peer, "CONNECTION ESTABLISHED");
        for (int round = 0; round < 3; round++) {
            say(peer.io, "echo this\n");
            program_await(&peer, "echo this");
        }
        CHECK_OK(twill_shutdown(peer.io, SHUT_WR, TWILL_FOREVER));
        CHECK_OK(must_join(server));
        CHECK_OK(twill_close(io));
        program_finish(&peer, 0);
    }
}

/* It answers each line with its reverse. */
static twill_io *dial_s_server(const char *certificate, const char *more)
{
    program_start(&peer, "openssl s_server -accept 127.0.0.1:0 -naccept 1 -rev -cert %s %s",
                  certificate, more);
    program_await_address(&peer, "ACCEPT ", address);
    return secure(dial(address), TRUSTING(.certificate_file = "other.pem", .protocols = "x,rev"),
                  true, "good.test");
}

static void our_client_talks_to_s_server(void)
{
    SKIP_UNDER_QEMU();
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        char more[128];
        sprintf(more, "%s -alpn rev -Verify 1 -verify_return_error -CAfile ca.pem", versions[i]);
        twill_io *io = dial_s_server("good.pem", more);
        say(io, "twill\n");
        hear(io, "lliwt\n");
        CHECK_TEXT(twill_tls_protocol(io), "rev");
        say(io, "CLOSE\n");
        CHECK_OK(hear_end(io));
        CHECK_OK(twill_close(io));
        program_finish(&peer, 0);
    }
}

static void our_client_refuses_s_servers_bad_certificates(void)
{
    SKIP_UNDER_QEMU();
    static const char *const cases[][2] = {
        {"expired.pem", "expired"}, {"other.pem", "hostname"}, {"untrusted.pem", "self-signed"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        twill_io *io = dial_s_server(cases[i][0], "");
        check_failure(io, twill_tls_handshake(io, TWILL_FOREVER), -EKEYREJECTED, cases[i][1]);
        CHECK_CONTAINS(program_finish(&peer, 0), "alert");
        CHECK_OK(twill_close(io));
    }
}

static void a_killed_s_server_is_a_truncation(void)
{
    SKIP_UNDER_QEMU();
    twill_io *io = dial_s_server("good.pem", "");
    say(io, "ab\n");
    hear(io, "ba\n");
    CHECK_OK(kill(peer.pid, SIGKILL));
    CHECK_EQ(hear_end(io), -ECONNABORTED);
    CHECK_OK(twill_close(io));
    program_finish(&peer, 128 + SIGKILL);
}

static int upload_and_close(void *io)
{
    for (size_t line = 0; line < UPLOAD_LINES; line++)
        say(io, UPLOAD_LINE "\n");
    say(io, "the last line\n");
    return twill_close(io);
}

/* It prints what it gets, so it reads no faster than we take that. */
static void s_server_gets_all_from_a_client_that_never_reads(void)
{
    SKIP_UNDER_QEMU();
    program_start(&peer, "openssl s_server -accept 127.0.0.1:0 -naccept 1 -cert good.pem");
    program_await_address(&peer, "ACCEPT ", address);
    twill_fiber *client =
        must_spawn(upload_and_close, secure(dial(address), TRUSTING(), true, "good.test"));
    for (size_t line = 0; line < UPLOAD_LINES; line++)
        program_await(&peer, UPLOAD_LINE);
    program_await(&peer, "the last line");
    CHECK_CONTAINS(program_finish(&peer, 0), "DONE");
    CHECK_OK(must_join(client));
}

static twill_io *accept_curl(const char *certificate)
{
    twill_io *listener = listen_on_loopback(address);
    program_start(&peer, "curl -q -sS --cacert ca.pem https://%s/", address);
    return accept_one(listener, SERVING(certificate, .protocols = "http/1.1"));
}

static void curl_downloads_from_our_server(void)
{
    SKIP_UNDER_QEMU();
    twill_io *io = accept_curl("good.pem");
    twill_stream *stream = NULL;
    CHECK_OK(twill_stream_new(&stream, io));
    const char *head = NULL;
    CHECK_GE(twill_stream_read_until(stream, &head, "\r\n\r\n", 4, 4096, TWILL_FOREVER), 5);
    twill_stream_free(stream);
    CHECK_TEXT(twill_tls_protocol(io), "http/1.1");
    twill_fiber *reader = must_spawn(hear_sequence, peer.io);
    say(io, "HTTP/1.0 200 OK\r\n\r\n");
    say_sequence(io, 3000000);
    CHECK_OK(twill_shutdown(io, SHUT_WR, TWILL_FOREVER));
    CHECK_EQ(must_join(reader), 3000000);
    program_finish(&peer, 0);
    CHECK_OK(twill_close(io));
}

static void curls_refusal_is_reported_with_its_cause(void)
{
    SKIP_UNDER_QEMU();
    twill_io *io = accept_curl("expired.pem");
    check_failure(io, twill_tls_handshake(io, TWILL_FOREVER), -EPROTO, "certificate expired");
    program_finish(&peer, 60);
    CHECK_OK(twill_close(io));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(s_client_talks_to_our_server, 2),
        FIBER_TEST(s_client_gets_echoes_from_a_fiber_with_no_stack, 2),
        FIBER_TEST(our_client_talks_to_s_server, 2),
        FIBER_TEST(our_client_refuses_s_servers_bad_certificates, 2),
        FIBER_TEST(a_killed_s_server_is_a_truncation, 2),
        FIBER_TEST(s_server_gets_all_from_a_client_that_never_reads, 1),
        FIBER_TEST(curl_downloads_from_our_server, 2),
        FIBER_TEST(curls_refusal_is_reported_with_its_cause, 2),
    };
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
