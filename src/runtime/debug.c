/* Connects a runtime to dumps, stall reports, statistics and traces. */
#include <ucontext.h>

#include <twill/debug.h>

#include "inspect/dump.h"
#include "inspect/stall.h"
#include "runtime/runtime.h"
#include "trace/stats.h"
#include "trace/timeline.h"

int runtime_debug_start(struct twill_runtime *runtime, const twill_options *options)
{
    struct scheduler *const scheduler = &runtime->scheduler;
    const int saved = errno;
    int error = 0;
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
    if (runtime->stalls)
        stall_watch_stop(runtime->stalls);
    if (runtime->timeline)
        timeline_stop(runtime->timeline);
    errno = saved;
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
