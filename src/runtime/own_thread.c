#include "runtime/own_thread.h"

#include <link.h>
#include <stdlib.h>

#include "base/memory.h"
#include "blocking/helpers.h"
#include "core/sched/inherit.h"
#include "core/sched/lifecycle.h"
#include "os/thread.h"
#include "sync/cancel.h"
#include "sync/keys.h"

struct own_thread {
    struct host_thread *host;
    struct parker has_orders;
    struct twill_fiber *fiber; /* NULL if it is discarded */
    int result;
    struct job joining;
};

static void join_host(struct job *job)
{
    host_thread_join(container_of(job, struct own_thread, joining)->host);
}

/* Returns the fiber's result. */
static int delete_joined(struct own_thread *own)
{
    const int result = own->result;
    helpers_count_own_threads(own->fiber->scheduler, -1);
    free(own);
    return result;
}

/* The thread's destructors come before the fiber's end, and may take any time. */
static int await_thread(void *arg)
{
    struct own_thread *const own = arg;
    own->joining = (struct job){.run = join_host,
                                .lane = LANE_SYNC,
                                .wait_kind = WAIT_BLOCKING,
                                .wait_object = (const void *)pthread_join};
    (void)helpers_run(&own->joining, WAIT_GUARDED, TWILL_FOREVER);
    return delete_joined(own);
}

bool own_thread_end_without_stack(struct twill_fiber *fiber)
{
    if (fiber->fn != await_thread)
        return false;
    struct own_thread *const own = fiber->arg;
    host_thread_join(own->host);
    fiber->result = delete_joined(own);
    return true;
}

static void find_stack(struct agent *agent)
{
    pthread_attr_t attributes;
    void *limit = NULL;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    (void)pthread_attr_getstack(&attributes, &limit, &agent->stack_size);
    pthread_attr_destroy(&attributes);
    agent->stack_top = (uintptr_t)limit + agent->stack_size;
}

static NOINLINE int act_for(struct twill_fiber *fiber)
{
    struct twill_fiber *const thread = wait_self();
    struct agent agent = {.thread = thread,
                          .is_own_thread = true,
                          .handle = thread_handle_of(pthread_self()),
                          .entry_pc = (uintptr_t)__builtin_return_address(0)};
    find_stack(&agent);
    cancel_if_ending(fiber);
    cancel_attach_agent(fiber, &agent);
    own_thread_set_fiber(fiber);
    errno = 0;

    const int result = fiber->fn(fiber->arg);

    fiber_end_stretches(thread);
    keys_destroy_values(thread);
    fiber_end_function(thread);
    own_thread_set_fiber(NULL);
    cancel_detach_agent(fiber, &agent);
    return result;
}

static void thread_main(void *arg)
{
    struct own_thread *const own = arg;
    (void)parker_park(&own->has_orders, TWILL_FOREVER);
    race_acquire(own);
    struct twill_fiber *const fiber = own->fiber;
    if (!fiber) {
        host_thread_detach(own->host);
        free(own);
        return;
    }
    (void)pthread_setname_np(pthread_self(), "twill-own");
    (void)inherit_adopt_as_helper(fiber->scheduler);
    fp_modes_set(fiber->scheduler->modes);
    own->result = act_for(fiber);
    fiber->fn = await_thread;
    fiber->arg = own;
    fiber->needs_cleanup = true;
    live_count_add(&fiber->scheduler->live_count, LIVE_OUTSIDE_CALL);
    fiber_launch(fiber);
}

static int add_thread_locals(struct dl_phdr_info *object, size_t info_size, void *total)
{
    (void)info_size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    }
    return 0;
}

int own_thread_new(struct own_thread **out, size_t stack_size)
{
    struct own_thread *const own = memory_zeroed(1, sizeof *own);
    if (!own)
        return -ENOMEM;
    /* The C library takes the thread's variables out of its stack. */
    if (stack_size)
        (void)dl_iterate_phdr(add_thread_locals, &stack_size);
    const int error = host_thread_start_sized(&own->host, thread_main, own, stack_size);
    if (error)
        free(own);
    else
        *out = own;
    return error;
}

static void give_orders(struct own_thread *own, struct twill_fiber *fiber)
{
    own->fiber = fiber;
    race_release(own);
    (void)parker_unpark(&own->has_orders);
}

void own_thread_launch(struct own_thread *own, struct twill_fiber *fiber)
{
    struct scheduler *const scheduler = fiber->scheduler;
    helpers_count_own_threads(scheduler, 1);
    give_orders(own, fiber);
    if (!worker_belongs_to(this_worker(), scheduler))
        scheduler_release(scheduler, LIVE_OUTSIDE_CALL);
}

void own_thread_discard(struct own_thread *own)
{
    give_orders(own, NULL);
}
