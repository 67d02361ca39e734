/* Pausing a scheduler's workers. Every call here needs the control lock. */
#ifndef TWILL_CORE_SCHED_PAUSE_H
#define TWILL_CORE_SCHED_PAUSE_H

#include "core/sched/worker.h"

/* Unless it returns true, the `halted` hook follows. */
bool pause_begin(struct scheduler *scheduler);
void pause_end(struct scheduler *scheduler);

/* After idle_deactivate. Drops the lock until the pause ends or the scheduler stops. */
void pause_sit_out(struct worker *worker);

#endif
