/* Waiting for text without taking it: twill_await_input, fibers with no stack, and streams. */
#include <openssl/ssl.h>

#include "pair.h"
#include "support/bodies.h"

static struct pair connected(void)
{
    const struct pair pair = pair_connect(TRUSTING(), "good.test", SERVING("good.pem"));
    CHECK_OK(pair.client_result | pair.server_result);
    return pair;
}

static void update_keys(twill_io *io)
{
    CHECK(SSL_key_update(twill_tls_ssl(io), SSL_KEY_UPDATE_REQUESTED));
    CHECK_EQ(twill_await_input(io, TWILL_NOWAIT), -ETIMEDOUT);
}

static void awaiting_ends_for_text_or_the_end_and_takes_neither(void)
{
    const struct pair pair = connected();
    update_keys(pair.server);
    CHECK_EQ(twill_await_input(pair.client, twill_after(TWILL_MS)), -ETIMEDOUT);
    say(pair.server, "text");
    CHECK_OK(twill_await_input(pair.client, TWILL_FOREVER));
    CHECK_OK(twill_select(&(twill_case){.io = pair.client, .op = TWILL_READABLE}, 1, TWILL_NOWAIT));
    hear(pair.client, "te");
    say(pair.client, "between");
    CHECK_OK(twill_await_input(pair.client, TWILL_NOWAIT));
    hear(pair.client, "xt");
    CHECK_EQ(twill_await_input(pair.client, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_OK(twill_shutdown(pair.server, SHUT_WR, TWILL_FOREVER));
    CHECK_OK(twill_await_input(pair.client, TWILL_FOREVER));
    CHECK_OK(hear_end(pair.client));
    hear(pair.server, "between");
    pair_close(&pair);
}

static void awaiting_gives_the_failure_that_a_read_then_gives(void)
{
    struct pair pair = connected();
    CHECK_OK(twill_shutdown(pair.below_server, SHUT_WR, TWILL_FOREVER));
    CHECK_EQ(twill_await_input(pair.client, TWILL_FOREVER), -ECONNABORTED);
    check_failure(pair.client, hear_end(pair.client), -ECONNABORTED, "no close_notify");
    pair_close(&pair);
    pair = pair_new(TRUSTING(), "good.test", SERVING("good.pem"));
    say(pair.below_client, "GET / HTTP/1.1\r\n\r\n");
    CHECK_EQ(twill_await_input(pair.server, TWILL_FOREVER), -EPROTO);
    check_failure(pair.server, hear_end(pair.server), -EPROTO, "http request");
    pair_close(&pair);
}

static int await_input(void *io)
{
    return twill_await_input(io, TWILL_FOREVER);
}

static void awaiting_obeys_cancellation_and_a_shutdown(void)
{
    const struct pair pair = connected();
    twill_fiber *waiter = spawn_until_blocked(await_input, pair.client);
    twill_cancel(waiter);
    CHECK_EQ(must_join(waiter), -ECANCELED);
    waiter = spawn_until_blocked(await_input, pair.client);
    CHECK_OK(twill_shutdown(pair.client, SHUT_RD, TWILL_FOREVER));
    CHECK_OK(must_join(waiter));
    CHECK_OK(hear_end(pair.client));
    pair_close(&pair);
}

/* Returns how many bytes there are to read at once. */
static int count_text(void *io, int status)
{
    char text[64];
    return status ? status : (int)twill_read(io, text, sizeof text, TWILL_NOWAIT);
}

static twill_fiber *wait_with_no_stack(twill_io *io)
{
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_spawn_when_readable(&fiber, io, count_text, io, TWILL_FOREVER));
    let_others_block();
    return fiber;
}

static int shake_hands(void *io)
{
    return twill_tls_handshake(io, TWILL_FOREVER);
}

static void a_server_with_no_stack_sleeps_through_its_handshake(void)
{
    static const int versions[] = {TLS1_2_VERSION, TLS1_3_VERSION};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        const struct pair pair = pair_new(TRUSTING(), "good.test", SERVING("good.pem"));
        CHECK(SSL_set_max_proto_version(twill_tls_ssl(pair.client), versions[i]));
        twill_fiber *const server = wait_with_no_stack(pair.server);
        CHECK_OK(shake_hands(pair.client));
        CHECK_BLOCKED(server);
        say(pair.client, "text");
        CHECK_EQ(must_join(server), 4);
        pair_close(&pair);
    }
}

static void a_client_with_no_stack_sleeps_through_tickets_and_key_updates(void)
{
    const struct pair pair = connected();
    twill_fiber *const client = wait_with_no_stack(pair.client);
    update_keys(pair.server);
    CHECK_BLOCKED(client);
    say(pair.server, "text");
    CHECK_EQ(must_join(client), 4);
    pair_close(&pair);
}

static void a_client_with_no_stack_makes_its_handshake(void)
{
    const struct pair pair = pair_new(TRUSTING(), "good.test", SERVING("good.pem"));
    twill_fiber *const client = wait_with_no_stack(pair.client);
    CHECK_OK(shake_hands(pair.server));
    let_others_block();
    say(pair.server, "greeting");
    CHECK_EQ(must_join(client), 8);
    pair_close(&pair);
}

/* A TLS handle, and the far end of its transport. */
struct end {
    twill_io *io;
    twill_io *far;
};

static struct end end_new(const twill_tls_options *options, bool is_client, int version)
{
    struct end end = {.io = NULL};
    make_linked_handles(&end.io, &end.far);
    end.io = secure(end.io, options, is_client, "good.test");
    CHECK(SSL_set_max_proto_version(twill_tls_ssl(end.io), version));
    return end;
}

/* Carries all that has been sent, of which no byte but the last may bring any text. */
static void trickle(struct end to, struct end from)
{
    char byte = 0;
    while (twill_read(from.far, &byte, 1, TWILL_NOWAIT) == 1) {
        CHECK_EQ(twill_await_input(to.io, TWILL_NOWAIT), -ETIMEDOUT);
        CHECK_EQ(twill_write(to.far, &byte, 1, TWILL_NOWAIT), 1);
    }
}

static void trickle_text(struct end to, struct end from, const char *text)
{
    say(from.io, text);
    trickle(to, from);
    CHECK_OK(twill_await_input(to.io, TWILL_NOWAIT));
    hear(to.io, text);
}

static void records_may_be_split_at_every_byte(void)
{
    static const int versions[] = {TLS1_2_VERSION, TLS1_3_VERSION};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        const struct end client = end_new(TRUSTING(), true, versions[i]);
        const struct end server = end_new(SERVING("good.pem"), false, versions[i]);
        for (int turn = 0; turn < 3; turn++) {
            CHECK_EQ(twill_await_input(client.io, TWILL_NOWAIT), -ETIMEDOUT);
            trickle(server, client);
            CHECK_EQ(twill_await_input(server.io, TWILL_NOWAIT), -ETIMEDOUT);
            trickle(client, server);
        }
        trickle_text(server, client, "question");
        if (versions[i] == TLS1_3_VERSION)
            update_keys(server.io);
        trickle_text(client, server, "answer");
        CHECK_OK(twill_close(client.io));
        trickle(server, client);
        CHECK_OK(hear_end(server.io));
        CHECK_OK(twill_close(server.io) | twill_close(client.far) | twill_close(server.far));
    }
}

static int echo_lines(void *io)
{
    twill_stream *stream = NULL;
    CHECK_OK(twill_stream_new(&stream, io));
    char *line = NULL;
    ssize_t result = 0;
    while ((result = twill_stream_read_line(stream, &line, SIZE_MAX, TWILL_FOREVER)) >= 0) {
        CHECK_OK(twill_stream_printf(stream, TWILL_FOREVER, "%s\n", line));
        CHECK_OK(twill_stream_flush(stream, TWILL_FOREVER));
    }
    twill_stream_free(stream);
    return (int)result;
}

static void a_stream_reads_lines_within_and_across_records(void)
{
    const struct pair pair = pair_new(TRUSTING(), "good.test", SERVING("good.pem"));
    twill_fiber *const server = must_spawn(echo_lines, pair.server);
    say(pair.client, "one\ntwo\nth");
    hear(pair.client, "one\ntwo\n");
    say(pair.client, "ree\n");
    hear(pair.client, "three\n");
    static char line[50000];
    static char echo[sizeof line];
    for (size_t i = 0; i < sizeof line; i++)
        line[i] = (char)(i + 1 < sizeof line ? 'a' + i % 23 : '\n');
    CHECK_EQ(twill_write(pair.client, line, sizeof line, TWILL_FOREVER), sizeof line);
    hear_bytes(pair.client, echo, sizeof echo);
    CHECK_OK(memcmp(line, echo, sizeof line));
    CHECK_OK(twill_shutdown(pair.client, SHUT_WR, TWILL_FOREVER));
    CHECK_EQ(must_join(server), -ENODATA);
    pair_close(&pair);
}

static void records_with_no_text_do_not_outlast_a_deadline(void)
{
    static char updates[120000];
    const struct pair pair = connected();
    /* Gathered and sent again in one piece, since a socket has no room for so many small ones. */
    size_t size = 0;
    while (size < sizeof updates - 100) {
        CHECK(SSL_key_update(twill_tls_ssl(pair.client), SSL_KEY_UPDATE_NOT_REQUESTED));
        CHECK_EQ(twill_await_input(pair.client, TWILL_NOWAIT), -ETIMEDOUT);
        const ssize_t got = twill_read(pair.below_server, updates + size, 100, TWILL_NOWAIT);
        CHECK_GE(got, 1);
        size += (size_t)got;
    }
    CHECK_EQ(twill_write(pair.below_client, updates, size, TWILL_NOWAIT), size);
    say(pair.client, "text");
    CHECK_EQ(twill_read(pair.server, updates, 1, twill_after(1)), -ETIMEDOUT);
    twill_fiber *late;
    CHECK_OK(twill_spawn_when_readable(&late, pair.server, count_text, pair.server, twill_now()));
    CHECK_EQ(must_join(late), -ETIMEDOUT);
    hear(pair.server, "text");
    pair_close(&pair);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(awaiting_ends_for_text_or_the_end_and_takes_neither, 1),
        FIBER_TEST(awaiting_gives_the_failure_that_a_read_then_gives, 1),
        FIBER_TEST(awaiting_obeys_cancellation_and_a_shutdown, 1),
        /* With a second thread, input may come between the layer's look and the fiber's. */
        TEST_WITHOUT_SPARES(a_server_with_no_stack_sleeps_through_its_handshake, 1),
        TEST_WITHOUT_SPARES(a_client_with_no_stack_sleeps_through_tickets_and_key_updates, 1),
        TEST_WITHOUT_SPARES(a_client_with_no_stack_makes_its_handshake, 1),
        FIBER_TEST(records_with_no_text_do_not_outlast_a_deadline, 1),
        FIBER_TEST(records_may_be_split_at_every_byte, 1),
        FIBER_TEST(a_stream_reads_lines_within_and_across_records, 2),
    };
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
