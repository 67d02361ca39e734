/* Cleaning up after fibers that will never run again. No other thread may use what these touch. */
#ifndef TWILL_SYNC_ABANDON_H
#define TWILL_SYNC_ABANDON_H

#include <twill/locks.h>

#include "fiber/fiber.h"

/*
 * Drops the waiters of a wait's object, which must all be such fibers, and unlocks it if it is a
 * lock. Channels keep their items and semaphores their permits. It ignores other layers' kinds,
 * joins and scopes.
 */
void sync_abandon_object(void *object, enum wait_kind kind);

/* Lets go of a lock, a once or one permit that such a fiber holds, and wakes the living. */
void sync_unlock_abandoned(void *lock, enum wait_kind kind);
void rwlock_unlock_abandoned(twill_rwlock *lock, enum wait_kind kind);
void once_abandon_run(twill_once *once);

/* Frees the scopes that the fiber has open. */
void sync_abandon_scopes(struct twill_fiber *fiber);

#endif
