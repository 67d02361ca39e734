/* glibc builds <threads.h> on its pthreads by inner names, which nothing can interpose. */
#include <errno.h>
#include <pthread.h>
#include <threads.h>

#include "real.h"

static int status_of(int error)
{
    if (error == 0)
        return thrd_success;
    return error == EBUSY ? thrd_busy : error == ETIMEDOUT ? thrd_timedout : thrd_error;
}

INTERPOSED int mtx_lock(mtx_t *mutex)
{
    return status_of(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

INTERPOSED int mtx_trylock(mtx_t *mutex)
{
    return status_of(pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

INTERPOSED int mtx_timedlock(mtx_t *mutex, const struct timespec *when)
{
    return status_of(pthread_mutex_timedlock((pthread_mutex_t *)mutex, when));
}

INTERPOSED int mtx_unlock(mtx_t *mutex)
{
    return status_of(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

INTERPOSED int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return status_of(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

INTERPOSED int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *when)
{
    return status_of(
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, when));
}

INTERPOSED int cnd_signal(cnd_t *condition)
{
    return status_of(pthread_cond_signal((pthread_cond_t *)condition));
}

INTERPOSED int cnd_broadcast(cnd_t *condition)
{
    return status_of(pthread_cond_broadcast((pthread_cond_t *)condition));
}

INTERPOSED void call_once(once_flag *flag, void (*initialize)(void))
{
    (void)pthread_once((pthread_once_t *)flag, initialize);
}
