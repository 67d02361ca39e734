/* How a wait ends, through the wait layer: exactly one of a waker, a timeout and a signal wins. */
#include "core/wait/wait.h"
#include "model.h"

static struct {
    bool granted;
    bool has_reason; /* written before a signal */
    int outcome;
} shared;

static int sleep_until(twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_SLEEP, NULL);
    return wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
}

static void begin(void)
{
    memset(&shared, 0, sizeof shared);
}

static void expect_no_resume_left_over(void)
{
    EXPECT(!parker_take(&model_descriptor(0)->parker));
    EXPECT(!verdict_is_open(&model_descriptor(0)->verdict));
}

static void cancel(void)
{
    shared.has_reason = true;
    wait_signal(model_descriptor(0), SIGNAL_CANCEL);
}

static void sleep_until_cancelled(void)
{
    EXPECT(sleep_until(TWILL_FOREVER) == -ECANCELED);
    EXPECT(shared.has_reason);
}

static void a_cancel_is_never_missed(void)
{
    begin();
    RUN_THREADS(sleep_until_cancelled, cancel);
    expect_no_resume_left_over();
}

static void interrupt(void)
{
    shared.has_reason = true;
    wait_signal(model_descriptor(0), SIGNAL_INTERRUPT);
}

static void sleep_twice(void)
{
    EXPECT(sleep_until(TWILL_FOREVER) == -EINTR);
    EXPECT(shared.has_reason);
    EXPECT(sleep_until(model_deadline()) == -ETIMEDOUT);
}

static void an_interrupt_ends_exactly_one_wait(void)
{
    begin();
    RUN_THREADS(sleep_twice, interrupt);
    expect_no_resume_left_over();
}

static void sleep_then_wait_guarded(void)
{
    struct twill_fiber *const self = wait_self();
    const int first = sleep_until(model_deadline());
    EXPECT(first == -ETIMEDOUT || first == -ECANCELED);
    wait_prepare(self, WAIT_GUARDED, WAIT_JOIN, NULL);
    EXPECT(wait_block(self, WAIT_GUARDED, model_deadline()) == -ETIMEDOUT);
}

static void a_late_cancel_spares_a_guarded_wait(void)
{
    begin();
    RUN_THREADS(sleep_then_wait_guarded, cancel);
    expect_no_resume_left_over();
}

static void await_grant(void)
{
    shared.outcome = sleep_until(model_deadline());
    EXPECT(shared.outcome != 0 || shared.granted);
}

static void grant(void)
{
    struct twill_fiber *const waiter = model_descriptor(0);
    if (!wait_claim(waiter))
        return;
    /* A winner sees the waiter as it was left. */
    EXPECT(waiter->outcome == 0);
    shared.granted = true;
    wait_resume(waiter);
}

static void a_grant_is_used_or_refused(void)
{
    begin();
    RUN_THREADS(await_grant, grant, cancel);
    EXPECT(shared.granted == (shared.outcome == 0));
    expect_no_resume_left_over();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_cancel_is_never_missed, .threads = 2, .preemptions = 8),
        MODEL(an_interrupt_ends_exactly_one_wait, .threads = 2, .preemptions = 5),
        MODEL(a_late_cancel_spares_a_guarded_wait, .threads = 2, .preemptions = 5),
        MODEL(a_grant_is_used_or_refused, .threads = 3, .preemptions = 4),
    };
    return RUN_MODELS(models);
}
