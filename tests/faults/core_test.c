/* Every call that the runtime, fibers, channels, scopes, keys and helpers make, failed in turn. */
#include "sweep.h"

static int count_and_end(void *counter)
{
    count_one(counter);
    return leave_errno_as_expected();
}

static void start_resize_and_end_a_runtime(void)
{
    atomic_int runs = 0;
    twill_runtime *runtime;
    PERSIST(twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = 2, .bind_workers = 1)));
    PERSIST(twill_post(runtime, count_one, &runs, TWILL_FOREVER));
    PERSIST((CHECK_EQ(twill_runtime_workers(runtime), 2), twill_runtime_resize(runtime, 4)));
    PERSIST(twill_call(runtime, count_and_end, &runs));
    PERSIST(twill_runtime_resize(runtime, 1));
    PERSIST(twill_runtime_pause(runtime, TWILL_FOREVER));
    PERSIST(twill_spawn_with(NULL, count_one, &runs, TWILL_FIBER_OPTIONS(.runtime = runtime)));
    PERSIST(twill_runtime_resume(runtime));
    PERSIST(twill_runtime_drain(runtime, TWILL_FOREVER));
    CHECK_EQ(runs, 3);
    PERSIST(twill_runtime_free(runtime));
}

static void run(twill_fn fn, unsigned workers)
{
    atomic_int runs = 0;
    PERSIST(twill_run(fn, &runs, TWILL_OPTIONS(.workers = workers)));
}

static void run_with_the_default_workers(void)
{
    run(count_one, 0);
}

/* Enough at once to need another chunk of descriptors and a longer run queue. */
static int spawn_many(void *runs)
{
    const int count = test_is_slowed() ? 20 : 1500;
    twill_fiber *sleepers[3];
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        const twill_fiber_options *options =
            TWILL_FIBER_OPTIONS(.name = "x", .stack_size = (size_t)1 << (17 + i));
        PERSIST(twill_spawn_with(&sleepers[i], count_once_cancelled, runs, options));
    }
    for (int i = 0; i < count; i++)
        PERSIST(twill_spawn(NULL, count_one, runs));
    YIELD_UNTIL(*(atomic_int *)runs == count);
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        twill_cancel(sleepers[i]);
        PERSIST(twill_join(sleepers[i], NULL, TWILL_FOREVER));
    }
    CHECK_EQ(*(atomic_int *)runs, count + 3);
    return 0;
}

static void spawn_and_join(void)
{
    run(spawn_many, 1);
}

static void spawn_and_join_before_guard_advice(void)
{
    pretence.guard_advice = ADVICE_REFUSED;
    run(spawn_many, 1);
}

static int select_in_a_scope(void *unused)
{
    twill_case cases[10];
    twill_scope *scope;
    int item = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cases[i] = (twill_case){.op = TWILL_RECV, .item = &item};
        if (i < 3)
            PERSIST(twill_chan_new(&cases[i].chan, sizeof item, i * i * i * 1000));
    }
    PERSIST(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.limit = 1)));
    for (int i = 0; i < 3; i++) {
        PERSIST(twill_scope_spawn(scope, send_one, cases[i].chan, TWILL_FOREVER));
        CHECK_EQ(PERSIST(twill_select(cases, COUNT_OF(cases), TWILL_FOREVER)), i);
    }
    PERSIST(twill_scope_close(scope));
    for (int i = 0; i < 3; i++)
        twill_chan_free(cases[i].chan);
    return do_nothing(unused);
}

static void use_channels_and_scopes(void)
{
    run(select_in_a_scope, 2);
}

static int add_range(void *sum, size_t begin, size_t end)
{
    atomic_fetch_add((atomic_int *)sum, (int)(end - begin));
    return 0;
}

static int broadcast_and_loop(void *sum)
{
    twill_broadcast *broadcast;
    twill_subscriber *subscriber;
    twill_scope *scope;
    PERSIST(twill_broadcast_new(&broadcast, sizeof(int), 2));
    PERSIST(twill_subscribe(&subscriber, broadcast, 0));
    twill_broadcast_free(broadcast);
    twill_unsubscribe(subscriber);
    PERSIST(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.name = "child")));
    PERSIST(twill_scope_spawn(scope, count_one, sum, TWILL_FOREVER));
    PERSIST(twill_scope_close(scope));
    PERSIST(twill_parallel_for(100, add_range, sum, NULL));
    CHECK_EQ(*(atomic_int *)sum, 101);
    return 0;
}

static void use_broadcasts_and_loops(void)
{
    run(broadcast_and_loop, 1);
}

static void count_destruction(void *counter)
{
    count_one(counter);
}

static int set_keys(void *destroyed)
{
    twill_key keys[6];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        PERSIST(twill_key_new(&keys[i], count_destruction));
        PERSIST(twill_key_set(keys[i], destroyed));
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        CHECK(twill_key_get(keys[i]) == destroyed);
    return 0;
}

static void use_keys(void)
{
    atomic_int destroyed = 0;
    struct test_thread thread;
    PERSIST(twill_run(set_keys, &destroyed, TWILL_OPTIONS(.workers = 1)));
    must_start_thread(&thread, set_keys, &destroyed);
    CHECK_OK(must_join_thread(&thread));
    CHECK_EQ(destroyed, 12);
}

static int block_twice(void *runs)
{
    PERSIST(twill_blocking(count_one, runs));
    PERSIST(twill_blocking(count_one, runs));
    CHECK_EQ(*(atomic_int *)runs, 2);
    return 0;
}

static void use_helpers(void)
{
    run(block_twice, 1);
}

int main(void)
{
    const struct test tests[] = {
        SWEEP(start_resize_and_end_a_runtime),
        SWEEP(run_with_the_default_workers),
        SWEEP(spawn_and_join),
        SWEEP(spawn_and_join_before_guard_advice),
        SWEEP(use_channels_and_scopes),
        SWEEP(use_broadcasts_and_loops),
        SWEEP(use_keys),
        SWEEP(use_helpers),
    };
    return RUN_TESTS(tests);
}
