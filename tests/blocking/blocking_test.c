#include <fcntl.h>
#include <semaphore.h>

#include "blocking/helpers.h"
#include "support/fibers.h"

static unsigned own_helpers(void)
{
    return helpers_count(this_worker()->scheduler);
}

/* Jobs block at it until it is opened. */
struct gate {
    sem_t passes;
    atomic_uint arrived;
};

static int pass_gate(void *arg)
{
    struct gate *const gate = arg;
    gate->arrived++;
    while (sem_wait(&gate->passes) != 0) {
    }
    return 42;
}

static int block_at_gate(void *gate)
{
    return twill_blocking(pass_gate, gate);
}

static int swap_errno(void *unused)
{
    (void)unused;
    CHECK(!twill_runtime_self());
    CHECK_EQ(errno, EDOM);
    errno = ERANGE;
    return -5;
}

static void the_result_and_errno_are_carried(void)
{
    errno = EDOM;
    CHECK_EQ(twill_blocking(swap_errno, NULL), -5);
    CHECK_EQ(errno, ERANGE);
    CHECK_EQ(twill_blocking(NULL, NULL), -EINVAL);
}

static int do_nothing(void *unused)
{
    (void)unused;
    return 0;
}

static void one_job_after_another_takes_one_helper(void)
{
    CHECK_EQ(own_helpers(), 0);
    for (size_t round = test_scaled(5000); round > 0; round--)
        CHECK_OK(twill_blocking(do_nothing, NULL));
    CHECK_EQ(own_helpers(), 1);
}

static void a_job_that_does_not_return_outlasts_cancellation_and_drain(void)
{
    struct gate gate = {.arrived = 0};
    CHECK_OK(sem_init(&gate.passes, 0, 0));
    twill_runtime *const rt = must_start_runtime(1);
    twill_fiber *const caller = must_spawn_on(rt, block_at_gate, &gate);
    SPIN_UNTIL(gate.arrived == 1);
    CHECK_OK(twill_call(rt, do_nothing, NULL));
    twill_cancel(caller);
    twill_interrupt(caller);
    CHECK_EQ(twill_runtime_drain(rt, twill_after(5 * TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(load_relaxed(&caller->wait_kind), WAIT_BLOCKING);
    CHECK(load_relaxed(&caller->wait_object) == (const void *)pass_gate);
    CHECK_OK(sem_post(&gate.passes));
    CHECK_EQ(must_join(caller), 42);
    CHECK_OK(twill_runtime_free(rt));
}

static void must_not_run(struct job *job)
{
    FAIL("job %p ran after it was withdrawn", (void *)job);
}

static void helpers_are_capped_and_retire_when_idle(void)
{
    SKIP_IF(test_under_valgrind(), "Valgrind allows fewer threads");
    static twill_fiber *callers[MAX_HELPERS + 20];
    struct gate gate = {.arrived = 0};
    CHECK_OK(sem_init(&gate.passes, 0, 0));
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        callers[i] = must_spawn(block_at_gate, &gate);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        YIELD_UNTIL(verdict_is_open(&callers[i]->verdict));
    YIELD_UNTIL(gate.arrived == MAX_HELPERS);
    CHECK_EQ(own_helpers(), MAX_HELPERS);
    struct job queued = {.run = must_not_run, .lane = LANE_USER};
    CHECK_EQ(helpers_run(&queued, WAIT_UNTIL_SIGNALLED, twill_after(TWILL_MS)), -ETIMEDOUT);

    for (size_t i = 0; i < COUNT_OF(callers); i++)
        CHECK_OK(sem_post(&gate.passes));
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        CHECK_EQ(must_join(callers[i]), 42);
    while (own_helpers() > 0)
        CHECK_OK(twill_sleep(50 * TWILL_MS));
    CHECK_OK(twill_blocking(do_nothing, NULL));
}

struct gated_job {
    struct job job;
    struct gate gate;
    atomic_bool is_discarded;
};

static void run_gated(struct job *job)
{
    (void)pass_gate(&container_of(job, struct gated_job, job)->gate);
}

static void discard_gated(struct job *job)
{
    container_of(job, struct gated_job, job)->is_discarded = true;
}

static int run_until_interrupted(void *gated)
{
    return helpers_run(gated, WAIT_UNTIL_SIGNALLED, TWILL_FOREVER);
}

static void an_abandoned_job_is_discarded_once_it_ends_though_its_runtime_is_gone(void)
{
    static struct gated_job gated = {.job = {.run = run_gated, .discard = discard_gated}};
    CHECK_OK(sem_init(&gated.gate.passes, 0, 0));
    twill_runtime *const rt = must_start_runtime(1);
    twill_fiber *const caller = must_spawn_on(rt, run_until_interrupted, &gated.job);
    SPIN_UNTIL(gated.gate.arrived == 1);
    twill_interrupt(caller);
    CHECK_EQ(must_join(caller), -EINTR);
    CHECK_OK(twill_runtime_free(rt));
    CHECK(!gated.is_discarded);
    CHECK_OK(sem_post(&gated.gate.passes));
    SPIN_UNTIL(gated.is_discarded);
}

static struct gate lane_gate;

static void wait_in_lane(struct job *job)
{
    (void)job;
    (void)pass_gate(&lane_gate);
}

static int occupy_lane(void *lane)
{
    struct job job = {.run = wait_in_lane, .lane = *(const enum job_lane *)lane};
    return helpers_run(&job, WAIT_GUARDED, TWILL_FOREVER);
}

static void return_at_once(struct job *job)
{
    (void)job;
}

static int use_other_lanes(void *arg)
{
    const enum job_lane full = *(const enum job_lane *)arg;
    twill_io *io = NULL;
    if (full != LANE_FILE) {
        CHECK_OK(twill_open(&io, "/proc/self/exe", O_RDONLY, 0, TWILL_FOREVER));
        CHECK_OK(twill_close(io));
    }
    if (full != LANE_LOOKUP) {
        CHECK_OK(twill_listen(&io, "localhost:0"));
        CHECK_OK(twill_close(io));
    }
    return full == LANE_USER ? 0 : twill_blocking(do_nothing, NULL);
}

static void a_full_lane_holds_up_no_other(void)
{
    SKIP_IF(test_under_valgrind(), "Valgrind allows fewer threads");
    static twill_fiber *callers[MAX_HELPERS + 1];
    for (enum job_lane full = 0; full < LANE_COUNT; full++) {
        twill_runtime *const rt = must_start_runtime(1);
        lane_gate.arrived = 0;
        CHECK_OK(sem_init(&lane_gate.passes, 0, 0));
        for (size_t i = 0; i < COUNT_OF(callers); i++)
            callers[i] = must_spawn_on(rt, occupy_lane, &full);
        SPIN_UNTIL(lane_gate.arrived == MAX_HELPERS + (full == LANE_LIBC));
        CHECK_OK(twill_call(rt, use_other_lanes, &full));
        for (size_t i = 0; i < COUNT_OF(callers); i++)
            CHECK_OK(sem_post(&lane_gate.passes));
        for (size_t i = 0; i < COUNT_OF(callers); i++)
            CHECK_OK(must_join(callers[i]));
        CHECK_OK(twill_runtime_free(rt));
    }
}

static void a_deadline_does_not_withdraw_a_job_that_has_a_helper_coming(void)
{
    struct job job = {.run = return_at_once};
    CHECK_OK(helpers_run(&job, WAIT_UNTIL_SIGNALLED, twill_now()));
}

static void note_runtime(struct job *job)
{
    job->wait_object = twill_runtime_self();
}

static void with_no_thread_to_be_had_only_a_file_call_runs_on_the_worker(void)
{
    SKIP_IF(test_is_slowed(), "the tool starts threads in its own way");
    pthread_attr_t usual;
    pthread_attr_t impossible;
    CHECK_OK(pthread_getattr_default_np(&usual));
    CHECK_OK(pthread_attr_init(&impossible));
    CHECK_OK(pthread_attr_setstacksize(&impossible, (size_t)1 << 60));
    CHECK_OK(pthread_setattr_default_np(&impossible));
    CHECK_EQ(twill_blocking(do_nothing, NULL), -EAGAIN);
    struct job job = {.run = note_runtime, .lane = LANE_SYNC};
    CHECK_OK(helpers_run(&job, WAIT_UNTIL_SIGNALLED, TWILL_FOREVER));
    CHECK(job.wait_object == twill_runtime_self());
    CHECK_OK(pthread_setattr_default_np(&usual));
    CHECK_OK(pthread_attr_destroy(&impossible));
    CHECK_OK(pthread_attr_destroy(&usual));
}

static pthread_key_t farewell;

static void note_end(void *flag)
{
    *(atomic_bool *)flag = true;
}

static int mark_thread(void *flag)
{
    return pthread_setspecific(farewell, flag);
}

static int mark_helper(void *flag)
{
    CHECK_OK(pthread_key_create(&farewell, note_end));
    return twill_blocking(mark_thread, flag);
}

static void helpers_end_with_their_runtime(void)
{
    static atomic_bool has_ended;
    CHECK_OK(twill_run(mark_helper, &has_ended, TWILL_OPTIONS(.workers = 1)));
    CHECK(has_ended);
}

struct policy_job {
    struct job job;
    int policy;
};

static void note_policy(struct job *job)
{
    container_of(job, struct policy_job, job)->policy = sched_getscheduler(0);
}

static int change_policy_between_jobs(void *unused)
{
    (void)unused;
    static const int policies[] = {SCHED_BATCH, SCHED_OTHER};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        CHECK_OK(sched_setscheduler(0, policies[i], &(struct sched_param){0}));
        struct policy_job job = {.job = {.run = note_policy, .discard = must_not_run}};
        CHECK_OK(helpers_run(&job.job, WAIT_UNTIL_SIGNALLED, twill_after(3600 * TWILL_SEC)));
        CHECK_EQ(job.policy, policies[i]);
    }
    return 0;
}

static void a_plain_threads_job_runs_as_that_thread_does_at_the_time(void)
{
    struct test_thread thread;
    must_start_thread(&thread, change_policy_between_jobs, NULL);
    CHECK_OK(must_join_thread(&thread));
}

static atomic_int lane_discards;

static void count_discard(struct job *job)
{
    (void)job;
    lane_discards++;
}

static void plain_threads_can_abandon_only_so_many_jobs(void)
{
    SKIP_IF(test_under_valgrind(), "Valgrind allows fewer threads");
    struct job job = {.run = wait_in_lane, .discard = count_discard};
    CHECK_OK(sem_init(&lane_gate.passes, 0, 0));
    for (unsigned i = 0; i < MAX_HELPERS; i++)
        CHECK_EQ(helpers_run(&job, WAIT_UNTIL_SIGNALLED, twill_now()), -ETIMEDOUT);
    CHECK_EQ(lane_discards, 0);
    CHECK_EQ(helpers_run(&job, WAIT_UNTIL_SIGNALLED, twill_now()), -EAGAIN);
    for (unsigned i = 0; i < MAX_HELPERS; i++)
        CHECK_OK(sem_post(&lane_gate.passes));
    SPIN_UNTIL(lane_discards == MAX_HELPERS + 1);
    job.run = return_at_once;
    SPIN_UNTIL(helpers_run(&job, WAIT_UNTIL_SIGNALLED, twill_after(3600 * TWILL_SEC)) == 0);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(one_job_after_another_takes_one_helper, 2),
        FIBER_TEST(the_result_and_errno_are_carried, 2),
        TEST(the_result_and_errno_are_carried),
        TEST(a_job_that_does_not_return_outlasts_cancellation_and_drain),
        TEST(an_abandoned_job_is_discarded_once_it_ends_though_its_runtime_is_gone),
        FIBER_TEST(helpers_are_capped_and_retire_when_idle, 2),
        TEST(a_full_lane_holds_up_no_other),
        FIBER_TEST(a_deadline_does_not_withdraw_a_job_that_has_a_helper_coming, 1),
        FIBER_TEST(with_no_thread_to_be_had_only_a_file_call_runs_on_the_worker, 1),
        TEST(helpers_end_with_their_runtime),
        TEST(a_plain_threads_job_runs_as_that_thread_does_at_the_time),
        TEST(plain_threads_can_abandon_only_so_many_jobs),
    };
    return RUN_TESTS(tests);
}
