/*
 * Timers, on a hierarchical wheel (Varghese and Lauck, 1987) that is exact to the nanosecond.
 * Arming and disarming take constant time and no memory.
 *
 * Each worker has a wheel, on which only it arms timers. Any thread may disarm or fire them.
 */
#ifndef TWILL_CORE_SCHED_TIMER_H
#define TWILL_CORE_SCHED_TIMER_H

#include "fiber/timer_node.h"
#include "os/spinlock.h"

enum { WHEEL_SLOT_BITS = 6, WHEEL_SLOTS = 1 << WHEEL_SLOT_BITS, WHEEL_LEVELS = 11 };

struct timer_slot {
    struct list timers;
    twill_time earliest; /* no later than any of them */
};

/* Level n holds the timers whose deadline first differs from `elapsed` in its n-th six bits. */
struct timer_wheel {
    struct spinlock lock;
    uint32_t occupied_levels;
    ATOMIC(twill_time) earliest; /* no later than any timer; TWILL_FOREVER if there is none */
    twill_time elapsed;
    uint64_t occupied_slots[WHEEL_LEVELS];
    struct timer_slot slots[WHEEL_LEVELS][WHEEL_SLOTS];
};

/* The wheel starts zeroed. */
void timer_wheel_init(struct timer_wheel *wheel);
/* Fires what is due, in order of deadline. */
void timer_wheel_fire(struct timer_wheel *wheel, twill_time now);
/* For a simulation, which fires them in an order of its own: disarms and returns what is due. */
struct list timer_wheel_take(struct timer_wheel *wheel, twill_time now);
/* `to` is a wheel whose timers are never moved. Its worker must then be told. */
void timer_wheel_move(struct timer_wheel *from, struct timer_wheel *to);

/* The caller has set `deadline` and `expire`. */
void timer_arm(struct timer_wheel *wheel, struct timer *timer, twill_time now);
void timer_disarm_slow(struct timer *timer);

/* Afterwards `expire` has finished or will never run. */
static inline void timer_disarm(struct timer *timer)
{
    /* Pairs with timer_wheel_fire, as in timer_disarm_slow. */
    if (load_acquire(&timer->wheel))
        timer_disarm_slow(timer);
}

static inline twill_time timer_wheel_earliest(const struct timer_wheel *wheel)
{
    return load_relaxed(&wheel->earliest);
}

#endif
