/*
 * A count of permits with a queue: the semaphore, and the read-write lock, where a reader takes one
 * permit and a writer all of them.
 *
 * The state is the count, less a bias that makes zero the start, and one bit: the gate. It is shut
 * while the longest waiter sleeps. Newcomers then queue, so a large request is not passed by small
 * ones, and the state changes only under the queue's lock. Otherwise taking and giving are one CAS.
 *
 * When the longest waiter's permits are there, it is woken to take them and the gate opens, so
 * newcomers may barge while it is on its way, which prevents convoys. It stays at the front, and
 * serves the next when it leaves. One that has lost for too long is given its permits outright.
 *
 * The queue's nodes are in the waiters' frames and its lock is a shared one (see
 * core/wait/queue.h), so queueing writes the state's cache line only to set the queue's head.
 */
#ifndef TWILL_SYNC_PERMITS_H
#define TWILL_SYNC_PERMITS_H

#include "base/race.h"
#include "core/wait/queue.h"

#define PERMITS_SHUT INT64_C(1)
#define PERMIT INT64_C(2)

struct permits {
    ATOMIC(int64_t) state;
    struct list queue;
};

struct permit_request {
    int64_t count;
    int64_t bias; /* the count of a zeroed state */
    enum wait_kind kind;
    enum wait_mode mode;
    twill_time deadline;
};

/* Before a release the count must be from `least` to `most`. Otherwise `misuse` is fatal. */
struct permit_release {
    int64_t count;
    int64_t bias;
    int64_t least;
    int64_t most;
    const char *misuse;
};

/* The slow paths. The first comes after wait_enter, and returns 0 or a wait's error. */
int permits_take(struct permits *permits, const struct permit_request *request);
void permits_give(struct permits *permits, const struct permit_release *release);

/* See sync/abandon.h. */
void permits_abandon(struct permits *permits);
void permits_give_abandoned(struct permits *permits, int64_t count, int64_t bias);

static inline int64_t permits_available(int64_t state, int64_t bias)
{
    return (state >> 1) + bias;
}

static inline bool permits_gate_is_shut(int64_t state)
{
    return state & PERMITS_SHUT;
}

static inline bool permits_can_take(int64_t state, int64_t count, int64_t bias)
{
    return !permits_gate_is_shut(state) && permits_available(state, bias) >= count;
}

static inline bool permits_release_is_valid(int64_t state, const struct permit_release *release)
{
    const int64_t available = permits_available(state, release->bias);
    return available >= release->least && available <= release->most;
}

/* The fast paths. `state` is a guess; a wrong one costs a second CAS, on a cached line. */
static ALWAYS_INLINE bool permits_try_take(struct permits *permits, int64_t state, int64_t count,
                                           int64_t bias)
{
    for (int tries = 0; tries < 2 && likely(permits_can_take(state, count, bias)); tries++) {
        /* Pairs with permits_try_give, and with the last store in dispatch_and_unlock. */
        if (likely(cas(&permits->state, &state, state - count * PERMIT, ACQUIRE)))
            return true;
    }
    return false;
}

static ALWAYS_INLINE bool permits_try_give(struct permits *permits, int64_t state,
                                           const struct permit_release *release)
{
    while (!permits_gate_is_shut(state) && permits_release_is_valid(state, release)) {
        /* Pairs with permits_try_take. */
        if (likely(cas(&permits->state, &state, state + release->count * PERMIT, RELEASE)))
            return true;
    }
    return false;
}

#endif
