#include "core/sched/worker.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/sched/control.h"
#include "core/sched/idle.h"
#include "core/sched/inherit.h"
#include "core/sched/maintenance.h"
#include "core/sched/overflow.h"
#include "core/sched/race_order.h"
#include "core/sched/switch.h"
#include "core/sched/wake.h"
#include "os/clock.h"

NAMED_IN_ASSEMBLY FRESH_THREAD_LOCAL struct worker *worker_of_thread;
NAMED_IN_ASSEMBLY FRESH_THREAD_LOCAL struct worker *fast_worker_of_thread;

struct worker *worker_new(struct scheduler *scheduler, unsigned index)
{
    struct worker *const worker = memory_lines(sizeof *worker);
    if (!worker)
        return NULL;
    worker->scheduler = scheduler;
    worker->index = index;
    worker->peer = index;
    worker->random = index;
    worker->current = &worker->scheduler_fiber;
    worker->observed = scheduler->hooks.observer || tools_watch_switches();
    worker->controlled = scheduler->hooks.observer && scheduler->hooks.observer->choose;
    worker->tidy_at = TWILL_FOREVER;
    fiber_deque_init(&worker->ready);
    fiber_deque_init(&worker->fresh);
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
    fiber_deque_destroy(&worker->ready);
    fiber_deque_destroy(&worker->fresh);
    free(worker);
}

void worker_return_credit(struct worker *worker, uint32_t kept)
{
    const uint32_t credit = load_relaxed(&worker->credit);
    if (credit <= kept)
        return;
    store_relaxed(&worker->credit, kept);
    scheduler_release(worker->scheduler, (credit - kept) * LIVE_FIBER);
}

NOINLINE void worker_forget_thread(void)
{
    worker_of_thread = NULL;
    fast_worker_of_thread = NULL;
}

/* Without a clock read or a look at another worker. */
static struct twill_fiber *pick_at_hand(struct worker *worker)
{
    struct twill_fiber *fiber = NULL;
    if (worker->posts_in_a_row > 0) {
        fiber = worker_take_post(worker);
        worker->posts_in_a_row = fiber ? worker->posts_in_a_row - 1 : 0;
    }
    if (!fiber && (worker->pinned_goes_first = !worker->pinned_goes_first))
        fiber = worker_take_pinned(worker);
    if (!fiber)
        fiber = worker_pick(worker);
    if (!fiber && worker_take_inbox(worker))
        fiber = worker_pick(worker);
    if (!fiber)
        fiber = worker_take_pinned(worker);
    return fiber ? fiber : worker_take_post(worker);
}

static void requeue_yielder(struct worker *worker)
{
    struct twill_fiber *const yielder = worker->yielder;
    worker->yielder = NULL;
    if (yielder)
        fiber_requeue(worker, yielder);
}

/* NULL once the worker is to stop. */
static struct twill_fiber *choose(struct worker *worker)
{
    for (;;) {
        struct twill_fiber *fiber = NULL;
        if (load_relaxed(&worker->turns) >= worker->rounds_turn) {
            /* Again after each halt, since another pause may have taken us to be asleep. */
            while (unlikely(control_concerns(worker))) {
                requeue_yielder(worker);
                if (!control_obey(worker))
                    return NULL;
            }
            fiber = rounds_make(worker);
        }
        if (!fiber)
            fiber = pick_at_hand(worker);
        if (!fiber && (fiber = worker->yielder))
            worker->yielder = NULL;
        requeue_yielder(worker);
        if (fiber || (fiber = idle_find_work(worker)))
            return fiber;
    }
}

static struct twill_fiber *next_turn(struct worker *worker)
{
    struct twill_fiber *const chosen = worker->chosen;
    worker->chosen = NULL;
    if (chosen)
        return chosen;
    if (!worker->controlled)
        return choose(worker);
    requeue_yielder(worker);
    return worker->scheduler->hooks.observer->choose(worker->scheduler->hooks.observer, worker);
}

static void run_fibers(struct worker *worker)
{
    for (struct twill_fiber *fiber; (fiber = next_turn(worker));) {
        /* Wakes made at home tell nobody, since this worker may be about to serve them all. */
        if (worker_has_queued(worker))
            idle_share(worker);
        const bool by_way_of_home = worker->observed || worker->posts_in_a_row > 0 ||
                                    worker->pinned || !inbox_is_empty(&worker->pinned_inbox);
        worker->turn_limit = by_way_of_home ? 0 : worker->rounds_turn;
        switch_from_scheduler(worker, fiber);
    }
}

static NOINLINE void become(struct worker *worker)
{
    worker_of_thread = worker;
    worker->errno_at = &errno;
    worker->default_modes = fp_modes_get();
}

HOT void worker_serve(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    const bool lent_signal_stack = overflow_watch_thread(worker->signal_stack);
    if (scheduler->binds_workers)
        cpus_bind(&scheduler->worker_attrs.cpus, worker->index);
    struct thread_state borrowed;
    switch_borrow_thread(worker, &borrowed);
    if (scheduler->on_worker_start) {
        scheduler->on_worker_start(worker->index, scheduler->hook_arg);
        inherit_note_hook(worker);
    }
    worker->timer_slack = clock_slack();
    control_worker_started(worker);

    race_before_turns(scheduler);
    tools_open_home(&worker->tools);
    become(worker);
    idle_activate(worker);
    run_fibers(worker);
    idle_deactivate(worker);
    worker_forget_thread();
    tools_close_home(&worker->tools);
    race_after_turns(scheduler);

    if (scheduler->on_worker_stop)
        scheduler->on_worker_stop(worker->index, scheduler->hook_arg);
    switch_return_thread(&borrowed);
    if (scheduler->binds_workers)
        cpus_unbind();
    if (lent_signal_stack)
        overflow_unwatch_thread();
}
