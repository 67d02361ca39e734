#include "os/parker.h"

#include <linux/futex.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/system.h"

/* Returns the error, if any. */
static int futex(struct parker *parker, int op, uint32_t value, const struct timespec *until)
{
    const ssize_t result =
        SYSTEM_RAW_ONCE(SYS_futex, &parker->state, op, value, until, NULL, FUTEX_BITSET_MATCH_ANY);
    return result < 0 ? (int)-result : 0;
}

bool parker_begin(struct parker *parker, enum parker_state where)
{
    uint32_t expected = PARKER_EMPTY;
    return cas(&parker->state, &expected, (uint32_t)where, RELAXED);
}

HOT bool parker_end(struct parker *parker)
{
    /* Pairs with the exchange in parker_unpark. */
    return exchange(&parker->state, PARKER_EMPTY, ACQUIRE) == PARKER_PERMIT;
}

HOT bool parker_park(struct parker *parker, twill_time deadline)
{
    if (parker_begin(parker, PARKER_ON_FUTEX)) {
        const struct timespec until = clock_to_timespec(MAX(deadline, 0));
        const struct timespec *const limit = deadline == TWILL_FOREVER ? NULL : &until;
        while (futex(parker, FUTEX_WAIT_BITSET_PRIVATE, PARKER_ON_FUTEX, limit) != ETIMEDOUT &&
               load_relaxed(&parker->state) == PARKER_ON_FUTEX) {
        }
    }
    return parker_end(parker);
}

HOT bool parker_unpark(struct parker *parker)
{
    /* Pairs with parker_take and parker_end: the thread sees why it was woken. */
    const uint32_t before = exchange(&parker->state, PARKER_PERMIT, RELEASE);
    /* If the parker is gone by now, this is a spurious wake, which every futex user allows. */
    if (before == PARKER_ON_FUTEX)
        (void)futex(parker, FUTEX_WAKE_PRIVATE, 1, NULL);
    return before == PARKER_ELSEWHERE;
}
