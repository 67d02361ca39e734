/*
 * Fibers that are due to begin when no stack can be had. They wait in order, in a queue for each
 * size of stack. Meanwhile spawns of that size fail, and workers pool their spare stacks.
 *
 * A cancelled fiber still has to run, since its function may own its argument, and the same
 * cancellation often ends the fibers that hold the stacks. So it is dropped, which is to end it
 * unrun, only once its queue has stood still for a grace period.
 */
#ifndef TWILL_CORE_SCHED_STACK_WAIT_H
#define TWILL_CORE_SCHED_STACK_WAIT_H

#include "core/sched/worker.h"

static inline bool stack_wait_has_any(const struct scheduler *scheduler)
{
    return load_relaxed(&scheduler->stacks_wanted) != 0;
}

/* Whether fibers wait for stacks of this order. */
static inline bool stack_wait_is_for(const struct scheduler *scheduler, unsigned order)
{
    return (load_relaxed(&scheduler->stacks_wanted) >> order & 1) != 0;
}

/* Posts start in order, so none overtakes a fiber that waits for a stack of their size. */
static inline bool stack_wait_blocks_posts(const struct scheduler *scheduler)
{
    return stack_wait_is_for(scheduler, scheduler->stack_order);
}

/* Gives the fiber a stack, or else queues or drops it, and returns false. */
bool stack_wait_bind(struct worker *worker, struct twill_fiber *fiber);

/* Gives a waiter for which the worker's cache has a stack, or a fiber that a drop woke, or NULL. */
struct twill_fiber *stack_wait_take(struct worker *worker);

/* For a simulation: empties the queues, and returns the waiters, linked in no set order. */
struct twill_fiber *stack_wait_take_all(struct scheduler *scheduler);

#endif
