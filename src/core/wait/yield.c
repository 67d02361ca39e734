/* A cancelled fiber still yields, so that a loop which ignores the error starves nobody. */
#include <sched.h>

#include <twill/fiber.h>

#include "core/sched/maintenance.h"
#include "core/sched/visit.h"
#include "core/wait/wait.h"

/* Whether a fiber that has found no successor may simply go on. */
static ALWAYS_INLINE bool may_go_on(struct worker *worker)
{
    if (likely(worker_turns(worker) % LONE_YIELDS != 0))
        return likely(visit_is_alone(&worker->queue));
    /* It is probably polling for something that only a maintenance can bring. */
    maintenance_request(worker);
    return false;
}

/* The turn has been counted. */
static NOINLINE int yield_slow(struct worker *worker, bool may_pick)
{
    struct twill_fiber *const self = worker->current;
    may_pick = may_pick && !self->is_special;
    struct twill_fiber *const next = may_pick ? run_queue_pop(&worker->queue) : NULL;
    if (next) {
        /* It takes next's place in the queue, so there is nothing new to offer other workers. */
        run_queue_push(&worker->queue, SOURCE_YIELDED, self);
        switch_to(worker, self, next);
    } else if (!may_go_on(worker) || !may_pick) {
        switch_yield_to_scheduler(worker, SOURCE_YIELDED);
    }
    return wait_is_cancelled(self) ? -ECANCELED : 0;
}

static NOINLINE int yield_observed_or_thread(void)
{
    struct worker *const worker = this_worker();
    if (worker && worker_runs_fiber(worker))
        return yield_slow(worker, slice_end_turn(worker));
    sched_yield();
    return wait_is_cancelled(wait_self()) ? -ECANCELED : 0;
}

STARTS_LINE int twill_yield(void)
{
    struct worker *const worker = fast_worker();
    if (unlikely(!worker))
        return yield_observed_or_thread();
    struct twill_fiber *const self = worker->current;
    ASSERT_MAY_YIELD(self);
    if (unlikely(!slice_end_turn(worker)))
        return yield_slow(worker, false);
    if (unlikely(self->is_special) || !run_queue_can_rotate(&worker->queue))
        return yield_slow(worker, true);
    struct twill_fiber *const next = run_queue_rotate(&worker->queue, self);
    if (next)
        switch_to(worker, self, next);
    else if (unlikely(!may_go_on(worker)))
        return yield_slow(worker, false);
    return wait_is_cancelled(self) ? -ECANCELED : 0;
}
