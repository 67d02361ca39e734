/*
 * Condition variables and semaphores. A fiber that blocked its thread on one could hold up the very
 * fiber that it waits for, which may be in a call that has to return on that thread.
 *
 * Fibers wait for a condition in a queue of twill's, and threads in the C library's. A signal wakes
 * one of each, which POSIX allows. Neither wait heeds cancellation, since callers expect no error.
 */
#include <pthread.h>
#include <semaphore.h>

#include "caller.h"

/* glibc has kept a condition's attributes in these bits since version 2.25. */
enum { IS_PROCESS_SHARED = 1, USES_MONOTONIC_CLOCK = 2 };

static unsigned attributes_of(const pthread_cond_t *condition)
{
    return __atomic_load_n(&condition->__data.__wrefs, __ATOMIC_RELAXED);
}

struct unlocking {
    pthread_mutex_t *mutex;
    int error;
};

static bool unlock(void *arg)
{
    struct unlocking *const unlocking = arg;
    return (unlocking->error = pthread_mutex_unlock(unlocking->mutex)) == 0;
}

static int wait_as_thread(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                          const struct timespec *when)
{
    return when ? REAL(pthread_cond_clockwait)(condition, mutex, clock, when)
                : REAL(pthread_cond_wait)(condition, mutex);
}

/* Another process's signal would not reach twill's queue, so this blocks the worker. */
static int wait_for_any_process(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                const struct timespec *when)
{
    BRIDGE.untie(mutex);
    const int error = wait_as_thread(condition, mutex, clock, when);
    if (error != EPERM && error != ENOTRECOVERABLE)
        (void)BRIDGE.tie(mutex, ACCESS_MUTEX);
    return error;
}

static int wait_as_fiber(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                         const struct timespec *when)
{
    struct unlocking unlocking = {mutex, 0};
    const int error = -BRIDGE.await_wake(QUEUE_OF_CONDITION, condition, unlock, &unlocking,
                                         when ? deadline_on_clock(clock, when) : TWILL_FOREVER);
    const int lock_error = unlocking.error ? unlocking.error : pthread_mutex_lock(mutex);
    return lock_error ? lock_error : error;
}

static int wait_for(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                    const struct timespec *when)
{
    if (BRIDGE.caller() != CALLER_ON_WORKER ||
        (when &&
         (!timespec_is_valid(when) || (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME))))
        return wait_as_thread(condition, mutex, clock, when);
    void *const outer = BRIDGE.sight_begin();
    const int error = attributes_of(condition) & IS_PROCESS_SHARED
                          ? wait_for_any_process(condition, mutex, clock, when)
                          : wait_as_fiber(condition, mutex, clock, when);
    BRIDGE.sight_end(outer);
    return error;
}

INTERPOSED int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return wait_for(condition, mutex, CLOCK_REALTIME, NULL);
}

INTERPOSED int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                      clockid_t clock, const struct timespec *when)
{
    return wait_for(condition, mutex, clock, when);
}

INTERPOSED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                      const struct timespec *when)
{
    const bool is_monotonic = attributes_of(condition) & USES_MONOTONIC_CLOCK;
    return wait_for(condition, mutex, is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, when);
}

/* The fibers go last: one that is woken may destroy the condition. */
INTERPOSED int pthread_cond_signal(pthread_cond_t *condition)
{
    const int error = REAL(pthread_cond_signal)(condition);
    BRIDGE.wake(condition, false);
    return error;
}

INTERPOSED int pthread_cond_broadcast(pthread_cond_t *condition)
{
    const int error = REAL(pthread_cond_broadcast)(condition);
    BRIDGE.wake(condition, true);
    return error;
}

struct acquiring {
    sem_t *semaphore;
    clockid_t clock;
    const struct timespec *when;
};

static ssize_t acquire_as_thread(void *arg, int stop_signal)
{
    (void)stop_signal;
    const struct acquiring *const call = arg;
    const int result = call->when ? REAL(sem_clockwait)(call->semaphore, call->clock, call->when)
                                  : REAL(sem_wait)(call->semaphore);
    return result == 0 ? 0 : -errno;
}

/* On a helper, since sem_post may come from a signal handler or another process. */
static int acquire(struct acquiring call)
{
    if (BRIDGE.caller() != CALLER_ON_WORKER || (call.when && !timespec_is_valid(call.when)))
        return (int)with_errno(acquire_as_thread(&call, 0));
    const int saved = errno;
    if (sem_trywait(call.semaphore) == 0)
        return 0;
    errno = saved;
    return (int)with_errno(offload(JOB_THAT_WAITS, acquire_as_thread, &call));
}

INTERPOSED int sem_wait(sem_t *semaphore)
{
    return acquire((struct acquiring){semaphore, CLOCK_REALTIME, NULL});
}

INTERPOSED int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *when)
{
    return acquire((struct acquiring){semaphore, clock, when});
}

INTERPOSED int sem_timedwait(sem_t *semaphore, const struct timespec *when)
{
    return acquire((struct acquiring){semaphore, CLOCK_REALTIME, when});
}
