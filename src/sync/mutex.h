#ifndef TWILL_SYNC_MUTEX_H
#define TWILL_SYNC_MUTEX_H

#include <twill/locks.h>

/* twill_mutex_unlock, but it does not switch even in a simulation. */
void mutex_release(twill_mutex *mutex);

#endif
