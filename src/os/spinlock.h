/* A lock for short sections that never switch fibers. Zero is unlocked. */
#ifndef TWILL_OS_SPINLOCK_H
#define TWILL_OS_SPINLOCK_H

#include "base/atomic.h"

struct spinlock {
    ATOMIC(uint32_t) held;
};

#define ASSERT_LOCKED(lock) DEBUG_ASSERT(load_relaxed(&(lock)->held))

/* The acquires here pair with the release in spin_unlock. */
static inline bool spin_try_lock(struct spinlock *lock)
{
    if (exchange(&lock->held, 1, ACQUIRE))
        return false;
    no_switch_begin();
    return true;
}

static inline bool spin_is_locked(const struct spinlock *lock)
{
    return load_acquire(&lock->held);
}

void spin_await_unlocked(const struct spinlock *lock);

static inline void spin_lock(struct spinlock *lock)
{
    while (unlikely(!spin_try_lock(lock)))
        spin_await_unlocked(lock);
}

static inline void spin_unlock(struct spinlock *lock)
{
    ASSERT_LOCKED(lock);
    no_switch_end();
    store_release(&lock->held, 0);
}

#endif
