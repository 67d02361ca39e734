#include <threads.h>
#include <unistd.h>

#include <twill/fiber.h>

#include "allocator.h"
#include "caller.h"

/* How long a fiber that is already cancelled sleeps, or a loop that ignores the error would spin.
 */
#define CANCELLED_SLEEP TWILL_MS

/* A sleep for no time is how some spinlocks wait, an allocator's among them, so it stays as it is.
 */
static bool may_sleep(const struct timespec *time)
{
    return is_on_fiber() && time && timespec_is_valid(time) && timespec_to_ns(time) > 0 &&
           !must_not_switch();
}

/* Returns 0 or a negative errno. */
static int sleep_until(twill_time deadline)
{
    void *const outer = BRIDGE.sight_begin();
    (void)twill_pin(TWILL_HERE);
    if (twill_cancelled()) {
        const twill_time soon = twill_after(CANCELLED_SLEEP);
        twill_shield();
        (void)twill_sleep_until(soon < deadline ? soon : deadline);
        twill_unshield();
    }
    const int error = twill_sleep_until(deadline);
    twill_unpin();
    BRIDGE.sight_end(outer);
    return error;
}

static int sleep_for(const struct timespec *span, struct timespec *left)
{
    const twill_time deadline = twill_after(timespec_to_ns(span));
    const int error = sleep_until(deadline);
    if (error && left)
        *left = time_left_until(deadline);
    return error;
}

INTERPOSED int nanosleep(const struct timespec *span, struct timespec *left)
{
    return may_sleep(span) && !IS_CALLED_BY_ALLOCATOR() ? (int)with_errno(sleep_for(span, left))
                                                        : REAL(nanosleep)(span, left);
}

INTERPOSED int usleep(useconds_t us)
{
    const struct timespec span = timespec_of_ns(us * TWILL_US);
    return may_sleep(&span) ? (int)with_errno(sleep_for(&span, NULL)) : REAL(usleep)(us);
}

INTERPOSED unsigned sleep(unsigned seconds)
{
    struct timespec span = {.tv_sec = seconds};
    if (!may_sleep(&span))
        return REAL(sleep)(seconds);
    /* Rounded up, since 0 would say that it has slept in full. */
    return with_errno(sleep_for(&span, &span)) == 0 ? 0
                                                    : (unsigned)span.tv_sec + (span.tv_nsec > 0);
}

INTERPOSED int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                               struct timespec *left)
{
    const bool is_absolute = flags & TIMER_ABSTIME;
    const bool counts_real_time = clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME ||
                                  clock == CLOCK_BOOTTIME || clock == CLOCK_TAI;
    if (!counts_real_time || !may_sleep(time))
        return REAL(clock_nanosleep)(clock, flags, time, left);
    if (!is_absolute)
        return -sleep_for(time, left);
    /* The clock may be set back meanwhile. */
    int error = 0;
    for (twill_time deadline; !error && (deadline = deadline_on_clock(clock, time)) > twill_now();)
        error = sleep_until(deadline);
    return -error;
}

INTERPOSED int thrd_sleep(const struct timespec *span, struct timespec *left)
{
    const int error = clock_nanosleep(CLOCK_REALTIME, 0, span, left);
    return error == 0 ? 0 : error == EINTR ? -1 : -2;
}
