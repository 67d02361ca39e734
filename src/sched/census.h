/*
 * Counts what keeps a runtime alive, in one word: its fibers and posts, and its visitors, who are
 * outside threads in the middle of touching it.
 *
 * Workers draw places from the count in batches, so a spawn writes nothing shared, and give them
 * back before they sleep. Once the census is closed, whoever takes it to zero has drained it.
 */
#ifndef TWILL_SCHED_CENSUS_H
#define TWILL_SCHED_CENSUS_H

#include "base/atomic.h"

#define CENSUS_FIBER UINT64_C(1)
#define CENSUS_VISITOR (UINT64_C(1) << 36)
#define CENSUS_CLOSED (UINT64_C(1) << 63)

struct census {
    ATOMIC(uint64_t) word;
};

static inline uint64_t census_fibers(const struct census *census)
{
    return load_relaxed(&census->word) % CENSUS_VISITOR;
}

static inline bool census_is_closed(const struct census *census)
{
    return load_relaxed(&census->word) & CENSUS_CLOSED;
}

/* For a caller that knows of something which is counted already. */
static inline void census_add(struct census *census, uint64_t amount)
{
    fetch_add(&census->word, amount, RELAXED);
}

/* For outside work. False once the census is closed. */
static inline bool census_admit(struct census *census, uint64_t amount)
{
    uint64_t word = load_relaxed(&census->word);
    do {
        if (word & CENSUS_CLOSED)
            return false;
    } while (!cas(&census->word, &word, word + amount, RELAXED));
    return true;
}

/* These two are true for the one call that drains the census. They pair with each other. */
static inline bool census_remove(struct census *census, uint64_t amount)
{
    return fetch_sub(&census->word, amount, ACQ_REL) - amount == CENSUS_CLOSED;
}

static inline bool census_close(struct census *census)
{
    return fetch_or(&census->word, CENSUS_CLOSED, ACQ_REL) == 0;
}

#endif
