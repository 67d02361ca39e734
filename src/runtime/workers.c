/* How many workers a runtime has, and which of them runs the caller. */
#include <twill/fiber.h>

#include "core/sched/control.h"
#include "core/sched/index_lease.h"
#include "runtime/options.h"
#include "runtime/runtime.h"

int twill_runtime_resize(twill_runtime *rt, unsigned workers)
{
    if (!rt || workers > TWILL_MAX_WORKERS)
        return -EINVAL;
    if (runtime_or_caller_is_simulated(rt))
        return -ENOTSUP;
    return control_resize(&rt->scheduler, workers ? workers : runtime_default_workers(),
                          workers != 1);
}

unsigned twill_runtime_workers(const twill_runtime *rt)
{
    return rt ? load_relaxed(&rt->scheduler.worker_count) : 0;
}

int twill_worker_index(void)
{
    struct worker *const worker = this_worker();
    return worker ? (int)index_lease_get(worker) : -EPERM;
}
