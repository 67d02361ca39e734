/*
 * A busy worker's rounds: timers, I/O, outside work and fairness. They come every so many turns, a
 * number that adapts to keep them about a time slice apart, so that a switch never reads the clock.
 */
#ifndef TWILL_CORE_SCHED_MAINTENANCE_H
#define TWILL_CORE_SCHED_MAINTENANCE_H

#include "core/sched/worker.h"

/* At home. Returns a fiber that has to go next for fairness, or NULL. */
struct twill_fiber *rounds_make(struct worker *worker);

/* For a worker that comes back to work at `now`. */
void rounds_restart(struct worker *worker, twill_time now);

/* Yields if the fiber has had the worker for a slice. Returns the worker that it is then on. */
struct worker *budget_spend_slow(struct worker *worker);

/* Starts a call that can wait, and so may switch: a fiber that never has to wait still yields. */
static ALWAYS_INLINE struct worker *budget_spend(struct worker *worker)
{
    ASSERT_MAY_SWITCH();
    return likely(--worker->budget >= 0) ? worker : budget_spend_slow(worker);
}

#endif
