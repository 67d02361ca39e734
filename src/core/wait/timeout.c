#include "core/wait/timeout.h"

#include "core/wait/wait.h"
#include "os/clock.h"

static void postpone(struct timeout *timeout, twill_time until)
{
    timeout->timer.deadline = timeout->armed_for = until;
    store_relaxed(&timeout->is_live, true);
}

static void come_up(struct timer *timer)
{
    struct timeout *const timeout = container_of(timer, struct timeout, timer);
    struct twill_fiber *const waiter = timeout->waiter;
    store_relaxed(&timeout->is_live, false);
    /* Pairs with the waiter's fence after verdict_open: we see its ticket, or it sees the lapse. */
    fence_seq_cst();
    const uint32_t ticket = verdict_ticket(&waiter->verdict);
    if (ticket == 0)
        return;
    /* Pairs with the context switch: a fiber that has left its stack has noted any deadline. */
    const bool is_suspended = load_acquire(&waiter->context.sp) != NULL;
    /* Pairs with timeout_set. */
    if (load_acquire(&timeout->serial) != verdict_serial_of(ticket)) {
        if (!is_suspended)
            postpone(timeout, MAX(clock_now(), timeout->armed_for) + TIME_SLICE);
        return;
    }
    const twill_time due = load_relaxed(&timeout->due);
    if (due > timeout->armed_for) {
        postpone(timeout, due);
    } else if (verdict_claim_ticket(&waiter->verdict, ticket)) {
        waiter->outcome = -ETIMEDOUT;
        wait_resume(waiter);
    }
}

void timeout_arm(struct worker *worker, struct twill_fiber *self, twill_time deadline)
{
    struct timeout *const timeout = &self->stack->timeout;
    timer_disarm(&timeout->timer);
    timeout->timer.expire = come_up;
    timeout->waiter = self;
    postpone(timeout, deadline);
    self->needs_cleanup = true;
    timer_arm(&worker->timers, &timeout->timer, worker_clock(worker));
}
