#include "trace/stats.h"

#include "inspect/snapshot.h"
#include "io/reactor/poller.h"

static void count_fiber(struct twill_fiber *fiber, void *arg)
{
    twill_stats *const stats = arg;
    struct snapshot seen;
    snapshot_read(&seen, fiber);
    stats->fibers++;
    if (seen.state == FIBER_WAITING) {
        stats->fibers_waiting++;
        stats->fibers_in_blocking += seen.kind == WAIT_BLOCKING;
        stats->fibers_in_io += seen.kind >= WAIT_READABLE;
    }
    if (seen.stack_top)
        stats->stack_bytes += seen.stack_size;
    if (seen.sp && seen.stack_top - seen.sp <= seen.stack_size)
        stats->stack_used_bytes += seen.stack_top - seen.sp;
}

static void count_worker(struct worker *worker, twill_stats *stats)
{
    const uint64_t queued = run_queue_length(&worker->queue);
    stats->fibers_queued += queued;
    stats->longest_queue = MAX(stats->longest_queue, queued);
    stats->turns += worker_turns(worker);
    stats->steals += load_relaxed(&worker->steal.count);
    stats->parks += load_relaxed(&worker->idle.sleeps);
    stats->wakes += load_relaxed(&worker->idle.wakes);
}

void stats_collect(twill_stats *stats, struct scheduler *scheduler)
{
    const struct io_counts io = io_poller_counts(scheduler);
    *stats = (twill_stats){
        .size = sizeof *stats,
        .workers = load_relaxed(&scheduler->worker_count),
        .posts_queued = scheduler->hooks.count_posts(scheduler),
        .stacks = load_relaxed(&scheduler->stacks.resident),
        .io_polls = io.polls,
        .io_events = io.events,
        .io_submissions = io.submissions,
        .io_completions = io.completions,
    };
    scheduler_for_each_fiber(scheduler, count_fiber, stats);
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++)
        count_worker(scheduler->workers[i], stats);
}
