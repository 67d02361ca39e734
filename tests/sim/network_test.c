#include "inspect/logged.h"
#include "support/fibers.h"

#define SEEDS(...) TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(200), __VA_ARGS__)

enum { LONG_MESSAGE = 200000 };

struct pair {
    twill_io *listener;
    twill_io *client;
    twill_io *server;
};

static char message[LONG_MESSAGE];
static size_t resets;
static uint64_t history;

static struct pair connect_pair(const char *where)
{
    struct pair pair;
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_listen(&pair.listener, where));
    CHECK_OK(twill_io_local_address(pair.listener, address, sizeof address));
    CHECK_OK(twill_connect(&pair.client, address, TWILL_FOREVER));
    CHECK_OK(twill_accept(pair.listener, &pair.server, TWILL_FOREVER));
    return pair;
}

static int close_pair(struct pair pair)
{
    CHECK_OK(twill_close(pair.client));
    CHECK_OK(twill_close(pair.server));
    return twill_close(pair.listener);
}

static int send_message(void *io)
{
    if (twill_write(io, message, sizeof message, TWILL_FOREVER) == sizeof message)
        (void)twill_shutdown(io, SHUT_WR, TWILL_FOREVER);
    return 0;
}

static int pass_message(void *unused)
{
    (void)unused;
    const struct pair pair = connect_pair("127.0.0.1:0");
    twill_fiber *sender;
    CHECK_OK(twill_spawn(&sender, send_message, pair.client));
    size_t done = 0;
    char bytes[9000];
    ssize_t count;
    history = 0;
    while ((count = twill_read(pair.server, bytes, sizeof bytes, TWILL_FOREVER)) > 0) {
        CHECK_OK(memcmp(bytes, message + done, (size_t)count));
        done += (size_t)count;
        history = history * 1000003 + (uint64_t)(count + twill_now());
    }
    CHECK(count == -ECONNRESET || (count == 0 && done == sizeof message));
    resets += count == -ECONNRESET;
    CHECK_OK(must_join(sender));
    return close_pair(pair);
}

static void bytes_arrive_in_order_and_resets_come_only_when_asked_for(void)
{
    for (size_t i = 0; i < sizeof message; i++)
        message[i] = (char)(i % 251);
    CHECK_OK(twill_explore(pass_message, NULL, SEEDS()));
    CHECK_EQ(resets, 0);
    CHECK_OK(twill_explore(pass_message, NULL, SEEDS(.reset_percent = 100)));
    CHECK_GE(resets, 1);
}

static void the_seed_decides_delays_and_short_reads(void)
{
    uint64_t histories[3];
    for (size_t i = 0; i < 3; i++) {
        CHECK_OK(twill_simulate(pass_message, NULL, i % 2));
        histories[i] = history;
    }
    CHECK(histories[0] == histories[2] && histories[0] != histories[1]);
}

static int trust_one_read(void *unused)
{
    (void)unused;
    const struct pair pair = connect_pair("unix:/nowhere");
    char bytes[5];
    CHECK_EQ(twill_write(pair.client, "hello", 5, TWILL_FOREVER), 5);
    const ssize_t count = twill_read(pair.server, bytes, 5, TWILL_FOREVER);
    return close_pair(pair) || count != 5;
}

static void a_reader_that_expects_whole_messages_is_caught(void)
{
    start_logging();
    CHECK_EQ(twill_explore(trust_one_read, NULL, NULL), 1);
}

static int read_one(void *io)
{
    return (int)twill_read(io, &(char){0}, 1, TWILL_FOREVER);
}

static int meet_each_error(void *unused)
{
    (void)unused;
    const struct pair pair = connect_pair("db:5432");
    twill_io *io;
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_io_peer_address(pair.client, address, sizeof address));
    CHECK_TEXT(address, "db:5432");
    CHECK_EQ(twill_io_peer_address(pair.client, address, 3), -ENOSPC);
    CHECK_EQ(twill_listen(&io, ":5432"), -EADDRINUSE);
    CHECK_EQ(twill_connect(&io, "cache:5432", TWILL_FOREVER), -ECONNREFUSED);
    CHECK_EQ(twill_accept(pair.listener, &io, twill_after(TWILL_SEC)), -ETIMEDOUT);
    CHECK_EQ(twill_read(pair.client, address, 1, twill_after(TWILL_SEC)), -ETIMEDOUT);

    CHECK_EQ(twill_write(pair.client, "x", 1, TWILL_FOREVER), 1);
    CHECK_EQ(twill_select(&(twill_case){.io = pair.server, .op = TWILL_READABLE}, 1, TWILL_FOREVER),
             0);
    CHECK_OK(twill_close(pair.server));
    CHECK_EQ(read_one(pair.client), -ECONNRESET);
    CHECK_EQ(twill_write(pair.client, "x", 1, TWILL_FOREVER), -EPIPE);
    CHECK_OK(twill_close(pair.client));

    twill_fiber *reader;
    CHECK_OK(twill_connect(&io, "db:5432", TWILL_FOREVER));
    CHECK_OK(twill_spawn(&reader, read_one, io));
    twill_io_abort(io);
    CHECK_EQ(must_join(reader), -EBADF);
    CHECK_OK(twill_close(pair.listener));
    return twill_close(io);
}

static void errors_are_those_of_tcp(void)
{
    CHECK_OK(twill_explore(meet_each_error, NULL, SEEDS()));
}

static int overfill_backlog(void *unused)
{
    (void)unused;
    struct pair pair;
    CHECK_OK(twill_listen_with(&pair.listener, ":80", TWILL_LISTEN_OPTIONS(.backlog = 1)));
    CHECK_OK(twill_connect(&pair.client, "localhost:80", TWILL_FOREVER));
    CHECK_OK(twill_connect(&pair.server, ":80", TWILL_FOREVER));
    CHECK_EQ(twill_connect(&(twill_io *){0}, ":80", twill_after(5 * TWILL_SEC)), -ETIMEDOUT);
    CHECK_OK(twill_close(pair.listener));
    CHECK_EQ(read_one(pair.client), -ECONNRESET);
    CHECK_OK(twill_close(pair.server));
    return twill_close(pair.client);
}

static void a_full_backlog_holds_clients_back(void)
{
    CHECK_OK(twill_explore(overfill_backlog, NULL, SEEDS()));
}

static int both_read(void *unused)
{
    (void)unused;
    const struct pair pair = connect_pair(":0");
    twill_stream *stream;
    const char *bytes;
    CHECK_OK(twill_spawn(NULL, read_one, pair.server));
    CHECK_OK(twill_stream_new(&stream, pair.client));
    return (int)twill_stream_peek(stream, &bytes, 1, TWILL_FOREVER);
}

static void a_deadlock_over_the_network_is_reported(void)
{
    start_logging();
    CHECK_EQ(twill_simulate(both_read, NULL, 0), -EDEADLK);
    CHECK_EQ(count_of(logged, "waits to read from handle"), 2);
}

static int leave_open(void *pair)
{
    *(struct pair *)pair = connect_pair(":0");
    return twill_write(((struct pair *)pair)->client, "x", 1, TWILL_FOREVER) != 1;
}

static void handles_can_be_closed_after_the_run(void)
{
    struct pair pair;
    CHECK_OK(twill_simulate(leave_open, &pair, 0));
    CHECK_EQ(read_one(pair.server), -ECONNRESET);
    CHECK_OK(close_pair(pair));
}

int main(void)
{
    const struct test tests[] = {
        TEST(bytes_arrive_in_order_and_resets_come_only_when_asked_for),
        TEST(the_seed_decides_delays_and_short_reads),
        TEST(a_reader_that_expects_whole_messages_is_caught),
        TEST(errors_are_those_of_tcp),
        TEST(a_full_backlog_holds_clients_back),
        TEST(a_deadlock_over_the_network_is_reported),
        TEST(handles_can_be_closed_after_the_run),
    };
    return RUN_TESTS(tests);
}
