/* The loads of the latency group. loads.go and loads.rs have the same sizes. */
#include "loads.h"

#include "probe.h"
#include "workloads.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    TREE_DEPTH = 12,
    LEAF_NS = 200000,
    CHAINS = 32,
    PAIRS = 32,
    COMPUTERS_A_WORKER = 4,
    COMPUTATION_NS = 50000000,
    SPARE_BLOCKERS = 2,
    BLOCKING_NS = 20000000,
    COMPACTORS = 64,
    COMPACTION_NS = 100000,
};

static bool is_running(const struct load *load)
{
    return bench_now() < load->stop;
}

static int run_group(size_t count, twill_fn fn, void *arg)
{
    join_group(spawn_group(count, fn, arg), count);
    return 0;
}

static int do_nothing(void *unused)
{
    (void)unused;
    return 0;
}

struct subtree {
    struct load *load;
    unsigned depth;
};

static int compute_subtree(void *arg)
{
    const struct subtree *tree = arg;
    if (!is_running(tree->load))
        return 0;
    if (tree->depth > 0)
        return run_group(2, compute_subtree, &(struct subtree){tree->load, tree->depth - 1});
    bench_compute(LEAF_NS);
    tree->load->steps++;
    return 0;
}

static int fork_and_join(void *load)
{
    while (is_running(load))
        compute_subtree(&(struct subtree){load, TREE_DEPTH});
    return 0;
}

struct chain {
    _Alignas(BENCH_CACHE_LINE) uint64_t links;
    struct load *load;
    twill_waitgroup *unfinished;
};

static int extend_chain(void *arg)
{
    struct chain *chain = arg;
    if (is_running(chain->load)) {
        chain->links++;
        MUST(twill_spawn(NULL, extend_chain, chain));
    } else {
        chain->load->steps += chain->links;
        twill_waitgroup_done(chain->unfinished);
    }
    return 0;
}

static int spawn_chains(void *load)
{
    struct chain chains[CHAINS];
    twill_waitgroup unfinished = {0};
    twill_waitgroup_add(&unfinished, CHAINS);
    for (size_t i = 0; i < CHAINS; i++) {
        chains[i] = (struct chain){.load = load, .unfinished = &unfinished};
        MUST(twill_spawn(NULL, extend_chain, &chains[i]));
    }
    return twill_waitgroup_wait(&unfinished, TWILL_FOREVER);
}

struct rally {
    twill_chan *ping;
    twill_chan *pong;
};

static int return_balls(void *arg)
{
    const struct rally *rally = arg;
    uint64_t ball = 0;
    while (twill_chan_recv(rally->ping, &ball, TWILL_FOREVER) == 0) {
        ball++;
        MUST(twill_chan_send(rally->pong, &ball, TWILL_FOREVER));
    }
    return 0;
}

static int play_rally(void *arg)
{
    struct load *load = arg;
    struct rally rally = {new_word_channel(1), new_word_channel(1)};
    twill_fiber **partner = spawn_group(1, return_balls, &rally);
    uint64_t ball = 0;
    while (is_running(load)) {
        MUST(twill_chan_send(rally.ping, &ball, TWILL_FOREVER));
        MUST(twill_chan_recv(rally.pong, &ball, TWILL_FOREVER));
    }
    MUST(twill_chan_close(rally.ping));
    join_group(partner, 1);
    twill_chan_free(rally.ping);
    twill_chan_free(rally.pong);
    load->steps += ball;
    return 0;
}

static int play_rallies(void *load)
{
    return run_group(PAIRS, play_rally, load);
}

static int compute_in_slices(struct load *load, int64_t slice_ns)
{
    uint64_t slices = 0;
    for (; is_running(load); slices++) {
        bench_compute(slice_ns);
        MUST(twill_yield());
    }
    load->steps += slices;
    return 0;
}

static int compute_at_length(void *load)
{
    return compute_in_slices(load, COMPUTATION_NS);
}

static int compute_everywhere(void *arg)
{
    struct load *load = arg;
    return run_group((size_t)load->workers * COMPUTERS_A_WORKER, compute_at_length, load);
}

static int block_thread(void *arg)
{
    struct load *load = arg;
    for (; is_running(load); load->steps++)
        bench_sleep(BLOCKING_NS);
    return 0;
}

static int block_everywhere(void *arg)
{
    struct load *load = arg;
    return run_group((size_t)load->workers + SPARE_BLOCKERS, block_thread, load);
}

int echo_until_closed(void *connection)
{
    char message[PROBE_MESSAGE_BYTES];
    for (;;) {
        const ssize_t size = twill_read(connection, message, sizeof message, TWILL_FOREVER);
        must_succeed(size, "twill_read");
        if (size == 0)
            return twill_close(connection);
        bench_check(twill_write(connection, message, (size_t)size, TWILL_FOREVER) == size,
                    "the echo is sent");
    }
}

struct socket_pair {
    struct load *load;
    twill_io *near;
    twill_io *far;
};

static int exchange_messages(void *arg)
{
    const struct socket_pair *pair = arg;
    twill_fiber **echo = spawn_group(1, echo_until_closed, pair->far);
    char message[PROBE_MESSAGE_BYTES] = {0};
    uint64_t trips = 0;
    for (; is_running(pair->load); trips++) {
        MUST(twill_write(pair->near, message, sizeof message, TWILL_FOREVER));
        for (size_t owed = sizeof message; owed > 0;) {
            const ssize_t size = twill_read(pair->near, message, owed, TWILL_FOREVER);
            bench_check(size > 0, "the echo comes back");
            owed -= (size_t)size;
        }
    }
    MUST(twill_close(pair->near));
    join_group(echo, 1);
    pair->load->steps += trips;
    return 0;
}

static int saturate_sockets(void *load)
{
    twill_io *listener = NULL;
    char address[TWILL_ADDRESS_SIZE];
    MUST(twill_listen(&listener, "127.0.0.1:0"));
    MUST(twill_io_local_address(listener, address, sizeof address));

    /* All connect before any starts, or the first pairs would hold up the rest. */
    struct socket_pair pairs[PAIRS];
    for (size_t i = 0; i < PAIRS; i++) {
        pairs[i].load = load;
        MUST(twill_connect(&pairs[i].near, address, TWILL_FOREVER));
        MUST(twill_accept(listener, &pairs[i].far, TWILL_FOREVER));
    }
    twill_fiber **fibers = (twill_fiber **)bench_alloc(PAIRS, sizeof(twill_fiber *));
    for (size_t i = 0; i < PAIRS; i++)
        MUST(twill_spawn(&fibers[i], exchange_messages, &pairs[i]));
    join_group(fibers, PAIRS);
    return twill_close(listener);
}

static int compact(void *load)
{
    return compute_in_slices(load, COMPACTION_NS);
}

static int run_compactors(void *load)
{
    return run_group(COMPACTORS, compact, load);
}

const struct load_kind *chosen_load(void)
{
    static const struct load_kind kinds[] = {
        {.name = "idle", .run = do_nothing},
        {.name = "fork-join", .run = fork_and_join},
        {.name = "chains", .run = spawn_chains},
        {.name = "channels", .run = play_rallies},
        {.name = "computing", .run = compute_everywhere},
        {.name = "blocking", .run = block_everywhere},
        {.name = "sockets", .run = saturate_sockets},
        {.name = "low-priority", .run = run_compactors, .is_background = true},
    };
    const char *name = getenv("BENCH_LOAD");
    for (size_t i = 0; name && i < COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].name, name) == 0)
            return &kinds[i];
    }
    bench_exit(BENCH_EXIT_USAGE, "BENCH_LOAD must name a load in bench/README.md", 0);
}
