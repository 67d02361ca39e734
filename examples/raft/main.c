/*
 * A key-value store that is replicated with Raft, and its test in a simulated cluster.
 *
 *     nodes="127.0.0.1:7001 127.0.0.1:7002 127.0.0.1:7003"
 *     for id in 1 2 3; do raft $id data$id $nodes & done
 *     raft put greeting hello $nodes
 *     raft get greeting $nodes
 *
 *     raft --explore 1000
 */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"
#include "explore.h"
#include "node.h"

#define TIMEOUT (10 * TWILL_SEC)

static const char usage[] =
    "usage: raft ID DIRECTORY ADDRESS...\n"
    "       raft get KEY ADDRESS...\n"
    "       raft put KEY VALUE ADDRESS...\n"
    "       raft --explore SEEDS [--first-seed N] [--processes N] [--check-determinism]\n"
    "Give every command the same list of up to 7 UDP addresses. A node's ID is its place in the\n"
    "list, from 1. A key has at most 31 bytes, and a value 255. get and put give up after 10 s.\n"
    "--explore tests a simulated cluster under faults, by default on all cores.\n";

enum { EXIT_USAGE = 2 };

struct query {
    const struct cluster *cluster;
    const char *key;
    const char *value; /* NULL to get */
};

static bool read_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    if (!text || *text < '0' || *text > '9')
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return !*end && !errno && *number >= least && *number <= most;
}

static int exit_code_of(int error)
{
    if (error < 0)
        fprintf(stderr, "raft: %s\n", twill_strerror(error));
    return error != 0;
}

static int run_exploration(char **words)
{
    twill_explore_options options = {.size = sizeof options, .processes = TWILL_ALL_CORES};
    if (!read_number(*words, 1, UINT64_MAX, &options.seeds))
        return EXIT_USAGE;
    while (*++words) {
        const char *const option = *words;
        uint64_t number;
        if (strcmp(option, "--check-determinism") == 0)
            options.check_determinism = 1;
        else if (strcmp(option, "--first-seed") == 0 &&
                 read_number(*++words, 0, UINT64_MAX, &number))
            options.first_seed = number;
        else if (strcmp(option, "--processes") == 0 && read_number(*++words, 1, INT_MAX, &number))
            options.processes = number == 1 ? 0 : (int)number; /* one needs no child */
        else
            return EXIT_USAGE;
    }
    const int result = explore(&options);
    if (result == 0)
        puts("every seed passed");
    return exit_code_of(result);
}

static int run_query(void *arg)
{
    const struct query *const query = arg;
    struct client client;
    char value[VALUE_SIZE];
    int error = client_open(&client, query->cluster);
    if (!error && query->value)
        error = client_put(&client, query->key, query->value, twill_after(TIMEOUT));
    else if (!error && !(error = client_get(&client, query->key, value, twill_after(TIMEOUT))))
        puts(value);
    client_close(&client);
    return error;
}

static void announce_recovery(void *unused, uint32_t id, uint64_t last_index)
{
    (void)unused;
    printf("node %" PRIu32 " starts with %" PRIu64 " entries\n", id, last_index);
    fflush(stdout);
}

static void announce_leader(void *announced_term, const struct message *message, uint32_t to)
{
    (void)to;
    uint64_t *const term = announced_term;
    if (message->type == APPEND_ENTRIES && message->term > *term) {
        *term = message->term;
        printf("node %" PRIu32 " leads term %" PRIu64 "\n", message->from, *term);
        fflush(stdout);
    }
}

/* It needs no orderly stop: any signal is a crash, and it recovers from those. */
static int run_node(void *config)
{
    return node_run(config);
}

static int run_command(int count, char **words)
{
    if (count > 0 && strcmp(words[0], "--explore") == 0)
        return run_exploration(words + 1);
    const bool is_put = count > 0 && strcmp(words[0], "put") == 0;
    struct cluster cluster = {0};
    for (int i = is_put ? 3 : 2; i < count; i++) {
        if (cluster.size == MAX_NODES)
            return EXIT_USAGE;
        cluster.addresses[++cluster.size] = words[i];
    }
    if (cluster.size == 0)
        return EXIT_USAGE;
    if (is_put || strcmp(words[0], "get") == 0) {
        struct query query = {&cluster, words[1], is_put ? words[2] : NULL};
        return exit_code_of(twill_run(run_query, &query, NULL));
    }
    uint64_t id;
    uint64_t announced_term = 0;
    if (!read_number(words[0], 1, cluster.size, &id))
        return EXIT_USAGE;
    struct node_config config = {.id = (uint32_t)id,
                                 .directory = words[1],
                                 .cluster = &cluster,
                                 .on_recover = announce_recovery,
                                 .on_send = announce_leader,
                                 .watcher = &announced_term};
    return exit_code_of(twill_run(run_node, &config, NULL));
}

int main(int argc, char **argv)
{
    const int exit_code = run_command(argc - 1, argv + 1);
    if (exit_code == EXIT_USAGE)
        fputs(usage, stderr);
    return exit_code;
}
