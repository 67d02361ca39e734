/* A runtime wires the layers together: a scheduler, a queue of posts, and a poller. */
#ifndef TWILL_RUNTIME_RUNTIME_H
#define TWILL_RUNTIME_RUNTIME_H

#include <twill/chan.h>
#include <twill/locks.h>
#include <twill/runtime.h>

#include "core/sched/observe.h"
#include "core/sched/worker.h"

struct twill_runtime {
    struct scheduler scheduler;
    OWN_LINE twill_chan *posts;
    bool borrows_thread;     /* twill_run's caller is worker 0, and frees the runtime */
    struct monitor *monitor; /* the debug layer's */
    OWN_LINE twill_waitgroup drained;
    /* Under the control lock. */
    bool pause_holds;         /* a pause has succeeded, and no resume has followed */
    struct pause_hook *hooks; /* those that ran when it did */
    unsigned pausers;
    struct list awaiting_halt; /* under the shared lock for its address */
};

/* The runtime's entries in the core's table: see core/hooks.h. */
void on_fiber_exit(struct twill_fiber *fiber);
void on_scheduler_drained(struct scheduler *scheduler);
void on_scheduler_halted(struct scheduler *scheduler);
size_t posts_waiting(struct scheduler *scheduler);
struct twill_fiber *posts_take(struct worker *worker, bool *no_memory);

/* Defined in the debug layer. The first comes before any worker is made, and may fail. */
int on_runtime_starting(struct twill_runtime *runtime, const twill_options *options);
/* No worker runs any more. It also comes for a runtime that failed to start. */
void on_runtime_stopped(struct twill_runtime *runtime);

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
    const struct worker *const worker = this_worker();
    return worker && worker->scheduler == &runtime->scheduler;
}

/* A simulation and the world outside it cannot give each other work. */
static inline bool runtime_is_out_of_reach(const struct twill_runtime *runtime)
{
    const struct observer *const observer = runtime->scheduler.hooks.observer;
    return (caller_is_simulated() || (observer && observer->choose)) &&
           !runtime_is_callers(runtime);
}

#endif
