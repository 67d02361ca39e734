/*
 * Taking work from other workers.
 *
 * Moving a fiber costs a few trips between caches, which is more than some fibers cost to run. A
 * thief that finds a worker's fibers that short starts a steal backoff for it: for a little while
 * that worker wakes nobody, and only the watcher (see idle.h) tries to steal from it.
 */
#ifndef TWILL_CORE_SCHED_STEAL_H
#define TWILL_CORE_SCHED_STEAL_H

#include "core/sched/worker.h"

/* For a searcher: one pass over the others. True if its own queue then has work. */
bool steal_from_any(struct worker *thief, twill_time now, bool ignores_backoff);

/* For a worker that has run out of work. True if its last steal did not pay, so it backs off. */
bool steal_judge_last(struct worker *thief, twill_time now);

/* Stolen fibers that go to sleep on a lock only get in the way, so that counts against a steal. */
static inline void steal_note_contention(struct worker *worker)
{
    worker->steal.pays_after += CONTENDED_WAIT_COST;
}

/* A tour of the awake peers. Each starts after the last one visited, so thieves spread out. */
struct awake_set_tour steal_tour(const struct worker *thief);
struct worker *steal_next_peer(struct worker *thief, struct awake_set_tour *tour);

/* From the first source that has fibers, in the tiers ranked above `above`. Returns the count. */
uint32_t steal_batch(struct worker *thief, struct worker *victim, enum rank above);

/* NULL if there is no memory for it. */
struct tier *steal_own_tier(struct worker *thief, enum rank rank);

/* Whether some worker other than the caller has fibers worth stealing. */
bool steal_is_possible(const struct worker *thief, twill_time now);

static inline bool steal_is_backed_off(const struct worker *victim, twill_time now)
{
    return now < load_relaxed(&victim->steal_backoff_until);
}

static inline void steal_end_backoff(struct worker *victim)
{
    if (load_relaxed(&victim->steal_backoff_until) != 0)
        store_relaxed(&victim->steal_backoff_until, 0);
}

#endif
