/* Posts and calls: what is accepted runs once, even as its runtime ends, and nothing else does. */
#include "activity.h"

static int pay(void *owed)
{
    tally(owed, -1);
    errno = EDOM;
    return 5;
}

static void check_paid(void *owed, unsigned actors)
{
    (void)actors;
    CHECK_EQ(*(atomic_int *)owed, 0);
}

static int offer(twill_runtime *runtime, atomic_int *owed, unsigned way, twill_time deadline)
{
    int result;
    tally(owed, 1);
    if (way == 0) {
        result = twill_call(runtime, pay, owed);
        CHECK(result < 0 || (result == 5 && errno == EDOM));
    } else if (way == 1) {
        result = twill_spawn_with(NULL, pay, owed, TWILL_FIBER_OPTIONS(.runtime = runtime));
    } else {
        result = twill_post(runtime, pay, owed, deadline);
    }
    if (result < 0)
        tally(owed, -1);
    return result;
}

static void post_anywhere(struct actor *actor, void *owed)
{
    twill_runtime *runtime = round_any_runtime(&actor->rng);
    if (!actor_gave_up(actor, offer(runtime, owed, actor_below(actor, 6), actor_deadline(actor))))
        actor->progress++;
}

struct siege {
    twill_runtime *runtime;
    atomic_int *owed;
};

static int offer_until_refused(void *arg)
{
    const struct siege *siege = arg;
    int result = 0;
    twill_shield();
    for (unsigned way = 0; way < 40 && result >= 0; way++)
        result = offer(siege->runtime, siege->owed, way % 4, TWILL_FOREVER);
    CHECK(result >= 0 || result == -ESHUTDOWN);
    return 0;
}

static int linger(void *owed)
{
    CHECK_EQ(twill_sleep_until(TWILL_FOREVER), -ECANCELED);
    return pay(owed);
}

static void besiege_and_end_runtime(struct actor *actor, void *owed)
{
    struct siege siege = {NULL, owed};
    CHECK_OK(twill_runtime_new(
        &siege.runtime, TWILL_OPTIONS(.workers = 1 + actor_below(actor, 3), .queue_capacity = 2)));
    const bool lingers = actor_one_in(actor, 2);
    tally(owed, 1);
    twill_fiber *outliving = must_spawn_on(siege.runtime, lingers ? linger : pay, owed);
    twill_fiber *besieger = actor_spawn_anywhere(actor, offer_until_refused, &siege);
    (void)twill_sleep(actor_below(actor, 100 * TWILL_US));
    if (lingers)
        CHECK_EQ(twill_runtime_drain(siege.runtime, twill_after(10 * TWILL_US)), -ETIMEDOUT);
    else
        CHECK_OK(twill_runtime_drain(siege.runtime, TWILL_FOREVER));
    CHECK_OK(actor_join(actor, besieger));
    CHECK_OK(twill_runtime_free(siege.runtime));
    CHECK_EQ(must_join(outliving), 5);
    actor->progress += ACTOR_STEPS / 3;
}

#define SIZE sizeof(atomic_int)
const struct activity post_activity = {"post", SIZE, false, NULL, post_anywhere, check_paid};
const struct activity shutdown_activity = {"shutdown", SIZE, false, NULL, besiege_and_end_runtime,
                                           check_paid};
