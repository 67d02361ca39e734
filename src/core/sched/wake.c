#include "core/sched/wake.h"

#include "core/sched/stack_wait.h"

HOT void fiber_send(struct scheduler *scheduler, struct twill_fiber *fiber)
{
    exceptions_notice_loads();
    if (fiber->pins == 0) {
        (void)inbox_push(&scheduler->inbox, &fiber->link);
        fence_after_rmw();
        idle_announce(scheduler);
        return;
    }
    struct worker *const owner = scheduler->workers[fiber->pinned_to];
    (void)inbox_push(&owner->pinned_inbox, &fiber->link);
    if (owner == this_worker())
        owner->turn_limit = 0;
    else
        idle_wake_worker(owner);
}

NOINLINE void fiber_wake_behind(struct worker *worker, struct twill_fiber *fiber)
{
    fiber_requeue(worker, fiber);
    idle_share(worker);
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
    if (observer && observer->woken)
        observer->woken(observer, is_inside ? worker : NULL, fiber);
    if (is_inside) {
        exceptions_notice_loads();
        fiber_requeue(worker, fiber);
        if (worker->current != &worker->scheduler_fiber)
            idle_share(worker);
        return;
    }
    /* The fiber keeps its runtime alive only until it is sent. */
    live_count_add(&scheduler->live_count, LIVE_OUTSIDE_CALL);
    fiber_send(scheduler, fiber);
    scheduler_release(scheduler, LIVE_OUTSIDE_CALL);
}

HOT bool worker_take_inbox(struct worker *worker)
{
    struct inbox_node *link = inbox_take_in_order(&worker->scheduler->inbox);
    const bool any = link != NULL;
    while (link) {
        struct twill_fiber *const fiber = fiber_of_link(link);
        link = link->next;
        fiber_requeue(worker, fiber);
    }
    return any;
}

HOT struct twill_fiber *worker_take_pinned(struct worker *worker)
{
    if (!worker->pinned && !(worker->pinned = inbox_take_in_order(&worker->pinned_inbox)))
        return NULL;
    struct twill_fiber *const fiber = fiber_of_link(worker->pinned);
    worker->pinned = fiber->link.next;
    /* No other worker has heard of this fiber, which may be about to keep ours from its timers. */
    idle_ensure_watched(worker);
    return fiber;
}

HOT struct twill_fiber *worker_take_post(struct worker *worker)
{
    if (unlikely(load_relaxed(&worker->scheduler->starving))) {
        struct twill_fiber *const fiber = stack_wait_take(worker);
        if (fiber || stack_wait_blocks_posts(worker->scheduler))
            return fiber;
    }
    return worker->scheduler->hooks.take_post(worker, &worker->lacks_memory);
}
