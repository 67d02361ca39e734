/*
 * What the sanitizers and Valgrind must be told about stacks and switches. They are found at run
 * time, so that one build of the library serves every program.
 *
 * A twill that is itself built with a sanitizer tells it of every switch, and so runs the same fast
 * paths as a release. A release has no such calls in its fast paths, and leaves those paths while
 * the program has a sanitizer.
 */
#ifndef TWILL_FIBER_TOOLS_H
#define TWILL_FIBER_TOOLS_H

#include "base/race.h"

#define TOOLS_BUILT_IN (ADDRESS_INSTRUMENTED || RACE_INSTRUMENTED)

struct stack;

/* What the sanitizers know of one stack, a fiber's or a scheduler's, while it is in use. */
struct tools_stack {
    const void *bottom;
    size_t size;
    void *fake_stack;   /* AddressSanitizer's */
    void *race_context; /* ThreadSanitizer's */
};

/* Whether the program has a sanitizer that this twill was not built with. */
bool tools_need_slow_paths(void);
bool tools_include_valgrind(void);

/* For what the kernel has written asynchronously, where Valgrind does not see it. */
void tools_kernel_wrote(const void *start, size_t size);

/* For mapped memory that holds pointers into the heap, where a leak checker would not look. */
void tools_add_roots(const void *start, size_t size);
void tools_remove_roots(const void *start, size_t size);

void tools_stack_created(struct stack *stack);
void tools_stack_destroyed(struct stack *stack);

/* For a worker's own stack, before its first fiber and after its last. */
void tools_open_thread(struct tools_stack *own);
void tools_close_thread(struct tools_stack *own);

/* Before the first switch to a stack that has come from a cache. */
void tools_prepare(struct stack *stack);

/* These bracket a switch. The last is for a stack whose fibers have ended. */
void tools_leave(struct tools_stack *own, const struct tools_stack *to);
void tools_arrive(const struct tools_stack *own);
void tools_leave_for_good(const struct tools_stack *own, const struct tools_stack *to);

/* On another stack: for one whose fiber has begun, and will never be resumed. */
void tools_abandon(struct stack *stack);

#endif
