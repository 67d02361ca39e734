#include "core/sched/stack_wait.h"

#include "base/log.h"
#include "core/sched/idle.h"
#include "core/sched/lifecycle.h"
#include "os/clock.h"
#include "os/pages.h"

/* Kept in a waiter's `result`, which has no other use until it ends. */
enum { NOT_IN_GRACE, IN_GRACE };

static struct stack_wait_queue *queue_for(struct scheduler *scheduler, unsigned order)
{
    ASSERT_LOCKED(&scheduler->stack_waits.lock);
    return &scheduler->stack_waits.queues[order - STACK_MIN_ORDER];
}

static void report_wait(struct scheduler *scheduler, unsigned order)
{
    if (exchange(&scheduler->stack_waits.has_reported_wait, true, RELAXED))
        return;
    log_line("no %zu KiB stack for a new fiber beyond the %zu in use, so it waits and such spawns "
             "fail; raise %s",
             ((size_t)1 << order) / 1024, load_relaxed(&scheduler->stacks.resident),
             pages_guards_cost_mappings()
                 ? "the sysctl vm.max_map_count (each guard takes two mappings before Linux 6.13)"
                 : "the address space limit (ulimit -v) or the sysctl vm.max_map_count, or lower "
                   "the option stack_size");
}

static void drop(struct worker *worker, struct twill_fiber *fiber)
{
    if (!exchange(&worker->scheduler->stack_waits.has_reported_drop, true, RELAXED))
        log_line("a cancelled fiber got no stack, so it ends with -ENOMEM and its function is "
                 "never called; others may follow");
    fiber_drop(worker, fiber);
}

static void enqueue(struct scheduler *scheduler, struct twill_fiber *fiber)
{
    struct stack_wait_queue *const queue = queue_for(scheduler, fiber->stack_order);
    fiber->link.next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = &fiber->link;
    queue->last = &fiber->link;
    store_relaxed(&scheduler->stacks_wanted,
                  load_relaxed(&scheduler->stacks_wanted) | UINT32_C(1) << fiber->stack_order);
}

static void note_if_empty(struct scheduler *scheduler, unsigned order)
{
    if (!queue_for(scheduler, order)->first)
        store_relaxed(&scheduler->stacks_wanted,
                      load_relaxed(&scheduler->stacks_wanted) & ~(UINT32_C(1) << order));
}

static COLD void begin_wait(struct worker *worker, struct twill_fiber *fiber)
{
    struct scheduler *const scheduler = worker->scheduler;
    const unsigned order = fiber->stack_order;
    fiber->result = NOT_IN_GRACE;
    spin_lock(&scheduler->stack_waits.lock);
    const bool is_first = !stack_wait_is_for(scheduler, order);
    const bool is_hopeless = queue_for(scheduler, order)->is_hopeless;
    if (!is_hopeless)
        enqueue(scheduler, fiber);
    spin_unlock(&scheduler->stack_waits.lock);
    if (is_hopeless) {
        drop(worker, fiber);
    } else if (is_first) {
        report_wait(scheduler, order);
        idle_wake_all(scheduler);
    }
}

bool stack_wait_bind(struct worker *worker, struct twill_fiber *fiber)
{
    if (likely(stack_cache_fill(&worker->stacks, &worker->scheduler->stacks, fiber->stack_order))) {
        fiber->stack = stack_cache_pop(&worker->stacks, fiber->stack_order);
        return true;
    }
    begin_wait(worker, fiber);
    return false;
}

/* Takes the longest waiter of this order, if the worker can put a stack for it in its cache. */
static struct twill_fiber *serve(struct worker *worker, unsigned order)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (!stack_cache_fill(&worker->stacks, &scheduler->stacks, order))
        return NULL;
    spin_lock(&scheduler->stack_waits.lock);
    struct stack_wait_queue *const queue = queue_for(scheduler, order);
    struct twill_fiber *const fiber = fiber_of_link(queue->first);
    if (fiber)
        queue->first = fiber->link.next;
    queue->has_moved = true;
    note_if_empty(scheduler, order);
    spin_unlock(&scheduler->stack_waits.lock);
    return fiber;
}

static struct twill_fiber *serve_any(struct worker *worker, bool may_map)
{
    struct twill_fiber *fiber = NULL;
    for (unsigned order = STACK_MIN_ORDER; !fiber && order <= STACK_MAX_ORDER; order++) {
        if (stack_wait_is_for(worker->scheduler, order) &&
            (may_map || stack_cache_has(&worker->stacks, order)))
            fiber = serve(worker, order);
    }
    return fiber;
}

/* Stacks of other sizes may be what fills the address space. */
static void release_spare_stacks(struct worker *worker)
{
    struct stack_depot *const depot = &worker->scheduler->stacks;
    stack_cache_shrink(&worker->stacks, depot, 0);
    stack_depot_begin_period(depot);
    while (stack_depot_trim(depot)) {
    }
}

/* Moves fibers whose grace is over to *expired, and starts the grace of newly cancelled ones. */
static void sweep_queue(struct scheduler *scheduler, unsigned order, struct inbox_node **expired)
{
    struct stack_wait_queue *const queue = queue_for(scheduler, order);
    const bool is_ending = load_relaxed(&scheduler->cancelling);
    struct inbox_node *link = queue->first;
    queue->first = NULL;
    while (link) {
        struct twill_fiber *const fiber = fiber_of_link(link);
        link = link->next;
        if (fiber->result == IN_GRACE && !queue->has_moved) {
            fiber->link.next = *expired;
            *expired = &fiber->link;
            queue->is_hopeless = is_ending;
        } else {
            if (is_ending || load_relaxed(&fiber->verdict.signals) & SIGNAL_CANCEL)
                fiber->result = IN_GRACE;
            enqueue(scheduler, fiber);
        }
    }
    queue->has_moved = false;
    note_if_empty(scheduler, order);
}

/* True if it dropped any fiber. */
static bool sweep(struct worker *worker, twill_time now)
{
    struct scheduler *const scheduler = worker->scheduler;
    struct inbox_node *expired = NULL;
    spin_lock(&scheduler->stack_waits.lock);
    if (now >= scheduler->stack_waits.sweep_at) {
        scheduler->stack_waits.sweep_at = now + STACK_GRACE_PERIOD;
        for (unsigned order = STACK_MIN_ORDER; order <= STACK_MAX_ORDER; order++)
            sweep_queue(scheduler, order, &expired);
    }
    spin_unlock(&scheduler->stack_waits.lock);
    const bool any = expired != NULL;
    while (expired) {
        struct twill_fiber *const fiber = fiber_of_link(expired);
        expired = expired->next;
        drop(worker, fiber);
    }
    /* Sleeping workers have ignored the posts, which may now be free to start. */
    if (any)
        idle_wake_all(scheduler);
    return any;
}

struct twill_fiber *stack_wait_take(struct worker *worker)
{
    const twill_time now = clock_now();
    /* A failed try costs system calls and every warm stack, so tries are spaced out. */
    const bool may_map = now >= worker->stack_retry_at || worker->controlled;
    struct twill_fiber *fiber = serve_any(worker, may_map);
    if (fiber || !may_map)
        return fiber;
    release_spare_stacks(worker);
    if ((fiber = serve_any(worker, true)))
        return fiber;
    worker->stack_retry_at = now + MEMORY_RETRY_PERIOD;
    return sweep(worker, now) ? run_queue_pop_unpinned(&worker->queue) : NULL;
}

struct twill_fiber *stack_wait_take_all(struct scheduler *scheduler)
{
    struct inbox_node *all = NULL;
    spin_lock(&scheduler->stack_waits.lock);
    for (unsigned order = STACK_MIN_ORDER; order <= STACK_MAX_ORDER; order++) {
        struct stack_wait_queue *const queue = queue_for(scheduler, order);
        if (!queue->first)
            continue;
        queue->last->next = all;
        all = queue->first;
        queue->first = NULL;
        note_if_empty(scheduler, order);
    }
    spin_unlock(&scheduler->stack_waits.lock);
    return fiber_of_link(all);
}
