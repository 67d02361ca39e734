/* The condition variable. A woken waiter does not touch it again. */
#include <twill/locks.h>

#include "sync/mutex.h"
#include "wait/queue.h"

struct cond {
    struct list queue;
    /* Set before the waiter unlocks the mutex, which is what makes a signaller see it. */
    ATOMIC(bool) may_have_waiters;
};

static_assert(sizeof(struct cond) <= sizeof(twill_cond), "the condition variable's size is fixed");

static struct cond *cond_of(twill_cond *cond)
{
    return (struct cond *)(void *)cond;
}

int twill_cond_wait(twill_cond *c, twill_mutex *m, twill_time deadline)
{
    int error = c && m ? wait_enter(deadline) : -EINVAL;
    if (error || deadline == TWILL_NOWAIT)
        return error ? error : -ETIMEDOUT;
    struct cond *const cond = cond_of(c);
    struct spinlock *const lock = wait_queue_lock_for(cond);
    struct twill_fiber *const self = wait_self();
    struct waiter waiter;
    spin_lock(lock);
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_COND, cond);
    wait_queue_append(&cond->queue, &waiter, self);
    store_relaxed(&cond->may_have_waiters, true);
    mutex_release(m);
    error = wait_queue_block(&cond->queue, lock, &waiter, WAIT_UNTIL_SIGNALLED, deadline);
    twill_mutex_lock(m);
    return error;
}

static void wake(struct cond *cond, bool everyone)
{
    switch_if_simulated();
    if (!load_relaxed(&cond->may_have_waiters))
        return;
    struct spinlock *const lock = wait_queue_lock_for(cond);
    struct list won = {NULL};
    spin_lock(lock);
    if (everyone) {
        won = wait_queue_win_all(&cond->queue);
    } else {
        struct waiter *const first = wait_queue_win_first(&cond->queue);
        if (first)
            list_append(&won, &first->node);
    }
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
