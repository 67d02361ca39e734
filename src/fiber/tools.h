/*
 * What the sanitizers and Valgrind must be told about stacks and switches. They are found at run
 * time, so that one build of the library serves every program.
 *
 * While a sanitizer is present, fibers switch only to and from their worker's own stack, its home.
 * A fiber's `tool_context` is ThreadSanitizer's state for it, or AddressSanitizer's fake stack.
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
bool tools_include_valgrind(void);

/* For what the kernel has written through a ring, where Valgrind does not see it. */
void tools_kernel_wrote(const void *start, size_t size);

/* For mapped memory that holds pointers into the heap, where a leak checker would not look. */
void tools_add_roots(const void *start, size_t size);
void tools_remove_roots(const void *start, size_t size);

void tools_stack_created(struct stack *stack);
void tools_stack_destroyed(struct stack *stack);

/* On a worker's thread, before its first fiber and after its last. */
void tools_open_home(struct tools_home *home);
void tools_close_home(struct tools_home *home);

/* At home, around a fiber's turn. `ended` is the context of a fiber that has ended, or NULL. */
void tools_leave_home(struct tools_home *home, struct twill_fiber *fiber, bool is_first_turn);
void tools_reach_home(struct tools_home *home, void *ended);

/* On the fiber, around its time away. */
void tools_leave_fiber(struct tools_home *home, struct twill_fiber *self);
void tools_reach_fiber(const struct twill_fiber *self);
/* Instead of tools_leave_fiber, once the descriptor may be gone. */
void tools_leave_for_good(struct tools_home *home, const struct stack *stack, void *context);

/* Off any fiber's stack: for a fiber that has begun, and will never be resumed. */
void tools_abandon(struct twill_fiber *fiber);

#endif
