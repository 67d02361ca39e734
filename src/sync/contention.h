/* What locks do under contention: spin before sleeping, and limit barging. */
#ifndef TWILL_SYNC_CONTENTION_H
#define TWILL_SYNC_CONTENTION_H

#include "base/tuning.h"
#include "core/sched/steal.h"
#include "core/wait/wait.h"
#include "os/clock.h"

/* Pauses before try number `tries` + 1. False if it is time to sleep instead. */
static inline bool contention_spin(unsigned tries)
{
    struct worker *const worker = this_worker();
    if (worker && load_relaxed(&worker->scheduler->awake) < 2)
        return false;
    /* Fibers that do real work between calls gain from two cores, and lose that by sleeping. */
    if (worker && worker->slice.calls_are_far_apart) {
        cpu_pause_times(WORKING_LOCK_PAUSES);
        /* After a spin in vain, the holder is more likely asleep. */
        return worker->slice.calls_are_far_apart = tries < WORKING_LOCK_SPINS;
    }
    /* Sleeping is cheaper with another fiber to run, and the holder may need this very worker. */
    if (tries >= CONTENTION_SPINS || (worker && worker_has_queued(worker)))
        return false;
    cpu_pause_times(CONTENTION_PAUSES << tries);
    return true;
}

/* Returns whether the waiter is starving. `*since` starts as 0. */
static inline bool contention_before_sleep(twill_time *since)
{
    struct worker *const worker = this_worker();
    if (worker)
        steal_note_contention(worker);
    const twill_time now = clock_now();
    if (*since == 0)
        *since = now;
    return now - *since > STARVING_AFTER;
}

/* After a wake: the waiter may be queued on this worker, behind a caller that keeps relocking. */
static inline void contention_yield_soon(void)
{
    struct worker *const worker = this_worker();
    if (worker)
        budget_limit(worker, BUDGET_AFTER_WAKE);
}

#endif
