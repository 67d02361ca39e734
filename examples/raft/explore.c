#include "explore.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "client.h"
#include "history.h"
#include "node.h"
#include "safety.h"

#define FAULT_TIME (2 * TWILL_SEC)
#define RECOVERY_TIME (10 * TWILL_SEC)
#define THINKING_TIME (80 * TWILL_MS) /* at most, between a client's operations */
#define CLIENT_TIMEOUT (300 * TWILL_MS)
#define RESTART_DELAY (20 * TWILL_MS)

enum { NODES = 3, CLIENTS = 3, KEYS = 2 };

/* How a run fails. Cutting it down keeps to the same one. */
enum { UNSAFE = 1, NOT_LINEARIZABLE, NO_PROGRESS };

static const struct cluster cluster = {NODES, {NULL, "node1:7000", "node2:7000", "node3:7000"}};

/* Hosts share memory, and switch only inside twill's calls, so this needs no lock. */
struct test {
    struct node_config nodes[NODES + 1];
    struct safety safety;
    bool is_ending;
    twill_time began;
    uint64_t clock;
    size_t count;
    struct operation history[MAX_OPERATIONS];
};

/* Starts a node again when its disk has stopped it, as a service manager would. */
static int run_node(void *config)
{
    int error;
    do
        twill_simulation_note("stops: %s", twill_strerror(node_run(config)));
    while (!(error = twill_sleep(RESTART_DELAY)));
    return error;
}

/* The ns since the test began, but never the same twice, since events can share an instant. */
static uint64_t timestamp(struct test *test)
{
    const uint64_t elapsed = (uint64_t)(twill_now() - test->began);
    return test->clock = elapsed > test->clock ? elapsed : test->clock + 1;
}

/* A put's value is its number in the history. */
static int operate(struct test *test, struct client *client, bool is_put, unsigned key,
                   int64_t timeout)
{
    struct operation *const operation = &test->history[test->count++];
    *operation = (struct operation){is_put, key, test->count, timestamp(test), UNKNOWN};
    const char name[] = {(char)('a' + key), '\0'};
    char value[VALUE_SIZE];
    (void)snprintf(value, sizeof value, "%" PRIu64, operation->value);
    const int error = is_put ? client_put(client, name, value, twill_after(timeout))
                             : client_get(client, name, value, twill_after(timeout));
    if (!error) {
        operation->value = strtoull(value, NULL, 10);
        operation->end = timestamp(test);
    }
    return error;
}

static int run_client(void *arg)
{
    struct test *const test = arg;
    struct client client;
    int error = client_open(&client, &cluster);
    while (!error && !test->is_ending && test->count < MAX_OPERATIONS / 2) {
        /* Now and then it forgets the leader, as a new client would not know it. */
        if (twill_random() % 4 == 0)
            client.leader = 1 + (uint32_t)(twill_random() % NODES);
        const bool is_put = twill_random() % 2;
        (void)operate(test, &client, is_put, (unsigned)(twill_random() % KEYS), CLIENT_TIMEOUT);
        error = twill_sleep((int64_t)(twill_random() % THINKING_TIME));
    }
    client_close(&client);
    return error;
}

static int start_hosts(struct test *test)
{
    char name[32];
    int error = 0;
    for (uint32_t id = 1; id <= NODES && !error; id++) {
        test->nodes[id] = (struct node_config){
            id,           "data", &cluster, safety_on_recover, safety_on_send, safety_on_apply,
            &test->safety};
        (void)snprintf(name, sizeof name, "node%" PRIu32, id);
        error = twill_host_start(NULL, name, run_node, &test->nodes[id], NULL);
    }
    for (int i = 1; i <= CLIENTS && !error; i++) {
        (void)snprintf(name, sizeof name, "client%d", i);
        error =
            twill_host_start(NULL, name, run_client, test, TWILL_HOST_OPTIONS(.is_reliable = 1));
    }
    return error;
}

/* Every key can be read and written, and every node catches up. */
static bool makes_progress(struct test *test)
{
    struct client client;
    int error = client_open(&client, &cluster);
    for (unsigned i = 0; i < 2 * KEYS && !error; i++)
        error = operate(test, &client, i >= KEYS, i % KEYS, RECOVERY_TIME);
    client_close(&client);
    const uint64_t commit_index = test->safety.commit_index;
    const twill_time deadline = twill_after(RECOVERY_TIME);
    for (uint32_t id = 1; id <= NODES; id++) {
        while (!error && test->safety.last_applied[id] < commit_index)
            error = twill_now() < deadline ? twill_sleep(10 * TWILL_MS) : -ETIMEDOUT;
    }
    if (error)
        twill_simulation_note("NO PROGRESS: the cluster does not recover");
    return !error;
}

static bool is_linearizable(const struct test *test)
{
    const struct operation *const get = history_check(test->history, test->count);
    if (!get)
        return true;
    twill_simulation_note("NOT LINEARIZABLE: no order explains these operations");
    const uint64_t since = get->value - 1 < test->count ? test->history[get->value - 1].start : 0;
    for (const struct operation *op = test->history; op < test->history + test->count; op++) {
        if (op->key == get->key && op->start <= get->end && op->end >= since &&
            (op->is_put || op->end != UNKNOWN))
            twill_simulation_note("%s %c = %" PRIu64 " from %.6f s to %.6f s",
                                  op->is_put ? "put" : "get", 'a' + op->key, op->value,
                                  (double)op->start / TWILL_SEC,
                                  op->end == UNKNOWN ? INFINITY : (double)op->end / TWILL_SEC);
    }
    return false;
}

static int run(void *arg)
{
    struct test *const test = arg;
    *test = (struct test){.began = twill_now()};
    int error;
    if ((error = start_hosts(test)) || (error = twill_sleep(FAULT_TIME)))
        return error;
    twill_simulation_end_faults();
    test->is_ending = true;
    const bool has_recovered = !test->safety.is_violated && makes_progress(test);
    if (test->safety.is_violated)
        return UNSAFE;
    if (!is_linearizable(test))
        return NOT_LINEARIZABLE;
    return has_recovered ? 0 : NO_PROGRESS;
}

int explore(twill_explore_options *options)
{
    static struct test test;
    options->faults = TWILL_FAULT_ALL & ~TWILL_FAULT_CLOCK; /* Raft reads no wall clock */
    options->fault_time = FAULT_TIME;
    return twill_explore(run, &test, options);
}
