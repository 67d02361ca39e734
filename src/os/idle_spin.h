/*
 * Spinning for a moment before a thread sleeps. That saves a sleep and a wake when the answer is
 * about to come, and is waste when it is not. So each thread stops spinning for a time when
 *
 *  - its spins fail: it then skips twice as many after each failure;
 *  - its yields go to threads that compute, so that answers wait for longer than spins have saved.
 */
#ifndef TWILL_OS_IDLE_SPIN_H
#define TWILL_OS_IDLE_SPIN_H

#include <twill/time.h>

/* Zero is willing to spin. */
struct idle_spin_history {
    uint32_t skips;   /* waits to go before the next spin */
    uint32_t penalty; /* the skips that the next failure costs */
    int64_t debt;     /* time lost by yielding, less the time saved since */
    twill_time disabled_until;
};

struct idle_spin {
    struct idle_spin_history *history; /* NULL once the spin is over, or if it never began */
    twill_time began;
    int64_t last_step; /* how long the last pause or yield took */
};

struct idle_spin idle_spin_begin(struct idle_spin_history *history, twill_time now);

/* The same without skipping, after a sleep so brief that a spin would have been cheaper. */
struct idle_spin idle_spin_restart(struct idle_spin_history *history, twill_time now);

/* Lets a moment pass and updates *now. False, and the spin has failed, when it is time to sleep. */
bool idle_spin_step(struct idle_spin *spin, twill_time *now);

/* For when the wait is over, by an answer or in any other way. */
void idle_spin_end(struct idle_spin *spin, twill_time now);

#endif
