/*
 * Cleaning up after fibers that will never run again. No other thread may be using what these
 * touch, and every waiter on an object must be such a fiber.
 */
#ifndef TWILL_SYNC_ABANDON_H
#define TWILL_SYNC_ABANDON_H

#include "fiber/fiber.h"

/*
 * Drops all the waiters of a wait's object, and unlocks it if it is a lock. Channels keep their
 * items and semaphores their permits. It ignores other layers' kinds, joins and scopes.
 */
void sync_abandon_object(void *object, enum wait_kind kind);

/* Frees the scopes that the fiber has open. */
void sync_abandon_scopes(struct twill_fiber *fiber);

#endif
