/*
 * The condition variable. Once woken, a waiter does not rely on its still existing.
 *
 * A signal goes to the longest waiter. If that one's runtime is paused, it also goes to waiters of
 * other runtimes, up to the first that can run. A sleeper that a pause sets aside keeps its place,
 * and has been signalled if it finds itself out of the queue.
 *
 * A waiter that is paused after its signal, but before it has the mutex, passes the signal on. That
 * is safe only while others sleep, since the condition variable may otherwise have been freed. So
 * such waiters are on the first sleeper's `signalled` list, which ends with the last sleeper.
 */
#include <twill/locks.h>

#include "core/wait/pause_hook.h"
#include "core/wait/queue.h"
#include "sync/mutex.h"

struct cond {
    struct list queue;
    /* Set before the waiter unlocks the mutex, which is what makes a signaller see it. */
    ATOMIC(bool) may_have_waiters;
};

struct cond_waiter {
    struct waiter queued;
    struct pause_hook hook;
    struct cond *cond;
    struct list signalled;           /* the first sleeper's: those whose call has yet to return */
    struct list_node signalled_node; /* in that list, while `is_listed` */
    bool is_set_aside;
    bool is_listed;
    bool was_listed; /* set by its waker alone, so it can be read without the lock */
};

static_assert(sizeof(struct cond) <= sizeof(twill_cond), "the condition variable's size is fixed");

static struct cond *cond_of(twill_cond *cond)
{
    return (struct cond *)(void *)cond;
}

static struct cond_waiter *first_sleeper(const struct cond *cond)
{
    ASSERT_LOCKED(wait_queue_lock_for(cond));
    struct waiter *const first = waiter_of_node(cond->queue.first);
    return first ? container_of(first, struct cond_waiter, queued) : NULL;
}

static void dequeue(struct cond_waiter *waiter)
{
    ASSERT_LOCKED(wait_queue_lock_for(waiter->cond));
    wait_queue_remove(&waiter->cond->queue, &waiter->queued);
    if (list_is_empty(&waiter->signalled))
        return;
    struct cond_waiter *const next = first_sleeper(waiter->cond);
    if (next) {
        next->signalled = waiter->signalled;
    } else {
        LIST_FOR_EACH (node, &waiter->signalled)
            container_of(node, struct cond_waiter, signalled_node)->is_listed = false;
    }
    waiter->signalled = (struct list){NULL};
}

/* True if it was listed. */
static bool remove_from_signalled(struct cond_waiter *waiter)
{
    if (!waiter->is_listed)
        return false;
    list_remove(&first_sleeper(waiter->cond)->signalled, &waiter->signalled_node);
    waiter->is_listed = false;
    return true;
}

static bool win(struct cond_waiter *waiter, struct list *won)
{
    dequeue(waiter);
    if (!wait_claim(waiter->queued.fiber))
        return false;
    list_append(won, &waiter->queued.node);
    return true;
}

static void add_to_signalled(struct cond_waiter *waiter)
{
    struct cond_waiter *const first = first_sleeper(waiter->cond);
    waiter->is_listed = waiter->was_listed = first != NULL;
    if (first)
        list_append(&first->signalled, &waiter->signalled_node);
}

/* Returns the waiter won, if any. The runtime `paused` has had this signal, and is skipped. */
static struct list win_one(struct cond *cond, const struct scheduler *paused)
{
    struct list won = {NULL};
    struct list_node *next;
    for (struct list_node *node = cond->queue.first; node && list_is_empty(&won); node = next) {
        next = list_after(&cond->queue, node);
        struct cond_waiter *const waiter = container_of(node, struct cond_waiter, queued.node);
        const struct scheduler *const scheduler = waiter->queued.fiber->scheduler;
        if (waiter->is_set_aside && scheduler == paused)
            continue;
        if (waiter->is_set_aside)
            paused = scheduler;
        if (win(waiter, &won))
            add_to_signalled(waiter);
    }
    return won;
}

static struct list win_all(struct cond *cond)
{
    struct list won = {NULL};
    for (struct cond_waiter *waiter; (waiter = first_sleeper(cond));)
        (void)win(waiter, &won);
    return won;
}

static void on_pause(struct pause_hook *hook, int outcome)
{
    struct cond_waiter *const waiter = container_of(hook, struct cond_waiter, hook);
    struct spinlock *const lock = wait_queue_lock_for(waiter->cond);
    spin_lock(lock);
    waiter->is_set_aside = outcome == WAIT_SET_ASIDE;
    const struct list won = remove_from_signalled(waiter)
                                ? win_one(waiter->cond, hook->fiber->scheduler)
                                : (struct list){NULL};
    spin_unlock(lock);
    wait_queue_resume(won);
}

/* Called with the lock, which it releases, and with the waiter queued. Unlocks the mutex. */
static int await_signal(struct cond_waiter *waiter, struct spinlock *lock, twill_mutex *mutex,
                        twill_time deadline)
{
    struct twill_fiber *const self = waiter->queued.fiber;
    int error;
    do {
        waiter->is_set_aside = false;
        pause_hook_push(this_worker(), self, &waiter->hook, on_pause);
        wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_COND, waiter->cond);
        if (mutex)
            mutex_release(mutex);
        mutex = NULL;
        spin_unlock(lock);
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
        (void)pause_hook_pop(self, &waiter->hook);
        if (!error)
            return 0;
        spin_lock(lock);
    } while (error == WAIT_SET_ASIDE && waiter->queued.queued);
    dequeue(waiter);
    spin_unlock(lock);
    return error == WAIT_SET_ASIDE ? 0 : error;
}

/* Under a pause hook, since the signal has had no effect until its waiter has the mutex. */
static void relock_after_signal(struct cond_waiter *waiter, struct spinlock *lock,
                                twill_mutex *mutex)
{
    struct twill_fiber *const self = waiter->queued.fiber;
    pause_hook_push(this_worker(), self, &waiter->hook, on_pause);
    (void)mutex_acquire(mutex, TWILL_FOREVER);
    (void)pause_hook_pop(self, &waiter->hook);
    spin_lock(lock);
    (void)remove_from_signalled(waiter);
    spin_unlock(lock);
}

int twill_cond_wait(twill_cond *c, twill_mutex *m, twill_time deadline)
{
    int error = c && m ? wait_enter(deadline) : -EINVAL;
    if (error || deadline == TWILL_NOWAIT)
        return error ? error : -ETIMEDOUT;
    struct cond *const cond = cond_of(c);
    struct spinlock *const lock = wait_queue_lock_for(cond);
    struct cond_waiter waiter = {.cond = cond};
    spin_lock(lock);
    wait_queue_append(&cond->queue, &waiter.queued, wait_self());
    store_relaxed(&cond->may_have_waiters, true);
    error = await_signal(&waiter, lock, m, deadline);
    wait_stop_if_crashed(error);
    if (waiter.was_listed)
        relock_after_signal(&waiter, lock, m);
    else
        twill_mutex_lock(m);
    return error;
}

static void wake(struct cond *cond, bool everyone)
{
    scheduling_point();
    if (!load_relaxed(&cond->may_have_waiters))
        return;
    struct spinlock *const lock = wait_queue_lock_for(cond);
    spin_lock(lock);
    const struct list won = everyone ? win_all(cond) : win_one(cond, NULL);
    store_relaxed(&cond->may_have_waiters, !list_is_empty(&cond->queue));
    spin_unlock(lock);
    wait_queue_resume(won);
}

void twill_cond_signal(twill_cond *c)
{
    wake(cond_of(c), false);
}

void twill_cond_broadcast(twill_cond *c)
{
    wake(cond_of(c), true);
}
