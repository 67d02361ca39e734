/* A thread that acts for a fiber: a helper in one of its jobs, or the fiber's own thread. */
#ifndef TWILL_FIBER_AGENT_H
#define TWILL_FIBER_AGENT_H

#include "fiber/fiber.h"
#include "os/thread_state.h"

/* Lives in the thread's frame. */
struct agent {
    struct twill_fiber *thread; /* its descriptor, which gets the fiber's signals */
    struct agent *next;         /* a job's hook may start a second one */
    bool is_own_thread;

    /* For the backtraces of an own thread. */
    struct thread_handle handle;
    uintptr_t stack_top;
    size_t stack_size;
    uintptr_t entry_pc; /* a return address beneath the fiber's function */
};

/* A job does not take interrupts: they stay pending for its fiber. */
static inline uint32_t agent_signals(const struct agent *agent)
{
    return agent->is_own_thread ? SIGNAL_CANCEL | SIGNAL_INTERRUPT : SIGNAL_CANCEL;
}

#endif
