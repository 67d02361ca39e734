/*
 * What AddressSanitizer, ThreadSanitizer and Valgrind must be told about stacks and switches. They
 * are found at run time, so that one build of the library serves every program.
 *
 * While a sanitizer is present, fibers switch only to and from their worker's own stack, its home.
 */
#ifndef TWILL_FIBER_TOOLS_H
#define TWILL_FIBER_TOOLS_H

#include "fiber/fiber.h"
#include "fiber/stack.h"

/* What the tools know about a worker's own stack. */
struct tools_home {
    const void *stack_bottom;
    size_t stack_size;
    void *fake_stack;
    void *race_context;
};

bool tools_watch_switches(void);

void tools_stack_created(struct stack *stack);
void tools_stack_destroyed(struct stack *stack);

/* At home, around a fiber's turn. `ended` is the context of a fiber that has ended, or NULL. */
void tools_leave_home(struct tools_home *home, struct twill_fiber *fiber, bool is_first_turn);
void tools_reach_home(struct tools_home *home, void *ended);

/* On the fiber, around its time away. `note` is NULL for its first turn and its last. */
void tools_leave_fiber(struct tools_home *home, void **note);
void tools_reach_fiber(struct tools_home *home, void *const *note);

#endif
