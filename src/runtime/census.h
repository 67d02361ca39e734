/* The monitor's view of the workers, and of the work that waits. It holds the control lock. */
#ifndef TWILL_RUNTIME_CENSUS_H
#define TWILL_RUNTIME_CENSUS_H

#include "core/sched/short_work.h"
#include "inspect/activity.h"

enum standing {
    STANDING_ABSENT, /* or leaving */
    STANDING_IDLE,
    STANDING_LIVELY, /* busy, with short turns */
    STANDING_COMPUTING,
    STANDING_BLOCKED,
    STANDINGS
};

/* It starts zeroed, and is kept from one census to the next. */
struct census {
    struct scheduler *scheduler;
    uint32_t slots;
    uint32_t counts[STANDINGS]; /* without `extra` */
    struct worker *extra;       /* an extra spare that is idle or lively, or NULL */
    uint32_t spares_on_duty;
    uint8_t standings[TWILL_MAX_WORKERS];
    struct activity activities[TWILL_MAX_WORKERS];
};

void census_take(struct census *census, twill_time now);

/* Whether a timer is due, I/O is ready, or the inbox has a fiber. */
bool census_finds_events(const struct census *census, twill_time now);
bool census_finds_queued_fibers(const struct census *census);

/* Whether every computation has gone on for so long that it may be waiting for queued work. */
bool census_finds_standstill(const struct census *census, twill_time now);

/* Tells the spares which functions are computing. False if there may be more than they can know. */
bool census_note_long_functions(const struct census *census);

/*
 * What waits on stuck workers, and an extra could run. Of the orphans, it moves to the inbox those
 * that timers and I/O have woken, and with `moves_others` all that seem short.
 */
struct short_work census_find_short_work(const struct census *census, bool moves_others);

static inline uint32_t census_available(const struct census *census)
{
    return census->counts[STANDING_IDLE] + census->counts[STANDING_LIVELY];
}

/* The workers that may want a CPU. */
static inline uint32_t census_running(const struct census *census)
{
    return census_available(census) + census->counts[STANDING_COMPUTING];
}

#endif
