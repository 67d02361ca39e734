/*
 * Select's cases for the end of a fiber or a scope. Neither takes anything, so a select that is
 * woken just tries all its cases again.
 */
#include "sync/join.h"
#include "sync/scope.h"
#include "sync/select.h"

static bool attempt_fiber(twill_case *selected)
{
    const struct twill_fiber *const fiber = selected->fiber;
    const uintptr_t state = load_relaxed(&fiber->join.state);
    if (fiber == calling_fiber()) {
        selected->result = -EDEADLK;
    } else if (state == JOIN_RUNNING) {
        return false;
    } else if (state == JOIN_ENDED || state == JOIN_WAKING) {
        join_await_last_store(fiber);
        race_acquire(fiber);
        selected->result = fiber->result;
    } else {
        selected->result = -EINVAL;
    }
    return true;
}

static bool enqueue_fiber(twill_case *selected, union case_waiter *waiter, struct twill_fiber *self)
{
    const uintptr_t met = join_register(&selected->fiber->join, &self->verdict);
    waiter->queued.queued = met == JOIN_RUNNING;
    /* The second is an earlier case of this select. */
    return met == JOIN_RUNNING || met == (uintptr_t)&self->verdict;
}

static enum case_state dequeue_fiber(twill_case *selected, union case_waiter *waiter)
{
    if (waiter->queued.queued && !join_withdraw(&selected->fiber->join, &wait_self()->verdict))
        join_await_last_store(selected->fiber);
    return CASE_WAITING;
}

const struct case_kind fiber_end_cases = {
    .attempt = attempt_fiber, .enqueue = enqueue_fiber, .dequeue = dequeue_fiber};

static void retain_scope(twill_case *selected)
{
    fetch_add(&selected->scope->refs, 1, RELAXED);
}

static void release_scope(twill_case *selected)
{
    scope_release(selected->scope);
}

static bool has_ended(const struct twill_scope *scope)
{
    ASSERT_LOCKED(wait_queue_lock_for(scope));
    return scope->places == 0 || scope_is_cancelled(scope);
}

static bool attempt_scope(twill_case *selected)
{
    const struct twill_scope *const scope = selected->scope;
    struct spinlock *const lock = wait_queue_lock_for(scope);
    spin_lock(lock);
    const bool is_ready = has_ended(scope);
    /* Pairs with mark_scope in cancel.c: we see what a child did before it failed. */
    const int cause = load_acquire(&scope->cause);
    spin_unlock(lock);
    if (!is_ready)
        return false;
    race_acquire(scope);
    selected->result = cause == SCOPE_NOT_CANCELLED ? 0 : cause;
    return true;
}

static bool enqueue_scope(twill_case *selected, union case_waiter *waiter, struct twill_fiber *self)
{
    struct twill_scope *const scope = selected->scope;
    struct spinlock *const lock = wait_queue_lock_for(scope);
    spin_lock(lock);
    wait_queue_append(&scope->selects, &waiter->queued, self);
    const bool must_wait = !has_ended(scope);
    spin_unlock(lock);
    return must_wait;
}

static enum case_state dequeue_scope(twill_case *selected, union case_waiter *waiter)
{
    struct spinlock *const lock = wait_queue_lock_for(selected->scope);
    spin_lock(lock);
    wait_queue_remove(&selected->scope->selects, &waiter->queued);
    spin_unlock(lock);
    return CASE_WAITING;
}

const struct case_kind scope_end_cases = {retain_scope, release_scope, attempt_scope, enqueue_scope,
                                          dequeue_scope};
