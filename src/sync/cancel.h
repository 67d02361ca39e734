/*
 * Cancellation spreads from a fiber to the scopes that it has open, and from a scope to its
 * children. It goes by a work list, which a scope enters once, so it needs no recursion.
 */
#ifndef TWILL_SYNC_CANCEL_H
#define TWILL_SYNC_CANCEL_H

#include "fiber/fiber.h"

struct scheduler;

void cancel_fiber(struct twill_fiber *fiber);

/* Only the first cause counts. */
void cancel_scope(struct twill_scope *scope, int cause);

/* Cancels every fiber of a scheduler, and every one that it starts from now on. */
void cancel_everything(struct scheduler *scheduler);

#endif
