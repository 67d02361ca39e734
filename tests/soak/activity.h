/*
 * An activity is something that a group of actors does to shared objects, with a law that must hold
 * at the end. Actors come in pairs. Each is a plain thread or a fiber of any of the round's
 * runtimes, and steps until its `progress` reaches ACTOR_STEPS.
 */
#ifndef TWILL_SOAK_ACTIVITY_H
#define TWILL_SOAK_ACTIVITY_H

#include <stdlib.h>

#include "base/compiler.h"
#include "support/crew.h"

#define ACTOR_STEPS ((size_t)120)
#define MAX_ACTORS 16U
#define MAX_SOAK_WORKERS 64U

struct activity {
    const char *name;
    size_t state_size; /* the state starts zeroed */
    bool fibers_only;
    void (*begin)(void *state, unsigned actors, struct test_rng *rng); /* may be NULL */
    void (*step)(struct actor *actor, void *state);
    void (*end)(void *state, unsigned actors); /* once all runtimes have drained; may be NULL */
};

extern const struct activity stream_activity, select_activity, close_activity;
extern const struct activity mutex_activity, rwlock_activity, sem_activity, cond_activity;
extern const struct activity once_activity, farewell_activity;
extern const struct activity tree_activity, signal_activity, pin_activity, sleep_activity;
extern const struct activity scope_activity, post_activity, shutdown_activity;
extern const struct activity bytes_activity, accept_activity, abort_activity, file_activity;
extern const struct activity blocking_activity, idle_activity, stall_activity;

/* One of the runtimes of the round in progress. */
twill_runtime *round_any_runtime(struct test_rng *rng);

static inline uint32_t actor_below(struct actor *actor, uint32_t bound)
{
    return test_rng_below(&actor->rng, bound);
}

static inline bool actor_one_in(struct actor *actor, uint32_t n)
{
    return test_rng_one_in(&actor->rng, n);
}

/* The first of each pair gives, and the second takes. */
static inline bool actor_gives(const struct actor *actor)
{
    return actor->index % 2 == 0;
}

static inline twill_fiber *actor_spawn_anywhere(struct actor *actor, twill_fn fn, void *arg)
{
    if (actor->is_fiber && !actor_one_in(actor, 4))
        return must_spawn(fn, arg);
    return must_spawn_on(round_any_runtime(&actor->rng), fn, arg);
}

/* Joins through any number of timeouts, and returns the fiber's result. */
static inline int actor_join(struct actor *actor, twill_fiber *fiber)
{
    int result = 0;
    int error;
    while ((error = twill_join(fiber, &result, actor_deadline(actor))) != 0) {
        CHECK_EQ(error, -ETIMEDOUT);
        CHECK(actor_gave_up(actor, error));
    }
    return result;
}

static inline void *must_allocate(size_t size)
{
    void *block = calloc(1, size);
    CHECK(block != NULL);
    return block;
}

/* Relaxed, so that the counting hides no missing order from ThreadSanitizer. */
static inline int tally(atomic_int *counter, int amount)
{
    return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed) + amount;
}

#endif
