/* A cancelled fiber still yields, so that a loop which ignores the error starves nobody. */
#include <sched.h>

#include <twill/fiber.h>

#include "core/wait/wait.h"

static NOINLINE int yield_slow(void)
{
    struct worker *const worker = this_worker();
    if (unlikely(!worker || !worker_runs_fiber(worker))) {
        sched_yield();
        return 0;
    }
    struct twill_fiber *const self = worker->current;
    struct twill_fiber *next;
    if (!run_queue_end_turn(&worker->queue) || self->pins > 0) {
        switch_yield_to_scheduler(worker);
    } else if ((next = run_queue_pop(&worker->queue))) {
        /* It takes next's place in the queue, so there is nothing new to offer other workers. */
        run_queue_push_back(&worker->queue, self);
        switch_to(worker, self, next);
    }
    return wait_is_cancelled(self) ? -ECANCELED : 0;
}

STARTS_LINE int twill_yield(void)
{
    struct worker *const worker = fast_worker();
    if (unlikely(!worker))
        return yield_slow();
    struct twill_fiber *const self = worker->current;
    ASSERT_MAY_YIELD(self);
    if (unlikely(self->pins > 0) || !run_queue_can_rotate(&worker->queue))
        return yield_slow();
    struct twill_fiber *const next = run_queue_rotate(&worker->queue, self);
    if (next)
        switch_to(worker, self, next);
    return wait_is_cancelled(self) ? -ECANCELED : 0;
}
