/* Puts one thread to sleep until it is given a permit. Zero has no permit. */
#ifndef TWILL_OS_PARKER_H
#define TWILL_OS_PARKER_H

#include <twill/time.h>

#include "base/atomic.h"

enum parker_state { PARKER_EMPTY, PARKER_PERMIT, PARKER_ON_FUTEX, PARKER_ELSEWHERE };

struct parker {
    ATOMIC(uint32_t) state;
};

/* Uses up the permit if it is there. */
static inline bool parker_take(struct parker *parker)
{
    /* Pairs with the exchange in parker_unpark. */
    if (load_acquire(&parker->state) != PARKER_PERMIT)
        return false;
    store_relaxed(&parker->state, PARKER_EMPTY);
    return true;
}

/* Returns true with the permit used up, or false once the deadline has passed. */
bool parker_park(struct parker *parker, twill_time deadline);

/*
 * Gives the permit; the parker may be gone as soon as that is seen. Returns true if the thread
 * sleeps elsewhere, as in the poller, and the caller must wake it there.
 */
bool parker_unpark(struct parker *parker);

/* These bracket a sleep. The first is false if a permit is there, the second true if one came. */
bool parker_begin(struct parker *parker, enum parker_state where);
bool parker_end(struct parker *parker);

#endif
