/*
 * Counts what keeps a runtime alive, in one word: its fibers and posts, and the calls that outside
 * threads are in the middle of making on it.
 *
 * Workers draw places from the count in batches, so a spawn writes nothing shared, and give them
 * back before they sleep. Once the count is closed, whoever takes it to zero has drained it.
 */
#ifndef TWILL_CORE_SCHED_LIVE_COUNT_H
#define TWILL_CORE_SCHED_LIVE_COUNT_H

#include "base/atomic.h"

#define LIVE_FIBER UINT64_C(1)
#define LIVE_OUTSIDE_CALL (UINT64_C(1) << 36)
#define LIVE_COUNT_CLOSED (UINT64_C(1) << 63)

struct live_count {
    ATOMIC(uint64_t) word;
};

static inline uint64_t live_count_fibers(const struct live_count *count)
{
    return load_relaxed(&count->word) % LIVE_OUTSIDE_CALL;
}

static inline bool live_count_is_closed(const struct live_count *count)
{
    return load_relaxed(&count->word) & LIVE_COUNT_CLOSED;
}

/* For a caller that knows of something which is counted already. */
static inline void live_count_add(struct live_count *count, uint64_t amount)
{
    fetch_add(&count->word, amount, RELAXED);
}

/* For outside work. False once the count is closed. */
static inline bool live_count_admit(struct live_count *count, uint64_t amount)
{
    uint64_t word = load_relaxed(&count->word);
    do {
        if (word & LIVE_COUNT_CLOSED)
            return false;
    } while (!cas(&count->word, &word, word + amount, RELAXED));
    return true;
}

/* These two are true for the one call that drains the count. They pair with each other. */
static inline bool live_count_remove(struct live_count *count, uint64_t amount)
{
    return fetch_sub(&count->word, amount, ACQ_REL) - amount == LIVE_COUNT_CLOSED;
}

static inline bool live_count_close(struct live_count *count)
{
    return fetch_or(&count->word, LIVE_COUNT_CLOSED, ACQ_REL) == 0;
}

#endif
