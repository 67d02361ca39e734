/* Wraps, through the linker, the slow ways of switching and of waking, and forces both. */
#include "lone_fibers.h"

#include "../../checker/checker.h"
#include "base/memory.h"
#include "core/sched/worker.h"
#include "os/clock.h"

/* A fiber has no other use for its parker, whose word here counts the resumes not yet taken. */
#define RESUMES(fiber, order) ((struct atomic_access){(void *)&(fiber)->parker, 4, order, CALLER})
#define SP(fiber, order) \
    ((struct atomic_access){(void *)&(fiber)->context.sp, sizeof(void *), order, CALLER})

void __real_fiber_wake_slow(struct twill_fiber *fiber);

struct twill_fiber *lone_fiber_new(struct scheduler *scheduler)
{
    struct twill_fiber *const fiber = memory_lines(sizeof *fiber + sizeof(struct stack));
    /* Only the header, for its timer. */
    fiber->stack = (struct stack *)(void *)(fiber + 1);
    fiber->scheduler = scheduler;
    /* So no waker queues it for itself. */
    fiber->pins = 1;
    return fiber;
}

struct worker *lone_worker_new(struct scheduler *scheduler)
{
    /* With a direct_until of 0, it never looks for another fiber to switch to. */
    struct worker *const worker = memory_lines(sizeof *worker);
    worker->switching.errno_at = &errno;
    worker->scheduler = scheduler;
    worker->budget.left = INT32_MAX;
    timer_wheel_init(&worker->timers);
    return worker;
}

void lone_fiber_enter_on(struct worker *worker, struct twill_fiber *fiber)
{
    worker->current = fiber;
    worker_of_thread = fast_worker_of_thread = worker;
}

void lone_fiber_enter(struct twill_fiber *fiber)
{
    lone_fiber_enter_on(lone_worker_new(fiber->scheduler), fiber);
}

void lone_fiber_leave(void)
{
    const struct worker *const worker = this_worker();
    EXPECT(load_relaxed(&worker->current->parker.state) == 0);
    EXPECT(!verdict_is_open(&worker->current->verdict));
    /* The checker does not see this file, and so would miss the load that is in line. */
    timer_disarm_slow(&worker->current->stack->timeout.timer);
    worker_forget_thread();
}

struct worker *__wrap_switch_to_slow(struct worker *worker, struct twill_fiber *self,
                                     const struct twill_fiber *next)
{
    EXPECT(next == NULL);
    /* A timer that comes up asks whether the fiber has left its stack. Others save the steps. */
    if (self->needs_cleanup)
        atomics_store(SP(self, __ATOMIC_RELEASE), (uintptr_t)self->stack);
    while (atomics_load_newest(RESUMES(self, __ATOMIC_ACQUIRE)) == 0) {
        const twill_time earliest = timer_wheel_earliest(&worker->timers);
        if (!clock_wait_at(&self->parker, earliest != TWILL_FOREVER ? 0 : -1, CALLER))
            timer_wheel_fire(&worker->timers, clock_spin_until(earliest));
    }
    (void)atomics_rmw(RESUMES(self, __ATOMIC_RELAXED), RMW_SUB, 1);
    if (self->needs_cleanup)
        atomics_store(SP(self, __ATOMIC_RELAXED), 0);
    return worker;
}

void __wrap_fiber_wake_slow(struct twill_fiber *fiber)
{
    if (fiber_is_thread(fiber)) {
        __real_fiber_wake_slow(fiber);
        return;
    }
    if (atomics_rmw(RESUMES(fiber, __ATOMIC_RELEASE), RMW_ADD, 1) != 0)
        model_fail("a fiber is resumed twice");
    threads_wake_at(&fiber->parker, 1);
}
