/* A fiber with no stack has its continuation in the descriptor, and one with a stack there. */
#ifndef TWILL_FIBER_CONTINUATION_H
#define TWILL_FIBER_CONTINUATION_H

#include "fiber/fiber.h"
#include "fiber/stack.h"

static inline void fiber_store_continuation(struct twill_fiber *fiber, struct continuation next)
{
    fiber->ready_fn = next.fn;
    fiber->arg = next.arg;
    store_relaxed(&fiber->wait_object, next.io);
}

static inline twill_io *fiber_continuation_handle(const struct twill_fiber *fiber)
{
    return (twill_io *)(uintptr_t)load_relaxed(&fiber->wait_object);
}

static inline void fiber_recall_continuation(struct twill_fiber *fiber, void *arg)
{
    fiber->stack->continuation =
        (struct continuation){fiber_continuation_handle(fiber), fiber->ready_fn, arg};
}

#endif
