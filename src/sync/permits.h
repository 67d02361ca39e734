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
 * core/wait/queue.h), so queueing keeps off the state's cache line but for setting the head.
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

/* What the count may be before a release; anything else is misuse. */
struct permit_release {
    int64_t count;
    int64_t bias;
    int64_t least;
    int64_t most;
    const char *misuse;
};

/* The caller has entered the wait layer. Returns 0 or a wait's error. */
int permits_take(struct permits *permits, const struct permit_request *request);
void permits_give(struct permits *permits, const struct permit_release *release);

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

/* For these two, `state` is a guess. A wrong one costs a second CAS, on a line that is then ours.
 */
static ALWAYS_INLINE bool permits_try_take(struct permits *permits, int64_t state, int64_t count,
                                           int64_t bias)
{
    for (int tries = 0; tries < 2 && likely(permits_can_take(state, count, bias)); tries++) {
        /* Pairs with the release of whoever gave the permits. */
        if (likely(cas(&permits->state, &state, state - count * PERMIT, ACQUIRE)))
            return true;
    }
    return false;
}

static ALWAYS_INLINE bool permits_can_give(int64_t state, const struct permit_release *release)
{
    return !permits_gate_is_shut(state) && permits_release_is_valid(state, release);
}

static ALWAYS_INLINE bool permits_give_if_still(struct permits *permits, int64_t *state,
                                                int64_t count)
{
    /* Pairs with whoever takes the permits. */
    return cas(&permits->state, state, *state + count * PERMIT, RELEASE);
}

static ALWAYS_INLINE bool permits_try_give(struct permits *permits, int64_t state,
                                           const struct permit_release *release)
{
    /* The first try stands apart, so that a constant guess needs no checks. */
    if (permits_can_give(state, release) &&
        likely(permits_give_if_still(permits, &state, release->count)))
        return true;
    while (permits_can_give(state, release)) {
        if (permits_give_if_still(permits, &state, release->count))
            return true;
    }
    return false;
}

#endif
