/* Stands in for what the monitor learns of a stuck worker. It may be told anything. */
#include "inspect/activity.h"

#include "../model.h"
#include "inspect/stall.h"

static int long_computation(void *unused)
{
    return unused != NULL;
}

void activity_update(struct activity *activity, const struct worker *worker, twill_time now)
{
    (void)worker;
    (void)now;
    activity->is_blocked = model_choose(2);
}

twill_fn activity_running_function(const struct worker *worker)
{
    (void)worker;
    return long_computation;
}

void stall_report_all(struct scheduler *scheduler, const char *headline, struct parker *has_read)
{
    (void)parker_unpark(has_read);
    (void)scheduler;
    (void)headline;
}
