/* Mutexes and read-write locks. bridge/ties.h says what it means for a fiber to hold one. */
#include <pthread.h>

#include "allocator.h"
#include "caller.h"
#include "held.h"

/*
 * A fiber blocks its thread on a lock whose holder is running, as a thread would. If that holder
 * then switches, no event says so, so the fiber looks again after each of these times. The first is
 * long enough that few waits reach it, and that the kernel seldom has to set a timer early.
 */
#define FIRST_BLOCK (2 * TWILL_MS)
#define LONGEST_BLOCK (16 * TWILL_MS)

/* A `when` of NULL is no timeout. */
struct timeout {
    clockid_t clock;
    const struct timespec *when;
};

static const struct timeout no_timeout = {CLOCK_MONOTONIC, NULL};

struct request {
    enum bridge_access access;
    void *lock;
    struct timeout timeout;
};

/* glibc's static initializers fix where these two find an object's kind, and what it means. */
static enum bridge_access reading(const pthread_rwlock_t *lock)
{
    return lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP
               ? ACCESS_READ_AFTER_WRITERS
               : ACCESS_READ;
}

/* By an unlock, ThreadSanitizer already takes the mutex to be free for others to destroy. */
__attribute__((no_sanitize("thread"))) static bool checks_its_owner(const pthread_mutex_t *mutex)
{
    enum { TYPE_BITS = 3, IS_ROBUST = 16, INHERITS_PRIORITY = 32 };
    const int kind = mutex->__data.__kind;
    return (kind & TYPE_BITS) == PTHREAD_MUTEX_RECURSIVE ||
           (kind & TYPE_BITS) == PTHREAD_MUTEX_ERRORCHECK || kind & (IS_ROBUST | INHERITS_PRIORITY);
}

static inline int try_real(enum bridge_access access, void *lock)
{
    if (access == ACCESS_MUTEX)
        return REAL(pthread_mutex_trylock)(lock);
    return access == ACCESS_WRITE ? REAL(pthread_rwlock_trywrlock)(lock)
                                  : REAL(pthread_rwlock_tryrdlock)(lock);
}

static inline int take_real(enum bridge_access access, void *lock, struct timeout timeout)
{
    if (access == ACCESS_MUTEX)
        return timeout.when ? REAL(pthread_mutex_clocklock)(lock, timeout.clock, timeout.when)
                            : REAL(pthread_mutex_lock)(lock);
    if (access == ACCESS_WRITE)
        return timeout.when ? REAL(pthread_rwlock_clockwrlock)(lock, timeout.clock, timeout.when)
                            : REAL(pthread_rwlock_wrlock)(lock);
    return timeout.when ? REAL(pthread_rwlock_clockrdlock)(lock, timeout.clock, timeout.when)
                        : REAL(pthread_rwlock_rdlock)(lock);
}

static int take_as_asked(void *arg)
{
    const struct request *const request = arg;
    return take_real(request->access, request->lock, request->timeout);
}

static bool timeout_is_valid(struct timeout timeout)
{
    return !timeout.when || (timespec_is_valid(timeout.when) &&
                             (timeout.clock == CLOCK_MONOTONIC || timeout.clock == CLOCK_REALTIME));
}

static int64_t next_span(int64_t span)
{
    return span < LONGEST_BLOCK ? 2 * span : span;
}

static bool always(void *unused)
{
    (void)unused;
    return true;
}

/* Gives ETIMEDOUT at `until`. */
static int take_until(const struct request *request, twill_time until, bool gives_way)
{
    const struct timespec when = timespec_of_ns(until);
    /* The writer that keeps us out may be a thread, waiting for readers that need this worker. */
    gives_way |=
        request->access == ACCESS_READ_AFTER_WRITERS && BRIDGE.is_tied_by_another(request->lock);
    if (!gives_way)
        return take_real(request->access, request->lock, (struct timeout){CLOCK_MONOTONIC, &when});
    const int error = try_real(request->access, request->lock);
    if (error != EBUSY)
        return error;
    (void)BRIDGE.await_wake(QUEUE_OF_CONDITION, request->lock, always, NULL, until);
    return ETIMEDOUT;
}

/*
 * A thread that has the lock may be waiting for a fiber that needs this worker. So after `patience`
 * the caller sleeps between tries. That publishes its tie, and later fibers line up behind it.
 */
static int contend_as_fiber(struct request request, int64_t patience)
{
    const struct timeout timeout = request.timeout;
    if (!timeout_is_valid(timeout))
        return EINVAL;
    const twill_time deadline =
        timeout.when ? deadline_on_clock(timeout.clock, timeout.when) : TWILL_FOREVER;
    for (int64_t span = FIRST_BLOCK;; patience -= span, span = next_span(span)) {
        if (BRIDGE.await_lock(deadline) != 0)
            return ETIMEDOUT;
        const twill_time next_look = twill_after(span);
        const int error = take_until(&request, next_look < deadline ? next_look : deadline,
                                     patience <= 0 && !must_not_switch());
        /* Before Linux 5.14, a mutex with priority inheritance does not take that clock. */
        if (error == EINVAL)
            return take_as_asked(&request);
        if (error != ETIMEDOUT || twill_now() >= deadline)
            return error;
    }
}

/* For a thread that holds other locks, and has to publish them if it waits for a fiber. */
static int contend_as_thread(struct request request)
{
    const struct timeout timeout = request.timeout;
    for (int64_t span = FIRST_BLOCK; timeout_is_valid(timeout); span = next_span(span)) {
        if (BRIDGE.is_tied_by_another(request.lock))
            return held_wait(take_as_asked, &request);
        struct timespec when = {0};
        (void)clock_gettime(timeout.clock, &when);
        when = timespec_of_ns(timespec_to_ns(&when) + span);
        if (timeout.when && timespec_to_ns(timeout.when) <= timespec_to_ns(&when))
            break;
        const int error =
            take_real(request.access, request.lock, (struct timeout){timeout.clock, &when});
        if (error == EINVAL)
            break;
        if (error != ETIMEDOUT)
            return error;
    }
    return take_as_asked(&request);
}

static inline bool is_taken(int error)
{
    return !error || error == EOWNERDEAD;
}

__attribute__((always_inline)) static inline int
acquire_as_thread(enum bridge_access access, void *lock, const struct timeout *timeout)
{
    int error;
    if (timeout && !held_any())
        error = take_real(access, lock, *timeout);
    else if ((error = try_real(access, lock)) == EBUSY && timeout)
        error = contend_as_thread((struct request){access, lock, *timeout});
    if (is_taken(error))
        held_add(lock, access);
    return error;
}

/* With `timeout` NULL, it only tries. */
__attribute__((always_inline)) static inline int acquire(enum bridge_access access, void *lock,
                                                         const struct timeout *timeout)
{
    const enum bridge_tie tie = BRIDGE.tie(lock, access);
    if (tie == TIE_NONE)
        return acquire_as_thread(access, lock, timeout);
    int error = tie == TIE_CONTESTED ? EBUSY : try_real(access, lock);
    if (error == EBUSY && timeout) {
        const int64_t patience = IS_CALLED_BY_ALLOCATOR() ? INT64_MAX
                                 : tie == TIE_CONTESTED   ? FIRST_BLOCK
                                                          : PATIENCE;
        error = contend_as_fiber((struct request){access, lock, *timeout}, patience);
    }
    if (is_taken(error))
        return error;
    BRIDGE.untie(lock);
    /* The caller may be trying in a loop, on the thread that the holder needs. */
    if (tie == TIE_CONTESTED)
        give_way_if_due();
    return error;
}

static inline int after_unlock(const void *lock, int error)
{
    if (error)
        return error;
    if (!BRIDGE.untie(lock))
        held_remove(lock);
    return 0;
}

INTERPOSED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return acquire(ACCESS_MUTEX, mutex, &no_timeout);
}

INTERPOSED int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return acquire(ACCESS_MUTEX, mutex, NULL);
}

INTERPOSED int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                       const struct timespec *when)
{
    return acquire(ACCESS_MUTEX, mutex, &(struct timeout){clock, when});
}

INTERPOSED int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *when)
{
    return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, when);
}

INTERPOSED int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    /* The C library would take any fiber on the holder's thread for the owner. */
    if (checks_its_owner(mutex) && BRIDGE.is_intruder(mutex))
        return EPERM;
    return after_unlock(mutex, REAL(pthread_mutex_unlock)(mutex));
}

INTERPOSED int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    return acquire(reading(lock), lock, &no_timeout);
}

INTERPOSED int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock)
{
    return acquire(reading(lock), lock, NULL);
}

INTERPOSED int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock,
                                          const struct timespec *when)
{
    return acquire(reading(lock), lock, &(struct timeout){clock, when});
}

INTERPOSED int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *when)
{
    return pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, when);
}

INTERPOSED int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
    return acquire(ACCESS_WRITE, lock, &no_timeout);
}

INTERPOSED int pthread_rwlock_trywrlock(pthread_rwlock_t *lock)
{
    return acquire(ACCESS_WRITE, lock, NULL);
}

INTERPOSED int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock,
                                          const struct timespec *when)
{
    return acquire(ACCESS_WRITE, lock, &(struct timeout){clock, when});
}

INTERPOSED int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *when)
{
    return pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, when);
}

INTERPOSED int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    return after_unlock(lock, REAL(pthread_rwlock_unlock)(lock));
}
