/*
 * What an extra spare takes from a worker that computes: see runtime/monitor.h. It takes the fibers
 * that timers and I/O have woken there. If its duty allows, it also takes others that *seem short*,
 * as they have the function of no computation in progress. It stops at one that does not, and so
 * leaves a batch alone. A fork-join is a batch, whatever its functions.
 */
#ifndef TWILL_CORE_SCHED_SHORT_WORK_H
#define TWILL_CORE_SCHED_SHORT_WORK_H

#include "core/sched/worker.h"

struct short_work {
    bool has_events;
    bool has_others;
};

/* A hint, for any thread. */
struct short_work short_work_find(struct worker *stuck);

/* For the extra, on its scheduler's stack. Counts what it takes, and notes whether more is left. */
uint32_t short_work_take(struct worker *extra, struct worker *stuck, twill_time now);

#endif
