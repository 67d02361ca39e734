#include "core/sched/lifecycle.h"

#include <stdlib.h>

#include "base/log.h"
#include "core/sched/race_order.h"
#include "core/sched/stack_wait.h"

enum { ID_BLOCK = 1024 };

/* Posts that have not started are in the live_count, as are the places that workers hold in
 * reserve. */
static uint64_t count_unborn(struct scheduler *scheduler)
{
    uint64_t count = scheduler->hooks.count_posts(scheduler);
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++)
        count += load_relaxed(&scheduler->workers[i]->credit);
    return count;
}

static int check_room(struct scheduler *scheduler, const struct fiber_plan *plan)
{
    if (stack_wait_is_for(scheduler, plan->stack_order))
        return -ENOMEM;
    const uint64_t counted = live_count_fibers(&scheduler->live_count);
    if (counted >= scheduler->max_fibers &&
        counted >= scheduler->max_fibers + count_unborn(scheduler))
        return -EAGAIN;
    return 0;
}

static int create_here(struct worker *worker, const struct fiber_plan *plan,
                       struct twill_fiber **out)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (load_relaxed(&worker->credit) == 0 || load_relaxed(&scheduler->starving)) {
        const int error = check_room(scheduler, plan);
        if (error)
            return error;
    }
    if (load_relaxed(&worker->credit) == 0) {
        live_count_add(&scheduler->live_count, scheduler->credit_batch * LIVE_FIBER);
        owner_add(&worker->credit, scheduler->credit_batch);
    }
    struct twill_fiber *const fiber = slab_alloc(worker->slab);
    if (!fiber)
        return -ENOMEM;
    owner_add(&worker->credit, UINT32_MAX);
    fiber_enrol(worker, fiber);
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
    worker->last_id = last;
}

void fiber_enrol(struct worker *worker, struct twill_fiber *fiber)
{
    if (worker->last_id % ID_BLOCK == 0)
        draw_ids(worker);
    fiber->scheduler = worker->scheduler;
    store_relaxed(&fiber->id, ++worker->last_id);
}

static void drop_name(struct twill_fiber *fiber)
{
    spin_lock(&fiber->lock);
    char *const name = fiber->name;
    fiber->name = NULL;
    spin_unlock(&fiber->lock);
    free(name);
}

NOINLINE struct worker *fiber_shed_extras(struct twill_fiber *fiber)
{
    fiber->final_errno = errno;
    fiber->scheduler->hooks.fiber_exit(fiber);
    struct worker *const worker = this_worker();
    if (fiber->pins > 0) {
        race_give_worker(worker);
        fetch_sub(&worker->pinned_fibers, 1, RELAXED);
    }
    fiber->pins = 0;
    fiber->shields = 0;
    fiber->needs_cleanup = false;
    if (fiber->name)
        drop_name(fiber);
    return worker;
}

void fiber_drop(struct worker *worker, struct twill_fiber *fiber)
{
    race_acquire(&fiber->fn);
    fiber->result = -ENOMEM;
    errno = 0;
    if (fiber->needs_cleanup)
        (void)fiber_shed_extras(fiber);
    race_release(fiber);
    fiber_publish_end(worker, fiber);
}

void fiber_check_at_rest(const struct twill_fiber *fiber)
{
    if (fiber->pins > 0 || fiber->shields > 0 || fiber->needs_cleanup || fiber->locals ||
        !list_is_empty(&fiber->open_scopes) || fiber->scope || fiber->name)
        fatal("a fiber ended with its descriptor still in use, which is a bug in twill");
}

static int create_as_guest(struct scheduler *scheduler, const struct fiber_plan *plan,
                           struct twill_fiber **out)
{
    spin_lock(&scheduler->guest_slab->owner_lock);
    struct twill_fiber *const fiber = slab_alloc(scheduler->guest_slab);
    spin_unlock(&scheduler->guest_slab->owner_lock);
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
    error = create_as_guest(scheduler, plan, out);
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
            fiber_announce(worker, fiber);
        if (unlikely(!fiber_deque_push(&worker->fresh, fiber)))
            fiber_send(scheduler, fiber);
        idle_share(worker);
        return;
    }
    fiber_announce(NULL, fiber);
    fiber_send(scheduler, fiber);
    scheduler_release(scheduler, LIVE_OUTSIDE_CALL);
}
