#include "os/backoff.h"

#include <sched.h>
#include <time.h>

#include "base/compiler.h"
#include "os/clock.h"
#include "os/system.h"

/* A preempted thread needs our CPU, and one of lower priority gets it only if we sleep. */
enum { PAUSING_STEPS = 7, YIELDING_STEPS = 256 };

void backoff_wait(struct backoff *backoff)
{
    if (backoff->step < PAUSING_STEPS) {
        cpu_pause_times(1U << backoff->step++);
    } else if (backoff->step < PAUSING_STEPS + YIELDING_STEPS) {
        backoff->step++;
        (void)SYSTEM_ONCE(sched_yield());
    } else {
        const struct timespec delay = clock_to_timespec(50 * TWILL_US);
        const long slack = clock_drop_slack();
        (void)SYSTEM_ONCE(clock_nanosleep(CLOCK_MONOTONIC, 0, &delay, NULL));
        clock_restore_slack(slack);
    }
}
