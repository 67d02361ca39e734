/*
 * What a busy worker does between fibers: timers, I/O, outside work, balancing and trimming. That
 * comes every so many turns, a number that adapts to fill a time slice, so a switch reads no clock.
 *
 * A fiber that never has to wait would put it off for ever. So each call that could have waited
 * spends from a budget, which adapts likewise, and the fiber yields once the slice is over.
 */
#ifndef TWILL_CORE_SCHED_MAINTENANCE_H
#define TWILL_CORE_SCHED_MAINTENANCE_H

#include "core/sched/worker.h"

void maintenance_run(struct worker *worker);

/* These bracket a worker's time without work, during which nobody takes it to be stuck. */
void maintenance_suspend(struct worker *worker);
void maintenance_resume(struct worker *worker, twill_time now);

static inline bool maintenance_is_due(const struct worker *worker)
{
    return worker_turns(worker) >= worker->maintenance.due_turn;
}

static inline void maintenance_request(struct worker *worker)
{
    worker->maintenance.due_turn = 0;
}

struct worker *budget_spend_slow(struct worker *worker);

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
static inline void budget_limit(struct worker *worker, int64_t calls)
{
    worker->budget.left = MIN(worker->budget.left, calls);
}

#endif
