#include "core/sched/priority.h"

int twill_set_priority(int priority)
{
    struct worker *const worker = this_worker();
    if (!worker || !worker_runs_fiber(worker))
        return -EPERM;
    if (!priority_is_valid(priority) || priority == TWILL_PRIORITY_INHERIT)
        return -EINVAL;
    fiber_set_priority(worker->current, priority_from(priority));
    return 0;
}

int twill_priority(void)
{
    return TWILL_PRIORITY_NORMAL + priority_from(TWILL_PRIORITY_INHERIT);
}
