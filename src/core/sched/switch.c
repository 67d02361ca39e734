#include "core/sched/switch.h"

#include "core/sched/lifecycle.h"
#include "core/sched/race_order.h"
#include "core/sched/stack_wait.h"
#include "os/backoff.h"

/* Returns the worker that the fiber ended on, and by then the descriptor may be gone. */
static ALWAYS_INLINE struct worker *run_to_end(struct worker *worker, struct twill_fiber *fiber,
                                               bool observed)
{
    void *const arg = fiber->arg;
    fiber->pause_hook = NULL;
    switch_load_modes(worker, worker->default_modes);
    fiber_begin(worker, fiber);
    worker = fiber_end(fiber, fiber->fn(arg), observed);
    worker->modes_left = fp_modes_get();
    return worker;
}

static void cache_stack(struct worker *worker, struct stack *stack)
{
    if (unlikely(stack_cache_push(&worker->stacks, stack)))
        stack_cache_spill(&worker->stacks, &worker->scheduler->stacks, stack->order);
}

/* Out of line, which leaves the registers to the loop below. */
static NOINLINE struct twill_fiber *pick_any(struct worker *worker)
{
    return worker_pick(worker);
}

/* Gives the fiber to run next, or NULL. True if that has not begun; none in `fresh` has. */
static ALWAYS_INLINE bool pick_successor(struct worker *worker, struct twill_fiber **out)
{
    *out = NULL;
    if (!switch_may_be_direct(worker))
        return false;
    if (likely(*out = worker_pick_new(worker)))
        return true;
    *out = pick_any(worker);
    return *out && !(*out)->stack;
}

/* The bottom of a stack. It runs new fibers back to back, so one that never waits costs a call. */
static STARTS_LINE struct resumption stack_main(void *first_worker, void *first_fiber)
{
    struct worker *worker = first_worker;
    struct twill_fiber *fiber = first_fiber;
    struct stack *const stack = fiber->stack;
    const uint8_t order = fiber->stack_order;
    for (;;) {
        worker = run_to_end(worker, fiber, false);
        if (!pick_successor(worker, &fiber) || unlikely(fiber->stack_order != order))
            break;
        fiber->stack = stack;
    }
    cache_stack(worker, stack);
    void *const sp = fiber ? context_take(&fiber->context) : NULL;
    if (sp)
        return (struct resumption){sp, worker};
    worker->chosen = fiber;
    return (struct resumption){context_take(&worker->scheduler_fiber.context), worker};
}

/* It never returns, since ThreadSanitizer would charge the return to home. */
static struct resumption observed_stack_main(void *first_worker, void *first_fiber)
{
    struct worker *worker = first_worker;
    struct twill_fiber *const fiber = first_fiber;
    tools_reach_fiber(fiber);
    struct stack *const stack = fiber->stack;
    race_acquire(&fiber->fn);
    race_begin_turn(worker, false);
    worker = run_to_end(worker, fiber, true);
    owner_add(&worker->turns, 1);
    race_end_turn(worker, false);
    cache_stack(worker, stack);
    void *const home = context_take(&worker->scheduler_fiber.context);
    tools_leave_for_good(&worker->tools, stack, worker->ended_tool_context);
    context_switch(&stack->last_context, home, worker);
    __builtin_unreachable();
}

static NOINLINE struct worker *go_home_observed(struct worker *worker, struct twill_fiber *self,
                                                void *home)
{
    race_end_turn(worker, self->pins > 0);
    tools_leave_fiber(&worker->tools, self);
    worker = context_switch(&self->context, home, worker);
    tools_reach_fiber(self);
    race_begin_turn(worker, self->pins > 0);
    return worker;
}

static struct worker *go_home(struct worker *worker, struct twill_fiber *self)
{
    void *const home = context_take(&worker->scheduler_fiber.context);
    return likely(!worker->observed) ? context_switch(&self->context, home, worker)
                                     : go_home_observed(worker, self, home);
}

static ALWAYS_INLINE struct worker *
start_or_go_home(struct worker *worker, struct twill_fiber *self, struct twill_fiber *next)
{
    if (next && !next->stack && (next->stack = stack_cache_pop(&worker->stacks, next->stack_order)))
        return context_start(worker, next, &self->context, next->stack, stack_main);
    /* Waiting here for `next` to leave its stack could deadlock with its worker waiting for us. */
    worker->chosen = next;
    return go_home(worker, self);
}

static NOINLINE struct worker *
switch_with_exceptions(struct worker *worker, struct twill_fiber *self, struct twill_fiber *next)
{
    struct saved_exceptions own;
    exceptions_take(&worker->exceptions, &own);
    void *const sp = next ? context_take(&next->context) : NULL;
    worker = sp ? context_switch(&self->context, sp, worker) : start_or_go_home(worker, self, next);
    /* This worker may not have heard of the runtime that they belong to. */
    exceptions_update_watch(&worker->exceptions);
    exceptions_restore(&own);
    return worker;
}

HOT struct worker *switch_to_slow(struct worker *worker, struct twill_fiber *self,
                                  struct twill_fiber *next)
{
    if (next == self)
        return worker;
    if (unlikely(exceptions_may_exist(&worker->exceptions)))
        return switch_with_exceptions(worker, self, next);
    return start_or_go_home(worker, self, next);
}

NOINLINE struct worker *switch_yield_to_scheduler(struct worker *worker)
{
    worker->yielder = worker->current;
    return switch_to(worker, worker->current, NULL);
}

struct worker *switch_yield(struct worker *worker, struct twill_fiber *self)
{
    if (!switch_may_be_direct(worker) || self->pins > 0)
        return switch_yield_to_scheduler(worker);
    struct twill_fiber *const next = worker_pick(worker);
    if (!next)
        return worker;
    /* It takes next's place in the queues, so there is nothing new to tell other workers. */
    fiber_requeue(worker, self);
    return switch_to(worker, self, next);
}

static void *await_suspension(struct twill_fiber *fiber)
{
    struct backoff backoff = {0};
    void *sp;
    while (unlikely(!(sp = context_take(&fiber->context))))
        backoff_wait(&backoff);
    return sp;
}

static void run_observed(struct worker *worker, struct twill_fiber *fiber, void *sp)
{
    struct observer *const observer = worker->scheduler->hooks.observer;
    if (observer && observer->turn_begins)
        observer->turn_begins(observer, worker, fiber);
    struct stack *const stack = fiber->stack;
    tools_leave_home(&worker->tools, fiber, !sp);
    if (sp)
        context_switch(&worker->scheduler_fiber.context, sp, worker);
    else
        context_start(worker, fiber, &worker->scheduler_fiber.context, stack, observed_stack_main);
    tools_reach_home(&worker->tools, worker->ended_tool_context);
    worker->ended_tool_context = NULL;
    if (observer && observer->turn_ended)
        observer->turn_ended(observer, worker);
}

HOT void switch_from_scheduler(struct worker *worker, struct twill_fiber *fiber)
{
    void *const sp = fiber->stack ? await_suspension(fiber) : NULL;
    if (!sp && !stack_wait_bind(worker, fiber))
        return;
    exceptions_update_watch(&worker->exceptions);
    worker->modes_left = worker->default_modes;
    if (unlikely(worker->observed)) {
        run_observed(worker, fiber, sp);
    } else {
        fast_worker_of_thread = worker;
        if (sp)
            context_switch(&worker->scheduler_fiber.context, sp, worker);
        else
            context_start(worker, fiber, &worker->scheduler_fiber.context, fiber->stack,
                          stack_main);
        fast_worker_of_thread = NULL;
    }
    worker->current = &worker->scheduler_fiber;
    switch_load_modes(worker, worker->default_modes);
}

void switch_borrow_thread(struct worker *worker, struct thread_state *out)
{
    out->modes = fp_modes_get();
    /* A resize starts threads, which inherit the modes of whoever asked for it. */
    fp_modes_set(worker->scheduler->modes);
    exceptions_take(&worker->exceptions, &out->exceptions);
}

void switch_return_thread(const struct thread_state *state)
{
    exceptions_restore(&state->exceptions);
    fp_modes_set(state->modes);
}
