/*
 * Starting and ending a runtime. It ends in these steps:
 *
 *  1. The live count is closed, so outside work is refused.
 *  2. Every fiber is cancelled, and any that starts later is too. A long wait is reported.
 *  3. Whoever takes the count to zero calls the `drained` hook.
 *  4. The workers are told to stop, with the monitor, and their threads are joined.
 *  5. The helpers, the debugging threads and the poller stop, and the memory is freed.
 */
#include "runtime/runtime.h"

#include <stdlib.h>

#include <twill/fiber.h>
#include <twill/io.h>

#include "base/memory.h"
#include "blocking/helpers.h"
#include "bridge/ties.h"
#include "core/sched/control.h"
#include "core/sched/lifecycle.h"
#include "core/sched/race_order.h"
#include "io/reactor/poller.h"
#include "io/stackless.h"
#include "runtime/monitor.h"
#include "runtime/options.h"
#include "runtime/posts.h"
#include "sync/cancel.h"
#include "sync/waitgroup.h"

struct teardown {
    struct job job;
    struct twill_runtime *runtime;
};

static void tear_down(struct job *job)
{
    struct twill_runtime *const runtime = container_of(job, struct teardown, job)->runtime;
    monitor_join(&runtime->scheduler);
    control_join(&runtime->scheduler);
    helpers_stop(&runtime->scheduler);
    runtime_debug_stop(runtime);
    io_poller_stop(&runtime->scheduler);
}

/* For a runtime with no fibers, or one that failed to start. */
static void destroy(struct twill_runtime *runtime)
{
    control_stop(&runtime->scheduler);
    /*
     * On a helper thread, so as not to block the caller's worker: on_worker_stop may wait for a
     * fiber of the caller's runtime, and the kernel is slow to free I/O resources.
     */
    struct teardown teardown = {.job = {.run = tear_down,
                                        .lane = LANE_SYNC,
                                        .wait_kind = WAIT_BLOCKING,
                                        .wait_object = (const void *)twill_runtime_free},
                                .runtime = runtime};
    if (helpers_run(&teardown.job, WAIT_GUARDED, TWILL_FOREVER) != 0)
        tear_down(&teardown.job);
    for (uint32_t i = 0; i < scheduler_worker_slots(&runtime->scheduler); i++)
        ties_free_pool(runtime->scheduler.workers[i]);
    scheduler_destroy(&runtime->scheduler);
    twill_chan_free(runtime->posts);
    free(runtime);
}

static void on_scheduler_drained(struct scheduler *scheduler)
{
    struct twill_runtime *const runtime = runtime_of(scheduler);
    if (runtime->borrows_thread)
        control_stop(scheduler);
    /* Last, since whoever waits for this may free the runtime. */
    waitgroup_done(&runtime->drained);
}

static int create(struct twill_runtime **out, const twill_options *given, bool borrows_thread,
                  struct observer *observer)
{
    twill_options options;
    int error = runtime_options_complete(&options, given);
    if (error)
        return error;
    struct twill_runtime *const runtime = memory_lines(sizeof *runtime);
    if (!runtime)
        return -ENOMEM;
    runtime->borrows_thread = borrows_thread;
    runtime->scheduler.hooks = (struct hooks){
        .observer = observer,
        .fiber_exit = on_fiber_exit,
        .fiber_continue = stackless_continue,
        .publish_ties = ties_publish,
        .drop_ties = ties_drop,
        .drained = on_scheduler_drained,
        .halted = on_scheduler_halted,
        .start_monitor = monitor_start,
        .count_posts = posts_waiting,
        .take_post = posts_take,
    };
    twill_waitgroup_add(&runtime->drained, 1);
    error = scheduler_init(&runtime->scheduler, &options);
    if (!error)
        error = helpers_start(&runtime->scheduler);
    if (!error)
        error = io_poller_start(&runtime->scheduler, &options);
    if (!error)
        error = twill_chan_new(&runtime->posts, sizeof(struct post), options.queue_capacity);
    if (!error)
        error = runtime_debug_start(runtime, &options);
    if (!error && borrows_thread)
        error = control_lend_thread(&runtime->scheduler);
    if (!error)
        error = control_resize(&runtime->scheduler, options.workers, !given || given->workers != 1);
    if (error)
        destroy(runtime);
    else
        *out = runtime;
    return error;
}

int twill_runtime_new(twill_runtime **out, const twill_options *options)
{
    if (runtime_or_caller_is_simulated(NULL))
        return -ENOTSUP;
    return out ? create(out, options, false, NULL) : -EINVAL;
}

static void close_to_outside_work(struct twill_runtime *runtime)
{
    if (live_count_close(&runtime->scheduler.live_count))
        on_scheduler_drained(&runtime->scheduler);
}

int twill_runtime_drain(twill_runtime *rt, twill_time deadline)
{
    if (!rt)
        return -EINVAL;
    if (runtime_is_out_of_reach(rt))
        return -ENOTSUP;
    if (runtime_is_callers(rt))
        return -EDEADLK;
    close_to_outside_work(rt);
    const int error = twill_waitgroup_wait(&rt->drained, deadline);
    if (!error)
        race_after_turns(&rt->scheduler);
    return error;
}

int twill_runtime_free(twill_runtime *rt)
{
    if (rt && runtime_is_callers(rt))
        return -EDEADLK;
    if (!rt || rt->borrows_thread)
        return -EINVAL;
    if (runtime_is_out_of_reach(rt))
        return -ENOTSUP;
    close_to_outside_work(rt);
    cancel_everything(&rt->scheduler);
    (void)twill_runtime_resume(rt);
    runtime_debug_await_end(rt);
    (void)twill_waitgroup_wait(&rt->drained, TWILL_FOREVER);
    destroy(rt);
    return 0;
}

void runtime_end_with_main(struct twill_runtime *runtime, struct twill_fiber *fiber)
{
    store_relaxed(&runtime->main_fiber, NULL);
    runtime->main_result = fiber->result;
    struct worker *const worker = this_worker();
    if (worker->controlled)
        runtime->scheduler.hooks.observer->main_returned(worker, fiber);
    /* Against the cancellation below, since its keys' destructors have yet to run. */
    fiber->shields = 1;
    close_to_outside_work(runtime);
    cancel_everything(&runtime->scheduler);
    runtime_debug_watch_end(runtime);
}

/* Makes it worker 0's first fiber, and caches a stack for it, so it starts on this thread. */
static int prepare_main(struct twill_runtime *runtime, const struct fiber_plan *plan)
{
    struct scheduler *const scheduler = &runtime->scheduler;
    struct worker *const worker = scheduler->workers[0];
    if (!stack_cache_fill(&worker->stacks, &scheduler->stacks, plan->stack_order))
        return -ENOMEM;
    struct twill_fiber *fiber;
    const int error = fiber_create(scheduler, plan, true, &fiber);
    if (error)
        return error;
    fiber->needs_cleanup = true;
    store_relaxed(&runtime->main_fiber, fiber);
    worker->switching.chosen = fiber;
    fiber_report_spawn(NULL, fiber);
    scheduler_release(scheduler, LIVE_OUTSIDE_CALL);
    return 0;
}

int runtime_run(twill_fn fn, void *arg, const twill_options *options, struct observer *observer,
                const void *site)
{
    if (!fn)
        return -EINVAL;
    if (this_worker())
        return -EBUSY;
    struct twill_runtime *runtime;
    int result = create(&runtime, options, true, observer);
    if (result)
        return result;
    const struct fiber_plan plan = {fn, arg, site, runtime->scheduler.stack_order,
                                    .detached = true};
    if ((result = prepare_main(runtime, &plan)) == 0) {
        const int saved = errno;
        worker_serve(runtime->scheduler.workers[0]);
        errno = saved;
        (void)twill_waitgroup_wait(&runtime->drained, TWILL_FOREVER);
        result = runtime->main_result;
    }
    destroy(runtime);
    return result;
}

int twill_run(twill_fn fn, void *arg, const twill_options *options)
{
    return runtime_run(fn, arg, options, NULL, __builtin_return_address(0));
}

twill_runtime *twill_runtime_self(void)
{
    struct scheduler *const scheduler = calling_scheduler();
    return scheduler ? runtime_of(scheduler) : NULL;
}

int twill_runtime_backend(const twill_runtime *rt, const char **why)
{
    return rt ? io_poller_backend(&rt->scheduler, why) : -EINVAL;
}
