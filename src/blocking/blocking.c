#include <twill/blocking.h>

#include <stdlib.h>

#include <twill/fiber.h>

#include "arch/fp_modes.h"
#include "base/options.h"
#include "blocking/helpers.h"
#include "core/sched/observe.h"
#include "sync/cancel.h"
#include "sync/keys.h"

struct call {
    struct job job;
    twill_fn fn;
    void *arg;
    void (*on_cancel)(void *arg);
    int result;
    /* What the caller lends to the job. */
    struct twill_fiber *caller;
    struct fiber_locals *locals;
    uint16_t shields;
    struct stretch stretch;
    int errno_value;
    fp_modes modes;
};

/* While no fiber has the keys' table, a simulation that crashes the host has to free it. */
static void put_locals(struct call *call, struct twill_fiber *from)
{
    call->locals = from->locals;
    from->locals = NULL;
    if (call->locals)
        hook_object_created(call->locals, free);
}

static void take_locals(const struct call *call, struct twill_fiber *to)
{
    to->locals = call->locals;
    if (call->locals)
        hook_object_freed(call->locals);
}

static void make_call(struct job *job)
{
    struct call *const call = container_of(job, struct call, job);
    struct twill_fiber *const thread = wait_self();
    struct agent agent = {.thread = thread};
    cancel_attach_agent(call->caller, &agent);
    take_locals(call, thread);
    thread->shields = call->shields;
    stretch_set(thread, call->stretch);
    const fp_modes helpers_own = fp_modes_get();
    fp_modes_set(call->modes);
    errno = call->errno_value;

    call->result = call->fn(call->arg);

    call->errno_value = errno;
    fp_modes_set(helpers_own);
    thread->shields = 0;
    put_locals(call, thread);
    cancel_detach_agent(call->caller, &agent);
}

static void call_hook(struct job *job)
{
    const struct call *const call = container_of(job, struct call, job);
    twill_shield();
    call->on_cancel(call->arg);
    /* Any that the hook has set, since the job is going to bring the fiber's own back. */
    keys_destroy_values(call->caller);
    twill_unshield();
}

static int run(twill_fn fn, void *arg, void (*on_cancel)(void *), enum wait_mode mode,
               twill_time start_by)
{
    struct twill_fiber *const self = wait_self();
    if (fiber_is_thread(self) && !(on_cancel && own_thread_fiber()))
        return fn(arg);
    struct call call = {
        .job = {.run = make_call,
                .stop = on_cancel ? call_hook : NULL,
                .stops_on = WAIT_UNTIL_CANCELLED,
                .is_optional = true,
                .lane = LANE_USER,
                .wait_kind = WAIT_BLOCKING,
                .wait_object = (const void *)fn},
        .fn = fn,
        .arg = arg,
        .on_cancel = on_cancel,
        .caller = self,
        .shields = self->shields,
        .stretch = stretch_get(self),
        .errno_value = errno,
        .modes = fp_modes_get(),
    };
    put_locals(&call, self);
    const int error = helpers_run(&call.job, mode, start_by);
    take_locals(&call, self);
    self->needs_cleanup |= call.locals != NULL;
    errno = call.errno_value;
    return error ? error : call.result;
}

int twill_blocking(twill_fn fn, void *arg)
{
    if (!fn)
        return -EINVAL;
    return run(fn, arg, NULL, WAIT_GUARDED, TWILL_FOREVER);
}

int twill_blocking_with(twill_fn fn, void *arg, const twill_blocking_options *options)
{
    twill_blocking_options chosen;
    if (!fn || !options_read(&chosen, sizeof chosen, sizeof chosen, options))
        return -EINVAL;
    const twill_time start_by = chosen.start_by ? chosen.start_by : TWILL_FOREVER;
    const int error =
        chosen.limit ? twill_sem_acquire(chosen.limit, 1, start_by) : wait_enter(start_by);
    if (error)
        return error;
    /* So that a simulated crash gives the permit back. */
    if (chosen.limit)
        hook_lock_acquired(chosen.limit, WAIT_SEM);
    /* A job for which there is a helper starts, however late it is. */
    const int result =
        run(fn, arg, chosen.on_cancel, WAIT_UNTIL_SIGNALLED, MAX(start_by, TWILL_NOWAIT + 1));
    if (chosen.limit)
        twill_sem_release(chosen.limit, 1);
    return result;
}
