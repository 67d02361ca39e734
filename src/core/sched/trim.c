#include "core/sched/trim.h"

static bool has_surplus(struct worker *worker)
{
    return worker->slab->spare.count > 0 || load_relaxed(&worker->scheduler->stacks.warm) > 0 ||
           run_queue_is_grown(&worker->queue) ||
           stack_cache_exceeds(&worker->stacks, STACK_BYTES_KEPT);
}

/* True if there is more to do at once. */
static bool trim_step(struct worker *worker, twill_time now)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (slab_trim(worker->slab) || stack_depot_trim(&scheduler->stacks))
        return true;
    run_queue_trim(&worker->queue);
    stack_cache_shrink(&worker->stacks, &scheduler->stacks, STACK_BYTES_KEPT);
    surplus_begin_period(&worker->slab->spare);
    /* The depot is shared, so only one worker begins each of its periods. */
    twill_time aged_at = load_relaxed(&scheduler->stacks_aged_at);
    if (now - aged_at >= TRIM_PERIOD && cas(&scheduler->stacks_aged_at, &aged_at, now, RELAXED))
        stack_depot_begin_period(&scheduler->stacks);
    return false;
}

HOT void trim_if_due(struct worker *worker, twill_time now)
{
    slab_collect(worker->slab);
    if (now >= worker->trim_at)
        worker->trim_at = trim_step(worker, now) ? now + TRIM_STEP_GAP : TWILL_FOREVER;
    if (worker->trim_at == TWILL_FOREVER && has_surplus(worker))
        worker->trim_at = now + TRIM_PERIOD;
}

void trim_all(struct worker *worker)
{
    stack_cache_shrink(&worker->stacks, &worker->scheduler->stacks, 0);
    run_queue_trim(&worker->queue);
    slab_collect(worker->slab);
    surplus_begin_period(&worker->slab->spare);
    while (slab_trim(worker->slab)) {
    }
}
