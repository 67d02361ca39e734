#ifndef TWILL_SYNC_MUTEX_H
#define TWILL_SYNC_MUTEX_H

#include <twill/locks.h>

#include "lockfree/mutex_word.h"

static inline struct mutex_word *mutex_word_of(twill_mutex *mutex)
{
    return (struct mutex_word *)(void *)mutex;
}

/* twill_mutex_lock, but it switches only if it has to wait. */
void mutex_acquire(twill_mutex *mutex);

/* twill_mutex_unlock, but it does not switch even in a simulation. */
void mutex_release(twill_mutex *mutex);

#endif
