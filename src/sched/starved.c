#include "sched/starved.h"

#include "base/log.h"
#include "os/pages.h"
#include "sched/idle.h"

static void report(struct scheduler *scheduler)
{
    if (exchange(&scheduler->starvation_reported, true, RELAXED))
        return;
    log_line(
        "no stack for a new fiber beyond the %zu in use, so it waits and spawns fail; raise %s",
        load_relaxed(&scheduler->stacks.resident),
        pages_guards_cost_mappings()
            ? "the sysctl vm.max_map_count (each guard takes two mappings before Linux 6.13)"
            : "the address space limit (ulimit -v) or the sysctl vm.max_map_count, or lower "
              "the option stack_size");
}

bool starved_bind_stack(struct worker *worker, struct twill_fiber *fiber)
{
    struct scheduler *const scheduler = worker->scheduler;
    fiber->stack = stack_cache_take(&worker->stacks, &scheduler->stacks, fiber->stack_order);
    if (likely(fiber->stack))
        return true;
    fiber->link.next = NULL;
    spin_lock(&scheduler->starved_lock);
    const bool is_first = !scheduler->starved_first;
    *(is_first ? &scheduler->starved_first : &scheduler->starved_last->next) = &fiber->link;
    scheduler->starved_last = &fiber->link;
    store_relaxed(&scheduler->starving, true);
    spin_unlock(&scheduler->starved_lock);
    if (is_first) {
        report(scheduler);
        idle_wake_all(scheduler);
    }
    return false;
}

struct twill_fiber *starved_take(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    spin_lock(&scheduler->starved_lock);
    struct twill_fiber *const fiber = fiber_of_link(scheduler->starved_first);
    struct stack *const stack =
        fiber ? stack_cache_take(&worker->stacks, &scheduler->stacks, fiber->stack_order) : NULL;
    if (stack) {
        (void)stack_cache_push(&worker->stacks, stack);
        scheduler->starved_first = fiber->link.next;
        store_relaxed(&scheduler->starving, scheduler->starved_first != NULL);
    }
    spin_unlock(&scheduler->starved_lock);
    if (stack)
        return fiber;
    /* Stacks of other sizes may be what fills the address space. */
    stack_cache_shrink(&worker->stacks, &scheduler->stacks, 0);
    stack_depot_begin_period(&scheduler->stacks);
    (void)stack_depot_trim(&scheduler->stacks);
    return NULL;
}
