/* Workers with nothing to do sleep without a tick, and still wake for the next piece of work. */
#include <time.h>

#include "runtime/stuck.h"

static int64_t cpu_time(clockid_t clock)
{
    struct timespec time;
    CHECK_OK(clock_gettime(clock, &time));
    return time.tv_sec * TWILL_SEC + time.tv_nsec;
}

/* A worker that spins on a CPU of its own is never switched out, so look at its CPU time too. */
static bool others_stay_asleep_for(int64_t ns)
{
    const int64_t switches = test_switches_of_other_threads();
    const int64_t cpu = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    CHECK_OK(twill_sleep(ns));
    return cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu < ns / 20 &&
           test_switches_of_other_threads() == switches;
}

/* Workers may take a while to settle on a loaded machine; one that ticks never does. */
static void await_silence(int64_t ns)
{
    while (!others_stay_asleep_for(20 * TWILL_MS) || !others_stay_asleep_for(ns))
        continue;
}

static int nap_for_an_hour(void *unused)
{
    (void)unused;
    return twill_sleep(3600 * TWILL_SEC);
}

static int stir(void *unused)
{
    for (int i = 0; i < 20; i++) {
        CHECK_OK(twill_spawn(NULL, i % 2 ? sleep_forever : nap_for_an_hour, unused));
        compute_for(200 * TWILL_US);
        CHECK_OK(twill_sleep(50 * TWILL_US));
    }
    return 0;
}

static void an_idle_or_paused_runtime_makes_no_wake_ups(void)
{
    SKIP_IF(test_under_tsan() || test_under_valgrind(), "the tool wakes threads of its own");
    twill_runtime *rt = must_start_runtime(4);
    CHECK_OK(twill_call(rt, stir, NULL));
    get_stuck(rt, block_in_kernel, 6, 6);
    release_stuck();
    await_silence(1100 * TWILL_MS);

    atomic_bool stop = false;
    twill_fiber *busy = must_spawn_on(rt, yield_until_set, &stop);
    CHECK_OK(twill_runtime_pause(rt, TWILL_FOREVER));
    await_silence(200 * TWILL_MS);
    stop = true;
    CHECK_OK(twill_runtime_free(rt));
    CHECK_OK(must_join(busy));
}

static void post_as_workers_fall_asleep(unsigned workers)
{
    struct test_rng rng = test_rng_new(workers);
    twill_runtime *rt = must_start_runtime(workers);
    for (size_t i = test_scaled(4000); i > 0; i--) {
        twill_waitgroup ran = {0};
        twill_waitgroup_add(&ran, 1);
        compute_for(test_rng_below(&rng, 100 * TWILL_US));
        if (i % 2)
            CHECK_OK(twill_post(rt, finish_job, &ran, TWILL_FOREVER));
        else
            twill_detach(must_spawn_on(rt, finish_job, &ran));
        CHECK_OK(wait_for_group(&ran));
    }
    CHECK_OK(twill_runtime_free(rt));
}

static void work_that_arrives_as_the_last_worker_goes_to_sleep_runs(void)
{
    post_as_workers_fall_asleep(1);
    post_as_workers_fall_asleep(4);
}

int main(void)
{
    const struct test tests[] = {
        TEST(an_idle_or_paused_runtime_makes_no_wake_ups),
        TEST(work_that_arrives_as_the_last_worker_goes_to_sleep_runs),
    };
    return RUN_TESTS(tests);
}
