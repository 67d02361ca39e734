/*
 * A fiber's stack. From low addresses to high: a guard, the usable part, and this header. Sizes
 * are powers of two, named by their log2, the order.
 */
#ifndef TWILL_FIBER_STACK_H
#define TWILL_FIBER_STACK_H

#include <twill/stackless.h>

#include "fiber/tools.h"

enum { STACK_MIN_ORDER = 14, STACK_MAX_ORDER = 30, STACK_DEFAULT_ORDER = 18 };
enum { STACK_ORDERS = STACK_MAX_ORDER - STACK_MIN_ORDER + 1 };

/* Wide, since a large frame can jump one page; and whole pages of any size up to 64 KiB. */
#define STACK_GUARD_SIZE ((size_t)64 * 1024)

/* What the stack's fiber goes on with: see io/stackless.c. */
struct continuation {
    twill_io *io;
    twill_ready_fn fn;
    void *arg;
};

struct stack {
    OWN_LINE struct stack *next; /* while it is spare */
    struct stack_arena *arena;
    char *limit; /* the lowest usable address */
    unsigned order;
    unsigned valgrind_id;
    struct tools_stack tools;
    struct continuation continuation;
};

static inline size_t stack_usable_size(const struct stack *stack)
{
    return (size_t)((const char *)stack - stack->limit);
}

static inline bool stack_guard_contains(const struct stack *stack, const void *address)
{
    return (uintptr_t)stack->limit - 1 - (uintptr_t)address < STACK_GUARD_SIZE;
}

/* A size of 0 leaves *order as it is. False if the size is out of range. */
static inline bool stack_order_for_size(size_t size, uint8_t *order)
{
    if (size == 0)
        return true;
    if (size < (size_t)1 << STACK_MIN_ORDER || size > (size_t)1 << STACK_MAX_ORDER)
        return false;
    *order = (uint8_t)log2_ceiling(size);
    return true;
}

#endif
