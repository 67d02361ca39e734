/* Connects a runtime to dumps, reports of stalls and slow shutdowns, statistics and traces. */
#include <ucontext.h>

#include <twill/debug.h>

#include "inspect/dump.h"
#include "inspect/stall.h"
#include "os/clock.h"
#include "runtime/runtime.h"
#include "trace/stats.h"
#include "trace/timeline.h"

int runtime_debug_start(struct twill_runtime *runtime, const twill_options *options)
{
    struct scheduler *const scheduler = &runtime->scheduler;
    const int saved = errno;
    int error = 0;
    runtime->shutdown.patience = SHUTDOWN_PATIENCE;
    registry_add(&runtime->entry, scheduler);
    /* A scheduler has room for one observer. */
    if (!scheduler->hooks.observer)
        error = timeline_start(&runtime->timeline, scheduler, runtime->entry.number,
                               options->measure_delays != 0);
    if (!error && options->stall_after > 0)
        error = stall_watch_start(&runtime->stalls, scheduler, options->stall_after);
    errno = saved;
    return error;
}

void runtime_debug_stop(struct twill_runtime *runtime)
{
    const int saved = errno;
    registry_remove(&runtime->entry);
    shutdown_watch_stop(&runtime->shutdown);
    if (runtime->stalls)
        stall_watch_stop(runtime->stalls);
    if (runtime->timeline)
        timeline_stop(runtime->timeline);
    errno = saved;
}

/* It may err towards true, since the live count includes other workers' credit. */
static bool has_more_to_run(const struct worker *worker)
{
    const uint64_t own = LIVE_FIBER + load_relaxed(&worker->reserve.credit);
    const bool has_destructors = worker->current->locals != NULL;
    return has_destructors || live_count_fibers(&worker->scheduler->live_count) > own;
}

/* The thread has to start now, since the next fiber may block the only worker. */
void runtime_debug_watch_end(struct twill_runtime *runtime)
{
    if (!runtime_or_caller_is_simulated(runtime) && has_more_to_run(this_worker()))
        shutdown_watch_start(&runtime->shutdown, &runtime->scheduler, clock_now());
}

/* The caller may be a fiber, with too small a stack to write the report itself. */
void runtime_debug_await_end(struct twill_runtime *runtime)
{
    const twill_time began = clock_now();
    if (twill_waitgroup_wait(&runtime->drained, began + runtime->shutdown.patience) != 0)
        shutdown_watch_start(&runtime->shutdown, &runtime->scheduler, began);
}

int twill_dump(twill_runtime *rt, int fd)
{
    if (!rt)
        return -EINVAL;
    if (runtime_is_out_of_reach(rt))
        return -ENOTSUP;
    ucontext_t here = {0};
    (void)getcontext(&here);
    const struct registers caller = registers_of_signal(&here);
    return dump_write(&rt->entry, fd, &caller);
}

int twill_runtime_stats(twill_runtime *rt, twill_stats *stats)
{
    if (!rt || !stats || stats->size != sizeof *stats)
        return -EINVAL;
    stats_collect(stats, &rt->scheduler);
    if (rt->timeline)
        timeline_add_delays(rt->timeline, stats);
    return 0;
}
