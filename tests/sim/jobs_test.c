/* twill_blocking in a simulation. */
#include "cluster.h"

static twill_key key;

static int use_what_is_lent(void *host)
{
    volatile char deep[4 << 20];
    deep[0] = 7;
    CHECK_EQ(errno, EDOM);
    CHECK(twill_host_self() == host && twill_key_get(key) == host);
    CHECK_OK(twill_key_set(key, &key));
    errno = ERANGE;
    return deep[0];
}

static void a_job_has_a_large_stack_and_the_callers_errno_and_keys(void)
{
    CHECK_OK(twill_key_set(key, twill_host_self()));
    errno = EDOM;
    CHECK_EQ(twill_blocking(use_what_is_lent, twill_host_self()), 7);
    CHECK_EQ(errno, ERANGE);
    CHECK(twill_key_get(key) == &key);
}

static int take_a_permit(void *sem)
{
    return twill_sem_acquire(sem, 1, TWILL_FOREVER);
}

static int take_it_shielded(void *sem)
{
    twill_shield();
    const int result = take_a_permit(sem);
    twill_unshield();
    return result || !twill_cancelled();
}

static void give_a_permit(void *sem)
{
    CHECK(!twill_key_get(key));
    CHECK_OK(twill_sleep(TWILL_MS));
    twill_sem_release(sem, 1);
}

static int run_plainly(void *sem)
{
    return twill_blocking(take_a_permit, sem);
}

static int run_with_a_hook(void *sem)
{
    CHECK_OK(twill_key_set(key, sem));
    return twill_blocking_with(take_it_shielded, sem,
                               TWILL_BLOCKING_OPTIONS(.on_cancel = give_a_permit));
}

static void cancellation_and_deadlines_reach_the_job_and_the_hook(void)
{
    twill_sem sem = {0};
    twill_fiber *fiber = must_spawn(run_plainly, &sem);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), -ECANCELED);
    fiber = must_spawn(run_with_a_hook, &sem);
    settle();
    twill_cancel(fiber);
    CHECK_OK(must_join(fiber));
    twill_deadline stretch;
    twill_deadline_begin(&stretch, twill_after(TWILL_SEC));
    CHECK_EQ(twill_deadline_end(&stretch, run_plainly(&sem)), -ETIMEDOUT);
}

static int fail_if_called(void *unused)
{
    (void)unused;
    FAIL("the job was started");
}

static int run_by(twill_time start_by, twill_sem *limit)
{
    return twill_blocking_with(fail_if_called, NULL,
                               TWILL_BLOCKING_OPTIONS(.start_by = start_by, .limit = limit));
}

static void a_job_waits_for_a_permit_and_a_helper(void)
{
    twill_sem sem = {0};
    CHECK_EQ(run_by(twill_after(TWILL_SEC), &sem), -ETIMEDOUT);
    twill_interrupt_self();
    CHECK_EQ(run_by(TWILL_FOREVER, NULL), -EINTR);
    twill_fiber *fibers[513];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(run_plainly, &sem);
    CHECK_OK(twill_sleep(TWILL_SEC));
    CHECK_EQ(run_by(twill_after(TWILL_SEC), NULL), -ETIMEDOUT);
    twill_sem_release(&sem, COUNT_OF(fibers));
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(must_join(fibers[i]));
}

static int count_turns(void *turns)
{
    for (int i = 0; i < 3 && twill_sleep(TWILL_MS / 2) == 0; i++)
        ++*(int *)turns;
    return 0;
}

static int run_jobs_for_ever(void *turns)
{
    CHECK_OK(twill_key_set(key, turns));
    while (twill_blocking(count_turns, turns) == 0) {
        twill_sem sem = {0};
        twill_fiber *const fiber = must_spawn(run_with_a_hook, &sem);
        (void)twill_yield();
        twill_cancel(fiber);
        (void)must_join(fiber);
    }
    return 0;
}

static void a_crash_stops_its_hosts_jobs(void)
{
    int turns = 0;
    twill_host *const host = start_host("worker", NULL, run_jobs_for_ever, &turns);
    for (int round = 0; round < 20; round++) {
        CHECK_OK(twill_sleep((int64_t)(twill_random() % (5 * TWILL_MS))));
        CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
        const int before = turns;
        settle();
        CHECK(before > 0 && turns == before);
        CHECK_OK(twill_host_restart(host));
    }
}

static int deadlock_in_a_job(void *unused)
{
    (void)unused;
    return run_with_a_hook(&(twill_sem){0});
}

static void a_job_that_never_ends_is_a_deadlock(void)
{
    CHECK_EQ(twill_simulate(deadlock_in_a_job, NULL, 0), -EDEADLK);
}

int main(void)
{
    const struct test tests[] = {
        SIMULATED_TEST(a_job_has_a_large_stack_and_the_callers_errno_and_keys, 10),
        SIMULATED_TEST(cancellation_and_deadlines_reach_the_job_and_the_hook, 50),
        SIMULATED_TEST(a_job_waits_for_a_permit_and_a_helper, 1),
        SIMULATED_TEST(a_crash_stops_its_hosts_jobs, 30),
        TEST(a_job_that_never_ends_is_a_deadlock),
    };
    CHECK_OK(twill_key_new(&key, NULL));
    return RUN_TESTS(tests);
}
