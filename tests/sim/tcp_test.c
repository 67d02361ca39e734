/* TCP between simulated hosts: addresses, crashes and links. */
#include <malloc.h>

#include "cluster.h"

static int echo(void *io)
{
    char bytes[3000];
    ssize_t count;
    while ((count = twill_read(io, bytes, sizeof bytes, TWILL_FOREVER)) > 0 &&
           twill_write(io, bytes, (size_t)count, TWILL_FOREVER) == count) {
    }
    return twill_close(io);
}

static int greet_and_never_read(void *io)
{
    say(io, "hello");
    return twill_sleep_until(TWILL_FOREVER);
}

static int tell_addresses(void *io)
{
    char local[TWILL_ADDRESS_SIZE];
    char peer[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_io_local_address(io, local, sizeof local));
    CHECK_OK(twill_io_peer_address(io, peer, sizeof peer));
    say(io, local);
    say(io, " from ");
    say(io, peer);
    return twill_close(io);
}

static int serve(void *fn)
{
    twill_io *listener;
    CHECK_OK(twill_listen(&listener, ":80"));
    for (twill_io *io; twill_accept(listener, &io, TWILL_FOREVER) == 0;)
        CHECK_OK(twill_spawn(NULL, (twill_fn)(uintptr_t)fn, io));
    return 0;
}

static twill_host *start_server(twill_fn fn)
{
    return start_host("server", "10.0.0.1,fd00::1", serve, (void *)(uintptr_t)fn);
}

static void check_addresses(const char *target, const char *peer, const char *local_start)
{
    twill_io *const io = dial(target);
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_io_peer_address(io, address, sizeof address));
    CHECK_TEXT(address, peer);
    hear(io, peer);
    hear(io, " from ");
    CHECK_OK(twill_io_local_address(io, address, sizeof address));
    CHECK_OK(strncmp(address, local_start, strlen(local_start)));
    hear(io, address);
    CHECK_OK(twill_close(io));
}

static void a_host_is_reached_by_its_name_and_each_address(void)
{
    start_server(tell_addresses);
    start_host("other", "fd00::2", serve, (void *)(uintptr_t)tell_addresses);
    check_addresses("Server:80", "10.0.0.1:80", "10.128.0.1:");
    check_addresses("10.0.0.1:80", "10.0.0.1:80", "10.128.0.1:");
    check_addresses("[fd00::1]:80", "[fd00::1]:80", "[fd74:776c::]:");
    check_addresses("other:80", "[fd00::2]:80", "[fd74:776c::]:");
}

static int take_names(void *unused)
{
    (void)unused;
    twill_io *io;
    CHECK_OK(twill_listen(&io, "127.0.0.1:81"));
    CHECK_OK(twill_listen(&io, "unix:/run/socket"));
    CHECK_OK(twill_listen(&io, "0.0.0.0:82"));
    return twill_sleep_until(TWILL_FOREVER);
}

static void ports_loopback_and_unix_names_are_each_hosts_own(void)
{
    start_host("a", "10.0.0.1,fd00::1", take_names, NULL);
    start_host("b", NULL, take_names, NULL);
    twill_io *io;
    CHECK_EQ(twill_connect(&io, "a:81", TWILL_FOREVER), -ECONNREFUSED);
    CHECK_EQ(twill_connect(&io, "localhost:81", TWILL_FOREVER), -ECONNREFUSED);
    CHECK_EQ(twill_connect(&io, "unix:/run/socket", TWILL_FOREVER), -ENOENT);
    CHECK_EQ(twill_connect(&io, "[fd00::1]:82", TWILL_FOREVER), -ECONNREFUSED);
    CHECK_EQ(twill_listen(&io, "10.0.0.1:90"), -EADDRNOTAVAIL);
    CHECK_EQ(twill_listen(&io, "b:90"), -EADDRNOTAVAIL);
    CHECK_EQ(twill_listen(&io, "nobody:90"), -ENXIO);
    CHECK_EQ(twill_connect(&io, "nobody:90", TWILL_FOREVER), -ENXIO);
    const twill_time start = twill_now();
    CHECK_EQ(twill_connect(&io, "10.9.9.9:80", TWILL_FOREVER), -ECONNABORTED);
    CHECK_EQ(twill_now() - start, 127 * TWILL_SEC);
}

static void a_dead_process_ends_its_connections_as_the_kernel_would(void)
{
    twill_host *const server = start_server(greet_and_never_read);
    twill_io *const quiet = dial("server:80");
    twill_io *unread = dial("server:80");
    say(unread, "request");
    settle();
    CHECK_OK(twill_host_crash(server, TWILL_CRASH_PROCESS));
    hear(quiet, "hello");
    CHECK_OK(hear_end(quiet));
    hear(unread, "hello");
    CHECK_EQ(hear_end(unread), -ECONNRESET);
    CHECK_EQ(hear_end(unread), -ECONNRESET);
    CHECK_OK(twill_close(quiet) | twill_close(unread));
    CHECK_EQ(twill_connect(&unread, "server:80", TWILL_FOREVER), -ECONNREFUSED);
}

static void a_dead_machine_is_silent_and_resets_once_it_is_back(void)
{
    twill_host *const server = start_server(echo);
    twill_io *const reader = dial("server:80");
    twill_io *writer = dial("server:80");
    CHECK_OK(twill_host_crash(server, TWILL_CRASH_MACHINE));
    const twill_time start = twill_now();
    say(writer, "anybody?");
    CHECK_EQ(hear_end(writer), -ECONNABORTED);
    CHECK_EQ((twill_now() - start) / TWILL_SEC, 924);
    CHECK_EQ(twill_write(writer, "x", 1, TWILL_FOREVER), -ECONNABORTED);
    CHECK_EQ(twill_shutdown(writer, SHUT_WR, TWILL_FOREVER), -ECONNABORTED);
    CHECK_OK(twill_close(writer));
    CHECK_EQ(twill_connect(&writer, "server:80", twill_after(MINUTE)), -ETIMEDOUT);
    CHECK_OK(twill_host_restart(server));
    CHECK_EQ(twill_read(reader, &(char){0}, 1, twill_after(1000 * MINUTE)), -ETIMEDOUT);
    say(reader, "x");
    CHECK_EQ(hear_end(reader), -ECONNRESET);
    CHECK_OK(twill_close(reader));
}

static int flood(void *io)
{
    static const char bytes[5000];
    ssize_t result;
    while ((result = twill_write(io, bytes, sizeof bytes, TWILL_FOREVER)) > 0) {
    }
    return (int)result;
}

static void a_full_window_waits_for_a_live_peer_but_not_for_a_lost_one(void)
{
    twill_host *const server = start_server(greet_and_never_read);
    twill_io *const io = dial("server:80");
    twill_fiber *const writer = must_spawn(flood, io);
    CHECK_EQ(twill_join(writer, NULL, twill_after(100 * MINUTE)), -ETIMEDOUT);
    CHECK_OK(twill_random() % 2 ? twill_host_crash(server, TWILL_CRASH_MACHINE)
                                : twill_link_cut(server, NULL));
    CHECK_EQ(must_join(writer), -ECONNABORTED);
    CHECK_OK(twill_close(io));
}

static void a_cut_holds_bytes_back_until_the_mend(void)
{
    twill_host *const server = start_server(echo);
    twill_io *const io = dial("server:80");
    const bool is_outward = twill_random() % 2;
    twill_host *const from = is_outward ? NULL : server;
    twill_host *const to = is_outward ? server : NULL;
    CHECK_OK(twill_link_cut(from, to));
    say(io, "one ");
    CHECK_EQ(twill_connect(&(twill_io *){0}, "server:80", twill_after(MINUTE)), -ETIMEDOUT);
    say(io, "two");
    CHECK_EQ(twill_read(io, &(char){0}, 1, twill_after(MINUTE)), -ETIMEDOUT);
    CHECK_OK(twill_link_mend(from, to));
    hear(io, "one two");
    CHECK_OK(twill_close(io));
}

static void a_writer_that_hears_no_acknowledgement_gives_up(void)
{
    twill_host *const server = start_server(greet_and_never_read);
    twill_io *const io = dial("server:80");
    hear(io, "hello");
    CHECK_OK(twill_link_cut(server, twill_host_self()));
    say(io, "x");
    CHECK_EQ(hear_end(io), -ECONNABORTED);
    CHECK_OK(twill_close(io));
}

static void each_link_has_its_latency_and_the_last_call_decides(void)
{
    CHECK_OK(twill_link_set(NULL, NULL, TWILL_LINK_OPTIONS(.latency = 30 * TWILL_MS)));
    twill_host *const server = start_server(echo);
    CHECK_OK(twill_link_set(server, NULL,
                            TWILL_LINK_OPTIONS(.latency = 5 * TWILL_MS, .jitter = TWILL_MS)));
    const twill_time start = twill_now();
    twill_io *const io = dial("server:80");
    say(io, "x");
    hear(io, "x");
    CHECK_GE(twill_now() - start, 70 * TWILL_MS);
    CHECK_LE(twill_now() - start, 72 * TWILL_MS);
    CHECK_OK(twill_link_reset(server, NULL));
    CHECK_EQ(hear_end(io), -ECONNRESET);
    CHECK_OK(twill_close(io));
}

enum { LONG_MESSAGE = 300000 };

static int say_it_all(void *io)
{
    say_sequence(io, LONG_MESSAGE);
    return twill_shutdown(io, SHUT_WR, TWILL_FOREVER);
}

static int cut_now_and_then(void *server)
{
    while (twill_sleep((int64_t)(twill_random() % (20 * TWILL_MS))) == 0) {
        twill_host *const from = twill_random() % 2 ? server : NULL;
        CHECK_OK(twill_link_cut(from, from ? NULL : server));
        (void)twill_sleep((int64_t)(twill_random() % (5 * TWILL_MS)));
        CHECK_OK(twill_link_mend(NULL, NULL));
    }
    return 0;
}

static void loss_and_short_cuts_lose_no_byte(void)
{
    twill_host *const server = start_server(echo);
    twill_io *const io = dial("server:80");
    CHECK_OK(twill_link_set(NULL, NULL, TWILL_LINK_OPTIONS(.loss_percent = 10)));
    CHECK_OK(twill_spawn(NULL, cut_now_and_then, server));
    twill_fiber *const writer = must_spawn(say_it_all, io);
    CHECK_EQ(hear_sequence(io), LONG_MESSAGE);
    CHECK_OK(must_join(writer) | twill_close(io));
}

static int connect_to_self(twill_io **client, twill_io **server)
{
    char address[TWILL_ADDRESS_SIZE];
    twill_io *const listener = listen_on_loopback(address);
    *client = dial(address);
    CHECK_OK(twill_accept(listener, server, TWILL_FOREVER));
    return twill_close(listener);
}

static void a_write_after_the_peers_close_is_lost_and_later_ones_fail(void)
{
    twill_io *client;
    twill_io *server;
    CHECK_OK(connect_to_self(&client, &server) | twill_close(server));
    CHECK_OK(hear_end(client));
    say(client, "lost");
    settle();
    CHECK_EQ(twill_write(client, "x", 1, TWILL_FOREVER), -EPIPE);
    CHECK_OK(twill_close(client));
}

static int reply_with_the_request_unread(void *losses)
{
    twill_io *client;
    twill_io *server;
    CHECK_OK(connect_to_self(&client, &server));
    say(client, "request");
    settle();
    say(server, "x");
    CHECK_OK(twill_close(server));
    *(size_t *)losses += hear_end(client) != 1;
    CHECK_EQ(hear_end(client), -ECONNRESET);
    return twill_close(client);
}

static void a_close_with_input_unread_may_destroy_the_reply(void)
{
    size_t losses = 0;
    CHECK_OK(
        twill_explore(reply_with_the_request_unread, &losses, TWILL_EXPLORE_OPTIONS(.seeds = 100)));
    CHECK(losses > 10 && losses < 90);
}

static int call_again_and_again(void *unused)
{
    (void)unused;
    twill_io *box;
    CHECK_OK(twill_bind(&box, ":53", NULL));
    while (twill_sleep(TWILL_MS) == 0) {
        twill_io *io;
        (void)twill_send_to(box, "x", 1, "client:53", TWILL_FOREVER);
        if (twill_connect(&io, "server:80", twill_after(10 * TWILL_MS)) == 0)
            CHECK_OK(twill_spawn(NULL, echo, io));
    }
    return 0;
}

static void memory_does_not_grow_over_thousands_of_crashes(void)
{
    twill_host *const hosts[] = {start_server(greet_and_never_read),
                                 start_host("client", NULL, call_again_and_again, NULL)};
    size_t early = 0;
    for (size_t round = 0; round < 3000; round++) {
        CHECK_OK(twill_sleep((int64_t)(twill_random() % (8 * TWILL_MS))));
        CHECK_OK(twill_host_crash(hosts[round % 2], (int)(twill_random() % 2)));
        CHECK_OK(round % 7 ? twill_link_mend(NULL, NULL) : twill_link_cut(hosts[0], hosts[1]));
        CHECK_OK(twill_host_restart(hosts[round % 2]));
        early = round == 300 ? mallinfo2().uordblks : early;
    }
    CHECK_LE(mallinfo2().uordblks, early + (size_t)64 * 1024);
}

static void bad_links_are_refused(void)
{
    CHECK_EQ(twill_link_set(NULL, NULL, TWILL_LINK_OPTIONS(.latency = -1)), -EINVAL);
    CHECK_EQ(twill_link_set(NULL, NULL, TWILL_LINK_OPTIONS(.jitter = INT64_MAX)), -EINVAL);
    CHECK_EQ(twill_link_set(NULL, NULL, TWILL_LINK_OPTIONS(.loss_percent = 101)), -EINVAL);
    CHECK_EQ(twill_link_set(NULL, NULL, NULL), -ENOTSUP);
    CHECK_EQ(twill_link_cut(NULL, NULL), -ENOTSUP);
    CHECK_EQ(twill_link_reset(NULL, NULL), -ENOTSUP);
}

int main(void)
{
    const struct test tests[] = {
        SIMULATED_TEST(a_host_is_reached_by_its_name_and_each_address, 20),
        SIMULATED_TEST(ports_loopback_and_unix_names_are_each_hosts_own, 20),
        SIMULATED_TEST(a_dead_process_ends_its_connections_as_the_kernel_would, 50),
        SIMULATED_TEST(a_dead_machine_is_silent_and_resets_once_it_is_back, 50),
        SIMULATED_TEST(a_full_window_waits_for_a_live_peer_but_not_for_a_lost_one, 20),
        SIMULATED_TEST(a_cut_holds_bytes_back_until_the_mend, 50),
        SIMULATED_TEST(a_writer_that_hears_no_acknowledgement_gives_up, 20),
        SIMULATED_TEST(each_link_has_its_latency_and_the_last_call_decides, 20),
        SIMULATED_TEST(loss_and_short_cuts_lose_no_byte, 30),
        SIMULATED_TEST(a_write_after_the_peers_close_is_lost_and_later_ones_fail, 50),
        TEST(a_close_with_input_unread_may_destroy_the_reply),
        SIMULATED_TEST(memory_does_not_grow_over_thousands_of_crashes, 1),
        TEST(bad_links_are_refused),
    };
    return RUN_TESTS(tests);
}
