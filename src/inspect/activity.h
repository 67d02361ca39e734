/* What a busy worker's thread is doing, as seen from another thread. */
#ifndef TWILL_INSPECT_ACTIVITY_H
#define TWILL_INSPECT_ACTIVITY_H

#include "core/sched/worker.h"

/* The last look at one worker. It starts zeroed. */
struct activity {
    twill_time seen_at;
    int64_t cpu_time;
    twill_time asked_at; /* when the kernel last gave the thread's state */
    bool is_blocked;
};

/*
 * Sets `is_blocked` if the thread mostly sleeps in the kernel, as opposed to computing or waiting
 * for a CPU. The caller holds the control lock, and the worker is serving.
 */
void activity_update(struct activity *activity, const struct worker *worker, twill_time now);

/* The function of the fiber that the worker was running a moment ago, or NULL. */
twill_fn activity_running_function(const struct worker *worker);

#endif
