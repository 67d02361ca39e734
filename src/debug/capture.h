/* The backtrace of a fiber that is running on another thread. */
#ifndef TWILL_DEBUG_CAPTURE_H
#define TWILL_DEBUG_CAPTURE_H

#include "debug/unwind.h"
#include "sched/worker.h"

/* NULL if the worker does not answer, or has left the stack that lies below `top`. */
const struct backtrace *capture_backtrace(struct unwinder *unwinder, struct worker *worker,
                                          uintptr_t top, size_t size);

#endif
