#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "inspect/logged.h"

#define HOUR (3600 * TWILL_SEC)

enum { TALKERS = 4, CASES = 12 };

static int sleep_an_hour(void *unused)
{
    (void)unused;
    const twill_time start = twill_now();
    CHECK_OK(twill_sleep(HOUR));
    CHECK_EQ(twill_now() - start, HOUR);
    return 7;
}

static void an_hour_passes_exactly_and_the_real_clock_returns(void)
{
    const twill_time before = twill_now();
    CHECK_EQ(twill_simulate(sleep_an_hour, NULL, 1), 7);
    CHECK_GE(twill_now(), before);
    CHECK_LE(twill_now(), before + HOUR / 2);
}

static uint64_t history;
static twill_chan *lines[2];

static int talk(void *arg)
{
    for (int round = 0; round < 10; round++) {
        int item = round;
        twill_case cases[] = {{.chan = lines[0], .op = TWILL_SEND, .item = &item},
                              {.chan = lines[1], .op = TWILL_SEND, .item = &item},
                              {.chan = lines[0], .op = TWILL_RECV, .item = &item}};
        const int chosen = twill_select(cases, 3, twill_after(TWILL_MS));
        history = history * 1000003 + (uintptr_t)arg + (uint64_t)(8 * chosen + twill_now());
    }
    return 0;
}

static int converse(void *unused)
{
    (void)unused;
    twill_scope *scope;
    history = 0;
    CHECK_OK(twill_chan_new(&lines[0], sizeof(int), 0));
    CHECK_OK(twill_chan_new(&lines[1], sizeof(int), 8));
    CHECK_OK(twill_scope_open(&scope, NULL));
    for (uintptr_t i = 0; i < TALKERS; i++)
        CHECK_OK(twill_scope_spawn(scope, talk, (void *)i, TWILL_FOREVER));
    CHECK_OK(twill_scope_close(scope));
    twill_chan_free(lines[0]);
    twill_chan_free(lines[1]);
    return 0;
}

static uint64_t history_of(uint64_t seed)
{
    CHECK_OK(twill_simulate(converse, NULL, seed));
    return history;
}

static void the_seed_alone_decides_the_run(void)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        const uint64_t first = history_of(seed);
        CHECK_NE(history_of(seed + 1), first);
        CHECK_EQ(history_of(seed), first);
    }
}

static const char *program;

static void another_process_gives_the_same_run(void)
{
    SKIP_IF(test_under_qemu(), "the program cannot start itself");
    struct test_child child;
    test_exec(&child, (const char *const[]){program, "history", NULL});
    CHECK_EXIT(&child, 0);
    CHECK_EQ(strtoull(child.out, NULL, 10), history_of(42));
}

/* These outlive a run. */
static twill_mutex mutex;
static twill_mutex unwanted_mutex;
static twill_mutex cond_mutex;
static twill_rwlock rwlock;
static twill_cond cond;
static twill_sem sem;
static twill_waitgroup group;
static twill_once once;
static twill_chan *outer[2];
static twill_key key;

static int return_zero(void *unused)
{
    return unused != NULL;
}

static int hang(void *unused)
{
    (void)unused;
    return twill_sleep(TWILL_FOREVER);
}

static int block_in_select(void)
{
    twill_case cases[CASES];
    int item;
    for (size_t i = 0; i < CASES; i++) {
        cases[i] = (twill_case){.chan = outer[i % 2], .op = TWILL_RECV, .item = &item};
        if (i >= 2)
            CHECK_OK(twill_chan_new(&cases[i].chan, sizeof item, i * 1000));
    }
    return twill_select(cases, CASES, TWILL_FOREVER);
}

static int block(void *way)
{
    CHECK_OK(twill_key_set(key, &key));
    switch ((uintptr_t)way % 8) {
    case 0:
        return twill_mutex_lock_until(&mutex, TWILL_FOREVER);
    case 1:
        return twill_rwlock_write_until(&rwlock, TWILL_FOREVER);
    case 2:
        twill_mutex_lock(&cond_mutex);
        return twill_cond_wait(&cond, &cond_mutex, TWILL_FOREVER);
    case 3:
        return twill_sem_acquire(&sem, 1, TWILL_FOREVER);
    case 4:
        return twill_waitgroup_wait(&group, TWILL_FOREVER);
    case 5:
        return twill_once_run(&once, hang, NULL);
    case 6:
        return twill_chan_recv(outer[(uintptr_t)way / 8 % 2], &(int){0}, TWILL_FOREVER);
    default:
        return block_in_select();
    }
}

static int block_in_every_way(void *count)
{
    twill_scope *scope;
    twill_fiber *unjoined;
    CHECK_OK(twill_mutex_lock_until(&mutex, TWILL_NOWAIT));
    CHECK_OK(twill_mutex_lock_until(&unwanted_mutex, TWILL_NOWAIT));
    CHECK_OK(twill_rwlock_read_until(&rwlock, TWILL_NOWAIT));
    twill_waitgroup_add(&group, 1);
    CHECK_OK(twill_spawn(&unjoined, return_zero, NULL));
    CHECK_OK(twill_spawn_with(NULL, hang, NULL, TWILL_FIBER_OPTIONS(.name = "sleeper")));
    CHECK_OK(twill_scope_open(&scope, NULL));
    for (uintptr_t way = 0; way < (uintptr_t)count; way++)
        CHECK_OK(twill_scope_spawn(scope, block, (void *)way, TWILL_FOREVER));
    return twill_scope_close(scope);
}

static void a_deadlock_leaves_nothing_behind(void)
{
    start_logging();
    CHECK_OK(twill_key_new(&key, NULL));
    CHECK_OK(twill_chan_new(&outer[0], sizeof(int), 0));
    CHECK_OK(twill_chan_new(&outer[1], sizeof(int), 1));
    /* Enough fibers to fill more than one chunk of descriptors. */
    CHECK_EQ(twill_simulate(block_in_every_way, (void *)test_scaled_fibers(1600), 0), -EDEADLK);
    const int64_t mapped = test_mapped_bytes();
    const int64_t descriptors = test_open_descriptors();
    for (uint64_t seed = 1; seed <= 12; seed++)
        CHECK_EQ(twill_simulate(block_in_every_way, (void *)16, seed), -EDEADLK);
    CHECK(test_is_slowed() || test_mapped_bytes() < mapped + 2 * 1024 * 1024);
    CHECK_EQ(test_open_descriptors(), descriptors);

    twill_cond_broadcast(&cond);
    twill_sem_release(&sem, 1);
    CHECK_OK(twill_sem_acquire(&sem, 1, TWILL_NOWAIT));
    CHECK_OK(twill_waitgroup_wait(&group, TWILL_NOWAIT));
    CHECK_OK(twill_once_run(&once, return_zero, NULL));
    CHECK_EQ(twill_chan_send(outer[0], &(int){1}, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_OK(twill_chan_send(outer[1], &(int){1}, TWILL_NOWAIT));
    CHECK_EQ(twill_chan_length(outer[1]), 1);
    twill_chan_free(outer[0]);
    twill_chan_free(outer[1]);
}

static twill_mutex forks[3];

static int dine(void *seat)
{
    twill_mutex_lock(&forks[(uintptr_t)seat]);
    CHECK_OK(twill_sleep(TWILL_SEC));
    twill_mutex_lock(&forks[((uintptr_t)seat + 1) % 3]);
    return twill_yield();
}

static int seat_three(void *unused)
{
    static const char *const names[] = {"a", "b", "c\n\"d\""};
    for (uintptr_t seat = 0; seat < 3; seat++)
        CHECK_OK(
            twill_spawn_with(NULL, dine, (void *)seat, TWILL_FIBER_OPTIONS(.name = names[seat])));
    return hang(unused);
}

static void a_deadlock_report_shows_the_cycle(void)
{
    start_logging();
    CHECK_EQ(twill_simulate(seat_three, NULL, 5), -EDEADLK);
    CHECK_EQ(reports, 1);
    CHECK_CONTAINS(logged, "cycle:\n    fiber 2 \"a\" waits to lock mutex ");
    CHECK_CONTAINS(logged, ", held by fiber 4 \"c\\n\\\"d\\\"\"\n");
    CHECK_CONTAINS(logged, ", held by fiber 2 \"a\"\n\n");
    if (has_backtraces()) {
        CHECK_CONTAINS(logged, "mutex forks+8, held by fiber 3 \"b\"\n");
        CHECK_CONTAINS(logged, "    dine at simulate_test.c:");
    }
}

static int set_flag_later(void *flag)
{
    CHECK_OK(twill_sleep(TWILL_MS));
    *(bool *)flag = true;
    return 0;
}

static int poll_for_flag(void *unused)
{
    static bool flag;
    (void)unused;
    flag = false;
    CHECK_OK(twill_spawn(NULL, set_flag_later, &flag));
    while (!flag)
        CHECK_OK(twill_yield());
    return 0;
}

static void polling_starves_neither_fibers_nor_time(void)
{
    CHECK_OK(twill_explore(poll_for_flag, NULL, TWILL_EXPLORE_OPTIONS(.seeds = 20)));
}

static int contend_for_ever(void *spawns)
{
    if (spawns)
        CHECK_OK(twill_spawn(NULL, contend_for_ever, NULL));
    for (;;) {
        twill_mutex_lock(&mutex);
        twill_mutex_unlock(&mutex);
    }
    return 0;
}

static void a_run_without_end_is_cut_off_cleanly(void)
{
    for (uint64_t seed = 0; seed < 10; seed++) {
        start_logging();
        CHECK_EQ(twill_explore(contend_for_ever, &mutex,
                               TWILL_EXPLORE_OPTIONS(.first_seed = seed, .max_steps = 500 + seed)),
                 -ELOOP);
        CHECK_CONTAINS(logged, "livelock");
        CHECK_OK(twill_mutex_lock_until(&mutex, TWILL_NOWAIT));
        twill_mutex_unlock(&mutex);
    }
}

static int leave_a_sleeper(void *unused)
{
    return twill_spawn(NULL, hang, unused);
}

static void fibers_that_are_left_are_cancelled_as_in_twill_run(void)
{
    CHECK_OK(twill_explore(leave_a_sleeper, NULL, TWILL_EXPLORE_OPTIONS(.seeds = 20)));
}

static uintptr_t posts_begun;

static int take_turn(void *number)
{
    CHECK_EQ((uintptr_t)number, posts_begun++);
    return twill_yield();
}

static int post_and_pin(void *unused)
{
    (void)unused;
    posts_begun = 0;
    CHECK_OK(twill_pin(0));
    for (uintptr_t i = 0; i < 5; i++)
        CHECK_OK(twill_post(twill_runtime_self(), take_turn, (void *)i, TWILL_FOREVER));
    return twill_call(twill_runtime_self(), take_turn, (void *)5);
}

static void posts_start_in_order(void)
{
    CHECK_OK(twill_explore(post_and_pin, NULL, TWILL_EXPLORE_OPTIONS(.seeds = 100)));
}

static int reach_outside(void *other)
{
    twill_runtime *runtime;
    twill_io *io;
    CHECK_EQ(twill_runtime_new(&runtime, NULL), -ENOTSUP);
    CHECK_EQ(twill_runtime_resize(twill_runtime_self(), 2), -ENOTSUP);
    CHECK_EQ(twill_call(other, return_zero, NULL), -ENOTSUP);
    CHECK_EQ(twill_post(other, return_zero, NULL, TWILL_FOREVER), -ENOTSUP);
    CHECK_EQ(twill_spawn_with(NULL, hang, NULL, TWILL_FIBER_OPTIONS(.runtime = other)), -ENOTSUP);
    CHECK_EQ(twill_runtime_drain(other, TWILL_FOREVER), -ENOTSUP);
    CHECK_EQ(twill_open(&io, "/dev/null", 0, 0, TWILL_FOREVER), -ENOENT);
    CHECK_EQ(twill_simulate(return_zero, NULL, 0), -EBUSY);
    return 0;
}

static void what_cannot_be_simulated_is_refused(void)
{
    twill_runtime *other;
    CHECK_OK(twill_runtime_new(&other, TWILL_OPTIONS(.workers = 1)));
    CHECK_OK(twill_simulate(reach_outside, other, 0));
    CHECK_OK(twill_runtime_free(other));
}

static void bad_arguments_are_refused(void)
{
    static const char *const seeds[] = {"-1", "7x", "18446744073709551616"};
    start_logging();
    CHECK_EQ(twill_simulate(NULL, NULL, 0), -EINVAL);
    CHECK_EQ(twill_explore(hang, NULL, TWILL_EXPLORE_OPTIONS(.reset_percent = 101)), -EINVAL);
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        CHECK_OK(setenv("TWILL_SEED", seeds[i], 1));
        CHECK_EQ(twill_explore(return_zero, NULL, NULL), -EINVAL);
    }
    CHECK_OK(unsetenv("TWILL_SEED"));
    CHECK_EQ(count_of(logged, "TWILL_SEED must be"), COUNT_OF(seeds));
}

static int abort_in_the_fourth_run(void *runs)
{
    if (++*(int *)runs == 4)
        abort();
    return 0;
}

static void count_discard(void *count)
{
    CHECK(!twill_simulation_untrack(count));
    ++*(int *)count;
}

/* Leaves the first count tracked, and deadlocks if the third says so. */
static int track_two(void *arg)
{
    int *const counts = arg;
    twill_simulation_track(&counts[0], count_discard);
    twill_simulation_track(&counts[1], count_discard);
    CHECK(twill_simulation_untrack(&counts[1]));
    return counts[2] ? twill_sleep_until(TWILL_FOREVER) : 0;
}

static void tracked_objects_are_discarded_only_with_abandoned_fibers(void)
{
    int counts[3] = {0};
    twill_simulation_track(&counts[1], count_discard);
    CHECK(!twill_simulation_untrack(&counts[1]));
    CHECK_OK(twill_simulate(track_two, counts, 1));
    CHECK_EQ(counts[0], 0);
    counts[2] = 1;
    CHECK_EQ(twill_simulate(track_two, counts, 1), -EDEADLK);
    CHECK_EQ(counts[0], 1);
    CHECK_EQ(counts[1], 0);
}

static void a_crash_names_its_seed(void)
{
    SKIP_IF(test_under_qemu(), "the program cannot start itself");
    struct test_child child;
    test_exec(&child, (const char *const[]){program, "crash", NULL});
    CHECK_EQ(child.signal, SIGABRT);
    CHECK_CONTAINS(child.err, "seed 3 crashed; replay it with TWILL_SEED=3");
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "crash") == 0)
        return twill_explore(abort_in_the_fourth_run, &(int){0}, NULL);
    if (argc > 1)
        return printf("%llu\n", (unsigned long long)history_of(42)) < 0;
    program = argv[0];
    const struct test tests[] = {
        TEST(an_hour_passes_exactly_and_the_real_clock_returns),
        TEST(the_seed_alone_decides_the_run),
        TEST(another_process_gives_the_same_run),
        TEST(a_deadlock_leaves_nothing_behind),
        TEST(tracked_objects_are_discarded_only_with_abandoned_fibers),
        TEST(a_deadlock_report_shows_the_cycle),
        TEST(polling_starves_neither_fibers_nor_time),
        TEST(a_run_without_end_is_cut_off_cleanly),
        TEST(fibers_that_are_left_are_cancelled_as_in_twill_run),
        TEST(posts_start_in_order),
        TEST(what_cannot_be_simulated_is_refused),
        TEST(bad_arguments_are_refused),
        TEST(a_crash_names_its_seed),
    };
    return RUN_TESTS(tests);
}
