/*
 * A fiber's stack. From low addresses to high: a guard, the usable part, and this header. Sizes
 * are powers of two, named by their log2, the order.
 */
#ifndef TWILL_FIBER_STACK_H
#define TWILL_FIBER_STACK_H

#include <twill/stackless.h>

#include "base/tuning.h"
#include "fiber/stretch.h"
#include "fiber/timer_node.h"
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

/* The timer of the stack's fiber: see core/wait/timeout.h. */
struct timeout {
    ATOMIC(twill_time) due;  /* the last deadline, which the timer is no later than */
    ATOMIC(uint32_t) serial; /* of the wait that had it */
    ATOMIC(bool) is_live;
    struct timer timer;
    twill_time armed_for; /* the wheel's; a simulation changes the timer's own */
    struct twill_fiber *waiter;
};

struct stack {
    OWN_LINE struct timeout timeout;
    struct stack_arena *arena;
    char *limit; /* the lowest usable address */
    unsigned valgrind_id;
    struct tools_stack tools;
    struct continuation continuation;
    struct stretch stretch; /* only while its fiber has IN_STRETCH */
};

static inline size_t stack_usable_size(const struct stack *stack)
{
    return (size_t)((const char *)stack - stack->limit);
}

static inline bool stack_contains(const struct stack *stack, const void *address)
{
    return (uintptr_t)address - (uintptr_t)stack->limit < stack_usable_size(stack);
}

/* Where a new fiber's first frames go. */
static ALWAYS_INLINE void stack_prefetch_top(const struct stack *stack)
{
    for (size_t line = 1; line <= PREFETCHED_TOP_LINES; line++)
        __builtin_prefetch((const char *)stack - line * CACHE_LINE, 1);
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
