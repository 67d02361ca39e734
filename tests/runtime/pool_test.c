/* The runtime as a work pool and as an executor: call and post. */
#include <unistd.h>

#include "support/bodies.h"
#include "support/crew.h"

static twill_runtime *start_with_queue(unsigned workers, size_t capacity)
{
    twill_runtime *rt = NULL;
    CHECK_OK(twill_runtime_new(&rt, TWILL_OPTIONS(.workers = workers, .queue_capacity = capacity)));
    return rt;
}

static int runs_in(void *rt)
{
    CHECK_OK(twill_sleep(50 * TWILL_US));
    return twill_runtime_self() == rt;
}

static int call_own_runtime(void *rt)
{
    return twill_call(rt, runs_in, rt);
}

static void call_runs_a_fiber_of_that_runtime_from_anywhere(void)
{
    twill_runtime *rt = must_start_runtime(1);
    CHECK_EQ(twill_call(rt, runs_in, rt), true);
    CHECK_EQ(twill_call(rt, call_own_runtime, rt), true);
    CHECK_EQ(twill_call(rt, return_int_at, &(int){-EIO}), -EIO);
    CHECK_OK(twill_runtime_free(rt));
}

/* Only the executor's thread touches these. */
static uintptr_t next_ticket;
static pid_t executor_thread;

static int take_turn(void *ticket)
{
    if (next_ticket == 0)
        executor_thread = gettid();
    CHECK_EQ((uintptr_t)ticket, next_ticket++);
    if (next_ticket % 7 == 0)
        CHECK_OK(twill_yield());
    CHECK_EQ(gettid(), executor_thread);
    return 0;
}

static void one_worker_starts_posts_and_calls_in_order_on_one_thread(void)
{
    const uintptr_t count = test_scaled(20000);
    twill_runtime *rt = start_with_queue(1, 100);
    next_ticket = 0;
    for (uintptr_t ticket = 0; ticket < count; ticket++) {
        if (ticket % 1000 == 999)
            CHECK_OK(twill_call(rt, take_turn, (void *)ticket));
        else
            CHECK_OK(twill_post(rt, take_turn, (void *)ticket, TWILL_FOREVER));
    }
    CHECK_OK(twill_runtime_drain(rt, TWILL_FOREVER));
    CHECK_EQ(next_ticket, count);
    CHECK_OK(twill_runtime_free(rt));
}

struct tally {
    twill_runtime *rt;
    atomic_int ran;
    atomic_int accepted;
    size_t quota;
};

static int post_one(void *arg)
{
    struct tally *tally = arg;
    return twill_post(tally->rt, count_one, &tally->ran, TWILL_FOREVER);
}

static void post_waits_while_the_queue_is_full(void)
{
    struct tally tally = {.rt = start_with_queue(2, 3)};
    CHECK_OK(twill_runtime_pause(tally.rt, TWILL_FOREVER));
    for (int i = 0; i < 3; i++)
        CHECK_OK(twill_post(tally.rt, count_one, &tally.ran, TWILL_NOWAIT));
    CHECK_EQ(twill_post(tally.rt, count_one, &tally.ran, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_post(tally.rt, count_one, &tally.ran, twill_after(TWILL_MS)), -ETIMEDOUT);

    twill_fiber *cancelled = spawn_until_blocked(post_one, &tally);
    twill_fiber *interrupted = spawn_until_blocked(post_one, &tally);
    twill_fiber *patient = spawn_until_blocked(post_one, &tally);
    twill_cancel(cancelled);
    twill_interrupt(interrupted);
    CHECK_EQ(must_join(cancelled), -ECANCELED);
    CHECK_EQ(must_join(interrupted), -EINTR);
    CHECK_BLOCKED(patient);
    CHECK_OK(twill_runtime_resume(tally.rt));
    CHECK_OK(must_join(patient));
    CHECK_OK(twill_runtime_free(tally.rt));
    CHECK_EQ(tally.ran, 4);
}

static int call_a_sleeper(void *rt)
{
    return twill_call(rt, sleep_forever, NULL);
}

static void cancelling_the_caller_cancels_the_call_started_or_not(void)
{
    twill_runtime *rt = must_start_runtime(2);
    twill_fiber *caller = spawn_until_blocked(call_a_sleeper, rt);
    CHECK_OK(twill_sleep(TWILL_MS));
    twill_interrupt(caller);
    CHECK_BLOCKED(caller);
    twill_cancel(caller);
    CHECK_EQ(must_join(caller), -ECANCELED);

    CHECK_OK(twill_runtime_pause(rt, TWILL_FOREVER));
    caller = spawn_until_blocked(call_a_sleeper, rt);
    twill_cancel(caller);
    CHECK_OK(twill_runtime_resume(rt));
    CHECK_EQ(must_join(caller), -ECANCELED);
    CHECK_OK(twill_runtime_free(rt));
}

/* Posts, calls or spawns, and counts the job if it was accepted. */
static int submit(struct tally *tally, struct test_rng *rng, twill_time deadline)
{
    int result = 0;
    if (test_rng_one_in(rng, 8))
        result = twill_call(tally->rt, count_one, &tally->ran);
    else if (test_rng_one_in(rng, 8))
        result = twill_spawn_with(NULL, count_one, &tally->ran,
                                  TWILL_FIBER_OPTIONS(.runtime = tally->rt));
    else
        result = twill_post(tally->rt, count_one, &tally->ran, deadline);
    tally->accepted += result == 0;
    return result;
}

static int submit_until_refused(void *arg)
{
    struct tally *tally = arg;
    struct test_rng rng = test_rng_new((uint64_t)tally->accepted);
    int result = 0;
    while ((result = submit(tally, &rng, TWILL_FOREVER)) == 0)
        continue;
    return result;
}

static void work_that_races_with_drain_runs_or_is_refused(void)
{
    struct test_rng rng = test_rng_new(0);
    for (size_t round = test_scaled(200); round > 0; round--) {
        struct tally tally = {.rt = start_with_queue(1 + round % 3, round % 2 ? 2 : 256)};
        struct test_thread posters[3];
        for (size_t i = 0; i < COUNT_OF(posters); i++)
            must_start_thread(&posters[i], submit_until_refused, &tally);
        CHECK_OK(twill_sleep(test_rng_below(&rng, 300 * TWILL_US)));
        CHECK_OK(twill_runtime_drain(tally.rt, TWILL_FOREVER));
        const int ran_by_drain = tally.ran;
        for (size_t i = 0; i < COUNT_OF(posters); i++)
            CHECK_EQ(must_join_thread(&posters[i]), -ESHUTDOWN);
        CHECK_OK(twill_runtime_free(tally.rt));
        CHECK_EQ(ran_by_drain, tally.accepted);
        CHECK_EQ(tally.ran, tally.accepted);
    }
}

static bool submit_step(struct actor *actor, void *shared)
{
    struct tally *tally = shared;
    if (actor_gave_up(actor, submit(tally, &actor->rng, actor_deadline(actor))))
        return true;
    return ++actor->progress < tally->quota;
}

static void each_accepted_job_runs_once_under_stress(void)
{
    for (unsigned round = 0; round < CREW_ROUNDS; round++) {
        struct tally tally = {.rt = start_with_queue(1 + round % 2 * 2, 4),
                              .quota = test_scaled(1000)};
        crew_run(round, submit_step, &tally);
        CHECK_OK(twill_runtime_free(tally.rt));
        CHECK_EQ(tally.ran, CREW_SIZE * tally.quota);
    }
}

static void posts_that_have_not_started_do_not_count_against_max_fibers(void)
{
    enum { LIMIT = 8, POSTS = 10 * LIMIT };
    twill_runtime *rt = NULL;
    CHECK_OK(twill_runtime_new(&rt, TWILL_OPTIONS(.workers = 1, .max_fibers = LIMIT)));
    CHECK_OK(twill_runtime_pause(rt, TWILL_FOREVER));
    for (int i = 0; i < POSTS; i++)
        CHECK_OK(twill_post(rt, do_nothing, NULL, TWILL_FOREVER));
    for (int i = 0; i < LIMIT; i++)
        twill_detach(must_spawn_on(rt, do_nothing, NULL));
    CHECK_EQ(twill_spawn_with(NULL, do_nothing, NULL, TWILL_FIBER_OPTIONS(.runtime = rt)), -EAGAIN);
    CHECK_EQ(twill_call(rt, do_nothing, NULL), -EAGAIN);
    CHECK_OK(twill_runtime_free(rt));
}

int main(void)
{
    const struct test tests[] = {
        TEST(call_runs_a_fiber_of_that_runtime_from_anywhere),
        FIBER_TEST(call_runs_a_fiber_of_that_runtime_from_anywhere, 1),
        TEST(one_worker_starts_posts_and_calls_in_order_on_one_thread),
        FIBER_TEST(one_worker_starts_posts_and_calls_in_order_on_one_thread, 1),
        FIBER_TEST(post_waits_while_the_queue_is_full, 1),
        FIBER_TEST(cancelling_the_caller_cancels_the_call_started_or_not, 1),
        TEST(work_that_races_with_drain_runs_or_is_refused),
        TEST(each_accepted_job_runs_once_under_stress),
        TEST(posts_that_have_not_started_do_not_count_against_max_fibers),
    };
    return RUN_TESTS(tests);
}
