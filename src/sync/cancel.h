/*
 * Cancellation spreads from a fiber to its agent and the scopes that it has open, and from a scope
 * to its children. It goes by a work list, which a scope enters once, so it needs no recursion.
 */
#ifndef TWILL_SYNC_CANCEL_H
#define TWILL_SYNC_CANCEL_H

#include "fiber/agent.h"

struct scheduler;

void cancel_fiber(struct twill_fiber *fiber);

/* Between these two, the calling thread gets the fiber's signals, and those already pending. */
void cancel_attach_agent(struct twill_fiber *fiber, struct agent *agent);
void cancel_detach_agent(struct twill_fiber *fiber, const struct agent *agent);

/* Only the first cause counts. */
void cancel_scope(struct twill_scope *scope, int cause);

/* Cancels every fiber of a scheduler, and every one that it starts from now on. */
void cancel_everything(struct scheduler *scheduler);

/* Cancels those of a scheduler's fibers that `matches` picks. */
void cancel_matching(struct scheduler *scheduler, bool (*matches)(const struct twill_fiber *));

/* For a new fiber that no worker is going to start, and that cancel_everything may have missed. */
void cancel_if_ending(struct twill_fiber *fiber);

#endif
