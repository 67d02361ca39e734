/* Nested scopes: no child outlives its scope or exceeds its limit, and a cancel reaches them all.
 */
#include "activity.h"

enum ending { BY_THEMSELVES, BY_CANCEL, BY_DEADLINE, BY_FAILURE, ENDINGS };

struct family {
    twill_scope *scope;
    enum ending ending;
    size_t limit;
    unsigned depth;
    uint64_t seed;
    atomic_int started, running, unfinished;
};

static void raise_family(uint64_t seed, unsigned depth);
static int child(void *arg);

static void add_member(struct family *family, twill_fn fn, twill_time deadline)
{
    tally(&family->unfinished, 1);
    const int error = twill_scope_spawn(family->scope, fn, family, deadline);
    CHECK(error == 0 || error == -ECANCELED || error == -ETIMEDOUT || error == -EINTR);
    if (error)
        tally(&family->unfinished, -1);
}

static int child(void *arg)
{
    struct family *family = arg;
    struct test_rng rng = {family->seed + (uint64_t)tally(&family->started, 1)};
    const int running = tally(&family->running, 1);
    CHECK(family->limit == 0 || (size_t)running <= family->limit);
    if (family->depth > 0 && test_rng_one_in(&rng, 3))
        raise_family(test_rng_next(&rng), family->depth - 1);
    if (test_rng_one_in(&rng, 4))
        add_member(family, child, TWILL_NOWAIT);
    if (family->ending != BY_THEMSELVES && test_rng_one_in(&rng, 2))
        CHECK_EQ(twill_sleep_until(TWILL_FOREVER), -ECANCELED);
    else if (test_rng_one_in(&rng, 2))
        (void)twill_yield();
    tally(&family->running, -1);
    tally(&family->unfinished, -1);
    return 0;
}

static int fail(void *arg)
{
    tally(&((struct family *)arg)->unfinished, -1);
    return -EDOM;
}

static void raise_family(uint64_t seed, unsigned depth)
{
    struct test_rng rng = {seed};
    struct family family = {.ending = (enum ending)test_rng_below(&rng, ENDINGS),
                            .depth = depth,
                            .seed = test_rng_next(&rng)};
    /* Sleepers would keep the places of a scope that its opener has yet to end. */
    if (family.ending == BY_THEMSELVES || family.ending == BY_DEADLINE)
        family.limit = test_rng_below(&rng, 4);
    const twill_time deadline =
        family.ending == BY_DEADLINE ? twill_after(test_rng_below(&rng, 100 * TWILL_US)) : 0;
    CHECK_OK(twill_scope_open(&family.scope,
                              TWILL_SCOPE_OPTIONS(.limit = family.limit, .deadline = deadline)));
    for (unsigned left = test_rng_below(&rng, 6); left > 0; left--)
        add_member(&family, child, TWILL_FOREVER);
    if (family.ending == BY_CANCEL)
        twill_scope_cancel(family.scope);
    if (family.ending == BY_FAILURE)
        add_member(&family, fail, TWILL_FOREVER);
    if (test_rng_one_in(&rng, 4))
        CHECK_OK(twill_scope_wait(family.scope, TWILL_FOREVER));

    const int cause = twill_scope_close(family.scope);
    CHECK_EQ(family.unfinished, 0);
    if (cause == -ECANCELED)
        CHECK(twill_cancelled());
    else if (cause == -ETIMEDOUT)
        CHECK(deadline != 0 && twill_now() >= deadline);
    else
        CHECK_EQ(cause, family.ending == BY_FAILURE ? -EDOM : 0);
}

static void raise_one(struct actor *actor, void *state)
{
    raise_family(test_rng_next(&actor->rng), 2);
    tally(state, 3);
    actor->progress += 3;
}

static void count_families(void *state, unsigned actors)
{
    CHECK_EQ(*(atomic_int *)state, actors * ACTOR_STEPS);
}

const struct activity scope_activity = {"scope", sizeof(atomic_int), true,
                                        NULL,    raise_one,          count_families};
