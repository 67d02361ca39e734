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

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(one_job_after_another_takes_one_helper, 2),
        FIBER_TEST(the_result_and_errno_are_carried, 2),
        TEST(the_result_and_errno_are_carried),
        TEST(a_job_that_does_not_return_outlasts_cancellation_and_drain),
        TEST(an_abandoned_job_is_discarded_once_it_ends_though_its_runtime_is_gone),
        FIBER_TEST(helpers_are_capped_and_retire_when_idle, 2),
    };
    return RUN_TESTS(tests);
}
