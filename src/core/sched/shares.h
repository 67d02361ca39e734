/*
 * Divides time among a few rivals, by start-time fair queueing (Goyal, Vin and Cheng, 1996): of
 * those that wait, the one that has used least goes next. One that comes back from a rest is level
 * with the last to be chosen, so it goes soon, but has saved nothing up.
 */
#ifndef TWILL_CORE_SCHED_SHARES_H
#define TWILL_CORE_SCHED_SHARES_H

#include "base/check.h"

enum { MOST_RIVALS = 13 };

struct shares {
    uint64_t level; /* what the last to be chosen had used */
    uint64_t used[MOST_RIVALS];
};

/* `waiting` has a bit for each rival. A tie goes to the lowest. */
static inline unsigned shares_first(const struct shares *shares, uint32_t waiting)
{
    DEBUG_ASSERT(waiting != 0);
    unsigned first = (unsigned)__builtin_ctz(waiting);
    while ((waiting &= waiting - 1) && shares->used[first] > shares->level) {
        const unsigned rival = (unsigned)__builtin_ctz(waiting);
        if (shares->used[rival] < shares->used[first])
            first = rival;
    }
    return first;
}

static inline void shares_choose(struct shares *shares, unsigned rival)
{
    shares->level = shares->used[rival] = MAX(shares->used[rival], shares->level);
}

static inline void shares_charge(struct shares *shares, unsigned rival, uint64_t time)
{
    shares->used[rival] += time;
}

#endif
