/* A shutdown that takes long says which fibers it waits for. */
#include <semaphore.h>

#include "inspect/dumped.h"
#include "runtime/runtime.h"

#define APART __attribute__((noinline))
#define NAMED(text) TWILL_FIBER_OPTIONS(.name = (text))
#define BRIEFLY (100 * TWILL_MS)

static sem_t reported;
static atomic_uint stuck;

static void keep_and_release(const char *text, void *unused)
{
    keep_report(text, unused);
    CHECK_OK(sem_post(&reported));
}

static void start_watching(void)
{
    start_logging();
    twill_set_log_hook(keep_and_release, NULL);
    CHECK_OK(sem_init(&reported, 0, 0));
    stuck = 0;
}

/* Stays for longer than the patience after the report, so that a second one would show. */
static APART int block_until_reported(void *unused)
{
    stuck++;
    CHECK_OK(sem_wait(&reported));
    CHECK_OK(nanosleep(&(struct timespec){.tv_nsec = 2 * BRIEFLY}, NULL));
    return unused != NULL;
}

static int block_once_cancelled(void *unused)
{
    CHECK_EQ(twill_sleep(TWILL_FOREVER), -ECANCELED);
    return block_until_reported(unused);
}

static int run_job(void *unused)
{
    return twill_blocking(block_until_reported, unused);
}

static int leave_a_culprit(void *unused)
{
    CHECK_OK(twill_spawn_with(NULL, block_once_cancelled, unused, NAMED("culprit")));
    YIELD_UNTIL(stats_of(twill_runtime_self()).fibers_waiting == 1);
    return 0;
}

static void a_fiber_that_blocks_the_only_worker_is_named_after_five_seconds(void)
{
    start_watching();
    const int64_t threads = test_threads();
    const twill_time start = twill_now();
    CHECK_OK(twill_run(leave_a_culprit, NULL, TWILL_OPTIONS(.workers = 1)));
    CHECK_GE(twill_now() - start, 5 * TWILL_SEC);
    CHECK_EQ(reports, 1);
    CHECK_CONTAINS(logged, "a shutdown has waited ");
    CHECK_CONTAINS(logged, " s for fibers 1 (running 1, waiting 0, ready 0), queued posts 0\n");
    CHECK_CONTAINS(logged, "\"culprit\" (cancelled) is running on worker 0\n");
    check_running_frame(logged, "    block_until_reported at shutdown_test.c:");
    SPIN_UNTIL(test_is_slowed() || test_threads() <= threads);
}

static void free_with_a_stuck_job(twill_fiber *to_cancel)
{
    start_watching();
    twill_runtime *const runtime = must_start_runtime(1);
    runtime->shutdown.patience = BRIEFLY;
    CHECK_OK(twill_post(runtime, run_job, NULL, TWILL_FOREVER));
    YIELD_UNTIL(stuck == 1 && stats_of(runtime).fibers_waiting == 1);
    twill_cancel(to_cancel);
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_EQ(reports, 1);
    CHECK_CONTAINS(logged, "(cancelled) waits for blocking job ");
    check_frame(logged, "blocking job block_until_reported, for ");
}

static void a_job_is_named_by_its_function(void)
{
    free_with_a_stuck_job(NULL);
}

static void a_cancelled_fiber_that_frees_a_runtime_gets_the_report_too(void)
{
    free_with_a_stuck_job(this_worker()->current);
}

static void destroy_slowly(void *unused)
{
    (void)unused;
    (void)block_until_reported(NULL);
}

static int leave_a_value(void *value)
{
    twill_key key;
    twill_runtime_self()->shutdown.patience = BRIEFLY;
    CHECK_OK(twill_key_new(&key, destroy_slowly));
    return twill_key_set(key, value);
}

static void the_main_fibers_destructor_may_be_the_culprit(void)
{
    start_watching();
    CHECK_OK(twill_run(leave_a_value, &(int){0}, TWILL_OPTIONS(.workers = 1)));
    CHECK_EQ(reports, 1);
    CHECK_CONTAINS(logged, "fiber 1 (cancelled) is running on worker 0\n");
}

static twill_waitgroup job_is_over;

/* Each depth is another stack. */
static APART int wait_at_depth(void *depth) /* NOLINT(misc-no-recursion) */
{
    const volatile int result = depth ? wait_at_depth((void *)((uintptr_t)depth - 1))
                                      : twill_waitgroup_wait(&job_is_over, TWILL_FOREVER);
    return result;
}

static int run_job_for_others(void *unused)
{
    CHECK_OK(run_job(unused));
    twill_waitgroup_done(&job_is_over);
    return 0;
}

static int leave_a_crowd(void *unused)
{
    enum { CROWD = 200 };
    char name[4096] = "";
    memset(name, '\x1b', sizeof name - 1);
    twill_runtime_self()->shutdown.patience = BRIEFLY;
    twill_waitgroup_add(&job_is_over, 1);
    for (uintptr_t i = 0; i < CROWD; i++)
        CHECK_OK(twill_spawn_with(NULL, wait_at_depth, (void *)(i % 50), NAMED(name)));
    CHECK_OK(twill_spawn(NULL, run_job_for_others, unused));
    YIELD_UNTIL(stats_of(twill_runtime_self()).fibers_waiting == CROWD + 1);
    return 0;
}

static void a_crowd_is_cut_short_and_hides_no_job(void)
{
    start_watching();
    CHECK_OK(twill_run(leave_a_crowd, NULL, TWILL_OPTIONS(.workers = 1)));
    CHECK_EQ(reports, 1);
    CHECK_LE(strlen(logged), 24 * 1024);
    CHECK_CONTAINS(logged, "waits for blocking job ");
    check_frame(logged, " more with other stacks\n");
}

static const twill_runtime *ending;

static void note_thread(unsigned worker, void *has_thread)
{
    (void)worker;
    *(bool *)has_thread = ending->shutdown.has_thread;
}

static int do_nothing(void *unused)
{
    return unused != NULL;
}

static int end_alone(void *unused)
{
    ending = twill_runtime_self();
    return must_join(must_spawn(do_nothing, unused));
}

static void a_shutdown_with_no_fiber_left_starts_no_thread(void)
{
    bool has_thread = true;
    twill_options options = *TWILL_OPTIONS(.workers = 1, .hook_arg = &has_thread);
    options.on_worker_stop = note_thread;
    CHECK_OK(twill_run(end_alone, NULL, &options));
    CHECK(!has_thread);
}

static int leave_a_sleeper(void *unused)
{
    return twill_spawn(NULL, sleep_for_ever, unused);
}

static void a_prompt_shutdown_says_nothing(void)
{
    start_watching();
    CHECK_OK(twill_run(leave_a_sleeper, NULL, TWILL_OPTIONS(.workers = 1)));
    twill_runtime *const runtime = must_start_runtime(1);
    CHECK_OK(twill_post(runtime, sleep_for_ever, NULL, TWILL_FOREVER));
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_EQ(reports, 0);
}

static int sleep_through_the_shutdown(void *unused)
{
    twill_shield();
    CHECK_OK(twill_sleep(60 * TWILL_SEC));
    CHECK(!twill_runtime_self()->shutdown.has_thread);
    return unused != NULL;
}

static int leave_a_shielded_sleeper(void *unused)
{
    return twill_spawn(NULL, sleep_through_the_shutdown, unused);
}

static void a_simulation_is_not_watched(void)
{
    start_watching();
    CHECK_OK(twill_simulate(leave_a_shielded_sleeper, NULL, 0));
    CHECK_EQ(reports, 0);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_fiber_that_blocks_the_only_worker_is_named_after_five_seconds),
        TEST(a_job_is_named_by_its_function),
        FIBER_TEST(a_cancelled_fiber_that_frees_a_runtime_gets_the_report_too, 1),
        TEST(the_main_fibers_destructor_may_be_the_culprit),
        TEST(a_crowd_is_cut_short_and_hides_no_job),
        TEST(a_shutdown_with_no_fiber_left_starts_no_thread),
        TEST(a_prompt_shutdown_says_nothing),
        TEST(a_simulation_is_not_watched),
    };
    return RUN_TESTS(tests);
}
