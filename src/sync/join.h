#ifndef TWILL_SYNC_JOIN_H
#define TWILL_SYNC_JOIN_H

#include "fiber/fiber.h"

/* Waits as twill_join does, and keeps the handle. */
int join_await(struct twill_fiber *fiber, twill_time deadline);

/* For a fiber that is inside join_end, a few instructions from storing JOIN_ENDED, or past it. */
void join_await_last_store(const struct twill_fiber *fiber);

#endif
