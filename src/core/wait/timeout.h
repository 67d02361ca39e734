/*
 * The timer of a fiber's waits. Most waits end long before their deadline, and the next has a later
 * one. So the timer stays on the wheel between waits, and a wait only notes its deadline. When the
 * timer comes up, it moves on to that deadline, ends the wait, or finds no use and lapses.
 *
 * That takes no locked instruction of the waiter's own. It has opened its verdict and fenced before
 * it looks at `is_live`, and the wheel clears that and fences before it looks at the verdict. So a
 * waiter that relies on the timer is seen. The wheel claims the very ticket that it saw, so the end
 * of a wait needs nothing at all. The end of the fiber's function disarms the timer.
 */
#ifndef TWILL_CORE_WAIT_TIMEOUT_H
#define TWILL_CORE_WAIT_TIMEOUT_H

#include "core/sched/worker.h"

void timeout_arm(struct worker *worker, struct twill_fiber *self, twill_time deadline);

/* After wait_prepare and a fence, and just before the switch. */
static ALWAYS_INLINE void timeout_set(struct worker *worker, struct twill_fiber *self,
                                      twill_time deadline)
{
    struct timeout *const timeout = &self->stack->timeout;
    /* On another worker's wheel, it would be late whenever that worker is stuck. */
    const bool may_stay = load_relaxed(&timeout->is_live) &&
                          load_relaxed(&timeout->timer.wheel) == &worker->timers &&
                          deadline >= load_relaxed(&timeout->due);
    store_relaxed(&timeout->due, deadline);
    /* Pairs with come_up: a wheel that sees this wait's serial sees its deadline. */
    store_release(&timeout->serial, self->verdict.serial);
    if (unlikely(!may_stay))
        timeout_arm(worker, self, deadline);
}

#endif
