/* A client that has had part of a ticket or a key update. The test carries bytes between the ends.
 */
#include <openssl/ssl.h>

#include "pair.h"
#include "support/bodies.h"

enum { RECORD_HEADER_SIZE = 5, SMALLEST_RECORD = 512 };

static struct {
    twill_io *client;
    twill_io *server;
    twill_io *to_client;
    twill_io *to_server;
} ends;

static void carry(twill_io *to, twill_io *from, size_t most)
{
    char bytes[16384];
    const ssize_t size = twill_read(from, bytes, most ? most : sizeof bytes, TWILL_NOWAIT);
    CHECK_GE(size, 1);
    CHECK_EQ(twill_write(to, bytes, (size_t)size, TWILL_NOWAIT), size);
}

static void carry_to_client(void)
{
    carry(ends.to_client, ends.to_server, 0);
}

static void carry_to_server(void)
{
    carry(ends.to_server, ends.to_client, 0);
}

static void carry_one_record_to_client(void)
{
    unsigned char header[RECORD_HEADER_SIZE];
    CHECK_EQ(recv(twill_io_fd(ends.to_server), header, sizeof header, MSG_PEEK), sizeof header);
    carry(ends.to_client, ends.to_server, sizeof header + (size_t)(header[3] << 8 | header[4]));
}

static int pad_ticket(SSL *ssl, void *unused)
{
    (void)unused;
    static const char padding[2 * SMALLEST_RECORD];
    return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), padding, sizeof padding);
}

static void connect_up_to_the_tickets(void)
{
    make_linked_handles(&ends.client, &ends.to_client);
    make_linked_handles(&ends.server, &ends.to_server);
    ends.client = secure(ends.client, TRUSTING(), true, "good.test");
    ends.server = secure(ends.server, SERVING("good.pem"), false, NULL);
    SSL *const ssl = twill_tls_ssl(ends.server);
    CHECK(SSL_set_max_send_fragment(ssl, SMALLEST_RECORD));
    CHECK(SSL_CTX_set_session_ticket_cb(SSL_get_SSL_CTX(ssl), pad_ticket, NULL, NULL));
    CHECK_EQ(twill_tls_handshake(ends.client, TWILL_NOWAIT), -ETIMEDOUT);
    carry_to_server();
    CHECK_EQ(twill_tls_handshake(ends.server, TWILL_NOWAIT), -ETIMEDOUT);
    carry_to_client();
    CHECK_OK(twill_tls_handshake(ends.client, TWILL_NOWAIT));
    carry_to_server();
    CHECK_OK(twill_tls_handshake(ends.server, TWILL_NOWAIT));
}

static void connect_with_half_a_ticket(void)
{
    connect_up_to_the_tickets();
    carry_one_record_to_client();
    CHECK_EQ(twill_read(ends.client, &(char){0}, 1, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK(SSL_in_init(twill_tls_ssl(ends.client)));
}

static void close_all(void)
{
    CHECK_OK(twill_close(ends.client) | twill_close(ends.server));
    CHECK_OK(twill_close(ends.to_client) | twill_close(ends.to_server));
}

static int write_x(void *io)
{
    return (int)twill_write(io, "x", 1, TWILL_FOREVER);
}

static int read_one(void *io)
{
    return hear_end(io);
}

static int shut_writing(void *io)
{
    return twill_shutdown(io, SHUT_WR, TWILL_FOREVER);
}

static int close_handle(void *io)
{
    return twill_close(io);
}

static void a_write_fetches_the_rest_and_keeps_what_follows_for_the_reader(void)
{
    connect_with_half_a_ticket();
    CHECK_EQ(twill_write(ends.client, "?", 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    twill_fiber *const writer = spawn_until_blocked(write_x, ends.client);
    twill_fiber *const reader = spawn_until_blocked(read_one, ends.client);
    say(ends.server, "y");
    carry_to_client();
    CHECK_EQ(must_join(writer), 1);
    CHECK_EQ(must_join(reader), 1);
    carry_to_server();
    hear(ends.server, "x");
    close_all();
}

static void a_write_goes_on_once_a_reader_has_fetched_the_rest(void)
{
    connect_with_half_a_ticket();
    twill_fiber *const reader = spawn_until_blocked(read_one, ends.client);
    twill_fiber *const writer = spawn_until_blocked(write_x, ends.client);
    carry_one_record_to_client();
    CHECK_BLOCKED(writer);
    carry_to_client();
    CHECK_EQ(must_join(writer), 1);
    twill_cancel(reader);
    CHECK_EQ(must_join(reader), -ECANCELED);
    close_all();
}

static void a_shutdown_or_a_close_still_ends_cleanly(void)
{
    const twill_fn endings[] = {shut_writing, close_handle};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        connect_with_half_a_ticket();
        twill_fiber *const ender = spawn_until_blocked(endings[i], ends.client);
        carry_to_client();
        CHECK_OK(must_join(ender));
        carry_to_server();
        CHECK_OK(hear_end(ends.server));
        if (endings[i] == close_handle)
            ends.client = NULL;
        close_all();
    }
}

static void half_a_key_update_holds_up_nothing(void)
{
    connect_up_to_the_tickets();
    carry_to_client();
    CHECK(SSL_key_update(twill_tls_ssl(ends.server), SSL_KEY_UPDATE_REQUESTED));
    say(ends.server, "fresh");
    carry(ends.to_client, ends.to_server, RECORD_HEADER_SIZE + 2);
    CHECK_EQ(twill_read(ends.client, &(char){0}, 1, TWILL_NOWAIT), -ETIMEDOUT);
    say(ends.client, "old");
    CHECK_OK(shut_writing(ends.client));
    carry_to_client();
    hear(ends.client, "fresh");
    carry_to_server();
    hear(ends.server, "old");
    CHECK_OK(hear_end(ends.server));
    close_all();
}

static void a_key_update_that_is_due_does_not_spoil_a_shutdown(void)
{
    connect_up_to_the_tickets();
    CHECK(SSL_key_update(twill_tls_ssl(ends.client), SSL_KEY_UPDATE_NOT_REQUESTED));
    CHECK_OK(shut_writing(ends.client));
    carry_to_server();
    CHECK_OK(hear_end(ends.server));
    close_all();
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_write_fetches_the_rest_and_keeps_what_follows_for_the_reader, 1),
        FIBER_TEST(a_write_goes_on_once_a_reader_has_fetched_the_rest, 1),
        FIBER_TEST(a_shutdown_or_a_close_still_ends_cleanly, 1),
        FIBER_TEST(half_a_key_update_holds_up_nothing, 1),
        FIBER_TEST(a_key_update_that_is_due_does_not_spoil_a_shutdown, 1),
    };
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
