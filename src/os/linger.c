#include "os/linger.h"

#include <sched.h>

#include "base/compiler.h"
#include "os/clock.h"

/* A few trips between cores. After that we yield, as whoever is to answer may need this CPU. */
#define PAUSING_TIME INT64_C(800)
/* A few times what a sleep and a wake cost. */
#define SPIN_TIME (30 * TWILL_US)
/* A yield this long went to a thread that computes: the CPUs are oversubscribed. */
#define LOST_SLICE (500 * TWILL_US)

enum { PAUSES_BETWEEN_LOOKS = 4, MAX_PENALTY = 255, SHY_FOR_SLICES = 100 };

struct lingering linger_begin(struct linger_habit *habit, twill_time now)
{
    const bool skips = habit->skips > 0;
    habit->skips -= skips;
    return (struct lingering){skips || now < habit->shy_until ? NULL : habit, now};
}

bool linger_goes_on(struct lingering *linger, twill_time *now)
{
    struct linger_habit *const habit = linger->habit;
    if (!habit)
        return false;
    const twill_time before = *now;
    if (before - linger->began >= SPIN_TIME) {
        habit->skips = habit->penalty;
        habit->penalty = MIN(2 * habit->penalty + 1, MAX_PENALTY);
        linger->habit = NULL;
        return false;
    }
    if (before - linger->began < PAUSING_TIME)
        cpu_pause_times(PAUSES_BETWEEN_LOOKS);
    else
        sched_yield();
    *now = clock_now();
    if (*now - before > LOST_SLICE)
        habit->shy_until = *now + MIN((*now - before) * SHY_FOR_SLICES, TWILL_SEC);
    return true;
}

void linger_end(struct lingering *linger)
{
    if (linger->habit)
        linger->habit->penalty /= 2;
}
