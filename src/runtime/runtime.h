/* A runtime wires the layers together: a scheduler, a queue of posts, and a poller. */
#ifndef TWILL_RUNTIME_RUNTIME_H
#define TWILL_RUNTIME_RUNTIME_H

#include <twill/chan.h>
#include <twill/locks.h>
#include <twill/runtime.h>

#include "sched/worker.h"

struct twill_runtime {
    struct scheduler scheduler;
    OWN_LINE twill_chan *posts;
    bool borrows_thread; /* twill_run's caller is worker 0, and frees the runtime */
    OWN_LINE twill_waitgroup drained;
    /* Under the control lock. */
    bool pause_holds; /* a pause has succeeded, and no resume has followed */
    unsigned pausers;
    struct list awaiting_halt; /* under the shared lock for its address */
};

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

#endif
