/*
 * Spare workers, which stand in for stuck ones. runtime/monitor.h decides when.
 *
 * A spare is a worker like any other, in a slot above the regular ones, whose duty keeps it from
 * retiring. Once dismissed, it hands its work over as a retiring worker does. Its thread then waits
 * on standby, apart from the idle workers, and ends unless it is recalled.
 */
#ifndef TWILL_CORE_SCHED_SPARE_H
#define TWILL_CORE_SCHED_SPARE_H

#include "core/sched/worker.h"

/* These two need the control lock. Returns 0, -ENOSPC at the cap, -EAGAIN or -ENOMEM. */
int spare_call_up(struct scheduler *scheduler, enum worker_duty duty);
void spare_assign(struct worker *spare, enum worker_duty duty);

/* For a worker that has left its fibers. True if it is to serve again. */
bool spare_stand_by(struct worker *worker);

static inline bool spare_is_on_duty(const struct worker *worker)
{
    return worker_duty(worker) >= DUTY_SPARE;
}

/*
 * These may be stale, and a worker that ignores work may have been woken in place of one that would
 * not. Neither loses a wake-up, as the monitor looks again every few milliseconds while there is an
 * extra.
 */
static inline bool spare_leaves_queues(const struct worker *worker)
{
    return unlikely(worker_duty(worker) >= DUTY_EVENTS_AND_POSTS);
}

static inline bool spare_leaves_posts(const struct worker *worker)
{
    /* A post that it has left among the orphans is ahead of the rest. */
    return spare_leaves_queues(worker) &&
           (worker_duty(worker) >= DUTY_EVENTS || !inbox_is_empty(&worker->scheduler->orphans));
}

/* Whether a fiber with that function is in a long computation. It means nothing without an extra.
 */
bool spare_seems_long(const struct scheduler *scheduler, twill_fn fn);

/* Whether the worker has to leave even a fiber that a timer or I/O has woken, if it seems long. */
static inline bool spare_screens_events(const struct worker *worker)
{
    return unlikely(worker_duty(worker) == DUTY_SHORT_EVENTS);
}

/* A dismissed spare that fibers are pinned to runs only those, or others would pin to it in turn.
 */
static inline bool spare_lingers(const struct worker *worker)
{
    return unlikely(worker_duty(worker) == DUTY_DISMISSED) &&
           load_relaxed(&worker->pinned_fibers) > 0;
}

/* For such a spare: gives a pinned fiber, or else sleeps apart from the idle workers and gives
 * NULL. */
struct twill_fiber *spare_linger(struct worker *worker);

#endif
