/*
 * A runnable fiber's observer_note is the time at which it became runnable. Its low bit, HAS_ARROW,
 * is set if the cause was a wake or a spawn, which a trace shows as an arrow, and not a yield.
 */
#include "trace/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "core/sched/worker.h"
#include "os/clock.h"
#include "trace/trace.h"

#define HAS_ARROW UINT64_C(1)

struct worker_state {
    OWN_LINE ATOMIC(uint64_t) delays[TWILL_DELAY_BUCKETS];
    ATOMIC(uint64_t) delay_sum;
    bool in_turn;
};

struct timeline {
    struct observer observer;
    struct trace *trace; /* NULL if only delays are wanted */
    struct worker_state workers[TWILL_MAX_WORKERS];
};

static struct timeline *timeline_of(struct observer *observer)
{
    return container_of(observer, struct timeline, observer);
}

static uint64_t arrow_id(const struct twill_fiber *fiber)
{
    return fiber->observer_note ^ load_relaxed(&fiber->id) << 40;
}

static void made_runnable(struct observer *observer, struct worker *worker,
                          struct twill_fiber *fiber)
{
    struct timeline *const timeline = timeline_of(observer);
    const twill_time now = clock_now();
    fiber->observer_note = (uint64_t)now | HAS_ARROW;
    if (!timeline->trace)
        return;
    const bool by_fiber = worker && timeline->workers[worker->index].in_turn;
    const struct trace_event event = {.kind = by_fiber ? TRACE_WAKE : TRACE_WAKE_BY_THREAD,
                                      .time = now,
                                      .fiber = load_relaxed(&fiber->id),
                                      .arrow = arrow_id(fiber)};
    trace_record(timeline->trace, worker ? worker->index : TRACE_OUTSIDE, &event, NULL);
}

static void count_delay(struct worker_state *state, int64_t delay)
{
    const unsigned bucket = log2_ceiling((uint64_t)((delay + TWILL_US - 1) / TWILL_US));
    owner_add(&state->delays[MIN(bucket, TWILL_DELAY_BUCKETS - 1)], 1);
    owner_add(&state->delay_sum, (uint64_t)delay);
}

static void turn_begins(struct observer *observer, struct worker *worker, struct twill_fiber *fiber)
{
    struct timeline *const timeline = timeline_of(observer);
    struct worker_state *const state = &timeline->workers[worker->index];
    const twill_time now = clock_now();
    if (fiber->observer_note)
        count_delay(state, MAX(now - (twill_time)fiber->observer_note, 0));
    if (timeline->trace) {
        const struct trace_event event = {
            .kind = TRACE_BEGIN,
            .time = now,
            .fiber = load_relaxed(&fiber->id),
            .arrow = fiber->observer_note & HAS_ARROW ? arrow_id(fiber) : 0,
            .fn = (uintptr_t)fiber->fn,
        };
        /* The name needs no lock: once a fiber is launched, only it changes its own name. */
        trace_record(timeline->trace, worker->index, &event, fiber->name);
    }
    fiber->observer_note = 0;
    state->in_turn = true;
}

static void turn_ended(struct observer *observer, struct worker *worker)
{
    struct timeline *const timeline = timeline_of(observer);
    timeline->workers[worker->index].in_turn = false;
    if (!worker->queue.yielder && !timeline->trace)
        return;
    const twill_time now = clock_now();
    if (worker->queue.yielder)
        worker->queue.yielder->observer_note = (uint64_t)now & ~HAS_ARROW;
    if (timeline->trace)
        trace_record(timeline->trace, worker->index,
                     &(struct trace_event){.kind = TRACE_END, .time = now}, NULL);
}

int timeline_start(struct timeline **out, struct scheduler *scheduler, unsigned number,
                   bool measures_delays)
{
    struct trace *trace = NULL;
    const int error = trace_start(&trace, number);
    if (error || (!trace && !measures_delays))
        return error;
    struct timeline *const timeline = memory_lines(sizeof *timeline);
    if (!timeline) {
        trace_stop(trace);
        return -ENOMEM;
    }
    timeline->trace = trace;
    timeline->observer = (struct observer){.spawned = made_runnable,
                                           .woken = made_runnable,
                                           .turn_begins = turn_begins,
                                           .turn_ended = turn_ended};
    scheduler->hooks.observer = &timeline->observer;
    *out = timeline;
    return 0;
}

void timeline_stop(struct timeline *timeline)
{
    trace_stop(timeline->trace);
    free(timeline);
}

void timeline_add_delays(const struct timeline *timeline, twill_stats *stats)
{
    for (const struct worker_state *state = timeline->workers;
         state < timeline->workers + TWILL_MAX_WORKERS; state++) {
        stats->delay_sum_ns += load_relaxed(&state->delay_sum);
        for (size_t i = 0; i < TWILL_DELAY_BUCKETS; i++)
            stats->delays[i] += load_relaxed(&state->delays[i]);
    }
}
