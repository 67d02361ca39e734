/* The read-write lock: a reader takes one permit, and a writer takes them all. */
#include <twill/locks.h>

#include "core/sched/observe.h"
#include "sync/abandon.h"
#include "sync/permits.h"

/* More than there can be readers, so that no permits left always means a writer. */
#define ALL (INT64_C(1) << 56)

static_assert(sizeof(struct permits) <= sizeof(twill_rwlock), "the lock's size is fixed");

static struct permits *permits_of(twill_rwlock *lock)
{
    return (struct permits *)(void *)lock;
}

static int64_t count_for(enum wait_kind kind)
{
    return kind == WAIT_WRITE_LOCK ? ALL : 1;
}

static int acquire(twill_rwlock *lock, enum wait_kind kind, enum wait_mode mode,
                   twill_time deadline)
{
    const int error = permits_take(
        permits_of(lock), &(struct permit_request){count_for(kind), ALL, kind, mode, deadline});
    if (!error)
        hook_lock_acquired(lock, kind);
    return error;
}

static NOINLINE void take_slow(twill_rwlock *lock, enum wait_kind kind)
{
    wait_enter_guarded(TWILL_FOREVER);
    (void)acquire(lock, kind, WAIT_GUARDED, TWILL_FOREVER);
}

/* The fast paths guess that nobody else has the lock, which saves reading the word first. */
static ALWAYS_INLINE void take(twill_rwlock *lock, enum wait_kind kind)
{
    if (unlikely(!wait_enter_guarded_fast() ||
                 !permits_try_take(permits_of(lock), 0, count_for(kind), ALL)))
        take_slow(lock, kind);
}

static ALWAYS_INLINE void give(twill_rwlock *lock, const struct permit_release *release)
{
    if (unlikely(!fast_worker() ||
                 !permits_try_give(permits_of(lock), -release->count * PERMIT, release)))
        permits_give(permits_of(lock), release);
}

void twill_rwlock_read(twill_rwlock *l)
{
    take(l, WAIT_READ_LOCK);
}

void twill_rwlock_write(twill_rwlock *l)
{
    take(l, WAIT_WRITE_LOCK);
}

int twill_rwlock_read_until(twill_rwlock *l, twill_time deadline)
{
    const int error = l ? wait_enter(deadline) : -EINVAL;
    return error ? error : acquire(l, WAIT_READ_LOCK, WAIT_UNTIL_SIGNALLED, deadline);
}

int twill_rwlock_write_until(twill_rwlock *l, twill_time deadline)
{
    const int error = l ? wait_enter(deadline) : -EINVAL;
    return error ? error : acquire(l, WAIT_WRITE_LOCK, WAIT_UNTIL_SIGNALLED, deadline);
}

void rwlock_unlock_abandoned(twill_rwlock *lock, enum wait_kind kind)
{
    permits_give_abandoned(permits_of(lock), count_for(kind), ALL);
}

void twill_rwlock_read_unlock(twill_rwlock *l)
{
    static const struct permit_release one = {
        1, ALL, 1, ALL - 1, "twill_rwlock_read_unlock: the lock is not read-locked"};
    give(l, &one);
}

void twill_rwlock_write_unlock(twill_rwlock *l)
{
    static const struct permit_release all = {
        ALL, ALL, 0, 0, "twill_rwlock_write_unlock: the lock is not write-locked"};
    give(l, &all);
}
