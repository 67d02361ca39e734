/* Turns a fault in a fiber's guard into a message. Other faults go to the previous handler. */
#ifndef TWILL_CORE_SCHED_OVERFLOW_H
#define TWILL_CORE_SCHED_OVERFLOW_H

#include <stdbool.h>

/* The handler needs a stack of its own, since the fiber's is used up. NULL without memory. */
void *overflow_new_signal_stack(void);
void overflow_delete_signal_stack(void *signal_stack);

/* A thread that has a signal stack already keeps it. Returns whether ours was installed. */
bool overflow_watch_thread(void *signal_stack);
void overflow_unwatch_thread(void);

#endif
