/*
 * What twill_worker_index gives where spare workers have no index of their own.
 *
 * A program sizes its per-worker state by the regular workers, and uses it with no lock until its
 * fiber next waits. So an index is leased to one turn at a time, from when that first asks for it.
 * A regular worker nearly always gets its own. A spare borrows one, if it can from a stuck worker
 * whose fiber never asked.
 *
 * A lease names its worker and turn, and so lapses by itself when that worker counts the next turn.
 * A switch therefore pays nothing, but tells nobody either. So the first in line for an index looks
 * again each millisecond, in case the holder's worker is stuck before it can hand the index on.
 */
#ifndef TWILL_CORE_SCHED_INDEX_LEASE_H
#define TWILL_CORE_SCHED_INDEX_LEASE_H

#include "core/sched/worker.h"

/* The running fiber's index. If every one is held, this blocks the thread, and does not switch. */
unsigned index_lease_get(struct worker *worker);

/* Likewise leases that very index, for the turn that is running or about to. */
void index_lease_take(struct worker *worker, unsigned index);

/* The index that the running turn holds, or -1. */
int index_lease_held(const struct worker *worker);

/* With the control lock: whether the worker waits for an index, in a line that is moving. */
static inline bool index_lease_is_coming(const struct worker *worker, twill_time now)
{
    return worker->lease.is_waiting &&
           now - worker->scheduler->spares.index_granted_at < BLOCKED_RECHECK_PERIOD;
}

void index_lease_hand_on_slow(struct scheduler *scheduler);

/* Between turns: gives lapsed leases to those who wait. */
static inline void index_lease_hand_on(struct scheduler *scheduler)
{
    if (unlikely(load_relaxed(&scheduler->spares.has_index_waiters)))
        index_lease_hand_on_slow(scheduler);
}

#endif
