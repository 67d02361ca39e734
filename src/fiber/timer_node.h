/* A timer, apart from the wheel that core/sched/timer.h has, so that a stack can hold one. */
#ifndef TWILL_FIBER_TIMER_NODE_H
#define TWILL_FIBER_TIMER_NODE_H

#include <twill/time.h>

#include "base/atomic.h"
#include "base/list.h"

struct timer {
    struct list_node node;
    twill_time deadline;
    /*
     * Runs under the wheel's lock, on any worker: it may wake, but not wait or use timers. If it
     * makes `deadline` later, the timer stays armed.
     */
    void (*expire)(struct timer *timer);
    ATOMIC(struct timer_wheel *) wheel; /* NULL when it is not armed */
};

#endif
