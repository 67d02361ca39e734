/* Once. Its word is 0, then the address of a `struct run`, then DONE with the result above it. */
#include <twill/locks.h>

#include "base/race.h"
#include "core/sched/observe.h"
#include "core/wait/queue.h"
#include "sync/abandon.h"

#define DONE ((uintptr_t)1)
#define RESULT_SHIFT 32

struct run {
    const struct twill_fiber *runner;
    struct list queue;
};

struct run_waiter {
    struct waiter queued;
    int result;
    bool has_result; /* false if the runner's simulated host has crashed */
};

static int result_in(uintptr_t state)
{
    return (int)(uint32_t)(state >> RESULT_SHIFT);
}

/* These two release the lock. */
static int run_first(ATOMIC(uintptr_t) * word, struct spinlock *lock, twill_fn fn, void *arg)
{
    struct run run = {wait_self(), {NULL}};
    store_relaxed(word, (uintptr_t)&run);
    spin_unlock(lock);
    hook_lock_acquired((void *)word, WAIT_ONCE);
    const int result = fn(arg);
    hook_lock_released((void *)word);
    race_release((const void *)word);
    spin_lock(lock);
    const struct list won = wait_queue_win_all(&run.queue);
    /* Pairs with the first load in twill_once_run. */
    store_release(word, (uintptr_t)(uint32_t)result << RESULT_SHIFT | DONE);
    spin_unlock(lock);
    LIST_FOR_EACH (node, &won) {
        struct run_waiter *const waiter =
            container_of(waiter_of_node(node), struct run_waiter, queued);
        waiter->result = result;
        waiter->has_result = true;
    }
    wait_queue_resume(won);
    return result;
}

/* False if there is no result, and the caller has to try again. */
static bool await_run(struct run *run, struct spinlock *lock, const twill_once *once, int *result)
{
    struct twill_fiber *const self = wait_self();
    if (run->runner == self) {
        spin_unlock(lock);
        *result = -EDEADLK;
        return true;
    }
    struct run_waiter waiter = {.result = 0};
    wait_prepare(self, WAIT_GUARDED, WAIT_ONCE, once);
    wait_queue_append(&run->queue, &waiter.queued, self);
    wait_stop_if_crashed(
        wait_queue_block(&run->queue, lock, &waiter.queued, WAIT_GUARDED, TWILL_FOREVER));
    race_acquire(once);
    *result = waiter.result;
    return waiter.has_result;
}

void once_abandon_run(twill_once *once)
{
    ATOMIC(uintptr_t) *const word = (ATOMIC(uintptr_t) *)(void *)once;
    struct run *const run = (struct run *)load_relaxed(word);
    store_relaxed(word, 0);
    wait_queue_resume(wait_queue_win_all(&run->queue));
}

int twill_once_run(twill_once *once, twill_fn fn, void *arg)
{
    if (!once || !fn)
        return -EINVAL;
    ATOMIC(uintptr_t) *const word = (ATOMIC(uintptr_t) *)(void *)once;
    scheduling_point();
    /* Pairs with run_first. */
    uintptr_t state = load_acquire(word);
    while (unlikely(!(state & DONE))) {
        struct spinlock *const lock = wait_queue_lock_for(once);
        int result;
        spin_lock(lock);
        state = load_relaxed(word);
        if (state == 0)
            return run_first(word, lock, fn, arg);
        if (state & DONE)
            spin_unlock(lock);
        else if (await_run((struct run *)state, lock, once, &result))
            return result;
    }
    race_acquire(once);
    return result_in(state);
}
