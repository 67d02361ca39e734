/*
 * Keeps the waiting fibers of a paused runtime out of everybody else's way.
 *
 * A waiter may have a place that blocks those behind it, or a wake-up or a grant that it is relied
 * on to use. Such a wait brings a hook, which gives all that up on the fiber's behalf:
 *
 *     pause_hook_push
 *     wait_prepare, publish the node, wait_block
 *     pause_hook_pop      then, if the hook has run, start again, unless the wait failed
 *
 * Once a runtime has halted, each hooked wait that is still open is won with the outcome
 * WAIT_SET_ASIDE, and then every hook runs, whether its fiber was asleep or had been woken. Those
 * that were asleep are resumed when the pause ends, oldest wait first, and wait_block gives them
 * WAIT_SET_ASIDE. So wakers never ask about pauses: to them such a waiter has timed out.
 *
 * Hooks nest, and run innermost first. Under a hook, a fiber may switch only in wait_block, and a
 * hook that has run is not called again until its next push.
 */
#ifndef TWILL_CORE_WAIT_PAUSE_HOOK_H
#define TWILL_CORE_WAIT_PAUSE_HOOK_H

#include "core/wait/wait.h"

#define WAIT_SET_ASIDE (-ERESTART)

/*
 * Runs at most once, on some other thread or fiber, and may take spinlocks and wake but not switch.
 * The fiber is suspended, and whoever won its wait has finished with its frame. `outcome` is 0 or
 * what that waker left, WAIT_SET_ASIDE, or the error of a timeout or a signal. The hook may set
 * its fiber's `outcome` to WAIT_SET_ASIDE; a signal that ended the wait then stays pending.
 */
typedef void pause_hook_fn(struct pause_hook *hook, int outcome);

/* Lives in its waiter's frame. */
struct pause_hook {
    pause_hook_fn *on_pause; /* NULL once it has run */
    struct pause_hook *outer;
    uint64_t turn; /* the worker's count of turns, to order waits with the same `wait_since` */
    /* Set by the pause. */
    struct twill_fiber *fiber;
    struct pause_hook *next;
};

/* `worker` is this_worker(). */
static ALWAYS_INLINE void pause_hook_push(const struct worker *worker, struct twill_fiber *self,
                                          struct pause_hook *hook, pause_hook_fn *on_pause)
{
    hook->on_pause = on_pause;
    hook->outer = self->pause_hook;
    hook->turn = likely(worker) ? worker_turns(worker) : 0;
    self->pause_hook = hook;
}

/* True if the hook has run. */
static ALWAYS_INLINE bool pause_hook_pop(struct twill_fiber *self, const struct pause_hook *hook)
{
    self->pause_hook = hook->outer;
    return unlikely(!hook->on_pause);
}

/* The scheduler must run no fiber until after the second call, which takes the first's result. */
struct pause_hook *pause_hooks_run(struct scheduler *scheduler);
void pause_hooks_resume(struct pause_hook *hooks);

#endif
