#ifndef TWILL_SYNC_MUTEX_H
#define TWILL_SYNC_MUTEX_H

#include <twill/locks.h>

#include "core/wait/pause_hook.h"
#include "lockfree/mutex_word.h"

/* One call's tries for a mutex. It starts zeroed, but for `word`. */
struct mutex_attempt {
    struct mutex_word *word;
    struct mutex_waiter waiter;
    struct pause_hook hook;
    twill_time since;
};

static inline struct mutex_word *mutex_word_of(twill_mutex *mutex)
{
    return (struct mutex_word *)(void *)mutex;
}

/* Ignores cancellation, and switches only if it has to wait. Returns 0 or -ETIMEDOUT. */
int mutex_acquire(twill_mutex *mutex, twill_time deadline);

/*
 * The steps of a lock, for a caller that waits for something else too. Unless the first returns
 * true, the caller is queued, with its wait prepared. It ends that wait and calls the second, with
 * an error unless an unlock ended it. With no error, it must go on to the first again.
 */
bool mutex_lock_or_prepare(struct mutex_attempt *attempt, enum wait_mode mode);
void mutex_end_wait(struct mutex_attempt *attempt, int error);

/* twill_mutex_unlock, but it does not switch even in a simulation. */
void mutex_release(twill_mutex *mutex);

#endif
