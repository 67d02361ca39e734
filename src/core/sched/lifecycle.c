#include "core/sched/lifecycle.h"

#include <stdlib.h>

#include "base/log.h"
#include "core/sched/pin.h"

enum { ID_BLOCK = 1024 };

/* The live count includes posts that have not started, and what workers hold in reserve. */
static uint64_t count_reserved(struct scheduler *scheduler)
{
    uint64_t count = scheduler->hooks.count_posts(scheduler);
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++)
        count += load_relaxed(&scheduler->workers[i]->reserve.credit);
    return count;
}

static int check_room(struct scheduler *scheduler, const struct fiber_plan *plan)
{
    if (stack_wait_is_for(scheduler, plan->stack_order))
        return -ENOMEM;
    const uint64_t counted = live_count_fibers(&scheduler->live_count);
    if (counted >= scheduler->max_fibers &&
        counted >= scheduler->max_fibers + count_reserved(scheduler))
        return -EAGAIN;
    return 0;
}

static void credit_return(struct worker *worker, uint32_t kept)
{
    const uint32_t credit = load_relaxed(&worker->reserve.credit);
    store_relaxed(&worker->reserve.credit, kept);
    if (credit > kept)
        scheduler_release(worker->scheduler, (credit - kept) * LIVE_FIBER);
}

void credit_return_all(struct worker *worker)
{
    credit_return(worker, 0);
}

void credit_return_excess(struct worker *worker)
{
    const uint32_t batch = worker->scheduler->credit_batch;
    if (load_relaxed(&worker->reserve.credit) > 2 * batch)
        credit_return(worker, batch);
}

static int create_here(struct worker *worker, const struct fiber_plan *plan,
                       struct twill_fiber **out)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (load_relaxed(&worker->reserve.credit) == 0 || stack_wait_has_any(scheduler)) {
        const int error = check_room(scheduler, plan);
        if (error)
            return error;
    }
    if (load_relaxed(&worker->reserve.credit) == 0) {
        live_count_add(&scheduler->live_count, scheduler->credit_batch * LIVE_FIBER);
        owner_add(&worker->reserve.credit, scheduler->credit_batch);
    }
    struct twill_fiber *const fiber = slab_alloc(worker->slab);
    if (!fiber)
        return -ENOMEM;
    owner_add(&worker->reserve.credit, UINT32_MAX);
    fiber_assign_id(worker, fiber);
    fiber_init(fiber, plan);
    *out = fiber;
    return 0;
}

static void draw_ids(struct worker *worker)
{
    /* Outsiders draw single ids, so the block is the part up to the next multiple. */
    ATOMIC(uint64_t) *const cursor = &worker->scheduler->last_id;
    uint64_t last = load_relaxed(cursor);
    while (!cas(cursor, &last, round_up(last + 1, ID_BLOCK), RELAXED)) {
    }
    worker->reserve.last_id = last;
}

void fiber_assign_id(struct worker *worker, struct twill_fiber *fiber)
{
    if (worker->reserve.last_id % ID_BLOCK == 0)
        draw_ids(worker);
    fiber->scheduler = worker->scheduler;
    store_relaxed(&fiber->id, ++worker->reserve.last_id);
}

void fiber_set_name(struct twill_fiber *fiber, char *name)
{
    spin_lock(&fiber->lock);
    char *const old = fiber->name;
    fiber->name = name;
    spin_unlock(&fiber->lock);
    fiber->needs_cleanup = true;
    free(old);
}

void fiber_end_function(struct twill_fiber *fiber)
{
    if (!list_is_empty(&fiber->open_scopes))
        fatal("a fiber ended with a scope open: every twill_scope_open needs a twill_scope_close");
    struct worker *const worker = this_worker();
    if (fiber->pins > 0)
        pin_end(worker, fiber);
    if (unlikely(worker && worker->switching.ties))
        worker->scheduler->hooks.drop_ties(worker);
    fiber->shields = 0;
    fiber_end_stretches(fiber);
    if (fiber->stack)
        timer_disarm(&fiber->stack->timeout.timer);
}

static void put_to_rest(struct twill_fiber *fiber, int final_errno)
{
    fiber_end_function(fiber);
    fiber->priority = 0;
    fiber->continuation = CONTINUATION_NONE;
    if (fiber->name)
        fiber_set_name(fiber, NULL);
    fiber->needs_cleanup = false;
    fiber->final_errno = final_errno;
}

static void clean_up(struct twill_fiber *fiber)
{
    const int final_errno = errno;
    fiber_end_stretches(fiber);
    fiber->scheduler->hooks.fiber_exit(fiber);
    put_to_rest(fiber, final_errno);
}

void fiber_abandon(struct worker *worker, struct twill_fiber *fiber, int result)
{
    ASSERT_IN_SCHEDULER(worker);
    (void)context_take(&fiber->context);
    fiber->stack = NULL;
    free(fiber->locals);
    fiber->locals = NULL;
    put_to_rest(fiber, 0);
    fiber->result = result;
    race_release(fiber);
    fiber_publish_end(worker, fiber);
}

NOINLINE bool fiber_finish(struct twill_fiber *fiber)
{
    if (fiber->continuation && !fiber->scheduler->hooks.fiber_continue(fiber))
        return false;
    clean_up(fiber);
    return true;
}

void fiber_drop(struct worker *worker, struct twill_fiber *fiber)
{
    ASSERT_IN_SCHEDULER(worker);
    race_acquire(&fiber->fn);
    fiber->result = -ENOMEM;
    errno = 0;
    if (fiber->needs_cleanup)
        clean_up(fiber);
    race_release(fiber);
    fiber_publish_end(worker, fiber);
}

static int create_from_outside(struct scheduler *scheduler, const struct fiber_plan *plan,
                               struct twill_fiber **out)
{
    spin_lock(&scheduler->outside_slab->owner_lock);
    struct twill_fiber *const fiber = slab_alloc(scheduler->outside_slab);
    spin_unlock(&scheduler->outside_slab->owner_lock);
    if (!fiber)
        return -ENOMEM;
    store_relaxed(&fiber->id, fetch_add(&scheduler->last_id, 1, RELAXED) + 1);
    fiber->scheduler = scheduler;
    fiber_init(fiber, plan);
    *out = fiber;
    return 0;
}

int fiber_create(struct scheduler *scheduler, const struct fiber_plan *plan, bool invited,
                 struct twill_fiber **out)
{
    struct worker *const worker = this_worker();
    if (worker_belongs_to(worker, scheduler))
        return create_here(worker, plan, out);
    if (!invited && live_count_is_closed(&scheduler->live_count))
        return -ESHUTDOWN;
    int error = check_room(scheduler, plan);
    if (error)
        return error;
    if (invited)
        live_count_add(&scheduler->live_count, LIVE_FIBER + LIVE_OUTSIDE_CALL);
    else if (!live_count_admit(&scheduler->live_count, LIVE_FIBER + LIVE_OUTSIDE_CALL))
        return -ESHUTDOWN;
    error = create_from_outside(scheduler, plan, out);
    if (error)
        scheduler_release(scheduler, LIVE_FIBER + LIVE_OUTSIDE_CALL);
    return error;
}

void fiber_launch(struct twill_fiber *fiber)
{
    struct scheduler *const scheduler = fiber->scheduler;
    struct worker *const worker = this_worker();
    if (worker_belongs_to(worker, scheduler)) {
        exceptions_notice_loads();
        if (unlikely(worker->observed))
            fiber_report_spawn(worker, fiber);
        store_relaxed(&fiber->wait_since, worker_clock(worker));
        run_queue_push_new(&worker->queue, fiber);
        idle_offer_work(worker);
        return;
    }
    fiber_report_spawn(NULL, fiber);
    fiber_inject(fiber);
    scheduler_release(scheduler, LIVE_OUTSIDE_CALL);
}
