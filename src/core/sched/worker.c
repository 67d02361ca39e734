#include "core/sched/worker.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/sched/control.h"
#include "core/sched/idle.h"
#include "core/sched/index_lease.h"
#include "core/sched/inherit.h"
#include "core/sched/maintenance.h"
#include "core/sched/overflow.h"
#include "core/sched/race_order.h"
#include "core/sched/slice.h"
#include "core/sched/spare.h"
#include "core/sched/switch.h"
#include "core/sched/visit.h"

NAMED_IN_ASSEMBLY FRESH_THREAD_LOCAL struct worker *worker_of_thread;
NAMED_IN_ASSEMBLY FRESH_THREAD_LOCAL struct worker *fast_worker_of_thread;

static _Thread_local struct twill_fiber *fiber_of_thread __attribute__((tls_model("initial-exec")));

NOINLINE struct twill_fiber *own_thread_fiber(void)
{
    return fiber_of_thread;
}

void own_thread_set_fiber(struct twill_fiber *fiber)
{
    fiber_of_thread = fiber;
}

struct worker *worker_new(struct scheduler *scheduler, unsigned index)
{
    struct worker *const worker = memory_lines(sizeof *worker);
    if (!worker)
        return NULL;
    worker->scheduler = scheduler;
    worker->index = index;
    worker->steal.last_visited = index;
    worker->random = index;
    worker->current = &worker->scheduler_fiber;
    worker->observed = scheduler->hooks.observer || tools_need_slow_paths();
    worker->controlled = scheduler->hooks.observer && scheduler->hooks.observer->choose;
    /* With no budget, every call on a controlled worker is a scheduling point. */
    worker->first_budget.left = worker->controlled ? 0 : FIRST_BUDGET;
    worker->budget = worker->first_budget;
    worker->trim_at = TWILL_FOREVER;
    run_queue_init(&worker->queue);
    timer_wheel_init(&worker->timers);
    worker->slab = slab_new();
    worker->signal_stack = overflow_new_signal_stack();
    if (worker->slab && worker->signal_stack)
        return worker;
    worker_delete(worker);
    return NULL;
}

void worker_delete(struct worker *worker)
{
    if (worker->signal_stack)
        overflow_delete_signal_stack(worker->signal_stack);
    if (worker->slab)
        slab_abandon(worker->slab);
    run_queue_destroy(&worker->queue);
    free(worker);
}

NOINLINE void worker_forget_thread(void)
{
    worker_of_thread = NULL;
    fast_worker_of_thread = NULL;
    fiber_of_thread = NULL;
}

/* NULL once the worker is to stop. */
static struct twill_fiber *choose(struct worker *worker)
{
    for (;;) {
        const bool is_due = maintenance_is_due(worker);
        /* Again after each halt, since another pause may have taken us to be asleep. */
        while (is_due && unlikely(control_concerns(worker))) {
            run_queue_admit_yielder(&worker->queue);
            if (!control_obey(worker))
                return NULL;
        }
        struct twill_fiber *fiber;
        if (spare_lingers(worker)) {
            fiber = spare_linger(worker);
        } else {
            if (is_due)
                maintenance_run(worker);
            if (!(fiber = visit_choose(&worker->queue)))
                fiber = idle_find_work(worker);
        }
        if (fiber && spare_screens_events(worker) && fiber->pins == 0 &&
            spare_seems_long(worker->scheduler, fiber->fn))
            run_queue_orphan(fiber, SOURCE_RESCUED);
        else if (fiber)
            return fiber;
    }
}

static struct twill_fiber *next_fiber(struct worker *worker)
{
    struct twill_fiber *const chosen = switch_take_chosen(worker);
    if (chosen)
        return chosen;
    if (!worker->controlled)
        return choose(worker);
    struct observer *const observer = worker->scheduler->hooks.observer;
    run_queue_admit_yielder(&worker->queue);
    return observer->choose(observer, worker);
}

static void run_fibers(struct worker *worker)
{
    for (struct twill_fiber *fiber; (fiber = next_fiber(worker));) {
        /* The scheduler's own wakes told nobody, since this worker might have served them all. */
        if (worker_has_queued(worker))
            idle_offer_work(worker);
        if (unlikely(fiber->pins > 0) && fiber->kept_index)
            index_lease_take(worker, fiber->kept_index - 1U);
        slice_before_turn(worker);
        switch_from_scheduler(worker, fiber);
    }
}

HOT void worker_serve(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    const bool uses_our_signal_stack = overflow_watch_thread(worker->signal_stack);
    worker->thread.is_bound = false;
    control_bind(worker);
    struct thread_state borrowed;
    switch_borrow_thread(worker, &borrowed);
    if (scheduler->on_worker_start) {
        scheduler->on_worker_start(worker->index, scheduler->hook_arg);
        inherit_note_hook(worker);
    }
    control_worker_started(worker);

    race_before_turns(scheduler);
    switch_open(worker);
    do {
        idle_activate(worker);
        run_fibers(worker);
        idle_deactivate(worker);
    } while (spare_stand_by(worker));
    switch_close(worker);
    race_after_turns(scheduler);

    if (scheduler->on_worker_stop)
        scheduler->on_worker_stop(worker->index, scheduler->hook_arg);
    switch_return_thread(&borrowed);
    if (worker->thread.is_bound)
        cpus_unbind();
    if (uses_our_signal_stack)
        overflow_unwatch_thread();
}
