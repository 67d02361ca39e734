/* What a busy worker does between time slices: timers, I/O, outside work, balancing, trimming. */
#ifndef TWILL_CORE_SCHED_MAINTENANCE_H
#define TWILL_CORE_SCHED_MAINTENANCE_H

#include "core/sched/worker.h"

void maintenance_run(struct worker *worker);

/* These bracket a worker's time without work, during which nobody takes it to be stuck. */
void maintenance_suspend(struct worker *worker);
void maintenance_resume(struct worker *worker, twill_time now);

/* Queues on `worker` the fibers that the wheel's due timers wake. The wheel may be another's. */
void maintenance_fire_timers(struct worker *worker, struct timer_wheel *wheel, twill_time now);

static inline bool maintenance_is_due(struct worker *worker)
{
    return worker->slice.is_over || polling_wants_more(worker);
}

static inline void maintenance_request(struct worker *worker)
{
    worker->slice.is_over = true;
}

#endif
