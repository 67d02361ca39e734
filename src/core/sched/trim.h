/* Giving memory back after a spike. A worker with none to give sets no timer. */
#ifndef TWILL_CORE_SCHED_TRIM_H
#define TWILL_CORE_SCHED_TRIM_H

#include "core/sched/worker.h"

/* Collects freed descriptors, does one short step of trimming if it is due, and sets `trim_at`. */
void trim_if_due(struct worker *worker, twill_time now);

/* For a worker that is about to lose its thread. */
void trim_all(struct worker *worker);

#endif
