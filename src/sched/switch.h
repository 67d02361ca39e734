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

/*
 * These bracket a wait in a function that its public call reaches by tail calls alone, and that
 * ends in `return switch_return_to(site)`. Fibers that wait in one place still return as usual,
 * which keeps their outer returns predictable too.
 */
static ALWAYS_INLINE void switch_note_site(struct worker *worker, const void *site)
{
    worker->last_wait_site = site;
}

static ALWAYS_INLINE int switch_return_to(const void *site)
{
    return this_worker()->last_wait_site == site ? 0 : context_return_by_jump();
}

/* Home queues the fiber only after choosing another, so that the yield really switches. */
struct worker *switch_yield_at_home(struct worker *worker);

struct worker *switch_yield(struct worker *worker, struct twill_fiber *self);

/* Yields if that need look only at the ready queue; otherwise it does nothing and gives false. */
static ALWAYS_INLINE bool switch_yield_simply(struct worker *quick, struct twill_fiber *self)
{
    const uint64_t turn = load_relaxed(&quick->turns) + 1;
    const uintptr_t complications =
        (uintptr_t)load_relaxed(&quick->next) | deque_span(&quick->fresh.deque) | self->pins;
    if (unlikely(turn >= quick->turn_limit) || unlikely(complications != 0))
        return false;
    store_relaxed(&quick->turns, turn);
    ASSUME(self != NULL);
    struct twill_fiber *const next = deque_rotate(&quick->ready.deque, self);
    if (next)
        switch_to(quick, self, next);
    return true;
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
