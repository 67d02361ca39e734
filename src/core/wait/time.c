/* The public clock, and sleeping. */
#include <twill/time.h>

#include "core/wait/wait.h"
#include "os/clock.h"

twill_time twill_now(void)
{
    return clock_now();
}

twill_time twill_after(int64_t ns)
{
    twill_time deadline;
    if (__builtin_add_overflow(clock_now(), ns, &deadline))
        return TWILL_FOREVER;
    /* Far in the past, it must not be taken for TWILL_NOWAIT or for an option's "none". */
    return MAX(deadline, TWILL_NOWAIT + 1);
}

int twill_sleep_until(twill_time when)
{
    int error = wait_enter(when);
    if (error || when == TWILL_NOWAIT)
        return error;
    struct twill_fiber *const self = wait_self();
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_SLEEP, NULL);
    error = wait_block(self, WAIT_UNTIL_SIGNALLED, when);
    return error == -ETIMEDOUT ? 0 : error;
}

int twill_sleep(int64_t ns)
{
    return twill_sleep_until(twill_after(ns));
}
