#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "inspect/logged.h"
#include "sim/fault_plan.h"

static int beat(void *unused)
{
    (void)unused;
    while (twill_sleep(TWILL_SEC) == 0) {
    }
    return 0;
}

static int hang_beside_heartbeats(void *unused)
{
    CHECK_OK(twill_spawn(NULL, beat, unused));
    return twill_sem_acquire(&(twill_sem){{0}}, 1, TWILL_FOREVER);
}

static void a_hang_beside_heartbeats_is_named_plainly(void)
{
    start_logging();
    CHECK_EQ(twill_explore(hang_beside_heartbeats, NULL,
                           TWILL_EXPLORE_OPTIONS(.max_time = 60 * TWILL_SEC)),
             -ETIME);
    CHECK_CONTAINS(logged, "hang: timers keep firing, but the run has not ended by max_time");
    CHECK_CONTAINS(logged, "waits for semaphore");
    CHECK_CONTAINS(logged, "seed 0 did not end within max_time; replay it");
    start_logging();
    CHECK_EQ(twill_explore(hang_beside_heartbeats, NULL, TWILL_EXPLORE_OPTIONS(.max_steps = 5000)),
             -ELOOP);
    CHECK_CONTAINS(logged, "hang: timers keep firing");
    CHECK(!strstr(logged, "symbolic"));
}

static int sleep_by_seed(void *unused)
{
    (void)unused;
    return twill_sleep((int64_t)(twill_random() % TWILL_SEC));
}

static int sleep_by_earlier_runs(void *runs)
{
    return twill_sleep(++*(int *)runs);
}

static int fail_the_second_time(void *runs)
{
    return ++*(int *)runs == 2;
}

static void a_program_that_is_not_deterministic_is_reported(void)
{
    const twill_explore_options *const twice =
        TWILL_EXPLORE_OPTIONS(.seeds = 20, .check_determinism = 1, .faults = TWILL_FAULT_ALL);
    CHECK_OK(twill_explore(sleep_by_seed, NULL, twice));
    start_logging();
    CHECK_EQ(twill_explore(sleep_by_earlier_runs, &(int){0}, twice), -ENOTRECOVERABLE);
    CHECK_CONTAINS(logged, "not deterministic: here a second run parts from the first");
    CHECK_CONTAINS(logged, "seed 0 does not run the same way twice");
    start_logging();
    CHECK_EQ(twill_explore(fail_the_second_time, &(int){0}, twice), -ENOTRECOVERABLE);
    CHECK_CONTAINS(logged, "a second run of seed 0 ended with 1");
}

static int fail_now_and_then(void *runs)
{
    ++*(int *)runs;
    return twill_random() % 50 == 0 ? -EIO : 0;
}

static void processes_find_the_seed_that_one_would(void)
{
    uint64_t alone = 0, together = 0;
    int runs = 0;
    start_logging();
    CHECK_EQ(twill_explore(fail_now_and_then, &runs,
                           TWILL_EXPLORE_OPTIONS(.first_seed = 7, .failed_seed = &alone)),
             -EIO);
    runs = 0;
    CHECK_EQ(twill_explore(
                 fail_now_and_then, &runs,
                 TWILL_EXPLORE_OPTIONS(.first_seed = 7, .failed_seed = &together, .processes = 3)),
             -EIO);
    CHECK(together == alone && alone > 7 && runs == 1);
    CHECK_OK(twill_explore(
        fail_now_and_then, &runs,
        TWILL_EXPLORE_OPTIONS(.first_seed = 7, .seeds = alone - 7, .processes = TWILL_ALL_CORES)));
    CHECK_EQ(twill_explore(fail_the_second_time, &(int){0}, TWILL_EXPLORE_OPTIONS(.processes = 1)),
             -ENOTRECOVERABLE);
}

static void no_seed_draws_more_faults_than_there_is_room_for(void)
{
    struct planned_fault plan[2 * MAX_FAULTS];
    for (uint64_t seed = 0; seed < 2000; seed++)
        CHECK_LE(fault_plan_draw(plan, seed, TWILL_EXPLORE_OPTIONS(.faults = TWILL_FAULT_ALL)),
                 MAX_FAULTS);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_hang_beside_heartbeats_is_named_plainly),
        TEST(a_program_that_is_not_deterministic_is_reported),
        TEST(processes_find_the_seed_that_one_would),
        TEST(no_seed_draws_more_faults_than_there_is_room_for),
    };
    return RUN_TESTS(tests);
}
