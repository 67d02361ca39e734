/* Mutexes and read-write locks. bridge/ties.h says what it means for a fiber to hold one. */
#include <pthread.h>

#include "caller.h"

/*
 * A fiber blocks its thread on a lock whose holder is running, as a thread would. If that holder
 * then switches, no event says so, so the fiber looks again after each of these times. The first is
 * long enough that few waits reach it, and that the kernel seldom has to set a timer early.
 */
#define FIRST_BLOCK (2 * TWILL_MS)
#define LONGEST_BLOCK (16 * TWILL_MS)

enum access { MUTEX, READING, WRITING };

/* A `when` of NULL is no timeout. */
struct timeout {
    clockid_t clock;
    const struct timespec *when;
};

static const struct timeout no_timeout = {CLOCK_MONOTONIC, NULL};

static inline int try_real(enum access access, void *lock)
{
    if (access == MUTEX)
        return REAL(pthread_mutex_trylock)(lock);
    return access == READING ? REAL(pthread_rwlock_tryrdlock)(lock)
                             : REAL(pthread_rwlock_trywrlock)(lock);
}

static inline int take_real(enum access access, void *lock, struct timeout timeout)
{
    if (access == MUTEX)
        return timeout.when ? REAL(pthread_mutex_clocklock)(lock, timeout.clock, timeout.when)
                            : REAL(pthread_mutex_lock)(lock);
    if (access == READING)
        return timeout.when ? REAL(pthread_rwlock_clockrdlock)(lock, timeout.clock, timeout.when)
                            : REAL(pthread_rwlock_rdlock)(lock);
    return timeout.when ? REAL(pthread_rwlock_clockwrlock)(lock, timeout.clock, timeout.when)
                        : REAL(pthread_rwlock_wrlock)(lock);
}

static int contend(enum access access, void *lock, struct timeout timeout)
{
    if (timeout.when && (!timespec_is_valid(timeout.when) ||
                         (timeout.clock != CLOCK_MONOTONIC && timeout.clock != CLOCK_REALTIME)))
        return EINVAL;
    const twill_time deadline =
        timeout.when ? deadline_on_clock(timeout.clock, timeout.when) : TWILL_FOREVER;
    for (int64_t span = FIRST_BLOCK;; span = span < LONGEST_BLOCK ? 2 * span : span) {
        if (BRIDGE.await_lock(deadline) != 0)
            return ETIMEDOUT;
        const twill_time next_look = twill_after(span);
        const struct timespec until = timespec_of_ns(next_look < deadline ? next_look : deadline);
        const int error = take_real(access, lock, (struct timeout){CLOCK_MONOTONIC, &until});
        /* Before Linux 5.14, a mutex with priority inheritance does not take that clock. */
        if (error == EINVAL)
            return take_real(access, lock, timeout);
        if (error != ETIMEDOUT || deadline <= next_look)
            return error;
    }
}

/* With `timeout` NULL, it only tries. */
static inline int acquire(enum access access, void *lock, const struct timeout *timeout)
{
    const enum bridge_tie tie = BRIDGE.tie(lock, access == READING);
    if (tie == TIE_NONE)
        return timeout ? take_real(access, lock, *timeout) : try_real(access, lock);
    int error = tie == TIE_CONTESTED ? EBUSY : try_real(access, lock);
    if (error == EBUSY && timeout)
        error = contend(access, lock, *timeout);
    if (error && error != EOWNERDEAD)
        BRIDGE.untie(lock);
    return error;
}

static int after_unlock(const void *lock, int error)
{
    if (!error)
        BRIDGE.untie(lock);
    return error;
}

INTERPOSED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return acquire(MUTEX, mutex, &no_timeout);
}

INTERPOSED int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return acquire(MUTEX, mutex, NULL);
}

INTERPOSED int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                       const struct timespec *when)
{
    return acquire(MUTEX, mutex, &(struct timeout){clock, when});
}

INTERPOSED int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *when)
{
    return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, when);
}

INTERPOSED int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    return after_unlock(mutex, REAL(pthread_mutex_unlock)(mutex));
}

INTERPOSED int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    return acquire(READING, lock, &no_timeout);
}

INTERPOSED int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock)
{
    return acquire(READING, lock, NULL);
}

INTERPOSED int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock,
                                          const struct timespec *when)
{
    return acquire(READING, lock, &(struct timeout){clock, when});
}

INTERPOSED int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *when)
{
    return pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, when);
}

INTERPOSED int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
    return acquire(WRITING, lock, &no_timeout);
}

INTERPOSED int pthread_rwlock_trywrlock(pthread_rwlock_t *lock)
{
    return acquire(WRITING, lock, NULL);
}

INTERPOSED int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock,
                                          const struct timespec *when)
{
    return acquire(WRITING, lock, &(struct timeout){clock, when});
}

INTERPOSED int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *when)
{
    return pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, when);
}

INTERPOSED int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    return after_unlock(lock, REAL(pthread_rwlock_unlock)(lock));
}
