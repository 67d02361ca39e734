/* A runtime wires the layers together: scheduler, posts, helper threads, poller and debugging. */
#ifndef TWILL_RUNTIME_RUNTIME_H
#define TWILL_RUNTIME_RUNTIME_H

#include <twill/chan.h>
#include <twill/locks.h>
#include <twill/runtime.h>

#include "core/sched/observe.h"
#include "core/sched/worker.h"
#include "inspect/registry.h"
#include "inspect/shutdown.h"

struct twill_runtime {
    struct scheduler scheduler;
    OWN_LINE twill_chan *posts;
    bool borrows_thread; /* twill_run's caller is worker 0, and frees the runtime */
    int main_result;
    ATOMIC(struct twill_fiber *) main_fiber; /* twill_run's, until it ends */
    struct registry_entry entry;
    struct stall_watch *stalls; /* these two may be NULL */
    struct timeline *timeline;
    struct shutdown_watch shutdown;
    OWN_LINE twill_waitgroup drained;
    /* Under the control lock. */
    bool pause_holds;         /* a pause has succeeded, and no resume has followed */
    struct pause_hook *hooks; /* those that ran when it did */
    unsigned pausers;
    struct list awaiting_halt; /* under the shared lock for its address */
};

/* The runtime's entries in the core's table: see core/hooks.h. */
void on_fiber_exit(struct twill_fiber *fiber);
void on_scheduler_halted(struct scheduler *scheduler);
size_t posts_waiting(struct scheduler *scheduler);
struct twill_fiber *posts_take(struct worker *worker, bool *no_memory);

/* Before any worker is made. Returns 0, -ENOMEM or -EAGAIN. */
int runtime_debug_start(struct twill_runtime *runtime, const twill_options *options);
/* Once the workers have ended; also if the start failed, or never came. */
void runtime_debug_stop(struct twill_runtime *runtime);
/*
 * These have a slow shutdown reported, once every fiber is cancelled. The first is for twill_run's
 * main fiber. The second is for an outsider, and waits until the runtime has drained or is overdue.
 */
void runtime_debug_watch_end(struct twill_runtime *runtime);
void runtime_debug_await_end(struct twill_runtime *runtime);

/* Once the main fiber's last function has returned. */
void runtime_end_with_main(struct twill_runtime *runtime, struct twill_fiber *fiber);

/* twill_run, with an observer that may be NULL. */
int runtime_run(twill_fn fn, void *arg, const twill_options *options, struct observer *observer,
                const void *site);

static inline struct twill_runtime *runtime_of(struct scheduler *scheduler)
{
    return container_of(scheduler, struct twill_runtime, scheduler);
}

/* Whether the caller is one of the runtime's own fibers. */
static inline bool runtime_is_callers(const struct twill_runtime *runtime)
{
    return calling_scheduler() == &runtime->scheduler;
}

/*
 * This layer's only test for a simulation: whether the caller or the runtime, which may be NULL, is
 * in one. Calls that could start a worker thread then give -ENOTSUP.
 */
static inline bool runtime_or_caller_is_simulated(const struct twill_runtime *runtime)
{
    const struct observer *const observer = runtime ? runtime->scheduler.hooks.observer : NULL;
    return caller_is_simulated() || (observer && observer->choose);
}

/* Whether a call would cross a simulation's border, in either direction. That gives -ENOTSUP. */
static inline bool runtime_is_out_of_reach(const struct twill_runtime *runtime)
{
    return runtime_or_caller_is_simulated(runtime) && !runtime_is_callers(runtime);
}

#endif
