#include <openssl/err.h>
#include <openssl/ssl.h>

#include "pair.h"
#include "support/bodies.h"

#define BULK ((int)test_scaled(4000000))

static struct pair connected(void)
{
    const struct pair pair = pair_connect(TRUSTING(), "good.test", SERVING("good.pem"));
    CHECK_OK(pair.client_result);
    CHECK_OK(pair.server_result);
    return pair;
}

static void a_clean_end_is_told_from_truncation(void)
{
    struct pair pair = connected();
    say(pair.server, "whole");
    CHECK_OK(twill_close(pair.server));
    hear(pair.client, "whole");
    CHECK_OK(hear_end(pair.client));
    CHECK_OK(hear_end(pair.client));
    CHECK_EQ(twill_write(pair.client, "x", 1, TWILL_FOREVER), -EPIPE);
    CHECK_OK(twill_close(pair.client));

    pair = connected();
    say(pair.server, "part");
    twill_io_abort(pair.server);
    CHECK_OK(twill_close(pair.server));
    hear(pair.client, "part");
    check_failure(pair.client, hear_end(pair.client), -ECONNABORTED, "no close_notify");
    CHECK_EQ(hear_end(pair.client), -ECONNABORTED);
    CHECK_OK(twill_close(pair.client));
}

static int send_bulk(void *io)
{
    say_sequence(io, (size_t)BULK);
    return twill_shutdown(io, SHUT_WR, TWILL_FOREVER);
}

/* Each failure here passes through the error queue of a thread that healthy streams use. */
static int fail_again_and_again(void *unused)
{
    (void)unused;
    int failures = 0;
    do {
        twill_shield();
        const struct pair pair = connected();
        say(pair.below_client, "\x17\x03\x03\x01\x01");
        say_sequence(pair.below_client, 0x101);
        check_failure(pair.server, hear_end(pair.server), -EPROTO, "bad record mac");
        CHECK_EQ(ERR_peek_error(), 0);
        pair_close(&pair);
        twill_unshield();
        failures++;
        /* Other code is less tidy. */
        ERR_raise(ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED);
    } while (twill_yield() == 0);
    return failures;
}

/* Nobody shakes hands first, so each end's reader and writer race for that too. */
static void readers_and_writers_run_at_once_while_other_streams_fail(void)
{
    struct pair pairs[3];
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        pairs[i] = pair_new(TRUSTING(), "good.test", SERVING("good.pem"));
    twill_fiber *failer = must_spawn(fail_again_and_again, NULL);
    twill_fiber *readers[2 * COUNT_OF(pairs)];
    twill_fiber *writers[2 * COUNT_OF(pairs)];
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        twill_io *io = i % 2 ? pairs[i / 2].client : pairs[i / 2].server;
        readers[i] = must_spawn(hear_sequence, io);
        writers[i] = must_spawn(send_bulk, io);
    }
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        CHECK_EQ(must_join(readers[i]), BULK);
        CHECK_OK(must_join(writers[i]));
    }
    twill_cancel(failer);
    CHECK_GE(must_join(failer), 1);
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        pair_close(&pairs[i]);
}

static void an_error_left_by_other_code_is_not_taken_for_ours(void)
{
    const struct pair pair = connected();
    char byte = 0;
    ERR_raise(ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED);
    errno = EDOM;
    CHECK_EQ(twill_read(pair.client, &byte, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(errno, EDOM);
    pair_check_and_close(&pair);
}

static int fill(void *io)
{
    return (int)write_until_full(io);
}

static void what_was_counted_goes_out_after_its_runtime_has_ended(void)
{
    const struct pair pair = connected();
    const int total = twill_run(fill, pair.client, TWILL_OPTIONS(.workers = 1));
    static char bytes[1 << 24];
    hear_bytes(pair.server, bytes, (size_t)total);
    pair_check_and_close(&pair);
}

/* The flusher that the timeout called has not run yet, and there is room for its record by now. */
static void close_is_clean_if_the_rest_can_go_at_once(void)
{
    const struct pair pair = connected();
    static char bytes[1 << 24];
    fill_with_sequence(bytes, sizeof bytes, 0);
    const ssize_t total = twill_write(pair.client, bytes, sizeof bytes, TWILL_NOWAIT);
    ssize_t heard = 0;
    for (ssize_t got = 0; got >= 0; got = twill_read(pair.server, bytes, 65536, TWILL_NOWAIT))
        heard += got;
    CHECK(heard < total);
    CHECK_OK(twill_close(pair.client));
    hear_bytes(pair.server, bytes, (size_t)(total - heard));
    CHECK_OK(hear_end(pair.server));
    CHECK_OK(twill_close(pair.server));
}

static int read_one(void *io)
{
    return hear_end(io);
}

static int write_until_stopped(void *io)
{
    static const char bytes[50000];
    ssize_t written = 0;
    while (written >= 0)
        written = twill_write(io, bytes, sizeof bytes, TWILL_FOREVER);
    return (int)written;
}

static void waiting_calls_obey_cancellation_interrupts_and_close(void)
{
    const struct pair pair = pair_new(TRUSTING(), "good.test", SERVING("good.pem"));
    twill_fiber *reader = spawn_until_blocked(read_one, pair.client);
    twill_cancel(reader);
    CHECK_EQ(must_join(reader), -ECANCELED);
    reader = must_spawn(read_one, pair.client);
    CHECK_OK(twill_tls_handshake(pair.server, TWILL_FOREVER));
    twill_fiber *writer = spawn_until_blocked(write_until_stopped, pair.client);
    twill_interrupt(writer);
    CHECK_EQ(must_join(writer), -EINTR);
    writer = spawn_until_blocked(write_until_stopped, pair.client);
    CHECK_EQ(twill_close(pair.client), -ECONNABORTED);
    CHECK_OK(twill_close(pair.server));
    CHECK_EQ(must_join(reader), -EBADF);
    CHECK_EQ(must_join(writer), -EBADF);
}

static void select_sees_bytes_that_tls_holds(void)
{
    const struct pair pair = connected();
    twill_case readable = {.io = pair.server, .op = TWILL_READABLE};
    CHECK_EQ(twill_select(&readable, 1, TWILL_NOWAIT), -ETIMEDOUT);
    say(pair.client, "ab");
    say(pair.client, "c");
    for (const char *const *byte = (const char *[]){"a", "b", "c", NULL}; *byte; byte++) {
        CHECK_OK(twill_select(&readable, 1, TWILL_FOREVER));
        hear(pair.server, *byte);
    }
    CHECK_EQ(twill_select(&readable, 1, TWILL_NOWAIT), -ETIMEDOUT);
    /* Part of a record must not keep a select loop spinning. */
    say(pair.below_client, "\x17\x03\x03\x01\x01 and no more");
    char byte = 0;
    CHECK_EQ(twill_read(pair.server, &byte, 1, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_select(&readable, 1, TWILL_NOWAIT), -ETIMEDOUT);
    pair_close(&pair);
}

static void a_change_of_keys_goes_unnoticed(void)
{
    const struct pair pair = connected();
    CHECK(SSL_key_update(twill_tls_ssl(pair.client), SSL_KEY_UPDATE_REQUESTED));
    pair_check_and_close(&pair);
}

static void an_ssl_that_the_program_keeps_outlives_its_handle(void)
{
    const struct pair pair = connected();
    SSL *const ssl = twill_tls_ssl(pair.client);
    CHECK(SSL_up_ref(ssl));
    pair_close(&pair);
    CHECK(SSL_get0_peer_certificate(ssl));
    CHECK_LE(SSL_read(ssl, &(char){0}, 1), 0);
    SSL_free(ssl);
}

static void a_vector_fills_whole_records(void)
{
    const struct pair pair = connected();
    enum { SIZE = 20000, RECORD = 16384 };
    static char bytes[SIZE];
    static char got[SIZE];
    fill_with_sequence(bytes, SIZE, 0);
    const struct iovec v[] = {{bytes, 100}, {NULL, 0}, {bytes + 100, SIZE - 100}};
    CHECK_EQ(twill_writev(pair.client, v, COUNT_OF(v), TWILL_FOREVER), SIZE);
    /* A read gives one record at most. */
    CHECK_EQ(twill_read(pair.server, got, SIZE, TWILL_FOREVER), RECORD);
    hear_bytes(pair.server, got + RECORD, SIZE - RECORD);
    CHECK_OK(memcmp(bytes, got, SIZE));
    pair_close(&pair);
}

static int hear_nothing(void *io)
{
    return hear_end(io);
}

static int deadlock_over_tls(void *config)
{
    char address[TWILL_ADDRESS_SIZE];
    twill_io *const listener = listen_on_loopback(address);
    twill_io *client = NULL;
    twill_io *accepted = NULL;
    twill_io *server = NULL;
    CHECK_OK(twill_tls_client(&client, dial(address), config, "good.test"));
    CHECK_OK(twill_accept(listener, &accepted, TWILL_FOREVER));
    CHECK_OK(twill_tls_server(&server, accepted, config));
    CHECK_OK(twill_spawn(NULL, hear_nothing, server));
    return hear_end(client);
}

/* LeakSanitizer is the judge. */
static void a_deadlocked_simulation_frees_its_connections(void)
{
    twill_tls_config *config = NULL;
    CHECK_OK(twill_tls_config_new(&config, TRUSTING(.certificate_file = "good.pem"), NULL, 0));
    CHECK_EQ(twill_simulate(deadlock_over_tls, config, 1), -EDEADLK);
    twill_tls_config_free(config);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_clean_end_is_told_from_truncation, 1),
        FIBER_TEST(readers_and_writers_run_at_once_while_other_streams_fail, 1),
        FIBER_TEST(readers_and_writers_run_at_once_while_other_streams_fail, 4),
        FIBER_TEST(an_error_left_by_other_code_is_not_taken_for_ours, 1),
        TEST(what_was_counted_goes_out_after_its_runtime_has_ended),
        FIBER_TEST(close_is_clean_if_the_rest_can_go_at_once, 1),
        FIBER_TEST(waiting_calls_obey_cancellation_interrupts_and_close, 1),
        FIBER_TEST(select_sees_bytes_that_tls_holds, 1),
        FIBER_TEST(a_vector_fills_whole_records, 1),
        TEST(a_deadlocked_simulation_frees_its_connections),
        FIBER_TEST(a_change_of_keys_goes_unnoticed, 1),
        FIBER_TEST(an_ssl_that_the_program_keeps_outlives_its_handle, 1),
    };
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
