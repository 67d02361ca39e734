/*
 * Taking work from other workers.
 *
 * Moving a fiber costs a few trips between caches, which is more than some fibers cost to run. A
 * thief that finds a worker's fibers that short hushes it: for a little while that worker wakes
 * nobody and is left alone. The watcher (see idle.h) keeps checking that this still holds.
 */
#ifndef TWILL_CORE_SCHED_STEAL_H
#define TWILL_CORE_SCHED_STEAL_H

#include "core/sched/worker.h"

/* For a searcher: one pass over the others. True if its own queues then have work. */
bool steal_from_any(struct worker *thief, twill_time now, bool ignore_hush);

/* For a worker that has run out of work: judges its last steal. True if it hushed the victim. */
bool steal_judge_loot(struct worker *thief, twill_time now);

/* A fiber has to sleep for a lock. If that is all that stolen fibers do, they only get in the way.
 */
static inline void steal_note_contention(struct worker *worker)
{
    worker->loot.pays_after += 3 * TWILL_US;
}

/* For a busy worker: helps one peer, if that is stuck or has far more to do. */
void steal_to_balance(struct worker *thief, twill_time now);

/* Whether some worker other than the caller has fibers worth stealing. */
bool steal_is_possible(const struct worker *thief, twill_time now);

#endif
