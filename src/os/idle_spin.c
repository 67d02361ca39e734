#include "os/idle_spin.h"

#include <sched.h>

#include "base/compiler.h"
#include "os/clock.h"

/* A few trips between cores. After that we yield, as whoever is to answer may need this CPU. */
#define PAUSING_TIME INT64_C(800)
/* A few times what a sleep and a wake cost. */
#define SPIN_TIME (30 * TWILL_US)
/* A yield this long went to a thread that computes: the CPUs are oversubscribed. */
#define LOST_SLICE (500 * TWILL_US)

/* Such losses are set against the sleeps saved, so that a rare one changes nothing. */
#define SAVED_BY_A_SPIN (10 * TWILL_US)
#define TOLERATED_DEBT (16 * TWILL_MS)
#define GREATEST_DEBT (128 * TWILL_MS)
#define FORGIVEN_AFTER (4 * TWILL_SEC)
/* Anything longer is a stop or a throttle, which would have held up a sleeper too. */
#define LONGEST_SLICE (4 * TWILL_MS)

enum { PAUSES_BETWEEN_LOOKS = 4, MAX_PENALTY = 255, SHY_FOR_DEBTS = 8 };

struct idle_spin idle_spin_begin(struct idle_spin_history *habit, twill_time now)
{
    const bool skips = habit->skips > 0;
    habit->skips -= skips;
    return (struct idle_spin){skips || now < habit->shy_until ? NULL : habit, now, 0};
}

struct idle_spin idle_spin_restart(struct idle_spin_history *habit, twill_time now)
{
    habit->skips = 0;
    return idle_spin_begin(habit, now);
}

static void note_loss(struct idle_spin_history *habit, int64_t lost, twill_time now)
{
    if (now - habit->shy_until > FORGIVEN_AFTER)
        habit->debt = 0;
    habit->debt = MIN(habit->debt + MIN(lost, LONGEST_SLICE), GREATEST_DEBT);
    habit->shy_until = now + SHY_FOR_DEBTS * (habit->debt - TOLERATED_DEBT);
}

bool idle_spin_step(struct idle_spin *linger, twill_time *now)
{
    struct idle_spin_history *const habit = linger->habit;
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
    linger->last_step = *now - before;
    return true;
}

void idle_spin_end(struct idle_spin *linger, twill_time now)
{
    struct idle_spin_history *const habit = linger->habit;
    if (!habit)
        return;
    habit->penalty /= 2;
    /* Only here, since a lost slice does no harm unless an answer has had to wait for it. */
    if (linger->last_step > LOST_SLICE)
        note_loss(habit, linger->last_step, now);
    else
        habit->debt = MAX(habit->debt - SAVED_BY_A_SPIN, 0);
}
