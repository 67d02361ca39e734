/* Join and detach: the waiting around the protocol in lockfree/join_word.h. */
#include "sync/join.h"

#include <twill/cxx/support.h>
#include <twill/fiber.h>

#include "base/log.h"
#include "core/sched/lifecycle.h"
#include "core/sched/observe.h"
#include "core/wait/wait.h"
#include "os/backoff.h"
#include "sync/cancel.h"
#include "sync/scope.h"

void join_await_last_store(const struct twill_fiber *fiber)
{
    struct backoff backoff = {0};
    while (!join_has_ended(&fiber->join))
        backoff_wait(&backoff);
}

static ALWAYS_INLINE int wait_once(struct worker *worker, struct twill_fiber *self,
                                   struct twill_fiber *fiber, enum wait_mode mode,
                                   twill_time deadline)
{
    wait_prepare_on(worker, self, mode, WAIT_JOIN, fiber);
    const uintptr_t met = join_register(&fiber->join, &self->verdict);
    if (unlikely(met != JOIN_RUNNING)) {
        if (!wait_withdraw(self))
            (void)wait_block(self, mode, TWILL_FOREVER);
        return met == JOIN_ENDED ? 0 : -EINVAL;
    }
    const int error = wait_block_fenced(worker, self, mode, deadline);
    if (likely(!error))
        return 0;
    if (join_withdraw(&fiber->join, &self->verdict)) {
        wait_stop_if_crashed(error);
        return error;
    }
    join_await_last_store(fiber);
    return 0;
}

/* A cancelled joiner cancels the fiber, and still waits for it. */
static NOINLINE int cancel_and_await(struct twill_fiber *self, struct twill_fiber *fiber,
                                     twill_time deadline)
{
    cancel_fiber(fiber);
    return wait_once(this_worker(), self, fiber, WAIT_GUARDED, deadline);
}

static ALWAYS_INLINE int await(struct worker *worker, struct twill_fiber *fiber,
                               twill_time deadline)
{
    struct twill_fiber *const self = wait_self_on(worker);
    if (unlikely(fiber == (likely(worker) ? self : own_thread_fiber())))
        return -EDEADLK;
    if (unlikely(deadline == TWILL_NOWAIT))
        return -ETIMEDOUT;
    const int error = unlikely(wait_is_cancelled(self))
                          ? -ECANCELED
                          : wait_once(worker, self, fiber, WAIT_UNTIL_CANCELLED, deadline);
    return unlikely(error == -ECANCELED) ? cancel_and_await(self, fiber, deadline) : error;
}

int join_await(struct twill_fiber *fiber, twill_time deadline)
{
    return await(this_worker(), fiber, deadline);
}

static ALWAYS_INLINE twill_cxx_ending await_and_release(twill_fiber *fiber, twill_time deadline)
{
    if (unlikely(!fiber))
        return (twill_cxx_ending){.error = -EINVAL};
    struct worker *const worker = wait_enter_guarded(deadline);
    const int error = join_has_ended(&fiber->join) ? 0 : await(worker, fiber, deadline);
    if (unlikely(error))
        return (twill_cxx_ending){.error = error};
    race_acquire(fiber);
    const twill_cxx_ending ending = {.result = fiber->result,
                                     .word = fiber->result < 0 ? fiber->left_for_joiner : NULL};
    hook_object_freed(fiber);
    fiber_free(this_worker(), fiber);
    return ending;
}

/* The fast path: the fiber has ended, and fiber_free would only put it in this worker's cache. */
static ALWAYS_INLINE struct worker *enter_fast(const twill_fiber *fiber)
{
    struct worker *const worker = likely(fiber) ? wait_enter_guarded_fast() : NULL;
    if (unlikely(!worker || !join_has_ended(&fiber->join) || spin_is_locked(&fiber->lock) ||
                 !slab_holds(worker->slab, fiber)))
        return NULL;
    return worker;
}

static NOINLINE int join_slow(twill_fiber *fiber, int *result, twill_time deadline)
{
    const twill_cxx_ending ending = await_and_release(fiber, deadline);
    if (result && !ending.error)
        *result = ending.result;
    return ending.error;
}

STARTS_LINE int twill_join(twill_fiber *fiber, int *result, twill_time deadline)
{
    struct worker *const worker = enter_fast(fiber);
    if (unlikely(!worker))
        return join_slow(fiber, result, deadline);
    if (result)
        *result = fiber->result;
    slab_cache_push(worker->slab, &fiber->link);
    return 0;
}

static NOINLINE twill_cxx_ending cxx_join_slow(twill_fiber *fiber, twill_time deadline)
{
    return await_and_release(fiber, deadline);
}

STARTS_LINE twill_cxx_ending twill_cxx_join(twill_fiber *fiber, twill_time deadline)
{
    struct worker *const worker = enter_fast(fiber);
    if (unlikely(!worker || fiber->result < 0))
        return cxx_join_slow(fiber, deadline);
    const twill_cxx_ending ending = {.result = fiber->result};
    slab_cache_push(worker->slab, &fiber->link);
    return ending;
}

bool twill_cxx_leave(void *word)
{
    struct twill_fiber *const self = calling_fiber();
    if (self->scope)
        return scope_keep_word(self->scope, word);
    self->left_for_joiner = word;
    return true;
}

void twill_detach(twill_fiber *fiber)
{
    struct worker *const worker = scheduling_point();
    hook_object_freed(fiber);
    const uintptr_t met = fiber ? join_detach(&fiber->join) : JOIN_RUNNING;
    if (met == JOIN_ENDED)
        fiber_free(worker, fiber);
    else if (met != JOIN_RUNNING)
        fatal("twill_detach: the fiber is detached already, or is being joined");
}
