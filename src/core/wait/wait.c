#include "core/wait/wait.h"

#include "base/log.h"
#include "os/clock.h"
#include "os/idle_spin.h"

/* The outcome of a wait that a signal ended, until the waiter finds out which. */
#define SIGNALLED (-EINTR)

static _Thread_local struct thread_descriptor thread_self;
static _Thread_local struct idle_spin_history thread_spins;

NOINLINE struct twill_fiber *wait_thread_self(void)
{
    return &thread_self.fiber;
}

twill_time wait_thread_clock(void)
{
    return own_thread_fiber() ? clock_now() : 0;
}

void wait_signal(struct twill_fiber *fiber, uint32_t signal)
{
    race_release(&fiber->verdict);
    if (!verdict_signal(&fiber->verdict, signal))
        return;
    fiber->outcome = SIGNALLED;
    wait_resume(fiber);
}

NOINLINE bool wait_is_cancelled_slow(const struct twill_fiber *self)
{
    if (!verdict_pending(&self->verdict, wait_heeded(self, WAIT_UNTIL_CANCELLED)))
        return stretch_has_expired(self);
    race_acquire(&self->verdict);
    return true;
}

int wait_consume_signal(struct twill_fiber *self)
{
    race_acquire(&self->verdict);
    if (verdict_pending(&self->verdict, SIGNAL_CANCEL) || stretch_has_expired(self))
        return -ECANCELED;
    verdict_consume(&self->verdict, SIGNAL_INTERRUPT);
    return -EINTR;
}

int wait_error(struct twill_fiber *self)
{
    return self->outcome == SIGNALLED ? wait_consume_signal(self) : self->outcome;
}

static void block_fiber(struct twill_fiber *self, twill_time deadline)
{
    struct worker *const worker = this_worker();
    if (deadline != TWILL_FOREVER)
        timeout_set(worker, self, deadline);
    /* A simulation would take a timer that nobody waits for as a reason to let time pass. */
    if (switch_away(worker, self)->controlled)
        timer_disarm(&self->stack->timeout.timer);
}

static bool spin_for_permit(struct twill_fiber *self, twill_time deadline, twill_time *now)
{
    struct idle_spin spin = idle_spin_begin(&thread_spins, *now);
    bool has_permit;
    while (!(has_permit = parker_take(&self->parker)) && *now < deadline) {
        if (!idle_spin_step(&spin, now))
            return false;
    }
    idle_spin_end(&spin, *now);
    return has_permit;
}

static NOINLINE void block_thread(struct twill_fiber *self, twill_time deadline)
{
    twill_time now = clock_now();
    if (spin_for_permit(self, deadline, &now))
        return;
    const long slack = deadline - now < SHORT_WAIT ? clock_drop_slack() : 0;
    const bool woken = parker_park(&self->parker, deadline);
    clock_restore_slack(slack);
    if (woken)
        return;
    if (wait_withdraw(self))
        self->outcome = -ETIMEDOUT;
    else
        (void)parker_park(&self->parker, TWILL_FOREVER);
}

static int block_until(struct twill_fiber *self, enum wait_mode mode, twill_time deadline)
{
    const bool expired = deadline != TWILL_FOREVER && deadline <= clock_now();
    if (expired || verdict_pending(&self->verdict, wait_heeded(self, mode))) {
        if (wait_withdraw(self))
            return expired ? -ETIMEDOUT : wait_consume_signal(self);
        deadline = TWILL_FOREVER;
    }
    if (fiber_is_thread(self))
        block_thread(self, deadline);
    else
        block_fiber(self, deadline);
    return wait_error(self);
}

int wait_block_slow(struct twill_fiber *self, enum wait_mode mode, twill_time deadline)
{
    const twill_time limit = mode == WAIT_GUARDED ? TWILL_FOREVER : stretch_deadline(self);
    const int error = block_until(self, mode, MIN(deadline, limit));
    return error == -ETIMEDOUT && limit < deadline ? -ECANCELED : error;
}

NOINLINE void wait_stop_for_good(void)
{
    struct worker *const worker = this_worker();
    (void)switch_away(worker, worker->current);
    fatal("a fiber of a crashed host was resumed");
}

NOINLINE int wait_block(struct twill_fiber *self, enum wait_mode mode, twill_time deadline)
{
    return wait_block_inline(self, mode, deadline);
}
