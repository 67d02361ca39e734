/* Three real raft processes on loopback. */
#include <stdlib.h>

#include "examples/shell.h"
#include "raft/client.h"
#include "support/program.h"

enum { NODES = 3, WRITERS = 4, PUTS_BETWEEN_KILLS = 40 };

static char folder[64];
static char addresses[NODES + 1][TWILL_ADDRESS_SIZE];
static const struct cluster cluster = {NODES, {NULL, addresses[1], addresses[2], addresses[3]}};
static struct program nodes[NODES + 1];

static twill_sem acknowledgements;
static atomic_uint next_key;
static atomic_uint leader;
static atomic_bool is_ending;

static void start(uint32_t id)
{
    program_start(&nodes[id], "'%s/raft' %u %s/%u $NODES", TWILL_EXAMPLES_DIR, id, folder, id);
}

static void kill_node(uint32_t id)
{
    CHECK_OK(kill(nodes[id].pid, SIGKILL));
    program_finish(&nodes[id], 128 + SIGKILL);
}

/* A port has to stay free while its node is down, so they are fixed, on an address of our own. */
static void start_cluster(void)
{
    const unsigned pid = (unsigned)getpid();
    for (uint32_t id = 1; id <= NODES; id++) {
        (void)snprintf(addresses[id], TWILL_ADDRESS_SIZE, "127.%u.%u.%u:%u", 1 + (pid >> 16),
                       pid >> 8 & 255, pid & 255, 17000 + id);
        twill_io *probe;
        CHECK_OK(twill_bind(&probe, addresses[id], NULL));
        CHECK_OK(twill_close(probe));
    }
    char list[NODES * TWILL_ADDRESS_SIZE];
    (void)snprintf(list, sizeof list, "%s %s %s", addresses[1], addresses[2], addresses[3]);
    (void)snprintf(folder, sizeof folder, "/tmp/twill-raft-XXXXXX");
    CHECK(mkdtemp(folder));
    CHECK_OK(setenv("NODES", list, 1));
    CHECK_OK(setenv("FOLDER", folder, 1));
    for (uint32_t id = 1; id <= NODES; id++)
        start(id);
}

static void kill_all(void)
{
    for (uint32_t id = 1; id <= NODES; id++)
        kill_node(id);
}

static void remove_cluster(void)
{
    kill_all();
    shell("rm -r \"$FOLDER\"", 0);
}

static int write_keys(void *unused)
{
    (void)unused;
    struct client client;
    CHECK_OK(client_open(&client, &cluster));
    while (!is_ending) {
        char text[KEY_SIZE];
        (void)snprintf(text, sizeof text, "%u", next_key++);
        CHECK_OK(client_put(&client, text, text, TWILL_FOREVER));
        leader = client.leader;
        twill_sem_release(&acknowledgements, 1);
    }
    client_close(&client);
    return 0;
}

static void await_new_puts(void)
{
    while (twill_sem_acquire(&acknowledgements, 1, TWILL_NOWAIT) == 0) {
    }
    CHECK_OK(twill_sem_acquire(&acknowledgements, PUTS_BETWEEN_KILLS, TWILL_FOREVER));
}

static void check_every_key(void)
{
    struct client client;
    CHECK_OK(client_open(&client, &cluster));
    for (unsigned n = 0; n < next_key; n++) {
        char key[KEY_SIZE];
        char value[VALUE_SIZE];
        (void)snprintf(key, sizeof key, "%u", n);
        CHECK_OK(client_get(&client, key, value, TWILL_FOREVER));
        CHECK_TEXT(value, key);
    }
    client_close(&client);
}

static void no_acknowledged_put_is_lost_when_nodes_are_killed(void)
{
    SKIP_UNDER_QEMU();
    start_cluster();
    twill_runtime *runtime;
    twill_fiber *writers[WRITERS];
    CHECK_OK(twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = 1)));
    for (size_t i = 0; i < WRITERS; i++)
        CHECK_OK(twill_spawn_with(&writers[i], write_keys, NULL,
                                  TWILL_FIBER_OPTIONS(.runtime = runtime)));
    await_new_puts();
    for (int round = 0; round < 5; round++) {
        const uint32_t victim = round % 2 == 0 ? leader : leader % NODES + 1;
        kill_node(victim);
        await_new_puts();
        start(victim);
    }
    is_ending = true;
    for (size_t i = 0; i < WRITERS; i++)
        CHECK_OK(twill_join(writers[i], NULL, TWILL_FOREVER));
    CHECK_OK(twill_runtime_free(runtime));

    kill_all();
    shell("for log in \"$FOLDER\"/*/log; do printf %0400d 7 >>\"$log\"; done", 0); /* torn tails */
    for (uint32_t id = 1; id <= NODES; id++)
        start(id);
    check_every_key();
    remove_cluster();
}

static void the_shell_can_get_and_put_and_is_told_of_mistakes(void)
{
    SKIP_UNDER_QEMU();
    start_cluster();
    CHECK_TEXT(shell("example raft get greeting $NODES", 0)->out, "\n");
    shell("example raft put greeting 'hello there' $NODES", 0);
    CHECK_TEXT(shell("example raft get greeting $NODES", 0)->out, "hello there\n");
    CHECK_CONTAINS(shell("example raft get $(printf %032d 0) $NODES", 1)->err, "too long");
    CHECK_CONTAINS(shell("example raft put a $(printf %0256d 0) $NODES", 1)->err, "too long");
    /* At least two nodes have a log by now, and each holds its directory's lock. */
    const char *const intruder =
        "set -- \"$FOLDER\"/*/log; example raft 1 \"${1%/log}\" 127.0.0.1:0";
    CHECK_CONTAINS(shell(intruder, 1)->err, "busy");
    static const char *const misuses[] = {"",
                                          "get",
                                          "put a b",
                                          "4 data $NODES",
                                          "--explore",
                                          "--explore 0",
                                          "--explore 1 --processes"};
    for (size_t i = 0; i < COUNT_OF(misuses); i++) {
        char command[64];
        (void)snprintf(command, sizeof command, "example raft %s", misuses[i]);
        CHECK_CONTAINS(shell(command, 2)->err, "usage: raft");
    }
    remove_cluster();
}

int main(void)
{
    const struct test tests[] = {
        TEST(no_acknowledged_put_is_lost_when_nodes_are_killed),
        TEST(the_shell_can_get_and_put_and_is_told_of_mistakes),
    };
    return RUN_TESTS(tests);
}
