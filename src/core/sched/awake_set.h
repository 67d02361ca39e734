/*
 * Which workers are awake. Sleepers have no work, so a thief visits only these, and a large pool
 * that is mostly asleep costs it no more than a small one.
 */
#ifndef TWILL_CORE_SCHED_AWAKE_SET_H
#define TWILL_CORE_SCHED_AWAKE_SET_H

#include <twill/runtime.h>

#include "base/atomic.h"

enum { AWAKE_SET_WORD_BITS = 64 };

static_assert(TWILL_MAX_WORKERS % AWAKE_SET_WORD_BITS == 0, "the set is whole words");

struct awake_set {
    ATOMIC(uint64_t) words[TWILL_MAX_WORKERS / AWAKE_SET_WORD_BITS];
};

/* A walk round the indexes below `size`, which ends where it began. */
struct awake_set_tour {
    const struct awake_set *set;
    uint32_t size;
    uint32_t at;
    uint32_t left;
};

static inline void awake_set_add(struct awake_set *set, uint32_t index)
{
    fetch_or(&set->words[index / AWAKE_SET_WORD_BITS], UINT64_C(1) << index % AWAKE_SET_WORD_BITS,
             RELAXED);
}

static inline void awake_set_remove(struct awake_set *set, uint32_t index)
{
    fetch_and(&set->words[index / AWAKE_SET_WORD_BITS],
              ~(UINT64_C(1) << index % AWAKE_SET_WORD_BITS), RELAXED);
}

static inline struct awake_set_tour awake_set_tour(const struct awake_set *set, uint32_t size,
                                                   uint32_t first)
{
    return (struct awake_set_tour){set, size, first, size};
}

/* False at the end of the tour. */
static inline bool awake_set_next(struct awake_set_tour *tour, uint32_t *index)
{
    while (tour->left > 0) {
        if (tour->at >= tour->size)
            tour->at = 0;
        const uint32_t bit = tour->at % AWAKE_SET_WORD_BITS;
        const uint64_t ahead =
            load_relaxed(&tour->set->words[tour->at / AWAKE_SET_WORD_BITS]) >> bit;
        if (ahead & 1) {
            tour->left--;
            *index = tour->at++;
            return true;
        }
        const uint32_t gap = ahead ? (uint32_t)__builtin_ctzll(ahead) : AWAKE_SET_WORD_BITS - bit;
        const uint32_t step = MIN(gap, MIN(tour->left, tour->size - tour->at));
        tour->at += step;
        tour->left -= step;
    }
    return false;
}

#endif
