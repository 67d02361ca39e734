/*
 * Which workers are awake. Sleepers have no work, so a thief visits only these, and a large pool
 * that is mostly asleep costs it no more than a small one.
 */
#ifndef TWILL_SCHED_ROSTER_H
#define TWILL_SCHED_ROSTER_H

#include <twill/runtime.h>

#include "base/atomic.h"

enum { ROSTER_WORD_BITS = 64 };

static_assert(TWILL_MAX_WORKERS % ROSTER_WORD_BITS == 0, "the roster is whole words");

struct roster {
    ATOMIC(uint64_t) words[TWILL_MAX_WORKERS / ROSTER_WORD_BITS];
};

/* A walk round the indexes below `size`, which ends where it began. */
struct roster_tour {
    const struct roster *roster;
    uint32_t size;
    uint32_t at;
    uint32_t left;
};

static inline void roster_add(struct roster *roster, uint32_t index)
{
    fetch_or(&roster->words[index / ROSTER_WORD_BITS], UINT64_C(1) << index % ROSTER_WORD_BITS,
             RELAXED);
}

static inline void roster_remove(struct roster *roster, uint32_t index)
{
    fetch_and(&roster->words[index / ROSTER_WORD_BITS], ~(UINT64_C(1) << index % ROSTER_WORD_BITS),
              RELAXED);
}

static inline struct roster_tour roster_tour(const struct roster *roster, uint32_t size,
                                             uint32_t first)
{
    return (struct roster_tour){roster, size, first, size};
}

/* False at the end of the tour. */
static inline bool roster_next(struct roster_tour *tour, uint32_t *index)
{
    while (tour->left > 0) {
        if (tour->at >= tour->size)
            tour->at = 0;
        const uint32_t bit = tour->at % ROSTER_WORD_BITS;
        const uint64_t ahead =
            load_relaxed(&tour->roster->words[tour->at / ROSTER_WORD_BITS]) >> bit;
        if (ahead & 1) {
            tour->left--;
            *index = tour->at++;
            return true;
        }
        const uint32_t gap = ahead ? (uint32_t)__builtin_ctzll(ahead) : ROSTER_WORD_BITS - bit;
        const uint32_t step = MIN(gap, MIN(tour->left, tour->size - tour->at));
        tour->at += step;
        tour->left -= step;
    }
    return false;
}

#endif
