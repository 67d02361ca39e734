/* Giving memory back after a spike. A worker with none to give sets no timer. */
#ifndef TWILL_SCHED_TIDY_H
#define TWILL_SCHED_TIDY_H

#include "sched/worker.h"

/* Does a short slice of tidying if it is due, and keeps `tidy_at` up to date. */
void tidy_attend(struct worker *worker, twill_time now);

/* For a worker that is about to lose its thread. */
void tidy_for_good(struct worker *worker);

#endif
