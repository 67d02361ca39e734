/* Parallel loops: coverage, spreading, errors and cancellation. */
#include <stdlib.h>

#include "support/bodies.h"

static int count_visits(void *visits, size_t begin, size_t end)
{
    CHECK_LE(begin + 1, end);
    for (size_t i = begin; i < end; i++)
        ((unsigned char *)visits)[i]++;
    return 1;
}

static void check_coverage(size_t n, const twill_parallel_options *options)
{
    unsigned char *const visits = calloc(n + 1, 1);
    CHECK_OK(twill_parallel_for(n, count_visits, visits, options));
    for (size_t i = 0; i <= n; i++)
        CHECK_EQ(visits[i], i < n);
    free(visits);
}

static void each_iteration_runs_once(void)
{
    struct test_rng rng = test_rng_new(0);
    for (size_t n = 0; n < 10; n++)
        check_coverage(n, TWILL_PARALLEL_OPTIONS(.limit = n % 2 ? SIZE_MAX : 0));
    for (size_t left = test_scaled(100); left > 0; left--)
        check_coverage(test_rng_below(&rng, 50000),
                       TWILL_PARALLEL_OPTIONS(.limit = test_rng_below(&rng, 6)));
    CHECK_EQ(twill_parallel_for(1, NULL, NULL, NULL), -EINVAL);
}

static int add_lengths(void *sum, size_t begin, size_t end)
{
    atomic_fetch_add((atomic_size_t *)sum, end - begin);
    return 0;
}

static int loop_over_every_size(void *unused)
{
    atomic_size_t sum = 0;
    CHECK_OK(twill_parallel_for(SIZE_MAX, add_lengths, &sum, unused));
    return sum == SIZE_MAX ? 0 : -EDOM;
}

/* Where the clock stands still, ranges grow to their full size. */
static void the_longest_loop_does_not_overflow(void)
{
    CHECK_OK(twill_simulate(loop_over_every_size, NULL, 1));
}

/* Ends only once two ranges are under way on different threads. */
static int meet_another(void *arrivals, size_t begin, size_t end)
{
    CHECK(twill_runtime_self() && begin < end);
    count_one(arrivals);
    SPIN_UNTIL(*(atomic_int *)arrivals >= 2);
    return 0;
}

static void a_plain_thread_uses_the_workers_of_the_runtime_that_it_names(void)
{
    twill_runtime *runtime;
    CHECK_OK(twill_runtime_new(&runtime,
                               TWILL_OPTIONS(.workers = 2, .max_spare_workers = TWILL_NO_SPARES)));
    atomic_int arrivals = 0;
    CHECK_OK(
        twill_parallel_for(2, meet_another, &arrivals, TWILL_PARALLEL_OPTIONS(.runtime = runtime)));
    CHECK_OK(twill_runtime_drain(runtime, TWILL_FOREVER));
    CHECK_EQ(
        twill_parallel_for(2, meet_another, &arrivals, TWILL_PARALLEL_OPTIONS(.runtime = runtime)),
        -ESHUTDOWN);
    CHECK_OK(twill_runtime_free(runtime));
}

enum { QUICK = 9000, SLOW = 1000 };

static int count_slow_ranges(void *ranges, size_t begin, size_t end)
{
    *(size_t *)ranges += end > QUICK;
    for (size_t i = begin < QUICK ? QUICK : begin; i < end; i++)
        compute_for(30 * TWILL_US);
    return 0;
}

/* Only the first range that meets them is long, and that is a small part of the loop. */
static void ranges_shrink_where_iterations_are_slow(void)
{
    size_t ranges = 0;
    CHECK_OK(twill_parallel_for(QUICK + SLOW, count_slow_ranges, &ranges, NULL));
    CHECK_GE(ranges, SLOW / 4);
}

static int fail_first_and_wait_in_the_rest(void *calls, size_t begin, size_t end)
{
    count_one(calls);
    if (begin > 0)
        return sleep_forever(NULL);
    YIELD_UNTIL(*(atomic_int *)calls == 4);
    return end > 0 ? -EIO : 0;
}

static void the_first_error_cancels_the_calls_under_way_and_no_more_begin(void)
{
    atomic_int calls = 0;
    CHECK_EQ(twill_parallel_for(1000, fail_first_and_wait_in_the_rest, &calls,
                                TWILL_PARALLEL_OPTIONS(.limit = 4)),
             -EIO);
    CHECK_EQ(calls, 4);
}

static int compute_each(void *unused, size_t begin, size_t end)
{
    compute_for((int64_t)(end - begin) * TWILL_US);
    return do_nothing(unused);
}

static int loop_for_days(void *unused)
{
    return twill_parallel_for((size_t)1 << 38, compute_each, unused, NULL);
}

static int compute_until_cancelled(void *unused, size_t begin, size_t end)
{
    while (begin < end && !twill_cancelled())
        continue;
    return do_nothing(unused) - ECANCELED;
}

static void a_stretchs_deadline_stops_it(void)
{
    twill_deadline stretch;
    twill_deadline_begin(&stretch, twill_after(2 * TWILL_MS));
    CHECK_EQ(
        twill_deadline_end(&stretch, twill_parallel_for(9, compute_until_cancelled, NULL, NULL)),
        -ETIMEDOUT);
    twill_deadline_begin(&stretch, twill_after(2 * TWILL_MS));
    CHECK_EQ(twill_deadline_end(&stretch, loop_for_days(NULL)), -ETIMEDOUT);
}

static void other_fibers_run_meanwhile_and_can_cancel_it(void)
{
    twill_fiber *const loop = must_spawn(loop_for_days, NULL);
    CHECK_OK(twill_sleep(2 * TWILL_MS));
    twill_cancel(loop);
    CHECK_EQ(must_join(loop), -ECANCELED);
}

static int cancel_own_loop(void *handle, size_t begin, size_t end)
{
    twill_cancel(*(twill_fiber **)handle);
    return (int)(end - begin);
}

static int loop_once(void *handle)
{
    return twill_parallel_for(1, cancel_own_loop, handle, NULL);
}

static void a_loop_that_got_done_succeeds_though_it_was_cancelled(void)
{
    twill_fiber *loop;
    CHECK_OK(twill_spawn(&loop, loop_once, (void *)&loop));
    CHECK_OK(must_join(loop));
}

static int run_inner_loops(void *sum, size_t begin, size_t end)
{
    CHECK_EQ(twill_priority(), TWILL_PRIORITY_LOW);
    for (size_t i = begin; i < end; i++)
        CHECK_OK(twill_parallel_for(100, add_lengths, sum, NULL));
    return 0;
}

static void loops_nest_and_keep_the_callers_priority(void)
{
    atomic_size_t sum = 0;
    CHECK_OK(twill_set_priority(TWILL_PRIORITY_LOW));
    CHECK_OK(twill_parallel_for(100, run_inner_loops, &sum, NULL));
    CHECK_EQ(sum, 100 * 100);
}

static int add_without_a_lock(void *sum, size_t begin, size_t end)
{
    const size_t before = *(size_t *)sum;
    (void)twill_yield();
    *(size_t *)sum = before + end - begin;
    return 0;
}

static int lose_an_update(void *unused)
{
    size_t sum = 0;
    CHECK_OK(twill_parallel_for(8, add_without_a_lock, &sum, unused));
    return sum == 8 ? 0 : -EDOM;
}

static void say_nothing(const char *text, void *unused)
{
    (void)text, (void)unused;
}

static void a_simulation_finds_a_race_between_iterations(void)
{
    twill_set_log_hook(say_nothing, NULL);
    CHECK_EQ(twill_explore(lose_an_update, NULL, NULL), -EDOM);
    twill_set_log_hook(NULL, NULL);
}

int main(void)
{
    const struct test tests[] = {
        TEST(each_iteration_runs_once),
        FIBER_TEST(each_iteration_runs_once, 3),
        TEST(the_longest_loop_does_not_overflow),
        TEST(a_plain_thread_uses_the_workers_of_the_runtime_that_it_names),
        FIBER_TEST(ranges_shrink_where_iterations_are_slow, 1),
        FIBER_TEST(the_first_error_cancels_the_calls_under_way_and_no_more_begin, 2),
        TEST(a_stretchs_deadline_stops_it),
        FIBER_TEST(a_stretchs_deadline_stops_it, 1),
        TEST_WITHOUT_SPARES(other_fibers_run_meanwhile_and_can_cancel_it, 2),
        FIBER_TEST(other_fibers_run_meanwhile_and_can_cancel_it, 1),
        FIBER_TEST(a_loop_that_got_done_succeeds_though_it_was_cancelled, 1),
        FIBER_TEST(loops_nest_and_keep_the_callers_priority, 3),
        TEST(a_simulation_finds_a_race_between_iterations),
    };
    return RUN_TESTS(tests);
}
