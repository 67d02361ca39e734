/* Pausing a scheduler's workers. Every call here needs the control lock. */
#ifndef TWILL_SCHED_PAUSE_H
#define TWILL_SCHED_PAUSE_H

#include "sched/worker.h"

/* Unless it returns true, on_scheduler_halted follows. */
bool pause_begin(struct scheduler *scheduler);
void pause_end(struct scheduler *scheduler);

/* For a worker that has clocked out. Drops the lock until the pause ends or the scheduler stops. */
void pause_sit_out(struct worker *worker);

#endif
