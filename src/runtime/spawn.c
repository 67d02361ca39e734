/* The public spawn calls, and what the layers above the scheduler do when a fiber ends. */
#include <stdlib.h>

#include <twill/cxx/support.h>
#include <twill/fiber.h>
#include <twill/scope.h>

#include "base/memory.h"
#include "base/options.h"
#include "core/sched/lifecycle.h"
#include "core/sched/observe.h"
#include "core/sched/priority.h"
#include "core/sched/switch.h"
#include "io/stackless.h"
#include "runtime/own_thread.h"
#include "runtime/runtime.h"
#include "sync/cancel.h"
#include "sync/keys.h"
#include "sync/scope.h"

/* What options add to a plan. These are got first, so that nothing fails once the fiber is made. */
struct extras {
    int64_t priority;
    char *name;
    struct own_thread *own_thread;
};

static bool read_options(twill_fiber_options *chosen, const twill_fiber_options *options)
{
    return options_read(chosen, sizeof *chosen, offsetof(twill_fiber_options, priority), options) &&
           priority_is_valid(chosen->priority);
}

static void release_extras(const struct extras *extras)
{
    free(extras->name);
    if (extras->own_thread)
        own_thread_discard(extras->own_thread);
}

static int prepare(struct fiber_plan *plan, struct extras *extras, struct twill_runtime *runtime,
                   const twill_fiber_options *chosen)
{
    *extras = (struct extras){.priority = chosen->priority};
    uint8_t order = plan->stack_order = runtime->scheduler.stack_order;
    if (!stack_order_for_size(chosen->stack_size, &order))
        return -EINVAL;
    if (chosen->own_thread && runtime_or_caller_is_simulated(runtime))
        return -ENOTSUP;
    if (chosen->stack_size && !chosen->own_thread) {
        plan->stack_order = order;
        if (!stack_depot_could_supply(&runtime->scheduler.stacks, order))
            return -ENOMEM;
    }
    if (chosen->name && !(extras->name = memory_copy_text(chosen->name)))
        return -ENOMEM;
    const int error =
        chosen->own_thread ? own_thread_new(&extras->own_thread, chosen->stack_size) : 0;
    if (error)
        release_extras(extras);
    return error;
}

static void launch(struct twill_fiber *fiber, const struct extras *extras)
{
    if (extras->priority != TWILL_PRIORITY_INHERIT || !fiber->scope)
        fiber_set_priority(fiber, priority_from(extras->priority));
    if (extras->name)
        fiber_set_name(fiber, extras->name);
    if (extras->own_thread)
        own_thread_launch(extras->own_thread, fiber);
    else
        fiber_launch(fiber);
}

static NOINLINE int spawn_slow(twill_fiber **out, twill_fn fn, void *arg, const void *site,
                               const twill_fiber_options *options)
{
    twill_fiber_options chosen;
    if (!fn || !read_options(&chosen, options))
        return -EINVAL;
    scheduling_point();
    twill_runtime *const runtime = chosen.runtime ? chosen.runtime : twill_runtime_self();
    if (!runtime)
        return -EPERM;
    if (runtime_is_out_of_reach(runtime))
        return -ENOTSUP;
    struct fiber_plan plan = {fn, arg, site, .detached = !out};
    struct extras extras;
    int error = prepare(&plan, &extras, runtime, &chosen);
    if (error)
        return error;
    struct twill_fiber *fiber;
    if ((error = fiber_create(&runtime->scheduler, &plan, runtime_is_callers(runtime), &fiber))) {
        release_extras(&extras);
        return error;
    }
    /* Before the launch, so that the fiber can read its own handle. */
    if (out)
        *out = fiber;
    launch(fiber, &extras);
    return 0;
}

static NOINLINE int spawn_child_with(twill_scope *scope, struct fiber_plan *plan,
                                     const twill_fiber_options *options, twill_time deadline)
{
    twill_fiber_options chosen;
    if (!read_options(&chosen, options) ||
        (chosen.runtime && chosen.runtime != runtime_of(scope->scheduler)))
        return -EINVAL;
    struct extras extras;
    int error = prepare(plan, &extras, runtime_of(scope->scheduler), &chosen);
    if (error)
        return error;
    struct twill_fiber *child;
    if ((error = scope_create_child(scope, plan, deadline, &child)))
        release_extras(&extras);
    else
        launch(child, &extras);
    return error;
}

static ALWAYS_INLINE int spawn_child(twill_scope *scope, struct fiber_plan *plan,
                                     const twill_fiber_options *options, twill_time deadline)
{
    if (unlikely(!scope || !plan->fn))
        return -EINVAL;
    if (options)
        return spawn_child_with(scope, plan, options, deadline);
    struct twill_fiber *child;
    const int error = scope_create_child(scope, plan, deadline, &child);
    if (!error)
        fiber_launch(child);
    return error;
}

int twill_scope_spawn(twill_scope *scope, twill_fn fn, void *arg, twill_time deadline)
{
    struct fiber_plan plan = {fn, arg, .spawn_site = __builtin_return_address(0)};
    return spawn_child(scope, &plan, NULL, deadline);
}

int twill_scope_spawn_with(twill_scope *scope, twill_fn fn, void *arg,
                           const twill_fiber_options *options, twill_time deadline)
{
    struct fiber_plan plan = {fn, arg, .spawn_site = __builtin_return_address(0)};
    return spawn_child(scope, &plan, options, deadline);
}

int twill_cxx_scope_spawn(twill_scope *scope, twill_fn fn, twill_cxx_child *arg,
                          const twill_fiber_options *options, twill_time deadline)
{
    struct fiber_plan plan = {fn, arg, .spawn_site = __builtin_return_address(0), .owns_arg = true};
    return spawn_child(scope, &plan, options, deadline);
}

/* For a tail call, so that a spawn needs no frame. */
static NOINLINE int offer_spawned(struct worker *worker)
{
    idle_wake_one(worker->scheduler);
    return 0;
}

static ALWAYS_INLINE int spawn_fast(struct worker *worker, twill_fiber **out, twill_fn fn,
                                    void *arg, const void *site)
{
    const struct fiber_plan plan = {fn, arg, site, worker->scheduler->stack_order,
                                    .detached = !out};
    fiber_spawn_fast(worker, &plan, out);
    return idle_should_offer(worker) ? offer_spawned(worker) : 0;
}

STARTS_LINE int twill_spawn(twill_fiber **out, twill_fn fn, void *arg)
{
    struct worker *const worker = fast_worker();
    const void *const site = __builtin_return_address(0);
    if (unlikely(!fn) || unlikely(!worker) || !fiber_can_spawn_fast(worker))
        return spawn_slow(out, fn, arg, site, NULL);
    return spawn_fast(worker, out, fn, arg, site);
}

int twill_spawn_with(twill_fiber **out, twill_fn fn, void *arg, const twill_fiber_options *options)
{
    return spawn_slow(out, fn, arg, __builtin_return_address(0), options);
}

static NOINLINE int cxx_spawn_slow(twill_fiber **arg, twill_fn fn,
                                   const twill_fiber_options *options, const void *site)
{
    const int error = spawn_slow(arg, fn, (void *)arg, site, options);
    if (!error)
        hook_object_adopted((void *)arg, *arg);
    return error;
}

STARTS_LINE int twill_cxx_spawn(twill_fiber **arg, twill_fn fn, const twill_fiber_options *options)
{
    struct worker *const worker = fast_worker();
    const void *const site = __builtin_return_address(0);
    ASSUME(arg != NULL);
    if (unlikely(options) || unlikely(!worker) || !fiber_can_spawn_fast(worker))
        return cxx_spawn_slow(arg, fn, options, site);
    return spawn_fast(worker, arg, fn, (void *)arg, site);
}

/* Whatever cancelled the scope, its opener has to learn that a child never ran. */
static void report_dropped_child(struct twill_fiber *child, bool has_begun)
{
    struct twill_scope *const scope = child->scope;
    if (!has_begun && child->owns_arg)
        scope_keep_unrun(scope, child->arg);
    cancel_scope(scope, -ENOMEM);
    store_relaxed(&scope->cause, -ENOMEM);
}

void on_fiber_exit(struct twill_fiber *fiber)
{
    const bool has_begun = fiber_has_begun(fiber);
    const bool is_dropped = !fiber->stack && !own_thread_end_without_stack(fiber);
    if (fiber->continuation)
        stackless_drop(fiber);
    fiber->continuation = CONTINUATION_BARRED;
    struct twill_runtime *const runtime = runtime_of(fiber->scheduler);
    if (fiber == load_relaxed(&runtime->main_fiber))
        runtime_end_with_main(runtime, fiber);
    if (fiber->locals)
        keys_destroy_values(fiber);
    if (fiber->scope && is_dropped)
        report_dropped_child(fiber, has_begun);
    if (fiber->scope)
        scope_leave(fiber);
}
