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
    if (now - history->disabled_until > FORGIVEN_AFTER)
        history->debt = 0;
    history->debt = MIN(history->debt + MIN(lost, LONGEST_SLICE), GREATEST_DEBT);
    history->disabled_until = now + DISABLED_FOR_DEBTS * (history->debt - TOLERATED_DEBT);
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
    if (before - spin->began < PAUSING_TIME)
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
    if (spin->last_step > LOST_SLICE)
        note_loss(history, spin->last_step, now);
    else
        history->debt = MAX(history->debt - SAVED_BY_A_SPIN, 0);
}
