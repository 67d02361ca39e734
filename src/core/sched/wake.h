/* Making a fiber runnable. None of this can fail or switch. */
#ifndef TWILL_CORE_SCHED_WAKE_H
#define TWILL_CORE_SCHED_WAKE_H

#include "core/sched/idle.h"
#include "core/sched/worker.h"

/* For a fiber of this worker's own runtime: through the inbox, or to the worker it is pinned to. */
void fiber_send(struct scheduler *scheduler, struct twill_fiber *fiber);

void fiber_wake_slow(struct twill_fiber *fiber);
void fiber_wake_behind(struct worker *worker, struct twill_fiber *fiber);

/* To the back of the queue, telling no other worker. */
static inline void fiber_requeue(struct worker *worker, struct twill_fiber *fiber)
{
    if (unlikely(fiber->pins > 0 || !fiber_deque_push(&worker->ready, fiber)))
        fiber_send(worker->scheduler, fiber);
}

/* fiber_wake, for a caller that has fast_worker() at hand. */
static ALWAYS_INLINE void fiber_wake_from(struct worker *quick, struct twill_fiber *fiber)
{
    /* Pairs with settle in core/wait/pause_hook.c, which may then undo what the waker has given. */
    store_release(&fiber->wait_stage, STAGE_RESUMED);
    if (unlikely(!quick) || unlikely(quick->scheduler != fiber->scheduler) ||
        unlikely(fiber->pins > 0) || !exceptions_watch_is_current(&quick->exceptions)) {
        fiber_wake_slow(fiber);
    } else if (unlikely(load_relaxed(&quick->next))) {
        fiber_wake_behind(quick, fiber);
    } else {
        worker_put_next(quick, fiber);
        idle_share(quick);
    }
}

/*
 * Resumes a fiber or a plain thread whose verdict the caller has won. It need not be off its stack
 * yet: see arch/context.h.
 */
static ALWAYS_INLINE void fiber_wake(struct twill_fiber *fiber)
{
    fiber_wake_from(fast_worker(), fiber);
}

/* At home: these take in what was sent. The first is true if there was anything. */
bool worker_take_inbox(struct worker *worker);
struct twill_fiber *worker_take_pinned(struct worker *worker);
struct twill_fiber *worker_take_post(struct worker *worker);

#endif
