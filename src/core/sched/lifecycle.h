/* A fiber's beginning and end. */
#ifndef TWILL_CORE_SCHED_LIFECYCLE_H
#define TWILL_CORE_SCHED_LIFECYCLE_H

#include "base/race.h"
#include "core/sched/stack_wait.h"
#include "core/sched/wake.h"
#include "core/sched/worker.h"

/* What a new fiber is to be. */
struct fiber_plan {
    twill_fn fn;
    void *arg;
    const void *spawn_site;
    uint8_t stack_order;
    bool detached;
    bool owns_arg; /* only for a scope's child */
};

/*
 * Gives a descriptor its scheduler and a new id. The fast path of a spawn skips this and keeps an
 * ended fiber's, so an id is unique among the living, and over a whole run only under an observer.
 */
void fiber_assign_id(struct worker *worker, struct twill_fiber *fiber);

/* Takes a name that is on the heap, or NULL. For the fiber, or whoever has yet to launch it. */
void fiber_set_name(struct twill_fiber *fiber, char *name);

/* For a fiber with `needs_cleanup`. It may wait. False if it now does so with no stack. */
bool fiber_finish(struct twill_fiber *fiber);

/* Ends what lasts only as long as one of the fiber's functions. */
void fiber_end_function(struct twill_fiber *fiber);

/* On the scheduler's stack: ends a fiber that has not begun, with the result -ENOMEM. */
void fiber_drop(struct worker *worker, struct twill_fiber *fiber);

/*
 * On the scheduler's stack: ends a fiber that will never run again, and runs none of its code. Its
 * stack, its scopes and its wait have been taken care of.
 */
void fiber_abandon(struct worker *worker, struct twill_fiber *fiber, int result);

/* These give places in the live count back to the scheduler. */
void credit_return_all(struct worker *worker);
void credit_return_excess(struct worker *worker);

static ALWAYS_INLINE void fiber_init(struct twill_fiber *fiber, const struct fiber_plan *plan)
{
    fiber->fn = plan->fn;
    fiber->arg = plan->arg;
    fiber->stack = NULL;
    fiber->stack_order = plan->stack_order;
    store_relaxed(&fiber->verdict.signals, 0);
    store_relaxed(&fiber->spawn_site, plan->spawn_site);
    /* Pairs with slab_for_each: a walk that finds the fiber live sees the rest. */
    store_release(&fiber->join.state, plan->detached ? JOIN_DETACHED : JOIN_RUNNING);
}

/* Whether a spawn would need no refill of any kind, and hand on no priority. */
static ALWAYS_INLINE bool fiber_can_spawn_fast(struct worker *worker)
{
    return likely(worker->current->priority == 0) &&
           likely(run_queue_has_room_for_new(&worker->queue)) &&
           likely(load_relaxed(&worker->reserve.credit) > 0) &&
           likely(!stack_wait_has_any(worker->scheduler)) &&
           exceptions_watch_is_current(&worker->switching.exceptions) &&
           slab_cache_fill(worker->slab);
}

/* Creates and launches at once, and tells no other worker. *out is set first, unless it is NULL. */
static ALWAYS_INLINE void fiber_spawn_fast(struct worker *worker, const struct fiber_plan *plan,
                                           struct twill_fiber **out)
{
    struct twill_fiber *const fiber = slab_cache_pop(worker->slab);
    fiber_init(fiber, plan);
    owner_add(&worker->reserve.credit, UINT32_MAX);
    if (likely(out))
        *out = fiber;
    store_relaxed(&fiber->wait_since, worker_clock(worker));
    run_queue_push_new_into_room(&worker->queue, fiber);
}

static ALWAYS_INLINE void fiber_report_spawn(struct worker *worker, struct twill_fiber *fiber)
{
    race_release(&fiber->fn);
    struct observer *const observer = fiber->scheduler->hooks.observer;
    if (observer && observer->spawned)
        observer->spawned(observer, worker, fiber);
}

/*
 * Making a fiber takes two steps, with no switch between them; the first fails as twill_spawn does.
 * An outsider is refused with -ESHUTDOWN once the live count is closed, unless it is `invited` by
 * one of the scheduler's fibers. It counts as an outside call from the first step to the end of the
 * second.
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
    owner_add(&worker->reserve.credit, 1);
}

/* Returns the worker that it ends on, and by then the descriptor may be gone. */
static ALWAYS_INLINE struct worker *fiber_end(struct twill_fiber *fiber, int result)
{
    ASSERT_MAY_SWITCH();
    fiber->result = result;
    const bool has_ended = likely(!fiber->needs_cleanup) || fiber_finish(fiber);
    struct worker *const worker = this_worker();
    worker->current = &worker->scheduler_fiber;
    if (unlikely(!has_ended))
        return worker;
    DEBUG_ASSERT(fiber_is_at_rest(fiber));
    if (unlikely(worker->observed))
        race_release(fiber);
    fiber_publish_end(worker, fiber);
    return worker;
}

#endif
