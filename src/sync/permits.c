#include "sync/permits.h"

#include "base/log.h"
#include "sync/contention.h"

struct permit_waiter {
    struct waiter queued;
    int64_t count;
    bool starving; /* and so given its permits by its waker */
};

static int64_t with_queue_bit(int64_t state, const struct permits *permits)
{
    return (state & ~PERMITS_QUEUED) | (list_is_empty(&permits->queue) ? 0 : PERMITS_QUEUED);
}

/*
 * With the lock, which it releases, and the gate shut. Serves the front of the queue from `state`.
 * Storing the result is the last touch of the permits.
 */
static void dispatch_and_unlock(struct permits *permits, struct spinlock *lock, int64_t state,
                                int64_t bias)
{
    struct list won = {NULL};
    while (!list_is_empty(&permits->queue) && !(state & PERMITS_WAKING)) {
        struct waiter *const first = waiter_of_node(permits->queue.first);
        const struct permit_waiter *const waiter =
            container_of(first, struct permit_waiter, queued);
        if (waiter->count > permits_available(state, bias))
            break;
        wait_queue_remove(&permits->queue, first);
        if (!wait_claim(first->fiber))
            continue;
        list_append(&won, &first->node);
        state += waiter->starving ? -waiter->count * PERMIT : PERMITS_WAKING;
    }
    /* Pairs with whoever takes permits next, and passes on what earlier givers released. */
    exchange(&permits->state, with_queue_bit(state, permits), ACQ_REL);
    spin_unlock(lock);
    if (!list_is_empty(&won))
        contention_make_way_soon();
    wait_queue_resume(won);
}

NOINLINE void permits_give(struct permits *permits, const struct permit_release *release)
{
    switch_if_simulated();
    race_release(permits);
    if (permits_try_give(permits, load_relaxed(&permits->state), release))
        return;
    struct spinlock *const lock = wait_queue_lock_for(permits);
    spin_lock(lock);
    if (permits_try_give(permits, load_relaxed(&permits->state), release)) {
        spin_unlock(lock);
        return;
    }
    const int64_t state = load_relaxed(&permits->state);
    if (!permits_gate_is_shut(state) || !permits_release_is_valid(state, release))
        fatal(release->misuse);
    dispatch_and_unlock(permits, lock, state + release->count * PERMIT, release->bias);
}

/* With the lock. Takes the permits, or else sets QUEUED. Either way a woken waiter ends WAKING. */
static bool take_or_queue(struct permits *permits, const struct permit_request *request,
                          bool was_woken)
{
    int64_t state = load_relaxed(&permits->state);
    for (;;) {
        const bool takes = !permits_gate_is_shut(state) &&
                           permits_available(state, request->bias) >= request->count;
        const int64_t changed = takes ? state - request->count * PERMIT : state | PERMITS_QUEUED;
        /* Pairs with the release of whoever gave the permits. */
        if (cas(&permits->state, &state, changed & ~(was_woken ? PERMITS_WAKING : 0), ACQUIRE))
            return takes;
    }
}

/* With the lock, which it releases. The caller was at the front, so the next may now fit. */
static void step_aside_and_unlock(struct permits *permits, struct spinlock *lock, int64_t bias)
{
    int64_t state = load_relaxed(&permits->state);
    if (permits_gate_is_shut(state)) {
        dispatch_and_unlock(permits, lock, state, bias);
        return;
    }
    while (!cas(&permits->state, &state, with_queue_bit(state, permits), RELAXED)) {
    }
    spin_unlock(lock);
}

/* A lost CAS is no reason to fail, so this goes on for as long as the permits are there. */
static bool spin_for(struct permits *permits, const struct permit_request *request)
{
    for (unsigned tries = 0;; tries++) {
        const int64_t state = load_relaxed(&permits->state);
        if (permits_try_take(permits, state, request->count, request->bias))
            return true;
        if (permits_gate_is_shut(state))
            return false;
        const bool spun = request->deadline != TWILL_NOWAIT && contention_spin(tries);
        if (!spun && permits_available(state, request->bias) < request->count)
            return false;
    }
}

static int sleep_for(struct permits *permits, const struct permit_request *request)
{
    struct twill_fiber *const self = wait_self();
    struct spinlock *const lock = wait_queue_lock_for(permits);
    struct permit_waiter waiter = {.count = request->count};
    twill_time since = 0;
    for (bool was_woken = false;; was_woken = true) {
        waiter.starving = contention_is_starving(&since);
        spin_lock(lock);
        if (take_or_queue(permits, request, was_woken)) {
            step_aside_and_unlock(permits, lock, request->bias);
            return 0;
        }
        wait_prepare(self, request->mode, request->kind, permits);
        wait_queue_append(&permits->queue, &waiter.queued, self);
        if (was_woken)
            permits->queue.first = &waiter.queued.node;
        spin_unlock(lock);
        const int error = wait_block(self, request->mode, request->deadline);
        if (error) {
            spin_lock(lock);
            if (waiter.queued.queued) {
                wait_queue_remove(&permits->queue, &waiter.queued);
                step_aside_and_unlock(permits, lock, request->bias);
            } else {
                spin_unlock(lock);
            }
            return error;
        }
        if (waiter.starving)
            return 0;
    }
}

int permits_take(struct permits *permits, const struct permit_request *request)
{
    int error = 0;
    if (!spin_for(permits, request))
        error = request->deadline == TWILL_NOWAIT ? -ETIMEDOUT : sleep_for(permits, request);
    if (!error)
        race_acquire(permits);
    return error;
}
