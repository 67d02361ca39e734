#include "crew.h"

struct member {
    struct actor actor;
    crew_step step;
    void *shared;
    atomic_bool finished;
    twill_runtime *runtime; /* NULL for a plain thread */
    twill_fiber *fiber;
    struct test_thread thread;
};

static int act(void *arg)
{
    struct member *member = arg;
    while (!twill_cancelled() && !member->finished) {
        if (!member->step(&member->actor, member->shared))
            member->finished = true;
    }
    return 0;
}

static bool all_finished(const struct member *members)
{
    for (unsigned i = 0; i < CREW_SIZE; i++) {
        if (!members[i].finished)
            return false;
    }
    return true;
}

static void disturb(struct member *member, struct test_rng *rng)
{
    if (member->runtime == NULL)
        return;
    if (!test_rng_one_in(rng, 4)) {
        twill_interrupt(member->fiber);
        return;
    }
    twill_cancel(member->fiber);
    CHECK_OK(must_join(member->fiber));
    member->fiber = must_spawn_on(member->runtime, act, member);
}

static void storm(struct member *members, struct test_rng *rng)
{
    while (!all_finished(members)) {
        for (int blow = 0; blow < 4; blow++)
            disturb(&members[test_rng_below(rng, CREW_SIZE)], rng);
        CHECK_OK(twill_sleep(test_rng_below(rng, 20) * TWILL_US));
    }
}

void crew_run(unsigned round, crew_step step, void *shared)
{
    struct test_rng rng = test_rng_new(round);
    const enum crew_weather weather = (enum crew_weather)(round % 3);
    twill_runtime *wide = must_start_runtime(test_cpus() < 16 ? test_cpus() + 2 : 16);
    twill_runtime *narrow = must_start_runtime(1);
    twill_runtime *const homes[] = {wide, wide, wide, narrow, NULL};

    struct member members[CREW_SIZE] = {0};
    for (unsigned i = 0; i < CREW_SIZE; i++) {
        struct member *member = &members[i];
        member->runtime = homes[test_rng_below(&rng, COUNT_OF(homes))];
        member->actor = (struct actor){.index = i,
                                       .rng = {test_rng_next(&rng)},
                                       .weather = weather,
                                       .is_fiber = member->runtime != NULL};
        member->step = step;
        member->shared = shared;
        if (member->runtime != NULL)
            member->fiber = must_spawn_on(member->runtime, act, member);
        else
            must_start_thread(&member->thread, act, member);
    }

    if (weather == CREW_STORM)
        storm(members, &rng);

    for (unsigned i = 0; i < CREW_SIZE; i++) {
        struct member *member = &members[i];
        CHECK_OK(member->runtime ? must_join(member->fiber) : must_join_thread(&member->thread));
    }
    CHECK_OK(twill_runtime_free(narrow));
    CHECK_OK(twill_runtime_free(wide));
}

twill_time actor_deadline(struct actor *actor)
{
    const bool patient = actor->weather == CREW_CALM || actor->index % 3 == 0;
    if (patient || test_rng_one_in(&actor->rng, 3))
        actor->deadline = TWILL_FOREVER;
    else if (test_rng_one_in(&actor->rng, 4))
        actor->deadline = TWILL_NOWAIT;
    else
        actor->deadline = twill_after(test_rng_below(&actor->rng, 60 * TWILL_US));
    return actor->deadline;
}

bool actor_gave_up(const struct actor *actor, ssize_t result)
{
    if (result >= 0)
        return false;
    if (result == -ETIMEDOUT) {
        CHECK_GE(twill_now(), actor->deadline);
        return true;
    }
    if (result == -ECANCELED)
        CHECK(twill_cancelled());
    else
        CHECK_EQ(result, -EINTR);
    CHECK(actor->weather == CREW_STORM && actor->is_fiber && actor->deadline != TWILL_NOWAIT);
    return true;
}

void actor_dawdle(struct actor *actor)
{
    if (test_rng_one_in(&actor->rng, 128))
        (void)twill_sleep(10 * TWILL_US);
    else if (actor->is_fiber && test_rng_one_in(&actor->rng, 4))
        (void)twill_yield();
}
