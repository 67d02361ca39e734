#include "core/sched/trim.h"

/* Memory goes back once it has been spare for a whole period. */
#define PERIOD TWILL_SEC
#define PAUSE_BETWEEN_SLICES (500 * TWILL_US)
/* Of each size, so that a quiet runtime needs no tidying at all. */
#define STACK_BYTES_KEPT ((size_t)2 * 1024 * 1024)

static bool has_surplus(const struct worker *worker)
{
    return worker->slab->spare.count > 0 || load_relaxed(&worker->scheduler->stacks.warm) > 0 ||
           worker->ready.growths > 0 || worker->fresh.growths > 0 ||
           stack_cache_exceeds(&worker->stacks, STACK_BYTES_KEPT);
}

/* True if there is more to do at once. */
static bool tidy_slice(struct worker *worker, twill_time now)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (slab_trim(worker->slab) || stack_depot_trim(&scheduler->stacks))
        return true;
    fiber_deque_shrink(&worker->ready);
    fiber_deque_shrink(&worker->fresh);
    stack_cache_shrink(&worker->stacks, &scheduler->stacks, STACK_BYTES_KEPT);
    surplus_begin_period(&worker->slab->spare);
    /* The depot is shared, so only one worker begins each of its periods. */
    twill_time aged_at = load_relaxed(&scheduler->stacks_aged_at);
    if (now - aged_at >= PERIOD && cas(&scheduler->stacks_aged_at, &aged_at, now, RELAXED))
        stack_depot_begin_period(&scheduler->stacks);
    return false;
}

HOT void trim_if_due(struct worker *worker, twill_time now)
{
    if (now >= worker->tidy_at)
        worker->tidy_at = tidy_slice(worker, now) ? now + PAUSE_BETWEEN_SLICES : TWILL_FOREVER;
    if (worker->tidy_at == TWILL_FOREVER && has_surplus(worker))
        worker->tidy_at = now + PERIOD;
}

void trim_all(struct worker *worker)
{
    stack_cache_shrink(&worker->stacks, &worker->scheduler->stacks, 0);
    fiber_deque_shrink(&worker->ready);
    fiber_deque_shrink(&worker->fresh);
    slab_collect(worker->slab);
    surplus_begin_period(&worker->slab->spare);
    while (slab_trim(worker->slab)) {
    }
}
