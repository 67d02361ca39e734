#include "sched/wake.h"

#include "sched/starved.h"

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

HOT NOINLINE void fiber_wake_indirectly(struct twill_fiber *fiber)
{
    if (fiber_is_thread(fiber)) {
        on_thread_woken(fiber);
        return;
    }
    struct worker *const worker = this_worker();
    struct scheduler *const scheduler = fiber->scheduler;
    const bool is_inside = worker && worker->scheduler == scheduler;
    struct observer *const observer = scheduler->observer;
    if (observer && observer->woken)
        observer->woken(observer, is_inside ? worker : NULL, fiber);
    if (is_inside) {
        exceptions_notice_loads();
        fiber_requeue(worker, fiber);
        if (worker->current != &worker->home)
            idle_share(worker);
        return;
    }
    /* The fiber keeps its runtime alive only until it is sent. */
    census_add(&scheduler->census, CENSUS_VISITOR);
    fiber_send(scheduler, fiber);
    scheduler_release(scheduler, CENSUS_VISITOR);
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
        struct twill_fiber *const fiber = starved_take(worker);
        if (fiber || starved_holds_up_posts(worker->scheduler))
            return fiber;
    }
    return posts_take(worker, &worker->lacks_memory);
}
