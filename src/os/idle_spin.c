#include "os/idle_spin.h"

#include <sched.h>

#include "base/compiler.h"
#include "base/tuning.h"
#include "os/clock.h"

enum { PAUSES_BETWEEN_LOOKS = 4, MAX_PENALTY = 255, DISABLED_FOR_DEBTS = 8 };

struct idle_spin idle_spin_begin(struct idle_spin_history *history, twill_time now)
{
    const bool skips = history->skips > 0;
    history->skips -= skips;
    return (struct idle_spin){skips || now < history->disabled_until ? NULL : history, now, 0};
}

struct idle_spin idle_spin_restart(struct idle_spin_history *history, twill_time now)
{
    history->skips = 0;
    return idle_spin_begin(history, now);
}

static void note_loss(struct idle_spin_history *history, int64_t lost, twill_time now)
{
    if (now - history->disabled_until > SPIN_FORGIVEN_AFTER)
        history->debt = 0;
    history->debt = MIN(history->debt + MIN(lost, SPIN_LONGEST_SLICE), SPIN_GREATEST_DEBT);
    history->disabled_until = now + DISABLED_FOR_DEBTS * (history->debt - SPIN_TOLERATED_DEBT);
}

bool idle_spin_step(struct idle_spin *spin, twill_time *now)
{
    struct idle_spin_history *const history = spin->history;
    if (!history)
        return false;
    const twill_time before = *now;
    if (before - spin->began >= SPIN_TIME) {
        history->skips = history->penalty;
        history->penalty = MIN(2 * history->penalty + 1, MAX_PENALTY);
        spin->history = NULL;
        return false;
    }
    if (before - spin->began < SPIN_PAUSING_TIME)
        cpu_pause_times(PAUSES_BETWEEN_LOOKS);
    else
        sched_yield();
    *now = clock_now();
    spin->last_step = *now - before;
    return true;
}

void idle_spin_end(struct idle_spin *spin, twill_time now)
{
    struct idle_spin_history *const history = spin->history;
    if (!history)
        return;
    history->penalty /= 2;
    /* Only here, since a lost slice does no harm unless an answer has had to wait for it. */
    if (spin->last_step > SPIN_LOST_SLICE)
        note_loss(history, spin->last_step, now);
    else
        history->debt = MAX(history->debt - SPIN_SAVING, 0);
}
