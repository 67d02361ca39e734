/*
 * Giving up the worker. Each of these returns the worker that the fiber comes back on.
 *
 * A fiber keeps three things that belong to the thread in its own frame while it is suspended:
 *
 *     errno                 copied out and back in
 *     floating-point modes  whoever leaves notes them in the worker, and whoever arrives loads its
 *                           own only if they differ; the scheduler and new fibers have the defaults
 *     C++ exceptions        taken off the thread if there are any, so whoever arrives finds none
 */
#ifndef TWILL_CORE_SCHED_SWITCH_H
#define TWILL_CORE_SCHED_SWITCH_H

#include "core/sched/slice.h"
#include "core/sched/wake.h"
#include "core/sched/worker.h"

/* A fiber that has begun a wait may switch only by blocking. */
#define ASSERT_MAY_YIELD(self) \
    DEBUG_ASSERT(!verdict_is_open(&(self)->verdict) && !(self)->pause_hook)

/* What a thread had before it became a worker. */
struct thread_state {
    fp_modes modes;
    struct saved_exceptions exceptions;
};

/* These bracket a thread's time as a worker, the program's worker hooks included. */
void switch_borrow_thread(struct worker *worker, struct thread_state *out);
void switch_return_thread(const struct thread_state *state);

/* These bracket the time within that, during which this_worker() gives the worker. */
void switch_open(struct worker *worker);
void switch_close(struct worker *worker);

/* Runs a fiber, unless it can get no stack. Returns when some fiber switches back. */
void switch_from_scheduler(struct worker *worker, struct twill_fiber *fiber);

/* The fiber that the scheduler has to run before it chooses another, or NULL. */
static inline struct twill_fiber *switch_take_chosen(struct worker *worker)
{
    struct twill_fiber *const chosen = worker->switching.chosen;
    worker->switching.chosen = NULL;
    return chosen;
}

/* switch_stacks, telling the sanitizers. */
struct worker *switch_stacks_watched(struct worker *worker, struct twill_fiber *self,
                                     struct twill_fiber *next, void *sp);

/* For a `next` that is NULL, has not begun or is not yet off its stack, and for exceptions
 * and ties. */
struct worker *switch_to_slow(struct worker *worker, struct twill_fiber *self,
                              struct twill_fiber *next);

static ALWAYS_INLINE void switch_load_modes(const struct worker *worker, fp_modes modes)
{
    if (unlikely(modes != worker->switching.modes))
        fp_modes_set(modes);
}

/* With `next` NULL, the scheduler chooses. An observed worker always leaves that to it. */
static ALWAYS_INLINE struct worker *switch_to(struct worker *worker, struct twill_fiber *self,
                                              struct twill_fiber *next)
{
    ASSERT_MAY_SWITCH();
    DEBUG_ASSERT(worker == this_worker() && self == worker->current && !(next && worker->observed));
    const int own_errno = *worker->switching.errno_at;
    const fp_modes own_modes = worker->switching.modes = fp_modes_get();
    const bool is_plain =
        likely(next) && likely(!((uintptr_t)worker->switching.ties |
                                 exceptions_may_exist(&worker->switching.exceptions)));
    void *const sp = is_plain ? context_take(&next->context) : NULL;
    if (unlikely(!sp))
        worker = switch_to_slow(worker, self, next);
    else
        worker = TOOLS_BUILT_IN ? switch_stacks_watched(worker, self, next, sp)
                                : context_switch(&self->context, sp, worker);
    worker->current = self;
    switch_load_modes(worker, own_modes);
    *worker->switching.errno_at = own_errno;
    return worker;
}

/* Returns once the fiber has been woken. */
static ALWAYS_INLINE struct worker *switch_away(struct worker *worker, struct twill_fiber *self)
{
    struct twill_fiber *const next = slice_end_turn(worker) ? run_queue_pop(&worker->queue) : NULL;
    next_slot_unreserve(&worker->queue.next);
    return switch_to(worker, self, next);
}

/* The scheduler queues the fiber only after choosing another, so that the yield really switches. */
struct worker *switch_yield_to_scheduler(struct worker *worker, enum source source);

/* Starts a call that has no need to switch. Under a controlling observer, any call may. */
static ALWAYS_INLINE struct worker *scheduling_point(void)
{
    ASSERT_MAY_SWITCH();
    struct worker *const worker = this_worker();
    if (worker && unlikely(worker->controlled) && worker_runs_fiber(worker))
        return switch_yield_to_scheduler(worker, SOURCE_YIELDED);
    return worker;
}

#endif
