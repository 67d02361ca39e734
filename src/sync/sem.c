/* The weighted semaphore. */
#include <twill/locks.h>

#include "sync/permits.h"

static_assert(sizeof(struct permits) <= sizeof(twill_sem), "the semaphore's size is fixed");

static struct permits *permits_of(twill_sem *sem)
{
    return (struct permits *)(void *)sem;
}

int twill_sem_acquire(twill_sem *s, size_t n, twill_time deadline)
{
    const int error = s && n <= TWILL_MAX_PERMITS ? wait_enter(deadline) : -EINVAL;
    if (error || n == 0)
        return error;
    return permits_take(permits_of(s), &(struct permit_request){(int64_t)n, 0, WAIT_SEM,
                                                                WAIT_UNTIL_SIGNALLED, deadline});
}

void twill_sem_release(twill_sem *s, size_t n)
{
    const int64_t count = (int64_t)MIN(n, TWILL_MAX_PERMITS + 1);
    permits_give(permits_of(s),
                 &(struct permit_release){count, 0, 0, (int64_t)TWILL_MAX_PERMITS - count,
                                          "twill_sem_release: more than TWILL_MAX_PERMITS"});
}
