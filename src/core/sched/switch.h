/*
 * Giving up the worker. Each of these returns the worker that the fiber comes back on.
 *
 * A fiber keeps three things that belong to the thread in its own frame while it is suspended:
 *
 *     errno                 copied out and back in
 *     floating-point modes  whoever leaves notes them in the worker, and whoever arrives loads its
 *                           own only if they differ; home and new fibers have the worker's defaults
 *     C++ exceptions        taken off the thread if there are any, so whoever arrives finds none
 */
#ifndef TWILL_CORE_SCHED_SWITCH_H
#define TWILL_CORE_SCHED_SWITCH_H

#include "core/sched/wake.h"
#include "core/sched/worker.h"

/* Runs a fiber, unless it needs a stack and there is none. Returns when some fiber comes home. */
void switch_from_scheduler(struct worker *worker, struct twill_fiber *fiber);

/* For a `next` that is NULL, has not begun or is not yet off its stack, and for exceptions. */
struct worker *switch_to_slow(struct worker *worker, struct twill_fiber *self,
                              struct twill_fiber *next);

/* What a thread had before it became a worker. */
struct thread_state {
    fp_modes modes;
    struct saved_exceptions exceptions;
};

/* These bracket a thread's time as a worker, hooks included. */
void switch_borrow_thread(struct worker *worker, struct thread_state *out);
void switch_return_thread(const struct thread_state *state);

static ALWAYS_INLINE void switch_load_modes(const struct worker *worker, fp_modes modes)
{
    if (unlikely(modes != worker->modes_left))
        fp_modes_set(modes);
}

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
    ASSERT_MAY_SWITCH();
    const int own_errno = *worker->errno_at;
    const fp_modes own_modes = worker->modes_left = fp_modes_get();
    const bool is_plain = likely(next) && likely(!exceptions_may_exist(&worker->exceptions));
    void *const sp = is_plain ? context_take(&next->context) : NULL;
    worker = likely(sp) ? context_switch(&self->context, sp, worker)
                        : switch_to_slow(worker, self, next);
    worker->current = self;
    switch_load_modes(worker, own_modes);
    *worker->errno_at = own_errno;
    return worker;
}

/* Returns once the fiber has been woken. */
static ALWAYS_INLINE struct worker *switch_away(struct worker *worker, struct twill_fiber *self)
{
    return switch_to(worker, self, switch_may_be_direct(worker) ? worker_pick(worker) : NULL);
}

/* Home queues the fiber only after choosing another, so that the yield really switches. */
struct worker *switch_yield_to_scheduler(struct worker *worker);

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
static ALWAYS_INLINE struct worker *scheduling_point(void)
{
    ASSERT_MAY_SWITCH();
    struct worker *const worker = this_worker();
    if (worker && unlikely(worker->controlled) && worker->current != &worker->scheduler_fiber)
        return switch_yield_to_scheduler(worker);
    return worker;
}

#endif
