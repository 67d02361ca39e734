/* The rule of docs/design.md for how long a runnable fiber waits, counted in the work that ran. */
#include <stdio.h>

#include "core/sched/loads.h"
#include "core/sched/slice.h"

#define NAMED(name) \
    {               \
#name, name \
    }

/* A stride of long turns, and then a round of the sources that one load keeps busy. */
#define WORST_BESIDE_ONE (22 * LONG_STEP)
#define USUAL_BESIDE_ONE (6 * LONG_STEP)
/* The same with every source busy, for a fiber that has a few others ahead of it in its own. */
#define WORST_BESIDE_ALL (80 * LONG_STEP)

static const struct {
    const char *name;
    twill_fn run;
} kinds[] = {
    NAMED(fork_and_join), NAMED(fork_yield_and_join),      NAMED(spawn_chains),
    NAMED(play_rally),    NAMED(call_often_and_seldom),    NAMED(crowd_of_yielders),
    NAMED(post_for_ever), NAMED(compute_and_yield_pinned), NAMED(keep_a_socket_busy),
};

static int64_t (*const probes[])(void) = {probe_timer, probe_socket, probe_wake, probe_spawn,
                                          probe_post};

static void check_beside_each_load(int64_t (*probe)(void))
{
    enum { PROBES = 7 };
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        test_set_detail(kinds[kind].name);
        begin_loads();
        start_load(kinds[kind].run);
        let_loads_start();
        int usual = 0;
        for (int i = 0; i < PROBES; i++) {
            const int64_t work = probe();
            CHECK_LE(work, WORST_BESIDE_ONE);
            usual += work <= USUAL_BESIDE_ONE;
        }
        CHECK_GE(usual, PROBES / 2 + 1);
        stop_loads();
    }
}

static void a_due_timer_waits_for_a_few_turns(void)
{
    check_beside_each_load(probe_timer);
}

/* A time slice would hold hundreds of them. */
static void a_due_timer_does_not_wait_out_a_slice_of_short_turns(void)
{
    enum { PROBES = 41 };
    begin_loads();
    start_load(play_rally);
    let_loads_start();
    int prompt = 0;
    for (int i = 0; i < PROBES; i++) {
        count_from(twill_after(300 * TWILL_US + i * TIME_SLICE / PROBES));
        CHECK_OK(twill_sleep_until(loads.counted_from));
        (void)stop_counting(NULL);
        prompt += loads.work <= 3 * LONGEST_STRIDE * SHORT_STEP;
    }
    CHECK_GE(prompt, PROBES / 2);
    stop_loads();
}

static void timers_do_not_cut_two_slices_short_in_a_row(void)
{
    static struct scheduler scheduler;
    struct worker *const worker = worker_new(&scheduler, 0);
    CHECK(worker != NULL);
    struct timer overdue = {.deadline = 1};
    timer_arm(&worker->timers, &overdue, 0);
    bool last_was_cut = false;
    for (int cuts = 0; cuts < 10; cuts += last_was_cut) {
        slice_begin(worker);
        (void)slice_end_turn(worker);
        CHECK(!(last_was_cut && worker->slice.was_cut_short));
        last_was_cut = worker->slice.was_cut_short;
    }
    worker_delete(worker);
}

static void a_ready_socket_waits_for_a_few_turns(void)
{
    check_beside_each_load(probe_socket);
}

static void a_woken_fiber_waits_for_a_few_turns(void)
{
    check_beside_each_load(probe_wake);
}

static void a_new_fiber_waits_for_a_few_turns(void)
{
    check_beside_each_load(probe_spawn);
}

static void a_post_waits_for_a_few_turns(void)
{
    check_beside_each_load(probe_post);
}

static int spawn_a_probe_beneath(void *load)
{
    count_from(0);
    twill_fiber *const probe = must_spawn(stop_counting, NULL);
    for (int i = 0; i < 8; i++)
        start_load(*(const twill_fn *)load);
    return must_join(probe);
}

/* Its parent is new too, so nothing moves it out of the way of the later ones. */
static void a_new_fiber_beneath_chains_or_a_fork_join_is_dug_out(void)
{
    static twill_fn buriers[] = {spawn_chains, fork_and_join};
    for (size_t i = 0; i < 4 * COUNT_OF(buriers); i++) {
        begin_loads();
        CHECK_OK(must_join(must_spawn(spawn_a_probe_beneath, &buriers[i % COUNT_OF(buriers)])));
        CHECK_LE(loads.work, WORST_BESIDE_ONE);
        CHECK_OK(twill_sleep(20 * TWILL_MS));
        stop_loads();
    }
}

static int spawn_a_probe_beneath_later(void *depth)
{
    static twill_fn burier = spawn_chains;
    int below = *(const int *)depth - 1;
    return must_join(below < 0 ? must_spawn(spawn_a_probe_beneath, &burier)
                               : must_spawn(spawn_a_probe_beneath_later, &below));
}

/* The large one would take minutes. */
static void a_small_fork_join_shares_the_worker_with_a_large_one(void)
{
    begin_loads();
    start_load(fork_and_join);
    for (int lap = 0; lap < 3; lap++) {
        CHECK_OK(twill_sleep(TWILL_MS));
        count_from(0);
        CHECK_OK(must_join(must_spawn(walk_subtree, &(struct subtree){4, false})));
        CHECK_LE(loads.work, 16 * 200 * LONG_STEP);
    }
    CHECK_OK(spawn_a_probe_beneath_later(&(int){4}));
    stop_loads();
}

struct burial {
    int trees_beneath;
    struct subtree tree;
};

static int bury_a_probe_among_trees(void *arg)
{
    enum { MOST_TREES = 600, TREES_ABOVE = 3 };
    static twill_fiber *trees[MOST_TREES];
    struct burial *const burial = arg;
    twill_fiber *probe = NULL;
    for (int i = 0; i < burial->trees_beneath + TREES_ABOVE; i++) {
        if (i == burial->trees_beneath)
            probe = must_spawn(stop_counting, NULL);
        trees[i] = must_spawn(walk_subtree, &burial->tree);
    }
    count_from(0);
    CHECK_OK(must_join(probe));
    CHECK_LE(loads.work, WORST_BESIDE_ALL);
    loads.stop = true;
    for (int i = 0; i < burial->trees_beneath + TREES_ABOVE; i++)
        CHECK_OK(must_join(trees[i]));
    return 0;
}

/* Aging alone would reach it after a rest for each tree beneath it. */
static void a_new_fiber_among_those_of_a_fork_join_does_not_wait_for_them(void)
{
    for (int mix = 0; mix < 12; mix++) {
        struct burial burial = {mix & 1 ? 20 : 500, {20, mix & 2}};
        CHECK_OK(twill_set_priority(TWILL_PRIORITY_LOW + mix / 4));
        begin_loads();
        CHECK_OK(must_join(must_spawn(bury_a_probe_among_trees, &burial)));
    }
}

enum { OLDER_FORKERS = 9, NEWER_FORKERS = 2, TREE_DEPTH = 40 };

/* The probe is a forker too, as it has the trees' function. */
static int fork_twice_or_probe(void *depth)
{
    if (!depth)
        return stop_counting(NULL);
    int below = *(const int *)depth - 1;
    if (below < 0 || loads.stop) {
        take_step(LONG_STEP / 10);
        return 0;
    }
    twill_fiber *const halves[] = {must_spawn(fork_twice_or_probe, &below),
                                   must_spawn(fork_twice_or_probe, &below)};
    return must_join(halves[1]) + must_join(halves[0]);
}

static int bury_a_forker(void *unused)
{
    int depth = TREE_DEPTH;
    twill_fiber *fibers[OLDER_FORKERS + 1 + NEWER_FORKERS];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(fork_twice_or_probe, i == OLDER_FORKERS ? NULL : &depth);
    count_from(0);
    CHECK_OK(must_join(fibers[OLDER_FORKERS]));
    CHECK_LE(loads.work, (OLDER_FORKERS + 1) * 128 * TWILL_MS);
    loads.stop = true;
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(i == OLDER_FORKERS ? 0 : must_join(fibers[i]));
    return do_nothing(unused);
}

static void a_forker_among_endless_trees_waits_one_rest_for_each_older_one(void)
{
    begin_loads();
    CHECK_OK(must_join(must_spawn(bury_a_forker, NULL)));
}

static int call_for_three_slices(void *unused)
{
    twill_mutex mutex = {0};
    for (int i = 0; i < 30; i++) {
        twill_mutex_lock(&mutex);
        twill_mutex_unlock(&mutex);
        compute_for(5 * TWILL_US);
    }
    return stop_counting(unused);
}

static void a_fiber_that_the_budget_stops_does_not_go_behind_those_that_yield(void)
{
    begin_loads();
    start_load(crowd_of_yielders);
    let_loads_start();
    count_from(0);
    CHECK_OK(call_for_three_slices(NULL));
    CHECK_LE(loads.work, 48 * LONG_STEP);
    stop_loads();
}

static atomic_int open_nodes, most_open_nodes;

static int count_open_nodes(void *depth)
{
    int below = *(const int *)depth - 1;
    const int open = ++open_nodes;
    if (open > most_open_nodes)
        most_open_nodes = open;
    if (below >= 0) {
        twill_fiber *const halves[] = {must_spawn(count_open_nodes, &below),
                                       must_spawn(count_open_nodes, &below)};
        CHECK_OK(must_join(halves[0]));
        CHECK_OK(must_join(halves[1]));
    } else {
        compute_for(20 * TWILL_US);
    }
    open_nodes--;
    return 0;
}

static void fairness_does_not_unfold_a_fork_join(void)
{
    enum { DEPTH = 13, AGINGS_UNTIL_LONGEST_REST = 13 };
    for (int priority = TWILL_PRIORITY_LOW; priority <= TWILL_PRIORITY_HIGH; priority++) {
        CHECK_OK(twill_set_priority(priority));
        most_open_nodes = 0;
        const twill_time began = twill_now();
        CHECK_OK(count_open_nodes(&(int){DEPTH}));
        /* Each aging opens at most one path. A slow run has time for more of them. */
        const int64_t agings = AGINGS_UNTIL_LONGEST_REST + (twill_now() - began) / (128 * TWILL_MS);
        CHECK_LE(most_open_nodes, (1 + agings) * DEPTH);
    }
}

static int compute_briefly(void *unused)
{
    (void)unused;
    compute_for(20 * TWILL_US);
    return 0;
}

static int count_open_nodes_above_leaves(void *depth)
{
    enum { LEAVES = 12 };
    int below = *(const int *)depth - 1;
    const int open = ++open_nodes;
    if (open > most_open_nodes)
        most_open_nodes = open;
    twill_fiber *children[LEAVES];
    const int count = below < 0 ? LEAVES : 2;
    for (int i = 0; i < count; i++)
        children[i] =
            must_spawn(below < 0 ? compute_briefly : count_open_nodes_above_leaves, &below);
    for (int i = 0; i < count; i++)
        CHECK_OK(must_join(children[i]));
    open_nodes--;
    return 0;
}

static void a_fork_join_does_not_run_ahead_of_its_own_leaves(void)
{
    enum { DEPTH = 11 };
    most_open_nodes = 0;
    CHECK_OK(count_open_nodes_above_leaves(&(int){DEPTH}));
    CHECK_LE(most_open_nodes, (1 << DEPTH) / 8);
}

static int block_the_thread(void *unused)
{
    (void)unused;
    while (!loads.stop)
        usleep(2000);
    return end_load();
}

static void start_random_loads(struct test_rng *rng, bool may_block)
{
    static char detail[256];
    size_t length = 0;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (test_rng_one_in(rng, 2))
            continue;
        length +=
            (size_t)snprintf(detail + length, sizeof detail - length, "%s ", kinds[kind].name);
        CHECK_OK(twill_set_priority(test_rng_one_in(rng, 4) ? TWILL_PRIORITY_LOW
                                                            : TWILL_PRIORITY_NORMAL));
        start_load(kinds[kind].run);
        if (test_rng_one_in(rng, 2))
            CHECK_OK(twill_sleep(TWILL_MS));
    }
    test_set_detail(length > 0 ? detail : "no load");
    CHECK_OK(twill_set_priority(TWILL_PRIORITY_NORMAL));
    for (unsigned i = may_block ? test_rng_below(rng, 6) : 0; i > 0; i--)
        start_load(block_the_thread);
}

/* With more workers, the others' work would count while the kernel held up the probe's. */
static void mix_loads_at_random(void)
{
    const bool is_alone = twill_runtime_workers(twill_runtime_self()) == 1;
    struct test_rng rng = test_rng_new(is_alone);
    for (size_t mixes = test_scaled(is_alone ? 10 : 5); mixes > 0; mixes--) {
        begin_loads();
        start_random_loads(&rng, !is_alone);
        let_loads_start();
        for (int i = 0; i < 6; i++) {
            const int64_t work = probes[test_rng_below(&rng, COUNT_OF(probes))]();
            CHECK_LE(is_alone ? work : 0, WORST_BESIDE_ALL);
        }
        stop_loads();
    }
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_due_timer_waits_for_a_few_turns, 1),
        FIBER_TEST(a_due_timer_does_not_wait_out_a_slice_of_short_turns, 1),
        TEST(timers_do_not_cut_two_slices_short_in_a_row),
        FIBER_TEST(a_ready_socket_waits_for_a_few_turns, 1),
        FIBER_TEST(a_woken_fiber_waits_for_a_few_turns, 1),
        FIBER_TEST(a_new_fiber_waits_for_a_few_turns, 1),
        FIBER_TEST(a_post_waits_for_a_few_turns, 1),
        FIBER_TEST(a_new_fiber_beneath_chains_or_a_fork_join_is_dug_out, 1),
        FIBER_TEST(a_new_fiber_among_those_of_a_fork_join_does_not_wait_for_them, 1),
        FIBER_TEST(a_forker_among_endless_trees_waits_one_rest_for_each_older_one, 1),
        FIBER_TEST(a_small_fork_join_shares_the_worker_with_a_large_one, 1),
        FIBER_TEST(a_fiber_that_the_budget_stops_does_not_go_behind_those_that_yield, 1),
        FIBER_TEST(fairness_does_not_unfold_a_fork_join, 1),
        FIBER_TEST(a_fork_join_does_not_run_ahead_of_its_own_leaves, 1),
        FIBER_TEST(mix_loads_at_random, 1),
        FIBER_TEST(mix_loads_at_random, 3),
    };
    return RUN_TESTS(tests);
}
