/* The monotonic clock, in nanoseconds. */
#ifndef TWILL_OS_CLOCK_H
#define TWILL_OS_CLOCK_H

#include <stdint.h>
#include <time.h>

#include <twill/time.h>

twill_time clock_now(void);

/* For intervals alone, and never virtual: see arch/rough_clock.h. */
uint64_t clock_rough(void);

/* For waits too short to sleep. Returns the time. */
twill_time clock_spin_until(twill_time when);

/* From now on the calling thread reads the time from *now; NULL restores the real clock. */
void clock_set_virtual(const twill_time *now);

static inline struct timespec clock_to_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / TWILL_SEC, .tv_nsec = ns % TWILL_SEC};
}

/* How much later than asked the kernel may end the calling thread's sleeps. */
long clock_slack(void);

/* Makes the calling thread's timeouts exact, and returns the slack to restore. */
long clock_drop_slack(void);
/* 0 does nothing. */
void clock_restore_slack(long slack);

#endif
