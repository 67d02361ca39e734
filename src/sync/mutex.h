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
 * Locking in steps, for a caller that waits for something else too. The first returns true with the
 * mutex, or false with the caller queued and its wait prepared. After that wait, call the second
 * with an error, or with 0 if an unlock ended it; after 0, the first must be called again.
 */
bool mutex_lock_or_prepare(struct mutex_attempt *attempt, enum wait_mode mode);
void mutex_end_wait(struct mutex_attempt *attempt, int error);

/* twill_mutex_unlock without its scheduling point, so it never switches. */
void mutex_release(twill_mutex *mutex);

/* See sync_unlock_abandoned. */
void mutex_unlock_abandoned(twill_mutex *mutex);

#endif
