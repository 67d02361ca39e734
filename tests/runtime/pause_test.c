/* Pausing and resuming a runtime. */
#include "support/bodies.h"

static int count_until_cancelled(void *counter)
{
    for (unsigned i = 0;; i++) {
        (void)count_one(counter);
        if ((i % 64 ? twill_yield() : twill_sleep(20 * TWILL_US)) != 0)
            return 0;
    }
}

static void no_fiber_runs_during_a_pause_and_work_is_still_accepted(void)
{
    atomic_int steps = 0;
    atomic_int posts = 0;
    twill_runtime *rt = must_start_runtime(3);
    for (int i = 0; i < 8; i++)
        twill_detach(must_spawn_on(rt, count_until_cancelled, &steps));
    for (int round = 0; round < 40; round++) {
        CHECK_OK(twill_runtime_pause(rt, TWILL_FOREVER));
        const int frozen = steps;
        CHECK_OK(twill_runtime_pause(rt, TWILL_NOWAIT)); /* pauses do not nest */
        CHECK_OK(twill_post(rt, count_one, &posts, TWILL_NOWAIT));
        CHECK_OK(twill_runtime_resize(rt, 2 + (unsigned)round % 3));
        CHECK_OK(twill_sleep(500 * TWILL_US));
        CHECK_EQ(steps, frozen);
        CHECK_EQ(posts, round);
        CHECK_OK(twill_runtime_resume(rt));
        SPIN_UNTIL(steps > frozen && posts > round);
    }
    CHECK_OK(twill_runtime_resume(rt));
    CHECK_OK(twill_runtime_free(rt));
}

static void a_pause_straight_after_a_resume_holds(void)
{
    struct test_rng rng = test_rng_new(0);
    atomic_int steps = 0;
    twill_runtime *rt = must_start_runtime(1);
    twill_detach(must_spawn_on(rt, count_until_cancelled, &steps));
    for (size_t i = test_scaled(3000); i > 0; i--) {
        CHECK_OK(twill_runtime_pause(rt, TWILL_FOREVER));
        const int frozen = steps;
        CHECK_OK(twill_sleep(30 * TWILL_US));
        CHECK_EQ(steps, frozen);
        CHECK_OK(twill_runtime_resume(rt));
        compute_for(test_rng_below(&rng, 40 * TWILL_US));
    }
    CHECK_OK(twill_runtime_free(rt));
}

struct hog {
    atomic_bool running;
    atomic_bool stop;
};

static int hog_a_worker(void *arg)
{
    struct hog *hog = arg;
    hog->running = true;
    SPIN_UNTIL(hog->stop);
    return 0;
}

static int pause_runtime(void *rt)
{
    return twill_runtime_pause(rt, TWILL_FOREVER);
}

static void a_pause_that_fails_leaves_the_runtime_running(void)
{
    struct hog hog = {0};
    twill_runtime *rt = must_start_runtime(2);
    twill_detach(must_spawn_on(rt, hog_a_worker, &hog));
    SPIN_UNTIL(hog.running);

    CHECK_EQ(twill_runtime_pause(rt, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_call(rt, do_nothing, NULL));

    twill_fiber *pauser = spawn_until_blocked(pause_runtime, rt);
    twill_interrupt(pauser);
    CHECK_EQ(must_join(pauser), -EINTR);
    CHECK_OK(twill_call(rt, do_nothing, NULL));

    pauser = spawn_until_blocked(pause_runtime, rt);
    CHECK_OK(twill_runtime_resume(rt));
    CHECK_EQ(must_join(pauser), -ECANCELED);
    CHECK_OK(twill_call(rt, do_nothing, NULL));

    pauser = spawn_until_blocked(pause_runtime, rt);
    hog.stop = true;
    CHECK_OK(must_join(pauser));
    CHECK_OK(twill_runtime_free(rt));
}

static void free_resumes_a_paused_runtime_and_runs_what_it_accepted(void)
{
    atomic_int ran = 0;
    twill_runtime *rt = must_start_runtime(2);
    CHECK_OK(twill_runtime_pause(rt, TWILL_FOREVER));
    CHECK_OK(twill_post(rt, count_once_cancelled, &ran, TWILL_FOREVER));
    twill_detach(must_spawn_on(rt, count_once_cancelled, &ran));
    CHECK_EQ(twill_runtime_drain(rt, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(ran, 2);
}

int main(void)
{
    const struct test tests[] = {
        TEST(no_fiber_runs_during_a_pause_and_work_is_still_accepted),
        FIBER_TEST(no_fiber_runs_during_a_pause_and_work_is_still_accepted, 1),
        TEST(a_pause_straight_after_a_resume_holds),
        FIBER_TEST(a_pause_that_fails_leaves_the_runtime_running, 1),
        TEST(free_resumes_a_paused_runtime_and_runs_what_it_accepted),
    };
    return RUN_TESTS(tests);
}
