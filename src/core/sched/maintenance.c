#include "core/sched/maintenance.h"

#include "core/sched/lifecycle.h"
#include "core/sched/steal.h"
#include "core/sched/switch.h"
#include "core/sched/trim.h"
#include "os/clock.h"

/* How many steps fit a time slice, given that `count` of them took `elapsed`. */
static uint32_t fit_to_slice(uint32_t count, int64_t elapsed, uint32_t least, uint32_t most)
{
    if (elapsed < TIME_SLICE / 2)
        return MIN(2 * count, most);
    return (uint32_t)MIN(MAX(count * TIME_SLICE / elapsed, least), most);
}

/* A slice that was cut short may show that turns are long, but not that more of them would fit. */
static uint32_t fit_turns(const struct maintenance *maintenance, int64_t elapsed)
{
    const uint32_t fitted = fit_to_slice(maintenance->turns_planned, elapsed, 1, MAX_SLICE_TURNS);
    return elapsed < TIME_SLICE ? MAX(fitted, maintenance->turns_in_slice) : fitted;
}

static void budget_refill(struct worker *worker, twill_time now)
{
    /* With none, every call on a controlled worker is a scheduling point. */
    worker->budget.left = worker->controlled ? 0 : worker->budget.size;
    worker->budget.refilled_at = now;
}

static void begin_slice(struct worker *worker, twill_time now)
{
    worker->maintenance.last_at = now;
    store_relaxed(&worker->clock, now);
    store_relaxed(&worker->heartbeat, now);
}

HOT void maintenance_suspend(struct worker *worker)
{
    store_relaxed(&worker->heartbeat, 0);
}

HOT void maintenance_resume(struct worker *worker, twill_time now)
{
    struct maintenance *const maintenance = &worker->maintenance;
    begin_slice(worker, now);
    maintenance->turns_in_slice = maintenance->turns_planned = FIRST_SLICE_TURNS;
    /* Never later, or a worker that finds work at every search would neither sleep nor poll. */
    maintenance->due_turn = MIN(maintenance->due_turn, worker_turns(worker) + FIRST_SLICE_TURNS);
    worker->budget.size = FIRST_BUDGET;
    budget_refill(worker, now);
}

void maintenance_run(struct worker *worker)
{
    ASSERT_IN_SCHEDULER(worker);
    struct maintenance *const maintenance = &worker->maintenance;
    const twill_time now = clock_now();
    const int64_t elapsed = now - maintenance->last_at;
    begin_slice(worker, now);
    /* So that the next fiber is not made to yield for the calls of earlier ones. */
    budget_refill(worker, now);
    credit_return_excess(worker);

    timer_wheel_fire(&worker->timers, now);
    (void)run_queue_take_inbox(&worker->queue);
    const uint64_t turns_until_poll = polling_maintain(worker, now, elapsed);

    maintenance->turns_in_slice = fit_turns(maintenance, elapsed);
    const uint32_t turns = (uint32_t)MIN(maintenance->turns_in_slice, turns_until_poll);
    maintenance->due_turn = worker_turns(worker) + turns;
    maintenance->turns_planned = MAX(turns, 1);

    if (now - maintenance->balanced_at >= BALANCE_PERIOD) {
        maintenance->balanced_at = now;
        steal_to_balance(worker, now);
        trim_if_due(worker, now);
    }
}

NOINLINE struct worker *budget_spend_slow(struct worker *worker)
{
    if (unlikely(worker->controlled))
        return scheduling_point();
    struct budget *const budget = &worker->budget;
    const twill_time now = clock_now();
    budget->size = fit_to_slice(budget->size, now - budget->refilled_at, MIN_BUDGET, MAX_BUDGET);
    budget_refill(worker, now);
    if (now - worker->maintenance.last_at < TIME_SLICE || !worker_runs_fiber(worker))
        return worker;
    (void)run_queue_end_turn(&worker->queue);
    maintenance_request(worker);
    return switch_yield_to_scheduler(worker);
}
