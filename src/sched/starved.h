/*
 * Fibers that are due to begin when no stack can be had. They wait in order; meanwhile spawns fail,
 * and workers pool their spare stacks.
 */
#ifndef TWILL_SCHED_STARVED_H
#define TWILL_SCHED_STARVED_H

#include "sched/worker.h"

/* The system does not say when it has memory again, so a worker that lacks some asks this often. */
#define MEMORY_RETRY_PERIOD (10 * TWILL_MS)

/* Gives the fiber a stack, or else sets it aside and returns false. */
bool starved_bind_stack(struct worker *worker, struct twill_fiber *fiber);

/* Takes the longest waiter, if the worker's cache now has a stack for it. */
struct twill_fiber *starved_take(struct worker *worker);

#endif
