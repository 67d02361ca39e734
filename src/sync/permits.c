#include "sync/permits.h"

#include "base/log.h"
#include "core/sched/observe.h"
#include "core/wait/pause_hook.h"
#include "sync/contention.h"

struct permit_waiter {
    struct waiter queued;
    struct pause_hook hook;
    struct permits *permits;
    int64_t count;
    int64_t bias;
    bool starving; /* and so given its permits by its waker */
    bool woken;
};

static struct permit_waiter *longest_waiter(const struct permits *permits)
{
    ASSERT_LOCKED(wait_queue_lock_for(permits));
    struct waiter *const first = waiter_of_node(permits->queue.first);
    return first ? container_of(first, struct permit_waiter, queued) : NULL;
}

static bool front_is_awake(const struct permits *permits)
{
    const struct permit_waiter *const first = longest_waiter(permits);
    return first && first->woken;
}

/* Adds `given` permits and serves the front of the queue, which is asleep or empty. */
static void dispatch_and_unlock(struct permits *permits, struct spinlock *lock, int64_t given,
                                int64_t bias)
{
    /* Pairs with permits_try_give. The store below passes that on to the next taker. */
    int64_t state =
        (fetch_or(&permits->state, PERMITS_SHUT, ACQUIRE) & ~PERMITS_SHUT) + given * PERMIT;
    struct list served = {NULL};
    struct twill_fiber *woken = NULL;
    struct permit_waiter *first;
    while (!woken && (first = longest_waiter(permits)) &&
           permits_can_take(state, first->count, bias)) {
        const bool won = wait_claim(first->queued.fiber);
        if (won && !first->starving) {
            first->woken = true;
            woken = first->queued.fiber;
            continue;
        }
        wait_queue_remove(&permits->queue, &first->queued);
        if (won) {
            state -= first->count * PERMIT;
            list_append(&served, &first->queued.node);
        }
    }
    /* The last touch of the permits. Pairs with permits_try_take. */
    store_release(&permits->state,
                  woken || list_is_empty(&permits->queue) ? state : state | PERMITS_SHUT);
    spin_unlock(lock);
    wait_queue_resume(served);
    if (woken) {
        wait_resume(woken);
        contention_yield_soon();
    }
}

/* Takes the permits, or else shuts the gate, unless the front waiter is awake and will do so. */
static bool take_or_shut(struct permits *permits, const struct permit_request *request)
{
    ASSERT_LOCKED(wait_queue_lock_for(permits));
    int64_t state = load_relaxed(&permits->state);
    while (!permits_try_take(permits, state, request->count, request->bias)) {
        state = load_relaxed(&permits->state);
        if (!permits_can_take(state, request->count, request->bias) &&
            (front_is_awake(permits) ||
             cas(&permits->state, &state, state | PERMITS_SHUT, RELAXED)))
            return false;
    }
    return true;
}

/* If the waiter was first, there may be enough permits for the next. */
static void leave_and_unlock(struct permit_waiter *waiter, struct spinlock *lock)
{
    struct permits *const permits = waiter->permits;
    const bool was_first = waiter->queued.queued && longest_waiter(permits) == waiter;
    wait_queue_remove(&permits->queue, &waiter->queued);
    if (was_first)
        dispatch_and_unlock(permits, lock, 0, waiter->bias);
    else
        spin_unlock(lock);
}

static void give(struct permits *permits, const struct permit_release *release)
{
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
    dispatch_and_unlock(permits, lock, release->count, release->bias);
}

static void on_pause(struct pause_hook *hook, int outcome)
{
    struct permit_waiter *const waiter = container_of(hook, struct permit_waiter, hook);
    if (!outcome && waiter->starving) {
        give(waiter->permits,
             &(struct permit_release){waiter->count, waiter->bias, INT64_MIN, INT64_MAX, NULL});
        return;
    }
    struct spinlock *const lock = wait_queue_lock_for(waiter->permits);
    spin_lock(lock);
    leave_and_unlock(waiter, lock);
}

static int sleep_for(struct permits *permits, const struct permit_request *request)
{
    struct twill_fiber *const self = wait_self();
    struct spinlock *const lock = wait_queue_lock_for(permits);
    struct permit_waiter waiter = {
        .permits = permits, .count = request->count, .bias = request->bias};
    twill_time since = 0;
    int error = 0;
    spin_lock(lock);
    while (!error && !take_or_shut(permits, request)) {
        waiter.starving = contention_before_sleep(&since);
        pause_hook_push(this_worker(), self, &waiter.hook, on_pause);
        wait_prepare(self, request->mode, request->kind, permits);
        if (!waiter.queued.queued)
            wait_queue_append(&permits->queue, &waiter.queued, self);
        spin_unlock(lock);
        error = wait_block(self, request->mode, request->deadline);
        if (!pause_hook_pop(self, &waiter.hook) && !error && waiter.starving)
            return 0;
        if (error == WAIT_SET_ASIDE)
            error = 0;
        spin_lock(lock);
        waiter.woken = false;
    }
    leave_and_unlock(&waiter, lock);
    wait_stop_if_crashed(error);
    return error;
}

void permits_give_abandoned(struct permits *permits, int64_t count, int64_t bias)
{
    race_release(permits);
    give(permits, &(struct permit_release){count, bias, INT64_MIN, INT64_MAX, NULL});
}

NOINLINE void permits_give(struct permits *permits, const struct permit_release *release)
{
    scheduling_point();
    /* For ThreadSanitizer, readers release another address, which only writers acquire. */
    race_release(release->count < release->bias ? (void *)&permits->queue : permits);
    hook_lock_released(permits);
    give(permits, release);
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

void permits_abandon(struct permits *permits)
{
    permits->queue = (struct list){NULL};
    store_relaxed(&permits->state, load_relaxed(&permits->state) & ~PERMITS_SHUT);
}

int permits_take(struct permits *permits, const struct permit_request *request)
{
    int error = 0;
    if (!spin_for(permits, request))
        error = request->deadline == TWILL_NOWAIT ? -ETIMEDOUT : sleep_for(permits, request);
    if (!error)
        race_acquire(permits);
    if (!error && request->count == request->bias)
        race_acquire(&permits->queue);
    return error;
}
