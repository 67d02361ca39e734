#include "core/sched/wake.h"

HOT void fiber_pass_on(struct twill_fiber *fiber, struct inbox *inbox)
{
    struct scheduler *const scheduler = fiber->scheduler;
    (void)inbox_push(inbox, &fiber->link);
    /* Pairs with the fence in idle_set_park: we see the sleeper, or it sees the fiber. */
    fence_after_rmw();
    idle_notify(scheduler);
}

HOT void fiber_inject(struct twill_fiber *fiber)
{
    struct scheduler *const scheduler = fiber->scheduler;
    exceptions_notice_loads();
    if (fiber->pins == 0) {
        fiber_pass_on(fiber, &scheduler->inbox);
        return;
    }
    struct worker *const owner = scheduler->workers[fiber->pinned_to];
    run_queue_push_pinned(&owner->queue, fiber);
    if (owner != this_worker())
        idle_wake_worker(owner);
}

HOT NOINLINE void fiber_wake_slow(struct twill_fiber *fiber)
{
    if (fiber_is_thread(fiber)) {
        (void)parker_unpark(&fiber->parker);
        return;
    }
    struct worker *const worker = this_worker();
    struct scheduler *const scheduler = fiber->scheduler;
    const bool is_inside = worker && worker->scheduler == scheduler;
    struct observer *const observer = scheduler->hooks.observer;
    if (unlikely(observer) && observer->woken)
        observer->woken(observer, is_inside ? worker : NULL, fiber);
    if (likely(is_inside)) {
        if (!exceptions_watch_is_current(&worker->switching.exceptions))
            exceptions_notice_loads();
        /* fast_worker is set during a fiber's end. */
        const bool is_by_fiber = fast_worker() || worker_runs_fiber(worker);
        const enum source source = is_by_fiber                      ? SOURCE_WOKEN
                                   : worker->queue.is_firing_timers ? SOURCE_TIMERS
                                                                    : SOURCE_EVENTS;
        run_queue_push(&worker->queue, source, fiber);
        /* On the scheduler's stack, run_fibers makes the offer. */
        if (is_by_fiber)
            idle_offer_work(worker);
        return;
    }
    /* Once injected, the fiber may end, and its runtime with it, while we are still in there. */
    live_count_add(&scheduler->live_count, LIVE_OUTSIDE_CALL);
    fiber_inject(fiber);
    scheduler_release(scheduler, LIVE_OUTSIDE_CALL);
}
