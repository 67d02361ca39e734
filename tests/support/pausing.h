/* Pausing a runtime of one worker at a chosen point in its fibers' waits. */
#ifndef TWILL_TESTS_PAUSING_H
#define TWILL_TESTS_PAUSING_H

#include "bodies.h"
#include "runtime/runtime.h"

static inline uint64_t fibers_waiting_in(twill_runtime *rt)
{
    twill_stats stats = {.size = sizeof stats};
    CHECK_OK(twill_runtime_stats(rt, &stats));
    return stats.fibers_waiting;
}

/* Starts a fiber, and returns once one more of the runtime's fibers is waiting. */
static inline twill_fiber *spawn_waiter_on(twill_runtime *rt, twill_fn fn, void *arg)
{
    const uint64_t before = fibers_waiting_in(rt);
    twill_fiber *fiber = must_spawn_on(rt, fn, arg);
    YIELD_UNTIL(fibers_waiting_in(rt) > before);
    return fiber;
}

/* Keeps the worker from running any other fiber, until it is removed or a pause has halted it. */
struct plug {
    twill_runtime *rt;
    twill_fiber *fiber;
    atomic_bool is_in;
    atomic_bool is_done;
};

static inline int plug_main(void *arg)
{
    struct plug *plug = arg;
    plug->is_in = true;
    SPIN_UNTIL(plug->is_done || load_relaxed(&plug->rt->scheduler.paused));
    /* Spending its budget sends a fiber to its worker's rounds, where the pause comes first. */
    for (twill_mutex mutex = {0}; !plug->is_done; twill_mutex_unlock(&mutex))
        twill_mutex_lock(&mutex);
    return 0;
}

static inline void plug_insert(struct plug *plug, twill_runtime *rt)
{
    *plug = (struct plug){.rt = rt};
    plug->fiber = must_spawn_on(rt, plug_main, plug);
    YIELD_UNTIL(plug->is_in);
}

static inline void plug_remove(struct plug *plug)
{
    plug->is_done = true;
    CHECK_OK(must_join(plug->fiber));
}

#endif
