/* What the runtime needs of waits with no stack. */
#ifndef TWILL_IO_STACKLESS_H
#define TWILL_IO_STACKLESS_H

#include "fiber/fiber.h"

/* The scheduler's `fiber_continue` hook. */
bool stackless_continue(struct twill_fiber *self);

/* For a fiber that ends with its continuation unrun, for want of a stack. */
void stackless_drop(struct twill_fiber *fiber);

#endif
