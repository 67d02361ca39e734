/* Stands in for the layers above the runtime. Models of I/O link the real poller instead. */
#include "../model.h"
#include "blocking/helpers.h"
#include "io/reactor/poller.h"
#include "io/stackless.h"
#include "runtime/own_thread.h"
#include "runtime/runtime.h"
#include "sync/select.h"

/* The models select on no descriptor. */
int twill_select(twill_case *cases, size_t n, twill_time deadline)
{
    static const struct case_kind *const kinds[CASE_OPS] = {[TWILL_FIBER_ENDS] = &fiber_end_cases,
                                                            [TWILL_SCOPE_ENDS] = &scope_end_cases,
                                                            [TWILL_BROADCAST] = &broadcast_cases};
    static const struct select_context context = {.kinds = kinds};
    return select_run(cases, n, deadline, &context);
}

WEAK int io_poller_start(struct scheduler *scheduler, const twill_options *options)
{
    (void)scheduler;
    (void)options;
    return 0;
}

WEAK void io_poller_stop(struct scheduler *scheduler)
{
    (void)scheduler;
}

WEAK bool io_poller_has_work(struct scheduler *scheduler)
{
    (void)scheduler;
    return false;
}

WEAK int io_poller_backend(const struct scheduler *scheduler, const char **why)
{
    (void)scheduler;
    (void)why;
    return TWILL_BACKEND_EPOLL;
}

WEAK bool stackless_continue(struct twill_fiber *self)
{
    (void)self;
    model_fail("a continuation without the I/O layer");
}

WEAK void stackless_drop(struct twill_fiber *fiber)
{
    (void)stackless_continue(fiber);
}

int helpers_start(struct scheduler *scheduler)
{
    (void)scheduler;
    return 0;
}

void helpers_stop(struct scheduler *scheduler)
{
    (void)scheduler;
}

/* A model has no helper threads, so a runtime is torn down by whoever frees it. */
int helpers_run(struct job *job, enum wait_mode mode, twill_time deadline)
{
    (void)job;
    (void)mode;
    (void)deadline;
    return -EAGAIN;
}

bool helpers_have_room(enum job_lane kind)
{
    (void)kind;
    return false;
}

int own_thread_new(struct own_thread **out, size_t stack_size)
{
    (void)out;
    (void)stack_size;
    return -EAGAIN;
}

void own_thread_launch(struct own_thread *own, struct twill_fiber *fiber)
{
    (void)fiber;
    own_thread_discard(own);
}

void own_thread_discard(struct own_thread *own)
{
    (void)own;
    model_fail("a model has no own threads");
}

bool own_thread_end_without_stack(struct twill_fiber *fiber)
{
    (void)fiber;
    return false;
}

int runtime_debug_start(struct twill_runtime *runtime, const twill_options *options)
{
    (void)runtime;
    (void)options;
    return 0;
}

void runtime_debug_stop(struct twill_runtime *runtime)
{
    (void)runtime;
}

void runtime_debug_watch_end(struct twill_runtime *runtime)
{
    (void)runtime;
}

void runtime_debug_await_end(struct twill_runtime *runtime)
{
    (void)runtime;
}
