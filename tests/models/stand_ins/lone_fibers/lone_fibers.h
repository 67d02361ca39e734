/*
 * Fibers that each have a thread to themselves, and no scheduler at work. To the checked code each
 * is a fiber on a worker, fast paths and timers included, but to switch away is only to sleep. That
 * leaves few enough steps for an exhaustive search.
 */
#ifndef TWILL_TESTS_MODEL_LONE_FIBERS_H
#define TWILL_TESTS_MODEL_LONE_FIBERS_H

#include "core/sched/scheduler.h"

/* For `free`. */
struct twill_fiber *lone_fiber_new(struct scheduler *scheduler);

/* Between these the calling thread is the fiber. The second fails if a resume is left over. */
void lone_fiber_enter(struct twill_fiber *fiber);
void lone_fiber_leave(void);

/* For a model that fires a worker's timers from another thread, or moves the fiber. */
struct worker *lone_worker_new(struct scheduler *scheduler);
void lone_fiber_enter_on(struct worker *worker, struct twill_fiber *fiber);

#endif
