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
    uint64_t alone = 0;
    uint64_t together = 0;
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

/* A counter that is acknowledged once written. It is synced first only if `syncs`. */
struct counter {
    bool syncs;
    bool aborts;
    uint64_t acknowledged;
    bool has_lost;
};

static int open_counter(twill_io **file, uint64_t *value)
{
    int error = twill_open(file, "counter", O_RDWR | O_CREAT, 0600, TWILL_FOREVER);
    if (error || (error = twill_sync_directory(".", TWILL_FOREVER)))
        return error;
    const ssize_t count = twill_pread(*file, value, sizeof *value, 0, TWILL_FOREVER);
    return count < 0 ? (int)count : 0;
}

static int count_up(void *arg)
{
    struct counter *const counter = arg;
    twill_io *file = NULL;
    uint64_t value = 0;
    int error = open_counter(&file, &value);
    if (!error && value < counter->acknowledged) {
        twill_simulation_note("found %d\nof %d", (int)value, (int)counter->acknowledged);
        counter->has_lost = true;
        if (counter->aborts)
            abort();
    }
    while (!error && !counter->has_lost) {
        value++;
        if (twill_pwrite(file, &value, sizeof value, 0, TWILL_FOREVER) == sizeof value &&
            (!counter->syncs || twill_fsync(file, TWILL_FOREVER) == 0))
            counter->acknowledged = value;
        error = twill_sleep(20 * TWILL_MS);
    }
    twill_close(file);
    return error;
}

static int run_counter(void *model)
{
    struct counter counter = *(const struct counter *)model;
    twill_host *host;
    CHECK_OK(twill_host_start(&host, "db", count_up, &counter, NULL));
    twill_sleep(TWILL_SEC);
    twill_simulation_end_faults();
    CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
    return counter.has_lost;
}

static twill_explore_options with_faults(int processes)
{
    return *TWILL_EXPLORE_OPTIONS(.seeds = 60, .fault_time = TWILL_SEC, .processes = processes,
                                  .faults = TWILL_FAULT_ALL & ~TWILL_FAULT_DISK);
}

static void a_missing_sync_is_found_cut_down_and_replayed(void)
{
    const twill_explore_options options = with_faults(0);
    CHECK_OK(twill_explore(run_counter, &(struct counter){.syncs = true}, &options));
    start_logging();
    CHECK_EQ(twill_explore(run_counter, &(struct counter){.syncs = false}, &options), 1);
    CHECK_CONTAINS(logged, "still fails with 1 of its");
    CHECK_EQ(count_of(logged, "db: the machine crashes"), 1);
    CHECK_CONTAINS(logged, "db: restarts");

    char seed[32];
    char faults[64];
    char finding[64];
    CHECK_EQ(
        sscanf(strstr(logged, "TWILL_SEED="), "TWILL_SEED=%31s TWILL_FAULTS=%63s", seed, faults),
        2);
    CHECK_EQ(sscanf(strstr(logged, "db: found"), "%63[^\n]", finding), 1);
    CHECK_CONTAINS(finding, " of ");
    CHECK_OK(setenv("TWILL_SEED", seed, 1) || setenv("TWILL_FAULTS", faults, 1));
    start_logging();
    CHECK_EQ(twill_explore(run_counter, &(struct counter){.syncs = false}, &options), 1);
    CHECK_CONTAINS(logged, finding);
    CHECK_EQ(count_of(logged, "db: the machine crashes"), 1);
    CHECK_OK(setenv("TWILL_FAULTS", "all", 1));
    CHECK_EQ(twill_explore(run_counter, NULL, &options), -EINVAL);
    CHECK_OK(unsetenv("TWILL_SEED") || unsetenv("TWILL_FAULTS"));
}

static void explore_until_abort(void)
{
    const twill_explore_options options = with_faults(2);
    twill_set_log_hook(NULL, NULL);
    twill_explore(run_counter, &(struct counter){.aborts = true}, &options);
}

static void a_run_that_aborts_is_cut_down_too(void)
{
    struct test_child child;
    test_fork(&child, explore_until_abort);
    CHECK_EQ(child.signal, SIGABRT);
    CHECK_CONTAINS(child.err, "still fails with 1 of its");
    CHECK_CONTAINS(child.err, "db: found");
    CHECK_CONTAINS(child.err, "crashed; replay it");
}

/* How many runs met each symptom. */
enum symptom { RESTART, SILENCE, DELAY, DISK_ERROR, CLOCK_JUMP, SYMPTOMS };

struct watch {
    unsigned runs[SYMPTOMS];
    bool seen[SYMPTOMS];
    unsigned starts;
    twill_time last_heard;
};

static int send_ticks(void *arg)
{
    struct watch *const watch = arg;
    twill_io *socket;
    twill_io *file = NULL;
    const int64_t offset = twill_wall_time() - twill_now();
    watch->seen[RESTART] |= watch->starts++ > 0;
    CHECK_OK(twill_bind(&socket, ":0", NULL));
    for (;; twill_sleep(5 * TWILL_MS)) {
        const twill_time now = twill_now();
        twill_send_to(socket, &now, sizeof now, "hearer:9", TWILL_FOREVER);
        watch->seen[CLOCK_JUMP] |= twill_wall_time() - twill_now() != offset;
        watch->seen[DISK_ERROR] |=
            (!file && twill_open(&file, "ticks", O_WRONLY | O_CREAT, 0600, TWILL_FOREVER) != 0) ||
            twill_write(file, &now, sizeof now, TWILL_FOREVER) < 0 ||
            twill_fsync(file, TWILL_FOREVER) != 0;
    }
    return 0;
}

static int hear_ticks(void *arg)
{
    struct watch *const watch = arg;
    twill_io *socket;
    CHECK_OK(twill_bind(&socket, ":9", NULL));
    for (twill_time sent;;) {
        if (twill_recv_from(socket, &sent, sizeof sent, NULL, twill_after(100 * TWILL_MS)) < 0) {
            watch->seen[SILENCE] = true;
            continue;
        }
        watch->last_heard = twill_now();
        watch->seen[DELAY] |= watch->last_heard - sent > 20 * TWILL_MS;
    }
    return 0;
}

static int watch_symptoms(void *arg)
{
    struct watch *const watch = arg;
    memset(watch->seen, 0, sizeof watch->seen);
    watch->starts = 0;
    CHECK_OK(
        twill_host_start(NULL, "hearer", hear_ticks, watch, TWILL_HOST_OPTIONS(.is_reliable = 1)));
    CHECK_OK(twill_host_start(NULL, "sender", send_ticks, watch, NULL));
    twill_sleep(TWILL_SEC);
    for (size_t i = 0; i < SYMPTOMS; i++)
        watch->runs[i] += watch->seen[i];
    twill_simulation_end_faults();
    twill_sleep(2 * TWILL_SEC);
    CHECK_GE(watch->last_heard, twill_now() - 100 * TWILL_MS);
    return 0;
}

static void each_kind_of_fault_strikes_only_when_asked_and_ends(void)
{
    const struct {
        uint64_t faults;
        enum symptom symptom;
    } kinds[] = {{TWILL_FAULT_CRASH, RESTART},    {TWILL_FAULT_PARTITION, SILENCE},
                 {TWILL_FAULT_NETWORK, DELAY},    {TWILL_FAULT_DISK, DISK_ERROR},
                 {TWILL_FAULT_CLOCK, CLOCK_JUMP}, {0, SYMPTOMS}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct watch watch = {.starts = 0};
        CHECK_OK(twill_explore(watch_symptoms, &watch,
                               TWILL_EXPLORE_OPTIONS(.seeds = 16, .faults = kinds[i].faults,
                                                     .fault_time = TWILL_SEC, .forbid_leaks = 1)));
        for (enum symptom symptom = 0; symptom < SYMPTOMS; symptom++) {
            if (symptom == kinds[i].symptom)
                CHECK_GE(watch.runs[symptom], 1);
            else if (symptom != SILENCE || !kinds[i].faults)
                CHECK_EQ(watch.runs[symptom], 0);
        }
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_hang_beside_heartbeats_is_named_plainly),
        TEST(a_program_that_is_not_deterministic_is_reported),
        TEST(processes_find_the_seed_that_one_would),
        TEST(no_seed_draws_more_faults_than_there_is_room_for),
        TEST(a_missing_sync_is_found_cut_down_and_replayed),
        TEST(a_run_that_aborts_is_cut_down_too),
        TEST(each_kind_of_fault_strikes_only_when_asked_and_ends),
    };
    return RUN_TESTS(tests);
}
