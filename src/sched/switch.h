/* Giving up the worker. Each of these returns the worker that the fiber comes back on. */
#ifndef TWILL_SCHED_SWITCH_H
#define TWILL_SCHED_SWITCH_H

#include "sched/wake.h"
#include "sched/worker.h"

/* Runs a fiber, unless it needs a stack and there is none. Returns when some fiber comes home. */
void switch_from_home(struct worker *worker, struct twill_fiber *fiber);

/* For a `next` that is NULL, has not begun, or is not yet off its stack. */
struct worker *switch_with_care(struct worker *worker, struct twill_fiber *self,
                                struct twill_fiber *next);

/* Counts a turn. False if this one has to be chosen at home. */
static ALWAYS_INLINE bool switch_may_be_direct(struct worker *worker)
{
    const uint64_t turn = load_relaxed(&worker->turns) + 1;
    store_relaxed(&worker->turns, turn);
    return likely(turn < worker->turn_limit);
}

static ALWAYS_INLINE struct worker *switch_to(struct worker *worker, struct twill_fiber *self,
                                              struct twill_fiber *next)
{
    const int own_errno = *worker->errno_at;
    void *const sp = likely(next) ? context_take(&next->context) : NULL;
    worker = likely(sp) ? context_switch(&self->context, sp, worker)
                        : switch_with_care(worker, self, next);
    worker->current = self;
    *worker->errno_at = own_errno;
    return worker;
}

/* Returns once the fiber has been woken. */
static ALWAYS_INLINE struct worker *switch_away(struct worker *worker, struct twill_fiber *self)
{
    return switch_to(worker, self, switch_may_be_direct(worker) ? worker_pick(worker) : NULL);
}

/* Home queues the fiber only after choosing another, so that the yield really switches. */
struct worker *switch_yield_at_home(struct worker *worker);

struct worker *switch_yield(struct worker *worker, struct twill_fiber *self);

/* Whether a yield need look only at the ready queue. `worker` is a quick_worker(). */
static ALWAYS_INLINE bool switch_yield_is_simple(struct worker *worker)
{
    return likely(load_relaxed(&worker->turns) + 1 < worker->turn_limit &&
                  worker->current->pins == 0 && !load_relaxed(&worker->next) &&
                  run_queue_is_empty(&worker->fresh));
}

static ALWAYS_INLINE void switch_yield_simply(struct worker *worker, struct twill_fiber *self)
{
    owner_add(&worker->turns, 1);
    struct twill_fiber *const next = deque_shift(&worker->ready.deque);
    if (!next)
        return;
    /* The shift has made room. */
    (void)deque_push(&worker->ready.deque, self);
    switch_to(worker, self, next);
}

/* For the start of a call that never switches, except in a simulation, where any call may. */
static ALWAYS_INLINE struct worker *switch_if_simulated(void)
{
    struct worker *const worker = this_worker();
    if (worker && unlikely(worker->simulated) && worker->current != &worker->home)
        return switch_yield_at_home(worker);
    return worker;
}

#endif
