#include "core/sched/maintenance.h"

#include "core/sched/control.h"
#include "core/sched/index_lease.h"
#include "core/sched/lifecycle.h"
#include "core/sched/rescue.h"
#include "core/sched/slice.h"
#include "core/sched/trim.h"
#include "core/sched/visit.h"
#include "os/clock.h"

HOT void maintenance_suspend(struct worker *worker)
{
    store_relaxed(&worker->heartbeat, 0);
    index_lease_hand_on(worker->scheduler);
}

HOT void maintenance_resume(struct worker *worker, twill_time now)
{
    store_relaxed(&worker->clock, now);
    store_relaxed(&worker->heartbeat, now);
}

HOT void maintenance_fire_timers(struct worker *worker, struct timer_wheel *wheel, twill_time now)
{
    worker->queue.is_firing_timers = true;
    timer_wheel_fire(wheel, now);
    worker->queue.is_firing_timers = false;
}

void maintenance_run(struct worker *worker)
{
    ASSERT_IN_SCHEDULER(worker);
    const twill_time now = clock_now();
    const int64_t last_slice = now - worker_clock(worker);
    maintenance_resume(worker, now);
    visit_end_pass(&worker->queue);
    credit_return_excess(worker);
    index_lease_hand_on(worker->scheduler);

    maintenance_fire_timers(worker, &worker->timers, now);
    polling_maintain(worker, now);

    /* A timer that cut the slice short need not wait for this, as the next slice is whole. */
    const bool is_time_to_balance =
        now - worker->balanced_at >= BALANCE_PERIOD && !worker->slice.was_cut_short;
    if (is_time_to_balance) {
        worker->balanced_at = now;
        FOR_EACH_TIER (tier, &worker->queue)
            tier_forget_unused(tier);
        trim_if_due(worker, now);
        control_bind(worker);
    }
    if (is_time_to_balance || rescue_is_under_way(worker) ||
        run_queue_has_priorities(&worker->queue))
        rescue_and_balance(worker, now, last_slice);
    slice_begin(worker);
}
