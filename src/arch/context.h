/*
 * Switching stacks. A suspended context is one stack pointer, with the callee-saved registers just
 * above it. What else follows a fiber is carried by core/sched/switch.h.
 *
 * A context's pointer is stored, with release, only once its thread has left that stack for good.
 * So whoever reads it as non-NULL, with acquire, may resume it.
 */
#ifndef TWILL_ARCH_CONTEXT_H
#define TWILL_ARCH_CONTEXT_H

#include "base/atomic.h"

struct context {
    ATOMIC(void *) sp;
};

/* Where to go when an entry function returns, and what that context's switch is to return. */
struct resumption {
    void *sp;
    void *value;
};

typedef struct resumption (*context_entry)(void *value, void *arg);

/* Suspends into `from` and resumes `sp`, whose own switch returns `value`. */
void *context_switch(struct context *from, void *sp, void *value);

/*
 * Suspends into `from` and calls entry(value, arg) on the stack below `top`. Calls and returns stay
 * paired when the entry resumes its starter, which keeps the return predictor right.
 */
void *context_start(void *value, void *arg, struct context *from, void *top, context_entry entry);

/* Takes a suspended context for resuming; NULL if it is running, or has not begun. */
static inline void *context_take(struct context *context)
{
    void *const sp = load_acquire(&context->sp);
    if (likely(sp))
        store_relaxed(&context->sp, NULL);
    return sp;
}

#endif
