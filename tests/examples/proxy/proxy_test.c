#include "examples/origin.h"

#define CURL "curl -q -sS "
#define HEAD "HTTP/1.0 200 OK\r\n\r\n"

static struct program proxy;
static struct program curl;
static char address[TWILL_ADDRESS_SIZE];

static void start(const char *options)
{
    origin_start();
    program_start(&proxy, "'%s/proxy' %s 127.0.0.1:0 %s", TWILL_EXAMPLES_DIR, options,
                  origin.address);
    program_await_address(&proxy, "listening on ", address);
}

static const char *stop(void)
{
    CHECK_OK(kill(proxy.pid, SIGTERM));
    program_finish(&proxy, 0);
    origin_stop();
    return proxy.rest;
}

static void curl_gets_every_byte(void)
{
    SKIP_UNDER_QEMU();
    start("");
    program_start(&curl, CURL "http://%s/bytes/9000000", address);
    CHECK_EQ(hear_sequence(curl.io), 9000000);
    program_finish(&curl, 0);
    CHECK_TEXT(stop(), "stopping\n");
}

static void a_client_that_has_finished_sending_still_gets_its_answer(void)
{
    SKIP_UNDER_QEMU();
    start("");
    twill_io *client = dial(address);
    say(client, "GET /end/500000 HTTP/1.0\r\n\r\n");
    CHECK_OK(twill_shutdown(client, SHUT_WR, TWILL_FOREVER));
    hear(client, HEAD);
    CHECK_EQ(hear_sequence(client), 500000);
    CHECK_OK(twill_close(client));
    CHECK_TEXT(stop(), "stopping\n");
}

static void an_idle_connection_is_reset_but_one_way_traffic_is_not_idle(void)
{
    SKIP_UNDER_QEMU();
    start("-i 1000");
    struct program idle;
    program_start(&idle, CURL "http://%s/never", address);
    program_start(&curl, CURL "http://%s/slow/60", address);
    CHECK_EQ(strlen(program_finish(&curl, 0)), 60);
    CHECK_CONTAINS(program_finish(&idle, 56), "reset");
    CHECK_CONTAINS(stop(), "timed out");
    CHECK_EQ(atomic_load(&origin.hang_ups), 1);
}

static void past_the_cap_a_client_waits_its_turn(void)
{
    SKIP_UNDER_QEMU();
    start("-c 2");
    twill_io *clients[3];
    for (size_t i = 0; i < 3; i++) {
        clients[i] = dial(address);
        say(clients[i], i < 2 ? "GET /never HTTP/1.0\r\n\r\n" : "GET /bytes/0 HTTP/1.0\r\n\r\n");
    }
    POLL_UNTIL(atomic_load(&origin.requests) >= 2);
    char byte = 0;
    CHECK_EQ(twill_read(clients[2], &byte, 1, twill_after(100 * TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_close(clients[0]));
    hear(clients[2], HEAD);
    CHECK_OK(twill_close(clients[1]));
    CHECK_OK(twill_close(clients[2]));
    CHECK_TEXT(stop(), "stopping\n");
}

static void sigterm_refuses_new_clients_and_lets_a_transfer_finish(void)
{
    SKIP_UNDER_QEMU();
    start("-g 600000");
    program_start(&curl, CURL "http://%s/after/2", address);
    POLL_UNTIL(atomic_load(&origin.requests) == 1);
    CHECK_OK(kill(proxy.pid, SIGTERM));
    program_await(&proxy, "stopping");
    twill_io *late = NULL;
    CHECK_EQ(twill_connect(&late, address, TWILL_FOREVER), -ECONNREFUSED);
    atomic_fetch_add(&origin.requests, 1);
    CHECK_EQ(hear_sequence(curl.io), 2);
    program_finish(&curl, 0);
    CHECK_TEXT(program_finish(&proxy, 0), "");
    origin_stop();
}

static void a_transfer_that_outlasts_the_grace_is_reset(void)
{
    SKIP_UNDER_QEMU();
    start("-g 20");
    program_start(&curl, CURL "http://%s/never", address);
    POLL_UNTIL(atomic_load(&origin.requests) == 1);
    CHECK_CONTAINS(stop(), "canceled");
    CHECK_CONTAINS(program_finish(&curl, 56), "reset");
}

static void a_bad_option_is_named(void)
{
    SKIP_UNDER_QEMU();
    program_start(&proxy, "'%s/proxy' -c 0 127.0.0.1:0 127.0.0.1:0", TWILL_EXAMPLES_DIR);
    CHECK_CONTAINS(program_finish(&proxy, 2), "-c takes a whole number from 1");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(curl_gets_every_byte, 1),
        FIBER_TEST(a_client_that_has_finished_sending_still_gets_its_answer, 1),
        FIBER_TEST(an_idle_connection_is_reset_but_one_way_traffic_is_not_idle, 1),
        FIBER_TEST(past_the_cap_a_client_waits_its_turn, 1),
        FIBER_TEST(sigterm_refuses_new_clients_and_lets_a_transfer_finish, 1),
        FIBER_TEST(a_transfer_that_outlasts_the_grace_is_reset, 1),
        FIBER_TEST(a_bad_option_is_named, 1),
    };
    return RUN_TESTS(tests);
}
