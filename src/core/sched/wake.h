/* Making a fiber runnable. None of this can fail or switch. */
#ifndef TWILL_CORE_SCHED_WAKE_H
#define TWILL_CORE_SCHED_WAKE_H

#include "core/sched/idle.h"
#include "core/sched/worker.h"

/* Through the scheduler's inbox, or to the worker that it is pinned to. From any thread. */
void fiber_inject(struct twill_fiber *fiber);

/* Through one of the scheduler's two inboxes, for a fiber that was queued and is not pinned. */
void fiber_pass_on(struct twill_fiber *fiber, struct inbox *inbox);

void fiber_wake_slow(struct twill_fiber *fiber);

/* fiber_wake, for a caller that has read fast_worker() already. */
static ALWAYS_INLINE void fiber_wake_from(struct worker *worker, struct twill_fiber *fiber)
{
    /* Pairs with the load in core/wait/pause_hook.c, which may then undo what the waker gave. */
    store_release(&fiber->wait_stage, STAGE_RESUMED);
    if (likely(worker) && likely(worker->scheduler == fiber->scheduler) &&
        likely(!fiber->is_special) && exceptions_watch_is_current(&worker->switching.exceptions) &&
        next_slot_try_fill(&worker->queue.next, fiber))
        idle_offer_work(worker);
    else
        fiber_wake_slow(fiber);
}

/*
 * Resumes a fiber or a plain thread whose verdict the caller has won. It need not be off its stack
 * yet: see arch/context.h.
 */
static ALWAYS_INLINE void fiber_wake(struct twill_fiber *fiber)
{
    fiber_wake_from(fast_worker(), fiber);
}

#endif
