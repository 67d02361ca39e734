/* The public spawn calls, and what the layers above the scheduler do when a fiber ends. */
#include <stdlib.h>

#include <twill/fiber.h>

#include "base/memory.h"
#include "base/options.h"
#include "core/sched/lifecycle.h"
#include "core/sched/priority.h"
#include "core/sched/switch.h"
#include "io/stackless.h"
#include "runtime/keys.h"
#include "runtime/runtime.h"
#include "sync/cancel.h"
#include "sync/scope.h"

static NOINLINE int spawn_slow(twill_fiber **out, twill_fn fn, void *arg, const void *site,
                               const twill_fiber_options *options)
{
    twill_fiber_options chosen;
    if (!fn ||
        !options_read(&chosen, sizeof chosen, offsetof(twill_fiber_options, priority), options) ||
        !priority_is_valid(chosen.priority))
        return -EINVAL;
    scheduling_point();
    twill_runtime *const runtime = chosen.runtime ? chosen.runtime : twill_runtime_self();
    if (!runtime)
        return -EPERM;
    if (runtime_is_out_of_reach(runtime))
        return -ENOTSUP;
    struct fiber_plan plan = {fn, arg, site, runtime->scheduler.stack_order, !out};
    if (!stack_order_for_size(chosen.stack_size, &plan.stack_order))
        return -EINVAL;
    if (chosen.stack_size &&
        !stack_depot_could_supply(&runtime->scheduler.stacks, plan.stack_order))
        return -ENOMEM;
    char *const name = chosen.name ? memory_copy_text(chosen.name) : NULL;
    if (chosen.name && !name)
        return -ENOMEM;
    struct twill_fiber *fiber;
    const int error = fiber_create(&runtime->scheduler, &plan, false, &fiber);
    if (error) {
        free(name);
        return error;
    }
    fiber_set_priority(fiber, priority_from(chosen.priority));
    if (name) {
        fiber->needs_cleanup = true;
        spin_lock(&fiber->lock);
        fiber->name = name;
        spin_unlock(&fiber->lock);
    }
    /* Before the launch, so that the fiber can read its own handle. */
    if (out)
        *out = fiber;
    fiber_launch(fiber);
    return 0;
}

/* For a tail call, so that a spawn needs no frame. */
static NOINLINE int offer_spawned(struct worker *worker)
{
    idle_wake_one(worker->scheduler);
    return 0;
}

STARTS_LINE int twill_spawn(twill_fiber **out, twill_fn fn, void *arg)
{
    struct worker *const worker = fast_worker();
    const void *const site = __builtin_return_address(0);
    if (unlikely(!fn) || unlikely(!worker) || !fiber_can_spawn_fast(worker))
        return spawn_slow(out, fn, arg, site, NULL);
    fiber_spawn_fast(
        worker, &(struct fiber_plan){fn, arg, site, worker->scheduler->stack_order, !out}, out);
    return idle_should_offer(worker) ? offer_spawned(worker) : 0;
}

int twill_spawn_with(twill_fiber **out, twill_fn fn, void *arg, const twill_fiber_options *options)
{
    return spawn_slow(out, fn, arg, __builtin_return_address(0), options);
}

/* Whatever cancelled the scope, its opener has to learn that a child never ran. */
static void report_dropped_child(struct twill_scope *scope)
{
    cancel_scope(scope, -ENOMEM);
    store_relaxed(&scope->cause, -ENOMEM);
}

void on_fiber_exit(struct twill_fiber *fiber)
{
    if (fiber->continuation)
        stackless_drop(fiber);
    fiber->continuation = CONTINUATION_BARRED;
    struct twill_runtime *const runtime = runtime_of(fiber->scheduler);
    if (fiber == load_relaxed(&runtime->main_fiber))
        runtime_end_with_main(runtime, fiber);
    if (fiber->locals)
        keys_destroy_values(fiber);
    if (fiber->scope && !fiber->stack)
        report_dropped_child(fiber->scope);
    if (fiber->scope)
        scope_leave(fiber);
}
