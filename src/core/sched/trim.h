/* Giving memory back after a spike. A worker with none to give sets no timer. */
#ifndef TWILL_CORE_SCHED_TRIM_H
#define TWILL_CORE_SCHED_TRIM_H

#include "core/sched/worker.h"

/* Does a short slice of tidying if it is due, and keeps `tidy_at` up to date. */
void trim_if_due(struct worker *worker, twill_time now);

/* For a worker that is about to lose its thread. */
void trim_all(struct worker *worker);

#endif
