/*
 * Whether a thread should stay awake for a moment before it sleeps. That saves a sleep and a wake
 * when the answer is about to come, and is waste when it is not, so the thread goes by experience.
 */
#ifndef TWILL_OS_IDLE_SPIN_H
#define TWILL_OS_IDLE_SPIN_H

#include <twill/time.h>

/* Zero is willing to spin. */
struct idle_spin_history {
    uint32_t skips;   /* waits to go before the next spin */
    uint32_t penalty; /* what the last failure cost in skips; it doubles */
    int64_t debt;     /* time lost by yielding, less the time saved since */
    twill_time shy_until;
};

struct idle_spin {
    struct idle_spin_history *habit; /* NULL once the spin is over, or if it never began */
    twill_time began;
    int64_t last_step; /* how long the last pause or yield took */
};

struct idle_spin idle_spin_begin(struct idle_spin_history *habit, twill_time now);
/* The same after a sleep so brief that it was the waste, whatever became of earlier spins. */
struct idle_spin idle_spin_restart(struct idle_spin_history *habit, twill_time now);

/* Lets a moment pass and updates *now. False, and the spin has failed, when it is time to sleep. */
bool idle_spin_step(struct idle_spin *linger, twill_time *now);

/* For when the wait is over, by an answer or in any other way. */
void idle_spin_end(struct idle_spin *linger, twill_time now);

#endif
