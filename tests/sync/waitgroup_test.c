/* The wait group. */
#include "support/bodies.h"
#include "support/crew.h"

static void wait_ends_only_when_no_job_is_left(void)
{
    twill_waitgroup group = {0};
    CHECK_OK(twill_waitgroup_wait(&group, TWILL_NOWAIT));
    twill_waitgroup_add(&group, 2);
    twill_waitgroup_done(&group);
    const twill_time deadline = twill_after(TWILL_MS);
    CHECK_EQ(twill_waitgroup_wait(&group, deadline), -ETIMEDOUT);
    CHECK_GE(twill_now(), deadline);
    twill_waitgroup_done(&group);
    CHECK_OK(twill_waitgroup_wait(&group, TWILL_NOWAIT));
}

static void every_waiter_is_released_even_if_the_group_is_reused_at_once(void)
{
    twill_waitgroup group = {0};
    twill_fiber *waiters[5];
    twill_waitgroup_add(&group, 1);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = spawn_until_blocked(wait_for_group, &group);
    twill_waitgroup_done(&group);
    twill_waitgroup_add(&group, 1);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        CHECK_OK(must_join(waiters[i]));
    CHECK_EQ(twill_waitgroup_wait(&group, TWILL_NOWAIT), -ETIMEDOUT);
}

enum { MOST_PHASES = 500 };

/* A barrier: each actor does its job of a phase, and waits for everyone else's. */
struct phases {
    twill_waitgroup groups[MOST_PHASES];
    bool arrived[MOST_PHASES][CREW_SIZE];
    size_t count;
};

static bool pass_barrier(struct actor *actor, void *shared)
{
    struct phases *phases = shared;
    const size_t phase = actor->progress;
    actor_dawdle(actor);
    phases->arrived[phase][actor->index] = true;
    twill_waitgroup_done(&phases->groups[phase]);

    int result = 0;
    while ((result = twill_waitgroup_wait(&phases->groups[phase], actor_deadline(actor))) != 0) {
        CHECK_EQ(result, -ETIMEDOUT);
        CHECK_GE(twill_now(), actor->deadline);
    }
    for (size_t i = 0; i < CREW_SIZE; i++)
        CHECK(phases->arrived[phase][i]);
    return ++actor->progress < phases->count;
}

static void a_waiter_sees_the_work_of_every_job_under_stress(void)
{
    for (unsigned round = 0; round < CREW_ROUNDS; round++) {
        struct phases phases = {.count = test_is_slowed() ? MOST_PHASES / 10 : MOST_PHASES};
        for (size_t i = 0; i < phases.count; i++)
            twill_waitgroup_add(&phases.groups[i], CREW_SIZE);
        crew_run(round, pass_barrier, &phases);
    }
}

static void finish_a_job_that_was_never_added(void)
{
    twill_waitgroup_done(&(twill_waitgroup){0});
}

static void add_a_negative_count(void)
{
    twill_waitgroup_add(&(twill_waitgroup){0}, (size_t)-1);
}

static void misuse_is_refused_or_aborts(void)
{
    CHECK_EQ(twill_waitgroup_wait(NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_ABORTS(finish_a_job_that_was_never_added, "twill_waitgroup_done");
    CHECK_ABORTS(add_a_negative_count, "twill_waitgroup_add");
}

int main(void)
{
    const struct test tests[] = {
        TEST(wait_ends_only_when_no_job_is_left),
        FIBER_TEST(wait_ends_only_when_no_job_is_left, 1),
        FIBER_TEST(every_waiter_is_released_even_if_the_group_is_reused_at_once, 1),
        TEST(a_waiter_sees_the_work_of_every_job_under_stress),
        TEST(misuse_is_refused_or_aborts),
    };
    return RUN_TESTS(tests);
}
