/* Starting, resizing and stopping a scheduler's workers. */
#ifndef TWILL_CORE_SCHED_CONTROL_H
#define TWILL_CORE_SCHED_CONTROL_H

#include "core/sched/spare.h"

/* Sets up worker 0 for the calling thread to serve as. Comes before control_resize. */
int control_lend_thread(struct scheduler *scheduler);

/* Waits for no worker. Returns 0, or -ENOMEM, -EAGAIN or -ESHUTDOWN with the count as it was. */
int control_resize(struct scheduler *scheduler, uint32_t count, bool allows_spares);

/* With the control lock: sees that the slot has a worker. A new thread begins with that duty. */
int control_start_worker(struct scheduler *scheduler, uint32_t index, enum worker_duty duty);

/* On a worker's thread: keeps it on its CPU from now on, if it is a regular one and should be. */
void control_bind(struct worker *worker);

/* On a worker's thread, before its first fiber. From here on, a pause waits for it. */
void control_worker_started(struct worker *worker);

/* For a scheduler with no fibers left: tells the workers to leave, and waits for their threads. */
void control_stop(struct scheduler *scheduler);
void control_join(struct scheduler *scheduler);

static inline bool control_retires(const struct worker *worker)
{
    return worker->index >= load_relaxed(&worker->scheduler->worker_count) &&
           !spare_is_on_duty(worker) && load_relaxed(&worker->pinned_fibers) == 0;
}

/* Whoever changes one of these then wakes the workers, which pairs with their second look. */
static inline bool control_concerns(const struct worker *worker)
{
    /* Pairs with pause_end: fibers see what was done during the pause. */
    return load_acquire(&worker->scheduler->paused) || load_relaxed(&worker->scheduler->stopping) ||
           control_retires(worker);
}

/* Waits out any pause. False if the worker is to leave, having handed over what it had. */
bool control_obey(struct worker *worker);

#endif
