#include "core/sched/priority.h"

int twill_set_priority(int priority)
{
    struct twill_fiber *const self = calling_fiber();
    if (!self)
        return -EPERM;
    if (!priority_is_valid(priority) || priority == TWILL_PRIORITY_INHERIT)
        return -EINVAL;
    fiber_set_priority(self, priority_from(priority));
    return 0;
}

int twill_priority(void)
{
    return TWILL_PRIORITY_NORMAL + priority_from(TWILL_PRIORITY_INHERIT);
}
