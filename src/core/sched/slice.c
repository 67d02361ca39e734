#include "core/sched/slice.h"

#include "core/sched/prefetch.h"
#include "core/sched/spare.h"
#include "core/sched/switch.h"
#include "core/sched/visit.h"
#include "os/clock.h"

/* The rough clock is right within a factor of two, so the exact one is read only near a timer. */
static NOINLINE void heed_timer(struct worker *worker, twill_time due, uint64_t read_before)
{
    struct slice *const slice = &worker->slice;
    const int64_t spent = (int64_t)(slice->read_at - slice->began);
    const int64_t last_stride = (int64_t)MIN(slice->read_at - read_before, (uint64_t)spent);
    if (!slice->heeds_timers || due > worker_clock(worker) + 2 * (spent + last_stride))
        return;
    const twill_time now = clock_now();
    if (due <= now)
        slice->is_over = slice->was_cut_short = true;
    else if (due < now + 2 * last_stride)
        slice->stride = 1;
}

static ALWAYS_INLINE uint64_t read_clock(struct worker *worker)
{
    struct slice *const slice = &worker->slice;
    const uint64_t read_before = slice->read_at;
    const twill_time due = timer_wheel_earliest(&worker->timers);
    slice->read_at = clock_rough();
    /* Unsigned, so a clock that jumps back ends the slice too. */
    if (slice->read_at - slice->began >= (uint64_t)TIME_SLICE) {
        slice->is_over = true;
        slice->was_cut_short = false;
    } else if (unlikely(due < worker_clock(worker) + 2 * TIME_SLICE)) {
        heed_timer(worker, due, read_before);
    }
    return slice->read_at;
}

/* For a fiber that the scheduler starts, and whose calls may well be far apart. */
static void time_first_calls(struct worker *worker)
{
    worker->slice.turn_began = worker->slice.read_at;
    worker->budget = (struct budget){MIN(worker->first_budget.left, 1), 1};
}

HOT void slice_begin(struct worker *worker)
{
    struct slice *const slice = &worker->slice;
    slice->began = slice->read_at = clock_rough();
    slice->timed_turn = 0;
    slice->stride = 1;
    slice->heeds_timers = !slice->was_cut_short;
    slice->is_over = slice->was_cut_short = false;
}

static void allow_direct(struct worker *worker)
{
    const bool is_direct =
        visit_is_direct(&worker->queue) && !worker->observed && !spare_screens_events(worker);
    worker->queue.direct_until = is_direct ? worker->slice.timed_turn : 0;
}

HOT void slice_before_turn(struct worker *worker)
{
    allow_direct(worker);
    if (unlikely(worker->queue.visit.source == SOURCE_PREEMPTED ||
                 worker_turns(worker) < worker->slice.wary_until))
        time_first_calls(worker);
}

HOT NOINLINE bool slice_end_turn_slow(struct worker *worker)
{
    struct slice *const slice = &worker->slice;
    const uint64_t turn = worker_turns(worker);
    if (turn < slice->timed_turn)
        return false;
    if (read_clock(worker) - slice->began >= 2 * (uint64_t)TIME_SLICE)
        slice->wary_until = turn + WARY_TURNS;
    if (slice->is_over)
        return false;
    if (turn >= slice->wary_until)
        slice->stride = MIN(2 * slice->stride, LONGEST_STRIDE);
    slice->timed_turn = turn + slice->stride;
    prefetch_queued(worker, slice->stride);
    allow_direct(worker);
    return worker->queue.direct_until != 0;
}

NOINLINE struct worker *budget_spend_slow(struct worker *worker)
{
    if (unlikely(worker->controlled)) {
        worker->budget.left = 0;
        return scheduling_point();
    }
    struct slice *const slice = &worker->slice;
    int32_t size = worker->budget.size;
    const uint64_t read_before = slice->read_at;
    const uint64_t now = read_clock(worker);
    if (size == 0) {
        size = FIRST_BUDGET;
        slice->turn_began = now;
    } else if (size > 1) {
        slice->calls_are_far_apart = now - read_before > (uint64_t)(size * WORTH_MOVING / 2);
    }
    if (now - slice->turn_began >= (uint64_t)TIME_SLICE && worker_runs_fiber(worker)) {
        (void)slice_end_turn(worker);
        return switch_yield_to_scheduler(worker, SOURCE_PREEMPTED);
    }
    const bool calls_are_quick = now - read_before < (uint64_t)TIME_SLICE / 4;
    size = calls_are_quick ? MIN(BUDGET_GROWTH * size, MAX_BUDGET) : 1;
    worker->budget = (struct budget){size - 1, size};
    return worker;
}
