/*
 * Wraps, through the linker, what the checker cannot see into. The real context switch runs, but
 * its store of the stack pointer is assembly, so it goes to a spare context and is repeated here.
 */
#include "../checker/checker.h"
#include "fiber/fiber.h"
#include "fiber/stack.h"

void *__real_context_switch(struct context *from, void *sp, void *value);
void *__real_context_start(void *value, void *arg, struct context *from, void *top,
                           context_entry entry);

/* No other thread runs between a switch and its arrival. */
static struct {
    struct context spare;
    struct context *from; /* NULL if the last context has ended */
    context_entry entry;
    const struct stack *new_stack;
} under_way;

static struct twill_fiber descriptors[ENGINE_THREADS];

static void arrive_on(struct model_stack *stack, uintptr_t caller)
{
    struct context *const from = under_way.from;
    under_way.from = NULL;
    checked_thread->stack = stack;
    if (from)
        atomics_store(
            (struct atomic_access){(void *)from, sizeof(void *), __ATOMIC_RELEASE, caller},
            (uintptr_t)load_relaxed(&under_way.spare.sp));
}

void *__wrap_context_switch(struct context *from, void *sp, void *value)
{
    struct model_stack *const stack = checked_thread->stack;
    EXPECT(sp != NULL);
    under_way.from = from;
    value = __real_context_switch(&under_way.spare, sp, value);
    arrive_on(stack, CALLER);
    return value;
}

static struct resumption enter(void *value, void *arg)
{
    const context_entry entry = under_way.entry;
    const struct stack *const stack = under_way.new_stack;
    arrive_on(regions_new_stack((uintptr_t)stack->limit, (uintptr_t)stack), (uintptr_t)entry + 1);
    return entry(value, arg);
}

void *__wrap_context_start(void *value, void *arg, struct context *from, void *top,
                           context_entry entry)
{
    struct model_stack *const stack = checked_thread->stack;
    under_way.from = from;
    under_way.entry = entry;
    under_way.new_stack = top;
    value = __real_context_start(value, arg, &under_way.spare, top, enter);
    arrive_on(stack, CALLER);
    return value;
}

/* The real one is a thread-local, and those have the same address on all of a model's threads. */
struct twill_fiber *__wrap_wait_thread_self(void)
{
    return &descriptors[checked_thread ? checked_thread->index : 0];
}

struct twill_fiber *model_descriptor(unsigned nth)
{
    return &descriptors[nth + 1];
}

void descriptors_begin_execution(void)
{
    static const struct twill_fiber zeroed;
    for (unsigned i = 0; i < ENGINE_THREADS; i++)
        descriptors[i] = zeroed;
}
