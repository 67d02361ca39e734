/*
 * Workers with nothing to do: they search, perhaps spin, and then sleep (see lockfree/idle_set.h).
 *
 * Two sleepers have a role, and may be the same one:
 *  - One sleeps in the poller, once that is in use.
 *  - One, the watcher, wakes every millisecond while any worker is busy, to take over the fibers,
 *    timers and I/O of one that is stuck. A wholly idle runtime has no watcher.
 *
 * When no sleeper is left, the last worker to find work raises the scheduler's alarm instead.
 *
 * Work from outside is announced with a fence, and so always finds a worker. Work that a worker
 * queues for itself is sure to be run by that worker; waking another is only an offer, made without
 * a fence. An offer can be missed only by a worker that was awake at the time, and whenever two are
 * awake at once, the next to sleep becomes the watcher.
 */
#ifndef TWILL_CORE_SCHED_IDLE_H
#define TWILL_CORE_SCHED_IDLE_H

#include "core/sched/steal.h"

/* Wakes a sleeper, unless a worker is searching. */
void idle_wake_one(struct scheduler *scheduler);
/* These fence first, so the worker sees what was stored for it, now or before it next sleeps. */
void idle_wake_worker(struct worker *worker);
void idle_wake_all(struct scheduler *scheduler);

/* After adding outside work and fencing. Pairs with the fences in idle_set.h. */
static inline void idle_notify(struct scheduler *scheduler)
{
    if (idle_set_needs_wake(&scheduler->idle))
        idle_wake_one(scheduler);
}

static ALWAYS_INLINE bool idle_should_offer(const struct worker *worker)
{
    const struct scheduler *const scheduler = worker->scheduler;
    return unlikely(idle_set_needs_wake(&scheduler->idle)) &&
           (!steal_is_backed_off(worker, worker_clock(worker)) ||
            !load_relaxed(&scheduler->has_watcher));
}

/* After queueing a fiber on this worker. */
static ALWAYS_INLINE void idle_offer_work(struct worker *worker)
{
    if (idle_should_offer(worker))
        idle_wake_one(worker->scheduler);
}

/* Sees to a watcher if this worker has timers or I/O, in case it gets stuck in its next turn. */
void idle_ensure_watched(struct worker *worker);

/* Searches and sleeps. Returns a fiber to run, or NULL if the worker should choose afresh. */
struct twill_fiber *idle_find_work(struct worker *worker);

/* These bracket a thread's time as a worker. It also leaves and comes back for a pause. */
void idle_activate(struct worker *worker);
void idle_deactivate(struct worker *worker);

#endif
