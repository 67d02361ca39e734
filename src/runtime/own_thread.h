/*
 * Fibers that run on a thread of their own. Such a fiber has an ordinary descriptor, for its handle
 * and its scope, which is not launched while the thread acts for it. When its function has
 * returned, the descriptor runs on a worker, awaits the thread's end, and ends as any fiber does.
 */
#ifndef TWILL_RUNTIME_OWN_THREAD_H
#define TWILL_RUNTIME_OWN_THREAD_H

#include "fiber/fiber.h"

struct own_thread;

/* Starts a thread that waits for one of the next two calls. A size of 0 is the system's default. */
int own_thread_new(struct own_thread **out, size_t stack_size);

/* In place of fiber_launch. */
void own_thread_launch(struct own_thread *own, struct twill_fiber *fiber);
void own_thread_discard(struct own_thread *own);

/*
 * For a fiber that is dropped for want of a stack. If it had its own thread, its function has run
 * all the same: this blocks until that thread has ended, sets the result, and returns true.
 */
bool own_thread_end_without_stack(struct twill_fiber *fiber);

#endif
