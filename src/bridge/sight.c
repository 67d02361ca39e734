#include "bridge/sight.h"

#include "core/sched/worker.h"
#include "fiber/stack.h"

WEAK void *__tsan_get_current_fiber(void);
WEAK void *__tsan_create_fiber(unsigned flags);
WEAK void __tsan_destroy_fiber(void *fiber);
WEAK void __tsan_switch_to_fiber(void *fiber, unsigned flags);

/* A switch to the fiber resumes whichever context its stack names. */
static NOINLINE void note_in_stack(void *context)
{
    const struct worker *const worker = this_worker();
    if (worker && worker_runs_fiber(worker))
        worker->current->stack->tools.race_context = context;
}

UNTRACED void *sight_begin(void)
{
    if (!RACE_INSTRUMENTED)
        return NULL;
    void *const outer = __tsan_get_current_fiber();
    void *const fresh = __tsan_create_fiber(0);
    __tsan_switch_to_fiber(fresh, 0);
    note_in_stack(fresh);
    return outer;
}

UNTRACED void sight_end(void *outer)
{
    if (!RACE_INSTRUMENTED)
        return;
    void *const fresh = __tsan_get_current_fiber();
    note_in_stack(outer);
    __tsan_switch_to_fiber(outer, 0);
    __tsan_destroy_fiber(fresh);
}
