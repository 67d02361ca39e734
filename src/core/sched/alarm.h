/*
 * Keeps one thread looking at intervals for as long as others say that there is cause. While it
 * does, saying so again costs a load.
 */
#ifndef TWILL_CORE_SCHED_ALARM_H
#define TWILL_CORE_SCHED_ALARM_H

#include "os/parker.h"

enum { ALARM_OFF, ALARM_HEARD, ALARM_RAISED };

struct alarm {
    ATOMIC(uint32_t) state;
    struct parker listener;
};

/* After storing the cause and fencing. */
static inline void alarm_raise(struct alarm *alarm)
{
    if (load_relaxed(&alarm->state) != ALARM_RAISED &&
        exchange(&alarm->state, ALARM_RAISED, RELAXED) == ALARM_OFF)
        (void)parker_unpark(&alarm->listener);
}

/* For the listener, before each look. True if the alarm was raised since the last. */
static inline bool alarm_hear(struct alarm *alarm)
{
    const bool was_raised = exchange(&alarm->state, ALARM_HEARD, RELAXED) == ALARM_RAISED;
    /* Pairs with the fence before alarm_raise: we see the cause, or it sees that we have heard. */
    fence_after_rmw();
    return was_raised;
}

/* For the listener, having found no cause. If true, the next alarm_raise unparks it. */
static inline bool alarm_switch_off(struct alarm *alarm)
{
    uint32_t heard = ALARM_HEARD;
    return cas(&alarm->state, &heard, ALARM_OFF, RELAXED);
}

#endif
