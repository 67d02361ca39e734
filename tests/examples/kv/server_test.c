#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "kv/server.h"
#include "support/program.h"

#define CROWD 10000
#define DEAF_CLIENTS 20

static char address[TWILL_ADDRESS_SIZE];
static struct kv_config config;
static twill_fiber *server;

static void start_server(size_t capacity, int64_t patience)
{
    config = (struct kv_config){listen_on_loopback(address), capacity, patience};
    server = must_spawn(kv_serve, &config);
}

static void stop_server(void)
{
    twill_cancel(server);
    CHECK_OK(must_join(server));
    CHECK_OK(twill_close(config.listener));
}

static void a_pipeline_is_answered_in_order_before_the_close(void)
{
    start_server(250, 600 * TWILL_SEC);
    twill_io *client = dial(address);
    say(client, "PING\r\nget k\nSET k 'a b'\r\n*2\r\n$3\r\nGET\r\n$1\r\nk\r\nINCR k\nINCR n\n\n"
                "SET n 9223372036854775807\nINCR n\nSET n -1\nINCR n\nSET third x\nSET fourth x\n"
                "GET fourth\nDEL k n missing\nSET fourth x\nGET\nFLY\nGET unfinis");
    CHECK_OK(twill_shutdown(client, SHUT_WR, TWILL_FOREVER));
    hear(client, "+PONG\r\n$-1\r\n+OK\r\n$3\r\na b\r\n"
                 "-ERR value is not an integer or out of range\r\n:1\r\n"
                 "+OK\r\n-ERR increment would overflow\r\n+OK\r\n:0\r\n"
                 "-OOM the store is full\r\n-OOM the store is full\r\n$-1\r\n:2\r\n+OK\r\n"
                 "-ERR wrong number of arguments for GET\r\n"
                 "-ERR unknown command; try GET, SET, INCR, DEL, PING or ECHO\r\n");
    CHECK_OK(hear_end(client));
    CHECK_OK(twill_close(client));
    stop_server();
}

static void a_client_past_a_limit_is_told_why(void)
{
    start_server(1000, 600 * TWILL_SEC);
    twill_io *client = dial(address);
    say(client, "PING\n*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$8000000\r\n");
    say_sequence(client, 8000000);
    hear(client, "+PONG\r\n-ERR Protocol error: a word is longer than 1 MiB\r\n");
    CHECK_OK(hear_end(client));
    CHECK_OK(twill_close(client));
    stop_server();
}

/* Asks for far more than the sockets hold. */
static twill_io *dial_and_never_read(void)
{
    twill_io *client = dial(address);
    say(client, "*3\r\n$3\r\nSET\r\n$3\r\nbig\r\n$100000\r\n");
    say_sequence(client, 100000);
    char requests[8192] = "\r\n";
    for (int i = 0; i < 1000; i++)
        sprintf(strchr(requests, 0), "GET big\n");
    say(client, requests);
    return client;
}

static void a_client_that_stalls_is_dropped_but_one_that_rests_is_not(void)
{
    start_server(1000000, 200 * TWILL_MS);
    twill_io *resting = dial(address);
    twill_io *stalled = dial(address);
    say(stalled, "*2\r\n$3\r\nGE");
    twill_io *deaf = dial_and_never_read();
    CHECK_OK(hear_end(stalled));
    POLL_UNTIL(twill_write(deaf, "\n", 1, TWILL_FOREVER) < 0);
    say(resting, "PING\n");
    hear(resting, "+PONG\r\n");
    CHECK_OK(twill_close(resting));
    CHECK_OK(twill_close(stalled));
    CHECK_OK(twill_close(deaf));
    stop_server();
}

static int vanish_again_and_again(void *unused)
{
    (void)unused;
    int count = 0;
    do {
        twill_shield();
        twill_io *client = dial(address);
        say(client, "*3\r\n$3\r\nSET\r\n$4\r\ngone\r\n$500\r\nonly a part");
        const struct linger reset = {.l_onoff = count++ % 2};
        CHECK_OK(setsockopt(twill_io_fd(client), SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
        CHECK_OK(twill_close(client));
        twill_unshield();
    } while (twill_sleep(2 * TWILL_MS) == 0);
    return count;
}

static size_t crowd;
static atomic_int highest_descriptor;

/* The kernel gives out the lowest free number, so the highest shows how many were open at once. */
static int accept_and_count(void *listener, twill_io **out, twill_time deadline)
{
    const int result = twill_accept(listener, out, deadline);
    if (result == 0 && twill_io_fd(*out) > atomic_load(&highest_descriptor))
        atomic_store(&highest_descriptor, twill_io_fd(*out));
    return result;
}

static void run_benchmark(void)
{
    struct program benchmark;
    program_start(&benchmark, "redis-benchmark -h 127.0.0.1 -p %s --csv -c %zu -n %zu INCR hits",
                  port_in(address), crowd, 4 * crowd);
    CHECK(!strcasestr(program_finish(&benchmark, 0), "error"));
    CHECK_GE(atomic_load(&highest_descriptor), crowd + DEAF_CLIENTS);
}

static void serve_a_crowd(void)
{
    static const twill_io_ops counting = {.size = sizeof counting, .accept = accept_and_count};
    twill_io *listener = listen_on_loopback(address);
    config = (struct kv_config){.capacity = 1000000, .patience = 600 * TWILL_SEC};
    CHECK_OK(twill_io_new(&config.listener, &counting, listener, listener));
    server = must_spawn(kv_serve, &config);
    twill_io *deaf[DEAF_CLIENTS];
    for (size_t i = 0; i < DEAF_CLIENTS; i++)
        deaf[i] = dial_and_never_read();
    twill_fiber *vanisher = must_spawn(vanish_again_and_again, NULL);
    run_benchmark();
    twill_cancel(vanisher);
    CHECK_GE(must_join(vanisher), 2);

    twill_io *client = dial(address);
    char expected[64];
    sprintf(expected, "$-1\r\n:%zu\r\n", 4 * crowd + 1);
    say(client, "GET gone\nINCR hits\n");
    hear(client, expected);
    stop_server();
    CHECK_OK(hear_end(client));
    CHECK_OK(twill_close(client));
    for (size_t i = 0; i < DEAF_CLIENTS; i++)
        CHECK_OK(twill_close(deaf[i]));
}

/* Under a sanitizer this is 0, and the sanitizer looks for leaks itself. */
static int64_t heap_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

static void ten_thousand_clients_are_served_beside_bad_ones_and_nothing_leaks(void)
{
    SKIP_UNDER_QEMU();
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    SKIP_IF(limit.rlim_max < CROWD + 2000, "the hard limit on descriptors is below 12,000");
    limit.rlim_cur = limit.rlim_max;
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    crowd = test_scaled_fibers(CROWD);
    printf("%zu connections\n", crowd);

    const int64_t descriptors = test_open_descriptors();
    const int64_t heap = heap_in_use();
    run_in_runtime(serve_a_crowd, TWILL_OPTIONS(.workers = 2));
    CHECK_EQ(test_open_descriptors(), descriptors);
    /* The smallest block lost for each connection would be five times this. */
    CHECK_LE(heap_in_use() - heap, 64 * 1024);
}

static void the_program_serves_redis_cli_and_stops_on_a_signal(void)
{
    SKIP_UNDER_QEMU();
    struct program kv;
    struct program client;
    program_start(&kv, "'%s/kv' 127.0.0.1:0", TWILL_EXAMPLES_DIR);
    program_await_address(&kv, "listening on ", address);
    program_start(&client, "redis-cli -h 127.0.0.1 -p %s", port_in(address));
    say(client.io, "ping\nset k \"a\\x01 b\"\nget k\nincr n\ndel k n x\nget k\n");
    CHECK_OK(twill_shutdown(client.io, SHUT_WR, TWILL_FOREVER));
    CHECK_TEXT(program_finish(&client, 0), "PONG\nOK\na\x01 b\n1\n2\n\n");
    program_start(&client,
                  "redis-benchmark -h 127.0.0.1 -p %s --csv -n 2000 -P 16 -r 999 -d 3000 "
                  "-t ping,set,get,incr",
                  port_in(address));
    CHECK_CONTAINS(program_finish(&client, 0), "\"INCR\"");
    CHECK(!strcasestr(client.rest, "error"));
    CHECK_OK(kill(kv.pid, SIGTERM));
    CHECK_TEXT(program_finish(&kv, 0), "");

    program_start(&kv, "'%s/kv' 127.0.0.1:99999", TWILL_EXAMPLES_DIR);
    CHECK_TEXT(program_finish(&kv, 1), "kv: 127.0.0.1:99999: Invalid argument\n");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_pipeline_is_answered_in_order_before_the_close, 2),
        FIBER_TEST(a_client_past_a_limit_is_told_why, 2),
        FIBER_TEST(a_client_that_stalls_is_dropped_but_one_that_rests_is_not, 2),
        FIBER_TEST(the_program_serves_redis_cli_and_stops_on_a_signal, 1),
        TEST(ten_thousand_clients_are_served_beside_bad_ones_and_nothing_leaks),
    };
    return RUN_TESTS(tests);
}
