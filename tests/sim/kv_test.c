/* The key-value example, unchanged, with clients that race to increment one key. */
#include <stdlib.h>
#include <string.h>

#include "kv/server.h"
#include "support/fibers.h"

#define ADDRESS "kv:6379"

enum { CLIENTS = 4, INCREMENTS = 5, TOTAL = CLIENTS * INCREMENTS };

static bool answered[TOTAL + 1];
static size_t answers;
static size_t lost_connections;

/* Returns the new value, or 0 if the connection was lost. */
static long increment(twill_io *io)
{
    static const char request[] = "*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n";
    char reply[32] = "";
    if (twill_write(io, request, sizeof request - 1, TWILL_FOREVER) != sizeof request - 1)
        return 0;
    for (size_t length = 0; !strchr(reply, '\n');) {
        const ssize_t count =
            twill_read(io, reply + length, sizeof reply - 1 - length, TWILL_FOREVER);
        if (count <= 0)
            return 0;
        length += (size_t)count;
    }
    CHECK_EQ(reply[0], ':');
    return strtol(reply + 1, NULL, 10);
}

static int be_client(void *unused)
{
    (void)unused;
    twill_io *io;
    CHECK_OK(twill_connect(&io, ADDRESS, TWILL_FOREVER));
    for (long i = 0, last = 0; i < INCREMENTS; i++) {
        const long value = increment(io);
        if (value == 0) {
            lost_connections++;
            break;
        }
        CHECK(value > last && value <= TOTAL && !answered[value]);
        answered[last = value] = true;
        answers++;
    }
    return twill_close(io);
}

static int serve_clients(void *unused)
{
    struct kv_config config = {.capacity = 1 << 20, .patience = TWILL_SEC};
    twill_fiber *server;
    twill_scope *clients;
    memset(answered, 0, sizeof answered);
    CHECK_OK(twill_listen(&config.listener, ADDRESS));
    CHECK_OK(twill_spawn(&server, kv_serve, &config));
    CHECK_OK(twill_scope_open(&clients, NULL));
    for (int i = 0; i < CLIENTS; i++)
        CHECK_OK(twill_scope_spawn(clients, be_client, unused, TWILL_FOREVER));
    CHECK_OK(twill_scope_close(clients));
    twill_cancel(server);
    CHECK_OK(must_join(server));
    return twill_close(config.listener);
}

static void explore(unsigned reset_percent)
{
    CHECK_OK(twill_explore(serve_clients, NULL,
                           TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(500), .forbid_leaks = 1,
                                                 .reset_percent = reset_percent)));
}

static void every_increment_counts_once(void)
{
    explore(0);
    CHECK_EQ(answers, test_scaled(500) * TOTAL);
}

static void the_server_outlives_resets(void)
{
    explore(50);
    CHECK_GE(lost_connections, 1);
}

int main(void)
{
    const struct test tests[] = {TEST(every_increment_counts_once),
                                 TEST(the_server_outlives_resets)};
    return RUN_TESTS(tests);
}
