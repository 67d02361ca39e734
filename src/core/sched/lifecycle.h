/* A fiber's beginning and end. */
#ifndef TWILL_CORE_SCHED_LIFECYCLE_H
#define TWILL_CORE_SCHED_LIFECYCLE_H

#include "base/race.h"
#include "core/sched/wake.h"
#include "core/sched/worker.h"

/* What a new fiber is to be. */
struct fiber_plan {
    twill_fn fn;
    void *arg;
    const void *spawn_site;
    uint8_t stack_order;
    bool detached;
};

/*
 * Gives a descriptor its scheduler and a new id. The quickest spawn skips this and keeps an ended
 * fiber's, so an id is unique among the living, and over a whole run only while an observer
 * watches.
 */
void fiber_enrol(struct worker *worker, struct twill_fiber *fiber);

/* May wait, so returns the worker that the fiber is then on. */
struct worker *fiber_shed_extras(struct twill_fiber *fiber);

/* At home: ends a fiber that has not begun, with the result -ENOMEM. */
void fiber_drop(struct worker *worker, struct twill_fiber *fiber);

/* Aborts if the descriptor's next fiber would inherit something, as when needs_cleanup was not set.
 */
void fiber_check_at_rest(const struct twill_fiber *fiber);

static ALWAYS_INLINE void fiber_init(struct twill_fiber *fiber, const struct fiber_plan *plan)
{
    fiber->fn = plan->fn;
    fiber->arg = plan->arg;
    fiber->stack = NULL;
    fiber->stack_order = plan->stack_order;
    store_relaxed(&fiber->verdict.signals, 0);
    store_relaxed(&fiber->spawn_site, plan->spawn_site);
    /* Pairs with slab_for_each: a visitor that finds the fiber live sees the rest. */
    store_release(&fiber->join.state, plan->detached ? JOIN_DETACHED : JOIN_RUNNING);
}

/* Whether a spawn would need no refill of any kind. */
static ALWAYS_INLINE bool fiber_has_all_at_hand(struct worker *worker)
{
    return likely(deque_has_room(&worker->fresh.deque)) &&
           likely(load_relaxed(&worker->credit) > 0) &&
           likely(!load_relaxed(&worker->scheduler->starving)) && likely(worker->slab->cached) &&
           exceptions_watch_is_current(&worker->exceptions);
}

static ALWAYS_INLINE struct twill_fiber *fiber_create_at_hand(struct worker *worker,
                                                              const struct fiber_plan *plan)
{
    struct twill_fiber *const fiber = slab_cache_pop(worker->slab);
    fiber_init(fiber, plan);
    owner_add(&worker->credit, UINT32_MAX);
    return fiber;
}

static ALWAYS_INLINE void fiber_announce(struct worker *worker, struct twill_fiber *fiber)
{
    race_release(&fiber->fn);
    struct observer *const observer = fiber->scheduler->hooks.observer;
    if (observer && observer->spawned)
        observer->spawned(observer, worker, fiber);
}

/*
 * Making a fiber takes two steps, with no switch between them; the first fails as twill_spawn does.
 * An outsider is refused with -ESHUTDOWN once the live_count is closed, unless it is `invited` by
 * one of the scheduler's fibers. It is a visitor from the first step to the end of the second.
 */
int fiber_create(struct scheduler *scheduler, const struct fiber_plan *plan, bool invited,
                 struct twill_fiber **out);
void fiber_launch(struct twill_fiber *fiber);

static inline bool worker_belongs_to(const struct worker *worker, const struct scheduler *scheduler)
{
    return worker && worker->scheduler == scheduler;
}

/* Frees the descriptor of a fiber that has ended. `worker` is this_worker(). */
static ALWAYS_INLINE void fiber_free(struct worker *worker, struct twill_fiber *fiber)
{
    /* It may have ended because of a cancel that has yet to return. */
    if (unlikely(spin_is_locked(&fiber->lock)))
        spin_await_unlocked(&fiber->lock);
    if (likely(worker))
        slab_free(worker->slab, fiber);
    else
        slab_free_remote(fiber);
}

static ALWAYS_INLINE void fiber_begin(struct worker *worker, struct twill_fiber *fiber)
{
    worker->current = fiber;
    *worker->errno_at = 0;
    /*
     * Taking the fiber from its queue fenced. Pairs with the fence in cancel_everything:
     * either that finds this fiber, or we see its flag.
     */
    fence_after_rmw();
    if (unlikely(load_relaxed(&worker->scheduler->cancelling)))
        fetch_or(&fiber->verdict.signals, SIGNAL_CANCEL, RELAXED);
}

/* Afterwards the descriptor belongs to the joiner. */
static ALWAYS_INLINE void fiber_publish_end(struct worker *worker, struct twill_fiber *fiber)
{
    const struct join_ending ending = join_end(&fiber->join);
    if (ending.detached)
        fiber_free(worker, fiber);
    else if (ending.joiner)
        fiber_wake(fiber_of_verdict(ending.joiner));
    owner_add(&worker->credit, 1);
}

/* Returns the worker that it ends on, and by then the descriptor may be gone. */
static ALWAYS_INLINE struct worker *fiber_end(struct twill_fiber *fiber, int result, bool observed)
{
    struct worker *worker = this_worker();
    fiber->result = result;
    if (unlikely(fiber->needs_cleanup))
        worker = fiber_shed_extras(fiber);
    if (observed) {
        fiber_check_at_rest(fiber);
        worker->ended_tool_context = fiber->tool_context;
        race_release(fiber);
    }
    worker->current = &worker->scheduler_fiber;
    fiber_publish_end(worker, fiber);
    return worker;
}

#endif
