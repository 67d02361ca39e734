/*
 * The order that the scheduler promises between fibers' turns, told to a program's ThreadSanitizer.
 * Sharing a worker by chance is no such promise. Being pinned to it is, and so is its being the
 * runtime's only one.
 */
#ifndef TWILL_CORE_SCHED_RACE_ORDER_H
#define TWILL_CORE_SCHED_RACE_ORDER_H

#include "base/race.h"
#include "core/sched/worker.h"

/* What the caller has done comes before every later turn: for a resume, and a worker's start. */
static inline void race_before_turns(const struct scheduler *scheduler)
{
    race_release(&scheduler->paused);
}

/* Every turn so far comes before what the caller does: for a pause, a drain, and a worker's end. */
static inline void race_after_turns(const struct scheduler *scheduler)
{
    race_acquire(&scheduler->live_count);
}

/* A fiber is known to have the worker to itself between these two. */
static inline void race_take_worker(const struct worker *worker)
{
    race_acquire(worker);
}

static inline void race_give_worker(const struct worker *worker)
{
    race_release(worker);
}

static inline bool race_worker_is_certain(const struct worker *worker, bool is_pinned)
{
    return is_pinned || load_relaxed(&worker->scheduler->worker_count) == 1;
}

static inline void race_begin_turn(const struct worker *worker, bool is_pinned)
{
    race_acquire(&worker->scheduler->paused);
    if (race_worker_is_certain(worker, is_pinned))
        race_take_worker(worker);
}

static inline void race_end_turn(const struct worker *worker, bool is_pinned)
{
    race_release(&worker->scheduler->live_count);
    if (race_worker_is_certain(worker, is_pinned))
        race_give_worker(worker);
}

#endif
