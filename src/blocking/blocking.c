#include <twill/blocking.h>

#include "arch/fp_modes.h"
#include "blocking/helpers.h"
#include "core/sched/observe.h"

struct call {
    struct job job;
    twill_fn fn;
    void *arg;
    int result;
    int errno_value;
    fp_modes modes;
};

static void make_call(struct job *job)
{
    struct call *const call = container_of(job, struct call, job);
    const fp_modes helpers_own = fp_modes_get();
    fp_modes_set(call->modes);
    errno = call->errno_value;
    call->result = call->fn(call->arg);
    call->errno_value = errno;
    fp_modes_set(helpers_own);
}

int twill_blocking(twill_fn fn, void *arg)
{
    if (!fn)
        return -EINVAL;
    if (caller_is_simulated())
        return -ENOTSUP;
    if (fiber_is_thread(wait_self()))
        return fn(arg);
    struct call call = {
        .job = {.run = make_call,
                .lane = LANE_USER,
                .wait_kind = WAIT_BLOCKING,
                .wait_object = (const void *)fn},
        .fn = fn,
        .arg = arg,
        .errno_value = errno,
        .modes = fp_modes_get(),
    };
    const int error = helpers_run(&call.job, WAIT_GUARDED, TWILL_FOREVER);
    if (error)
        return error;
    errno = call.errno_value;
    return call.result;
}
