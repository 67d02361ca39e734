/* What a close promises: the peer gets every byte, or the close says that it may not. */
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include <openssl/ssl.h>

#include "pair.h"
#include "support/bodies.h"

/* More than the peer's socket takes, and less than ours does. */
enum { SMALL_BUFFER = 4096, LARGE_BUFFER = 200000, BACKLOG = 100000 };

static void set_buffer(twill_io *io, int name, int size)
{
    CHECK_OK(setsockopt(twill_io_fd(io), SOL_SOCKET, name, &size, sizeof size));
}

/* A server of plain OpenSSL on a thread, which sends a ticket only once it is told of the close. */
static struct {
    twill_io *listener;
    char address[TWILL_ADDRESS_SIZE];
    struct test_thread thread;
    int closing[2]; /* a pipe, so that another process can tell it */
    bool saw_clean_end;
} peer;

static int read_sequence_from(SSL *ssl)
{
    char bytes[8192];
    char expected[sizeof bytes];
    int total = 0;
    int got = 0;
    for (; (got = SSL_read(ssl, bytes, sizeof bytes)) > 0; total += got) {
        fill_with_sequence(expected, (size_t)got, (size_t)total);
        CHECK_OK(memcmp(bytes, expected, (size_t)got));
    }
    peer.saw_clean_end = SSL_get_error(ssl, got) == SSL_ERROR_ZERO_RETURN;
    return total;
}

static int serve_late_ticket(void *unused)
{
    (void)unused;
    struct pollfd arrival = {.fd = twill_io_fd(peer.listener), .events = POLLIN};
    CHECK_EQ(poll(&arrival, 1, -1), 1);
    const int fd = accept(arrival.fd, NULL, NULL);
    SSL_CTX *const context = SSL_CTX_new(TLS_server_method());
    CHECK(SSL_CTX_use_certificate_chain_file(context, "good.pem"));
    CHECK(SSL_CTX_use_PrivateKey_file(context, "good.pem", SSL_FILETYPE_PEM));
    SSL *const ssl = SSL_new(context);
    CHECK(SSL_set_num_tickets(ssl, 0) && SSL_set_fd(ssl, fd));
    CHECK_EQ(SSL_accept(ssl), 1);
    CHECK_EQ(read(peer.closing[0], &(char){0}, 1), 1);
    /* Time for a close that does not wait to be over. A sound one passes with any delay. */
    CHECK_OK(twill_sleep(20 * TWILL_MS));
    CHECK(SSL_new_session_ticket(ssl));
    CHECK_EQ(SSL_do_handshake(ssl), 1);
    const int total = read_sequence_from(ssl);
    SSL_free(ssl);
    SSL_CTX_free(context);
    CHECK_OK(close(fd));
    return total;
}

static void peer_start(void)
{
    peer.listener = listen_on_loopback(peer.address);
    set_buffer(peer.listener, SO_RCVBUF, SMALL_BUFFER);
    CHECK_OK(pipe(peer.closing));
    must_start_thread(&peer.thread, serve_late_ticket, NULL);
}

static void peer_finish(bool expects_clean_end)
{
    CHECK_EQ(must_join_thread(&peer.thread), BACKLOG);
    CHECK_EQ(peer.saw_clean_end, expects_clean_end);
    CHECK_OK(twill_close(peer.listener) | close(peer.closing[0]) | close(peer.closing[1]));
}

static twill_io *upload(const char *address)
{
    twill_io *const transport = dial(address);
    set_buffer(transport, SO_SNDBUF, LARGE_BUFFER);
    twill_io *const io = secure(transport, TRUSTING(), true, "good.test");
    say_sequence(io, BACKLOG);
    return io;
}

static int tell_peer_and_close(void *io)
{
    CHECK_EQ(write(peer.closing[1], "", 1), 1);
    return twill_close(io);
}

static int read_one(void *io)
{
    return hear_end(io);
}

static int shut_writing_first(void *io)
{
    CHECK_OK(twill_shutdown(io, SHUT_WR, TWILL_FOREVER));
    return tell_peer_and_close(io);
}

static int shut_both_first(void *io)
{
    CHECK_OK(twill_shutdown(io, SHUT_RDWR, TWILL_FOREVER));
    return tell_peer_and_close(io);
}

static int shut_out_a_reader_first(void *io)
{
    twill_fiber *const reader = spawn_until_blocked(read_one, io);
    CHECK_OK(twill_shutdown(io, SHUT_RDWR, TWILL_FOREVER));
    CHECK_OK(must_join(reader));
    return tell_peer_and_close(io);
}

static int close_once_cancelled(void *io)
{
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    CHECK_OK(tell_peer_and_close(io));
    return 0;
}

static int close_as_the_runtime_ends(void *io)
{
    return twill_spawn(NULL, close_once_cancelled, io);
}

static int close_with_an_interrupt_pending(void *io)
{
    twill_interrupt_self();
    CHECK_OK(tell_peer_and_close(io));
    CHECK_EQ(sleep_forever(NULL), -EINTR);
    return 0;
}

static int abort_first(void *io)
{
    twill_io_abort(io);
    return tell_peer_and_close(io);
}

static int close_under_a_reader(void *io)
{
    twill_detach(spawn_until_blocked(read_one, io));
    return tell_peer_and_close(io);
}

static void a_late_ticket_costs_no_byte_however_the_connection_is_closed(void)
{
    static const struct {
        const char *name;
        twill_fn end;
        bool is_clean;
    } ways[] = {
        {"close", tell_peer_and_close, true},
        {"SHUT_WR", shut_writing_first, true},
        {"SHUT_RDWR", shut_both_first, true},
        {"SHUT_RDWR under a reader", shut_out_a_reader_first, true},
        {"cancelled", close_as_the_runtime_ends, true},
        {"interrupted", close_with_an_interrupt_pending, true},
        {"aborted", abort_first, false},
        {"under a reader", close_under_a_reader, false},
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        test_set_detail(ways[i].name);
        peer_start();
        CHECK_OK(twill_run(ways[i].end, upload(peer.address), TWILL_OPTIONS(.workers = 1)));
        peer_finish(ways[i].is_clean);
    }
}

static void upload_and_exit(void)
{
    _exit(tell_peer_and_close(upload(peer.address)) != 0);
}

static void a_process_may_exit_as_soon_as_it_has_closed(void)
{
    SKIP_IF(test_is_slowed(), "it starts a thread after a threaded fork");
    struct test_child child;
    peer_start();
    test_fork(&child, upload_and_exit);
    CHECK_EXIT(&child, 0);
    peer_finish(true);
}

static int shake_hands(void *io)
{
    return twill_tls_handshake(io, TWILL_FOREVER);
}

static twill_tls_config *client_config;
static twill_tls_config *server_config;

/* Over TCP, real or simulated. The server has sent its tickets, and the client has not read them.
 */
static struct pair tcp_pair(void)
{
    char address[TWILL_ADDRESS_SIZE];
    twill_io *const listener = listen_on_loopback(address);
    struct pair pair = {.below_client = dial(address)};
    CHECK_OK(twill_accept(listener, &pair.below_server, TWILL_FOREVER));
    CHECK_OK(twill_close(listener));
    CHECK_OK(twill_tls_client(&pair.client, pair.below_client, client_config, "good.test"));
    CHECK_OK(twill_tls_server(&pair.server, pair.below_server, server_config));
    twill_fiber *const server = must_spawn(shake_hands, pair.server);
    CHECK_OK(shake_hands(pair.client));
    CHECK_OK(must_join(server));
    return pair;
}

static int close_handle(void *io)
{
    return twill_close(io);
}

static void a_late_close_notify_costs_a_server_no_byte(void)
{
    const struct pair pair = tcp_pair();
    const size_t total = write_until_full(pair.server);
    twill_fiber *const closer = spawn_until_blocked(close_handle, pair.server);
    CHECK_OK(twill_shutdown(pair.client, SHUT_WR, TWILL_FOREVER));
    CHECK_EQ(hear_sequence(pair.client), total);
    CHECK_OK(must_join(closer));
    CHECK_OK(twill_close(pair.client));
}

static void two_ends_that_close_at_once_make_room_for_each_other(void)
{
    const struct pair pair = tcp_pair();
    CHECK_GE(write_until_full(pair.client), 1);
    CHECK_GE(write_until_full(pair.server), 1);
    twill_fiber *const closer = must_spawn(close_handle, pair.server);
    /* The first to finish leaves the other's bytes unread, which is a reset. */
    const int results[] = {twill_close(pair.client), must_join(closer)};
    CHECK(results[0] == 0 || results[1] == 0);
    CHECK(results[0] != -ECONNABORTED && results[1] != -ECONNABORTED);
}

static void closing_after_a_short_dialogue_does_not_wait(void)
{
    SKIP_IF(test_under_qemu(), "it cannot tell how much is unsent");
    const struct pair pair = tcp_pair();
    for (int round = 0; round < 20; round++) {
        say(pair.client, "question");
        hear(pair.server, "question");
        say(pair.server, "answer");
        hear(pair.client, "answer");
    }
    say(pair.server, "goodbye");
    CHECK_OK(
        twill_select(&(twill_case){.io = pair.client, .op = TWILL_READABLE}, 1, TWILL_FOREVER));
    atomic_bool has_switched = false;
    twill_fiber *const witness = must_spawn(set_flag, &has_switched);
    CHECK_OK(twill_close(pair.server));
    CHECK(!has_switched);
    CHECK_OK(must_join(witness));
    hear(pair.client, "goodbye");
    CHECK_OK(hear_end(pair.client));
    CHECK_OK(twill_close(pair.client));
}

static void a_reset_that_drops_bytes_is_reported(void)
{
    const struct pair pair = tcp_pair();
    CHECK_GE(write_until_full(pair.client), 1);
    twill_fiber *const closer = spawn_until_blocked(close_handle, pair.client);
    const int fd = twill_io_fd(pair.server);
    CHECK_OK(connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
    const int result = must_join(closer);
    CHECK(result == -ECONNRESET || result == -EPIPE);
    CHECK_OK(twill_close(pair.server));
}

static void drop_by_linger(twill_io *io)
{
    const struct linger none = {.l_onoff = 1};
    CHECK_OK(setsockopt(twill_io_fd(io), SOL_SOCKET, SO_LINGER, &none, sizeof none));
}

static void a_peer_that_never_reads_can_be_dropped_with_an_error(void)
{
    void (*const drops[])(twill_io *) = {twill_io_abort, drop_by_linger};
    for (size_t i = 0; i < COUNT_OF(drops); i++) {
        const struct pair pair = tcp_pair();
        CHECK_GE(write_until_full(pair.client), 1);
        drops[i](pair.client);
        CHECK_EQ(twill_close(pair.client), -ECONNABORTED);
        CHECK_OK(twill_close(pair.server));
    }
}

static void give_up_on_a_peer_that_never_reads(void)
{
    const struct pair pair = tcp_pair();
    CHECK_GE(write_until_full(pair.client), 1);
    const twill_time start = twill_now();
    CHECK_EQ(twill_close(pair.client), -ECONNABORTED);
    CHECK_EQ((twill_now() - start) / TWILL_SEC, 5);
    CHECK_OK(twill_close(pair.server));
}

/* It gives up if a write fails, as some servers do. */
static ssize_t write_slowly(void *below, const void *buf, size_t n, twill_time deadline)
{
    CHECK_OK(twill_sleep(100 * TWILL_MS));
    CHECK_EQ(twill_write(below, buf, n, deadline), n);
    return (ssize_t)n;
}

static ssize_t read_below(void *below, void *buf, size_t n, twill_time deadline)
{
    return twill_read(below, buf, n, deadline);
}

static int serve_slowly(void *transport)
{
    static const twill_io_ops ops = {.size = sizeof ops, .read = read_below, .write = write_slowly};
    twill_io *server = NULL;
    CHECK_OK(twill_io_new(&server, &ops, transport, transport));
    CHECK_OK(twill_tls_server(&server, server, server_config));
    hear(server, "brief");
    twill_io_abort(server);
    return twill_close(server);
}

static void be_there_for_the_tickets(void)
{
    char address[TWILL_ADDRESS_SIZE];
    twill_io *const listener = listen_on_loopback(address);
    twill_io *client = dial(address);
    twill_io *transport = NULL;
    CHECK_OK(twill_accept(listener, &transport, TWILL_FOREVER));
    CHECK_OK(twill_tls_client(&client, client, client_config, "good.test"));
    twill_fiber *const server = must_spawn(serve_slowly, transport);
    say(client, "brief");
    CHECK_OK(twill_close(client));
    CHECK_OK(must_join(server));
    CHECK_OK(twill_close(listener));
}

static void simulate(void (*body)(void))
{
    CHECK_OK(twill_explore(test_call_body, (void *)&body, TWILL_EXPLORE_OPTIONS(.seeds = 5)));
}

static void a_close_gives_up_after_five_seconds_without_progress(void)
{
    simulate(give_up_on_a_peer_that_never_reads);
}

static void a_brief_client_lets_a_slow_server_send_its_tickets(void)
{
    simulate(be_there_for_the_tickets);
}

static struct pair left_open;

static void leave_a_record_unsent(void)
{
    left_open = tcp_pair();
    CHECK_GE(write_until_full(left_open.client), 1);
}

static void handles_with_a_record_unsent_can_be_closed_after_a_simulation(void)
{
    void (*body)(void) = leave_a_record_unsent;
    CHECK_OK(twill_simulate(test_call_body, (void *)&body, 1));
    CHECK_EQ(twill_close(left_open.client), -ECONNRESET);
    CHECK_OK(twill_close(left_open.server));
}

/* The flusher's stack is the one that this fiber is on. */
static int write_and_close_with_no_stack_to_spare(void *unused)
{
    const struct pair pair = pair_connect(TRUSTING(), "good.test", SERVING("good.pem"));
    const rlim_t limit = (rlim_t)test_mapped_bytes() + (256 << 20);
    CHECK_OK(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}));
    CHECK_GE(write_until_full(pair.client), 1);
    twill_io_abort(pair.client);
    CHECK_EQ(twill_close(pair.client), -ECONNABORTED);
    (void)twill_close(pair.server);
    return do_nothing(unused);
}

static void run_with_one_stack(void)
{
    CHECK_OK(twill_run(write_and_close_with_no_stack_to_spare, NULL,
                       TWILL_OPTIONS(.workers = 1, .stack_size = 1 << 30)));
}

static void a_close_does_not_wait_for_a_flusher_that_has_no_stack(void)
{
    SKIP_IF(test_is_slowed(), "the address space is not all the test's");
    static struct test_child child;
    test_fork(&child, run_with_one_stack);
    CHECK_EXIT(&child, 0);
    CHECK_CONTAINS(child.err, "stack for a new fiber");
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_process_may_exit_as_soon_as_it_has_closed),
        TEST(a_close_does_not_wait_for_a_flusher_that_has_no_stack),
        TEST(a_late_ticket_costs_no_byte_however_the_connection_is_closed),
        FIBER_TEST(a_late_close_notify_costs_a_server_no_byte, 1),
        FIBER_TEST(two_ends_that_close_at_once_make_room_for_each_other, 1),
        FIBER_TEST(closing_after_a_short_dialogue_does_not_wait, 1),
        FIBER_TEST(a_reset_that_drops_bytes_is_reported, 1),
        FIBER_TEST(a_peer_that_never_reads_can_be_dropped_with_an_error, 1),
        TEST(a_close_gives_up_after_five_seconds_without_progress),
        TEST(a_brief_client_lets_a_slow_server_send_its_tickets),
        TEST(handles_with_a_record_unsent_can_be_closed_after_a_simulation),
    };
    CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR); /* for plain OpenSSL */
    certificates_make();
    CHECK_OK(twill_tls_config_new(&client_config, TRUSTING(), NULL, 0));
    CHECK_OK(twill_tls_config_new(&server_config, SERVING("good.pem"), NULL, 0));
    const int status = RUN_TESTS(tests);
    twill_tls_config_free(client_config);
    twill_tls_config_free(server_config);
    certificates_remove();
    return status;
}
