/* The read-write lock: a reader takes one permit, and a writer takes them all. */
#include <twill/locks.h>

#include "sync/permits.h"

/* More than there can be readers, so that no permits left always means a writer. */
#define ALL (INT64_C(1) << 56)

static_assert(sizeof(struct permits) <= sizeof(twill_rwlock), "the lock's size is fixed");

static struct permits *permits_of(twill_rwlock *lock)
{
    return (struct permits *)(void *)lock;
}

static ALWAYS_INLINE int take(twill_rwlock *lock, enum wait_kind kind, enum wait_mode mode,
                              twill_time deadline)
{
    const int64_t count = kind == WAIT_WRITE_LOCK ? ALL : 1;
    return permits_take(permits_of(lock),
                        (struct permit_request){count, ALL, kind, mode, deadline});
}

void twill_rwlock_read(twill_rwlock *l)
{
    wait_enter_guarded(TWILL_FOREVER);
    (void)take(l, WAIT_READ_LOCK, WAIT_GUARDED, TWILL_FOREVER);
}

void twill_rwlock_write(twill_rwlock *l)
{
    wait_enter_guarded(TWILL_FOREVER);
    (void)take(l, WAIT_WRITE_LOCK, WAIT_GUARDED, TWILL_FOREVER);
}

int twill_rwlock_read_until(twill_rwlock *l, twill_time deadline)
{
    const int error = l ? wait_enter(deadline) : -EINVAL;
    return error ? error : take(l, WAIT_READ_LOCK, WAIT_UNTIL_SIGNALLED, deadline);
}

int twill_rwlock_write_until(twill_rwlock *l, twill_time deadline)
{
    const int error = l ? wait_enter(deadline) : -EINVAL;
    return error ? error : take(l, WAIT_WRITE_LOCK, WAIT_UNTIL_SIGNALLED, deadline);
}

void twill_rwlock_read_unlock(twill_rwlock *l)
{
    switch_if_simulated();
    permits_give(permits_of(l),
                 (struct permit_release){1, ALL, 1, ALL - 1,
                                         "twill_rwlock_read_unlock: the lock is not read-locked"});
}

void twill_rwlock_write_unlock(twill_rwlock *l)
{
    switch_if_simulated();
    permits_give(permits_of(l),
                 (struct permit_release){
                     ALL, ALL, 0, 0, "twill_rwlock_write_unlock: the lock is not write-locked"});
}
