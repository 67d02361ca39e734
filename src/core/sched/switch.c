#include "core/sched/switch.h"

#include "core/sched/lifecycle.h"
#include "core/sched/race_order.h"
#include "core/sched/stack_wait.h"
#include "fiber/continuation.h"
#include "fiber/cxx_blocks.h"
#include "os/backoff.h"

static struct tools_stack *tools_stack_of(struct worker *worker, const struct twill_fiber *fiber)
{
    return fiber->stack ? &fiber->stack->tools : &worker->switching.scheduler_stack;
}

static bool is_watched(const struct worker *worker)
{
    return TOOLS_BUILT_IN || unlikely(worker->observed);
}

/* Returns the worker that the fiber ended on, and by then the descriptor may be gone. */
static ALWAYS_INLINE struct worker *run_to_end(struct worker *worker, struct twill_fiber *fiber)
{
    void *const arg = fiber->arg;
    fiber->pause_hook = NULL;
    switch_load_modes(worker, worker->switching.default_modes);
    *worker->switching.errno_at = 0;
    fiber_begin(worker, fiber);
    int result = 0;
    if (likely(!fiber->continuation))
        result = fiber->fn(arg);
    else
        fiber_recall_continuation(fiber, arg);
    worker = fiber_end(fiber, result);
    worker->switching.modes = fp_modes_get();
    return worker;
}

/* Runs new fibers back to back, so one that never waits costs a call. Sets *to to what resumes. */
static TRACED struct resumption run_on_stack(struct worker *worker, struct twill_fiber *fiber,
                                             struct tools_stack **to)
{
    struct stack *const stack = fiber->stack;
    const uint8_t order = fiber->stack_order;
    for (;;) {
        worker = run_to_end(worker, fiber);
        fiber = slice_end_turn(worker) ? run_queue_pop(&worker->queue) : NULL;
        if (unlikely(!fiber || fiber->stack || fiber->stack_order != order))
            break;
        fiber->stack = stack;
    }
    if (unlikely(stack_cache_push(&worker->stacks, stack, order)))
        stack_cache_spill(&worker->stacks, &worker->scheduler->stacks, order);
    void *sp = fiber ? context_take(&fiber->context) : NULL;
    if (!sp) {
        worker->switching.chosen = fiber;
        fiber = &worker->scheduler_fiber;
        sp = context_take(&fiber->context);
    }
    *to = tools_stack_of(worker, fiber);
    return (struct resumption){sp, worker};
}

/* The bottom of every stack. It returns into another context, so the sanitizers must not see it. */
static STARTS_LINE UNTRACED struct resumption stack_main(void *worker, void *first)
{
    struct twill_fiber *const fiber = first;
    struct stack *const stack = fiber->stack;
    const bool watched = TOOLS_BUILT_IN || unlikely(((struct worker *)worker)->observed);
    if (watched) {
        tools_arrive(&stack->tools);
        race_acquire(&fiber->fn);
        race_begin_turn(worker, false);
    }
    struct tools_stack *to;
    const struct resumption resumption = run_on_stack(worker, fiber, &to);
    if (watched) {
        race_end_turn(resumption.value, false);
        tools_leave_for_good(&stack->tools, to);
    }
    return resumption;
}

/* Resumes `next` at `sp`, or if that is NULL, starts it on its stack. */
static ALWAYS_INLINE struct worker *switch_stacks(struct worker *worker, struct twill_fiber *self,
                                                  struct twill_fiber *next, void *sp)
{
    if (is_watched(worker))
        return switch_stacks_watched(worker, self, next, sp);
    return sp ? context_switch(&self->context, sp, worker)
              : context_start(worker, next, &self->context, next->stack, stack_main);
}

NOINLINE struct worker *switch_stacks_watched(struct worker *worker, struct twill_fiber *self,
                                              struct twill_fiber *next, void *sp)
{
    struct tools_stack *const own = tools_stack_of(worker, self);
    struct stack *const stack = next->stack;
    if (!sp)
        tools_prepare(stack);
    if (self->stack)
        race_end_turn(worker, self->pins > 0);
    /* From here to the switch, the sanitizers would take any access to be next's. */
    tools_leave(own, tools_stack_of(worker, next));
    worker = sp ? context_switch(&self->context, sp, worker)
                : context_start(worker, next, &self->context, stack, stack_main);
    tools_arrive(own);
    if (self->stack)
        race_begin_turn(worker, self->pins > 0);
    return worker;
}

static ALWAYS_INLINE struct worker *switch_to_any(struct worker *worker, struct twill_fiber *self,
                                                  struct twill_fiber *next)
{
    void *const sp = next ? context_take(&next->context) : NULL;
    if (sp || (next && !next->stack &&
               (next->stack = stack_cache_pop(&worker->stacks, next->stack_order))))
        return switch_stacks(worker, self, next, sp);
    /* Waiting here for `next` to leave its stack could deadlock with its worker waiting for us. */
    worker->switching.chosen = next;
    struct twill_fiber *const scheduler = &worker->scheduler_fiber;
    return switch_stacks(worker, self, scheduler, context_take(&scheduler->context));
}

static NOINLINE struct worker *
switch_with_exceptions(struct worker *worker, struct twill_fiber *self, struct twill_fiber *next)
{
    struct saved_exceptions own;
    exceptions_take(&worker->switching.exceptions, &own);
    worker = switch_to_any(worker, self, next);
    /* This worker may not yet have found the C++ runtime that they belong to. */
    exceptions_update_watch(&worker->switching.exceptions);
    exceptions_restore(&own);
    return worker;
}

/* For a fiber that has just been resumed on another worker, and so has no pins. */
static void return_to(struct worker *home, struct worker *worker, struct twill_fiber *self)
{
    worker->current = self;
    self->pins = 1;
    self->pinned_to = (uint16_t)home->index;
    fiber_inject(self);
    (void)switch_away(worker, self);
    self->pins = 0;
    home->switching.modes = fp_modes_get();
}

/* A waker may have queued the fiber already, so it is too late to pin it. It comes back instead. */
static NOINLINE struct worker *switch_with_ties(struct worker *home, struct twill_fiber *self,
                                                struct twill_fiber *next)
{
    struct tie *const ties = home->switching.ties;
    home->scheduler->hooks.publish_ties(home);
    home->switching.ties = NULL;
    fetch_add(&home->pinned_fibers, 1, RELAXED);
    struct worker *const worker = switch_to_slow(home, self, next);
    if (worker != home)
        return_to(home, worker, self);
    fetch_sub(&home->pinned_fibers, 1, RELAXED);
    home->switching.ties = ties;
    return home;
}

HOT struct worker *switch_to_slow(struct worker *worker, struct twill_fiber *self,
                                  struct twill_fiber *next)
{
    if (unlikely(worker->switching.ties))
        return switch_with_ties(worker, self, next);
    if (next == self)
        return worker;
    if (unlikely(exceptions_may_exist(&worker->switching.exceptions)))
        return switch_with_exceptions(worker, self, next);
    return switch_to_any(worker, self, next);
}

NOINLINE struct worker *switch_yield_to_scheduler(struct worker *worker, enum source source)
{
    struct twill_fiber *const self = worker->current;
    ASSERT_MAY_YIELD(self);
    run_queue_set_yielder(&worker->queue, self, source);
    return switch_to(worker, self, NULL);
}

static void *await_suspension(struct twill_fiber *fiber)
{
    struct backoff backoff = {0};
    void *sp;
    while (unlikely(!(sp = context_take(&fiber->context))))
        backoff_wait(&backoff);
    return sp;
}

HOT void switch_from_scheduler(struct worker *worker, struct twill_fiber *fiber)
{
    ASSERT_IN_SCHEDULER(worker);
    ASSERT_MAY_SWITCH();
    void *const sp = fiber->stack ? await_suspension(fiber) : NULL;
    if (!sp && !stack_wait_bind(worker, fiber))
        return;
    struct observer *const observer = worker->scheduler->hooks.observer;
    if (unlikely(observer) && observer->turn_begins)
        observer->turn_begins(observer, worker, fiber);
    exceptions_update_watch(&worker->switching.exceptions);
    worker->switching.modes = worker->switching.default_modes;

    fast_worker_of_thread = worker->observed ? NULL : worker;
    (void)switch_stacks(worker, &worker->scheduler_fiber, fiber, sp);
    fast_worker_of_thread = NULL;

    worker->current = &worker->scheduler_fiber;
    switch_load_modes(worker, worker->switching.default_modes);
    if (unlikely(observer) && observer->turn_ended)
        observer->turn_ended(observer, worker);
}

void switch_borrow_thread(struct worker *worker, struct thread_state *out)
{
    out->modes = fp_modes_get();
    /* A resize starts threads, which inherit the modes of whoever asked for it. */
    fp_modes_set(worker->scheduler->modes);
    exceptions_take(&worker->switching.exceptions, &out->exceptions);
}

void switch_return_thread(const struct thread_state *state)
{
    exceptions_restore(&state->exceptions);
    fp_modes_set(state->modes);
}

NOINLINE void switch_open(struct worker *worker)
{
    tools_open_thread(&worker->switching.scheduler_stack);
    worker_of_thread = worker;
    worker->switching.errno_at = &errno;
    worker->switching.default_modes = fp_modes_get();
    if (!is_watched(worker))
        cxx_blocks_open();
}

NOINLINE void switch_close(struct worker *worker)
{
    worker_of_thread = NULL;
    cxx_blocks_close();
    tools_close_thread(&worker->switching.scheduler_stack);
}
