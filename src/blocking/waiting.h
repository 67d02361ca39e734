/* What the calls that wait on the outside world add to core/wait/wait.h. */
#ifndef TWILL_BLOCKING_WAITING_H
#define TWILL_BLOCKING_WAITING_H

#include "core/sched/observe.h"
#include "core/wait/wait.h"

/* wait_enter, for a call that a simulation has to refuse. */
static inline int wait_enter_for_real(twill_time deadline)
{
    return caller_is_simulated() ? -ENOTSUP : wait_enter(deadline);
}

/* True if a wait that began now would end at once, by cancellation or an interrupt. */
static inline bool wait_is_signalled(const struct twill_fiber *self)
{
    return verdict_pending(&self->verdict, wait_heeded(self, WAIT_UNTIL_SIGNALLED)) != 0;
}

/* For a call that will not report the error that ended its wait: an interrupt is kept for later. */
static inline void wait_put_back(struct twill_fiber *self, ssize_t error)
{
    if (error == -EINTR)
        wait_signal(self, SIGNAL_INTERRUPT);
}

#endif
