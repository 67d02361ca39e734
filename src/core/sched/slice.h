/*
 * How a worker learns that its time slice is over, with no signal and no other thread.
 *
 * Even the rough clock costs as much as a switch, so it is read only every so many turns. That
 * *stride* is one at first, and doubles for as long as the slice lasts, unless a long turn has
 * lately overrun one.
 *
 * A due timer ends a slice early, but not two in a row. So a lone timer is prompt, while a stream
 * of them is still fired in batches, and at most doubles the maintenances.
 *
 * A fiber that never has to wait would keep its turn for ever. So each call that could have waited
 * spends from a *budget*, which is a stride in calls. Every turn begins with a small one, whatever
 * the fibers before it did, and the fiber yields once its own turn has lasted a slice.
 */
#ifndef TWILL_CORE_SCHED_SLICE_H
#define TWILL_CORE_SCHED_SLICE_H

#include "core/sched/worker.h"

void slice_begin(struct worker *worker);

/* After the scheduler's choice: lets fibers pick their own successors, if the visit does. */
void slice_before_turn(struct worker *worker);

bool slice_end_turn_slow(struct worker *worker);
struct worker *budget_spend_slow(struct worker *worker);

static inline void slice_time_next_turn(struct worker *worker)
{
    worker->slice.timed_turn = 0;
}

/* Counts the running fiber's turn. False if the scheduler has to choose the next. */
static ALWAYS_INLINE bool slice_end_turn(struct worker *worker)
{
    const uint64_t turn = worker_turns(worker) + 1;
    /* Pairs with is_held in index_lease.c: an index's next holder sees what this turn did. */
    store_release(&worker->queue.turns, turn);
    worker->budget = worker->first_budget;
    return likely(turn < worker->queue.direct_until) || slice_end_turn_slow(worker);
}

/* False if the budget is used up, and the caller has to go on to budget_spend. */
static ALWAYS_INLINE bool budget_try_spend(struct worker *worker)
{
    ASSERT_MAY_SWITCH();
    return likely(--worker->budget.left >= 0);
}

/* May yield, so returns the worker that the fiber is then on. */
static ALWAYS_INLINE struct worker *budget_spend(struct worker *worker)
{
    return budget_try_spend(worker) ? worker : budget_spend_slow(worker);
}

/* Has the clock read within this many calls. */
static inline void budget_limit(struct worker *worker, int32_t calls)
{
    worker->budget.left = MIN(worker->budget.left, calls);
}

#endif
