/* Making a fiber runnable. None of this can fail or switch. */
#ifndef TWILL_SCHED_WAKE_H
#define TWILL_SCHED_WAKE_H

#include "sched/idle.h"
#include "sched/worker.h"

/* For a fiber of this worker's own runtime: through the inbox, or to the worker it is pinned to. */
void fiber_send(struct scheduler *scheduler, struct twill_fiber *fiber);

void fiber_wake_indirectly(struct worker *worker, struct twill_fiber *fiber);

/* To the back of the queue, telling no other worker. */
static inline void fiber_requeue(struct worker *worker, struct twill_fiber *fiber)
{
    if (unlikely(fiber->pins > 0 || !run_queue_push(&worker->ready, fiber)))
        fiber_send(worker->scheduler, fiber);
}

/*
 * Resumes a fiber or a plain thread whose verdict the caller has won. It need not be off its stack
 * yet: see arch/context.h. `worker` is this_worker().
 */
static ALWAYS_INLINE void fiber_wake(struct worker *worker, struct twill_fiber *fiber)
{
    if (unlikely(!worker || fiber_is_thread(fiber) || worker->direct != fiber->scheduler ||
                 fiber->pins > 0)) {
        fiber_wake_indirectly(worker, fiber);
        return;
    }
    if (likely(!load_relaxed(&worker->next)))
        worker_put_next(worker, fiber);
    else
        fiber_requeue(worker, fiber);
    idle_share(worker);
}

/* At home: these take in what was sent. The first is true if there was anything. */
bool worker_take_inbox(struct worker *worker);
struct twill_fiber *worker_take_pinned(struct worker *worker);
struct twill_fiber *worker_take_post(struct worker *worker);

#endif
