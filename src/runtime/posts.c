/*
 * Posts and calls enter through a ring channel, whose receivers are the workers. A worker takes one
 * only when it is about to run it, so with one worker they start in order.
 */
#include "runtime/posts.h"

#include <twill/fiber.h>

#include "core/sched/lifecycle.h"
#include "core/sched/observe.h"
#include "core/sched/priority.h"
#include "runtime/runtime.h"
#include "sync/cancel.h"
#include "sync/chan/chan.h"
#include "sync/join.h"

size_t posts_waiting(struct scheduler *scheduler)
{
    return chan_length(runtime_of(scheduler)->posts);
}

HOT struct twill_fiber *posts_take(struct worker *worker, bool *no_memory)
{
    struct scheduler *const scheduler = worker->scheduler;
    twill_chan *const queue = runtime_of(scheduler)->posts;
    *no_memory = false;
    if (!chan_may_have_item(queue))
        return NULL;
    /* The descriptor comes first, since a post that has been taken has to run. */
    struct twill_fiber *const fiber = slab_alloc(worker->slab);
    if (unlikely(!fiber)) {
        *no_memory = true;
        return NULL;
    }
    fiber_assign_id(worker, fiber);
    struct post post = {NULL, NULL, NULL};
    if (chan_try_transfer(queue, RING_RECV, &post) != 0 || !post.fn) {
        slab_free(worker->slab, fiber);
        return post.arg;
    }
    const struct fiber_plan plan = {post.fn, post.arg, post.site, scheduler->stack_order,
                                    .detached = true};
    fiber_init(fiber, &plan);
    if (unlikely(worker->observed))
        fiber_report_spawn(worker, fiber);
    /* In place of the one that taking a fiber from a queue gives; see fiber_begin. */
    fence_seq_cst();
    return fiber;
}

/* The channel has fenced after claiming the cell, which is what idle_notify needs. */
static int enqueue(struct twill_runtime *runtime, const struct post *post, twill_time deadline)
{
    exceptions_notice_loads();
    const int error = twill_chan_send(runtime->posts, post, deadline);
    if (!error)
        idle_notify(&runtime->scheduler);
    return error;
}

static bool skips_queue(void)
{
    const struct observer *const controller = controller_of_caller();
    return controller && controller->spawns_posts;
}

int twill_post(twill_runtime *rt, twill_fn fn, void *arg, twill_time deadline)
{
    if (!rt || !fn)
        return -EINVAL;
    if (runtime_is_out_of_reach(rt))
        return -ENOTSUP;
    if (skips_queue())
        return wait_enter(deadline) ? -ECANCELED : twill_spawn(NULL, fn, arg);
    struct scheduler *const scheduler = &rt->scheduler;
    /* Even one of the runtime's own fibers counts as an outside call, so that both end alike. */
    if (runtime_is_callers(rt))
        live_count_add(&scheduler->live_count, LIVE_FIBER + LIVE_OUTSIDE_CALL);
    else if (!live_count_admit(&scheduler->live_count, LIVE_FIBER + LIVE_OUTSIDE_CALL))
        return -ESHUTDOWN;
    const int error = enqueue(rt, &(struct post){fn, arg, __builtin_return_address(0)}, deadline);
    scheduler_release(scheduler, LIVE_OUTSIDE_CALL + (error ? LIVE_FIBER : 0));
    return error;
}

int twill_call(twill_runtime *rt, twill_fn fn, void *arg)
{
    if (!rt || !fn)
        return -EINVAL;
    if (runtime_is_out_of_reach(rt))
        return -ENOTSUP;
    struct scheduler *const scheduler = &rt->scheduler;
    const bool is_inside = worker_belongs_to(this_worker(), scheduler);
    const struct fiber_plan plan = {fn, arg, __builtin_return_address(0), scheduler->stack_order,
                                    .detached = false};
    struct twill_fiber *fiber;
    const int error = fiber_create(scheduler, &plan, runtime_is_callers(rt), &fiber);
    if (error)
        return error;
    fiber->needs_cleanup = true;
    fiber_set_priority(fiber, priority_from(TWILL_PRIORITY_INHERIT));
    if (wait_is_cancelled(wait_self()))
        cancel_fiber(fiber);
    if (skips_queue()) {
        fiber_launch(fiber);
    } else {
        fiber_report_spawn(is_inside ? this_worker() : NULL, fiber);
        twill_shield();
        (void)enqueue(rt, &(struct post){NULL, fiber, NULL}, TWILL_FOREVER);
        twill_unshield();
    }
    if (!is_inside)
        scheduler_release(scheduler, LIVE_OUTSIDE_CALL);

    (void)join_await(fiber, TWILL_FOREVER);
    race_acquire(fiber);
    const int result = fiber->result;
    const int final_errno = fiber->final_errno;
    hook_object_freed(fiber);
    fiber_free(this_worker(), fiber);
    errno = final_errno;
    return result;
}
