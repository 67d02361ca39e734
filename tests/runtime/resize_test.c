/* Changing the number of workers while the runtime runs. */
#include "support/bodies.h"

static void count_start(unsigned worker, void *live)
{
    (void)worker;
    ++*(atomic_int *)live;
}

static void count_stop(unsigned worker, void *live)
{
    (void)worker;
    --*(atomic_int *)live;
}

static twill_runtime *start_counted(unsigned workers, atomic_int *live)
{
    twill_runtime *rt = NULL;
    CHECK_OK(
        twill_runtime_new(&rt, TWILL_OPTIONS(.workers = workers, .on_worker_start = count_start,
                                             .on_worker_stop = count_stop, .hook_arg = live)));
    return rt;
}

static int visit_worker(void *worker)
{
    const int result = twill_pin(*(const int *)worker);
    if (result < 0)
        return result;
    const int index = twill_worker_index();
    twill_unpin();
    return index;
}

static void workers_come_and_go_as_asked(void)
{
    static const int counts[] = {5, 1, 8, 8, 3, 1};
    atomic_int live = 0;
    twill_runtime *rt = start_counted(2, &live);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const int count = counts[i];
        CHECK_OK(twill_runtime_resize(rt, (unsigned)count));
        CHECK_EQ(twill_runtime_workers(rt), count);
        CHECK_EQ(twill_call(rt, visit_worker, &(int){count - 1}), count - 1);
        CHECK_EQ(twill_call(rt, visit_worker, &(int){count}), -EINVAL);
        SPIN_UNTIL(live == count);
    }
    CHECK_EQ(twill_runtime_resize(rt, TWILL_MAX_WORKERS + 1), -EINVAL);
    CHECK_EQ(twill_runtime_workers(rt), 1);
    CHECK_OK(twill_runtime_resize(rt, 0));
    CHECK(twill_runtime_workers(rt) >= 1 && twill_runtime_workers(rt) <= test_cpus());
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(live, 0);
}

struct tenant {
    int worker;
    twill_chan *chan;
};

static int nap_on_worker(void *arg)
{
    const struct tenant *tenant = arg;
    CHECK_OK(twill_pin(tenant->worker));
    twill_unpin();
    CHECK_OK(twill_chan_send(tenant->chan, &(int){1}, TWILL_NOWAIT));
    const twill_time when = twill_after(20 * TWILL_MS);
    CHECK_OK(twill_sleep_until(when));
    CHECK_GE(twill_now(), when);
    return 0;
}

static void timers_on_workers_that_leave_still_fire(void)
{
    enum { WORKERS = 4, SLEEPERS = 32 };
    twill_runtime *rt = must_start_runtime(WORKERS);
    twill_chan *asleep = must_make_chan(sizeof(int), SLEEPERS);
    struct tenant tenants[SLEEPERS];
    for (int i = 0; i < SLEEPERS; i++) {
        tenants[i] = (struct tenant){i % WORKERS, asleep};
        twill_detach(must_spawn_on(rt, nap_on_worker, &tenants[i]));
    }
    for (int i = 0; i < SLEEPERS; i++)
        CHECK_EQ(recv_int(asleep), 1);
    CHECK_OK(twill_runtime_resize(rt, 1));
    CHECK_OK(twill_runtime_drain(rt, TWILL_FOREVER));
    CHECK_OK(twill_runtime_free(rt));
    twill_chan_free(asleep);
}

static int stay_until_closed(void *arg)
{
    const struct tenant *tenant = arg;
    CHECK_OK(twill_pin(tenant->worker));
    while (send_one(tenant->chan) == 0) {
        CHECK_OK(twill_sleep(100 * TWILL_US));
        CHECK_EQ(twill_worker_index(), tenant->worker);
    }
    if (tenant->worker % 2)
        twill_unpin(); /* the other just ends */
    return 0;
}

static void a_surplus_worker_lingers_while_a_fiber_is_pinned_to_it(void)
{
    for (int worker = 2; worker <= 3; worker++) {
        atomic_int live = 0;
        twill_runtime *rt = start_counted(4, &live);
        SPIN_UNTIL(live == 4);
        struct tenant tenant = {worker, must_make_chan(sizeof(int), 0)};
        twill_fiber *fiber = must_spawn_on(rt, stay_until_closed, &tenant);
        CHECK_EQ(recv_int(tenant.chan), 1);
        CHECK_OK(twill_runtime_resize(rt, 1));
        SPIN_UNTIL(live == 2);
        for (int i = 0; i < 10; i++)
            CHECK_EQ(recv_int(tenant.chan), 1);
        CHECK_EQ(live, 2);
        CHECK_OK(twill_chan_close(tenant.chan));
        CHECK_OK(must_join(fiber));
        SPIN_UNTIL(live == 1);
        CHECK_OK(twill_runtime_free(rt));
        twill_chan_free(tenant.chan);
    }
}

/* Worker 1's stop hook does not return until `may_stop` is closed. */
struct slow_exit {
    twill_chan *may_stop;
    atomic_int threads; /* that are between worker 1's hooks */
    atomic_int stops_begun;
};

static void enter_alone(unsigned worker, void *arg)
{
    struct slow_exit *const slow = arg;
    if (worker == 1)
        CHECK_EQ(++slow->threads, 1);
}

static void leave_slowly(unsigned worker, void *arg)
{
    struct slow_exit *const slow = arg;
    if (worker != 1)
        return;
    slow->stops_begun++;
    CHECK_EQ(recv_one(slow->may_stop), -EPIPE);
    slow->threads--;
}

static twill_runtime *start_slow_to_exit(struct slow_exit *slow)
{
    twill_runtime *rt = NULL;
    slow->may_stop = must_make_chan(sizeof(int), 0);
    CHECK_OK(
        twill_runtime_new(&rt, TWILL_OPTIONS(.workers = 2, .on_worker_start = enter_alone,
                                             .on_worker_stop = leave_slowly, .hook_arg = slow)));
    return rt;
}

static void a_worker_that_is_slow_to_stop_holds_up_only_its_own_index(void)
{
    struct slow_exit slow = {0};
    twill_runtime *const rt = start_slow_to_exit(&slow);
    CHECK_OK(twill_runtime_resize(rt, 1));
    SPIN_UNTIL(slow.stops_begun == 1);
    for (unsigned round = 0; round < 5; round++)
        CHECK_OK(twill_runtime_resize(rt, round % 2 ? 1 : 3));
    twill_fiber *const visitor = must_spawn_on(rt, visit_worker, &(int){1});
    CHECK_EQ(twill_call(rt, visit_worker, &(int){2}), 2);

    atomic_bool is_over = false;
    twill_fiber *const busy = must_spawn_on(rt, yield_until_set, &is_over);
    CHECK_OK(twill_call(rt, do_nothing, NULL));
    CHECK_OK(twill_runtime_pause(rt, TWILL_FOREVER));
    CHECK_EQ(twill_join(visitor, NULL, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_OK(twill_chan_close(slow.may_stop));
    CHECK_OK(twill_runtime_resume(rt));
    is_over = true;
    CHECK_OK(must_join(busy));
    CHECK_EQ(must_join(visitor), 1);
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(slow.threads, 0);
    twill_chan_free(slow.may_stop);
}

static int let_stop_once_it_waits(void *arg)
{
    struct slow_exit *const slow = arg;
    YIELD_UNTIL(slow->stops_begun == 1);
    return twill_chan_close(slow->may_stop);
}

static void freeing_a_runtime_leaves_the_callers_worker_free_for_its_hooks(void)
{
    struct slow_exit slow = {0};
    twill_runtime *const rt = start_slow_to_exit(&slow);
    twill_fiber *const friend = must_spawn(let_stop_once_it_waits, &slow);
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(slow.threads, 0);
    CHECK_OK(must_join(friend));
    twill_chan_free(slow.may_stop);
}

struct bustle {
    twill_runtime *rt;
    twill_mutex mutex;
    atomic_bool stop;
    atomic_uint streams;
    atomic_int spawned;
    atomic_int ran;
};

static void do_one_of_everything(struct bustle *bustle, struct test_rng *rng)
{
    bustle->spawned += 2;
    CHECK_OK(twill_spawn(NULL, count_one, &bustle->ran));
    CHECK_OK(twill_post(bustle->rt, count_one, &bustle->ran, TWILL_FOREVER));
    const bool pinned = test_rng_one_in(rng, 4) && twill_pin((int)test_rng_below(rng, 6)) == 0;
    twill_mutex_lock(&bustle->mutex);
    CHECK_OK(twill_yield());
    twill_mutex_unlock(&bustle->mutex);
    CHECK_OK(twill_sleep(test_rng_below(rng, 100 * TWILL_US)));
    if (pinned)
        twill_unpin();
    if (test_rng_one_in(rng, 64))
        CHECK_OK(twill_runtime_resize(bustle->rt, 1 + test_rng_below(rng, 6)));
}

static int keep_busy(void *arg)
{
    struct bustle *bustle = arg;
    struct test_rng rng = test_rng_new(++bustle->streams);
    while (!bustle->stop)
        do_one_of_everything(bustle, &rng);
    return 0;
}

static void nothing_is_lost_while_resizes_and_pauses_race_with_load(void)
{
    struct test_rng rng = test_rng_new(0);
    atomic_int live = 0;
    struct bustle bustle = {.rt = start_counted(3, &live)};
    for (int i = 0; i < 16; i++)
        twill_detach(must_spawn_on(bustle.rt, keep_busy, &bustle));
    for (size_t i = test_scaled(600); i > 0; i--) {
        const bool pauses = test_rng_one_in(&rng, 8);
        if (pauses)
            CHECK_OK(twill_runtime_pause(bustle.rt, TWILL_FOREVER));
        CHECK_OK(twill_runtime_resize(bustle.rt, 1 + test_rng_below(&rng, 6)));
        if (pauses)
            CHECK_OK(twill_runtime_resume(bustle.rt));
        CHECK_OK(twill_sleep(test_rng_below(&rng, 500 * TWILL_US)));
    }
    bustle.stop = true;
    CHECK_OK(twill_runtime_drain(bustle.rt, TWILL_FOREVER));
    CHECK_EQ(bustle.ran, bustle.spawned);
    CHECK_OK(twill_runtime_free(bustle.rt));
    CHECK_EQ(live, 0);
}

int main(void)
{
    const struct test tests[] = {
        TEST(workers_come_and_go_as_asked),
        TEST(timers_on_workers_that_leave_still_fire),
        TEST(a_surplus_worker_lingers_while_a_fiber_is_pinned_to_it),
        TEST(a_worker_that_is_slow_to_stop_holds_up_only_its_own_index),
        FIBER_TEST(freeing_a_runtime_leaves_the_callers_worker_free_for_its_hooks, 1),
        TEST(nothing_is_lost_while_resizes_and_pauses_race_with_load),
    };
    return RUN_TESTS(tests);
}
