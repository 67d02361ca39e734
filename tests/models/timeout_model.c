/*
 * The timer that stays on the wheel between a fiber's waits, against a thread that fires the wheel
 * and a waker. The fiber is a lone one, so a lost timeout is a deadlock. The clock moves only when
 * somebody fires a wheel, so a timeout that is early or late shows.
 */
#include <twill/chan.h>

#include "base/memory.h"
#include "core/wait/wait.h"
#include "model.h"
#include "os/clock.h"
#include "stand_ins/lone_fibers/lone_fibers.h"

/* Between deadlines. The timer may put itself off by a time slice, which is far less. */
#define GAP (10 * TWILL_MS)

enum { RUNS = 5000 };

static struct {
    struct worker *worker;
    struct twill_fiber *fiber;
    twill_chan *chan; /* with it, each wait is a receive */
    twill_time first_deadline;
    ATOMIC(uint32_t) firings; /* by the other thread */
    unsigned grants;
    unsigned grants_seen;
} shared;

static int block(twill_time deadline)
{
    if (shared.chan)
        return twill_chan_recv(shared.chan, &(char){0}, deadline);
    wait_prepare(shared.fiber, WAIT_UNTIL_SIGNALLED, WAIT_SLEEP, NULL);
    return wait_block(shared.fiber, WAIT_UNTIL_SIGNALLED, deadline);
}

static void wait_until(twill_time deadline)
{
    const twill_time began = clock_now();
    const int outcome = block(deadline);
    if (outcome == 0) {
        shared.grants_seen++;
        return;
    }
    EXPECT(outcome == -ETIMEDOUT && clock_now() >= deadline);
    /* Only the other thread may take the clock past a deadline. An update reads the newest. */
    EXPECT(clock_now() < MAX(began, deadline) + GAP / 2 ||
           (deadline < shared.first_deadline && fetch_add(&shared.firings, 0, RELAXED) > 0));
}

static void wait_until_any_deadline(void)
{
    const twill_time deadlines[] = {shared.first_deadline + GAP, shared.first_deadline,
                                    shared.first_deadline - GAP};
    wait_until(deadlines[model_choose(ARRAY_LENGTH(deadlines))]);
}

static void begin(void)
{
    memset(&shared, 0, sizeof shared);
    model_set_tick(0);
    struct scheduler *const scheduler = memory_lines(sizeof *scheduler);
    shared.worker = lone_worker_new(scheduler);
    shared.fiber = lone_fiber_new(scheduler);
    shared.first_deadline = model_deadline();
}

/* A wait that a waker ends at once leaves the timer on the wheel. */
static void begin_after_a_wait(void)
{
    begin();
    lone_fiber_enter_on(shared.worker, shared.fiber);
    wait_prepare(shared.fiber, WAIT_UNTIL_SIGNALLED, WAIT_SLEEP, NULL);
    EXPECT(wait_claim(shared.fiber));
    wait_resume(shared.fiber);
    EXPECT(wait_block(shared.fiber, WAIT_UNTIL_SIGNALLED, shared.first_deadline) == 0);
    EXPECT(timer_wheel_earliest(&shared.worker->timers) == shared.first_deadline);
}

/* As a worker does for one that is stuck. */
static void fire(void)
{
    store_relaxed(&shared.firings, 1);
    timer_wheel_fire(&shared.worker->timers, clock_spin_until(shared.first_deadline));
}

static bool try_to_wake(void)
{
    if (shared.chan)
        return twill_chan_send(shared.chan, &(char){0}, TWILL_NOWAIT) == 0;
    if (!wait_claim(shared.fiber))
        return false;
    wait_resume(shared.fiber);
    return true;
}

static void wake_if_waiting(void)
{
    shared.grants += try_to_wake();
}

static void wait_once(void)
{
    lone_fiber_enter_on(shared.worker, shared.fiber);
    wait_until_any_deadline();
    lone_fiber_leave();
    free(shared.fiber);
}

static void a_wait_relies_on_a_timer_that_is_coming_up(void)
{
    begin_after_a_wait();
    RUN_THREADS(wait_once, fire);
    EXPECT(shared.grants_seen == 0);
}

/* Its only fence is the one in enqueue. */
static void a_rendezvous_relies_on_a_timer_that_is_coming_up(void)
{
    begin_after_a_wait();
    EXPECT(twill_chan_new(&shared.chan, sizeof(char), 0) == 0);
    RUN_THREADS(wait_once, fire);
    EXPECT(shared.grants_seen == 0);
}

static void wait_on_another_worker(void)
{
    lone_fiber_enter(shared.fiber);
    wait_until_any_deadline();
    lone_fiber_leave();
}

/* Nobody fires the old wheel a second time. */
static void the_timer_follows_its_fiber_to_another_worker(void)
{
    begin_after_a_wait();
    RUN_THREADS(wait_on_another_worker, fire);
    EXPECT(timer_wheel_earliest(&shared.worker->timers) == TWILL_FOREVER);
}

static void wait_for_ever_and_then_not(void)
{
    lone_fiber_enter_on(shared.worker, shared.fiber);
    EXPECT(block(TWILL_FOREVER) == 0);
    wait_until(shared.first_deadline + GAP);
    lone_fiber_leave();
}

static void fire_and_wake(void)
{
    fire();
    while (!verdict_is_open(&shared.fiber->verdict))
        model_spin();
    EXPECT(try_to_wake());
}

static void an_old_deadline_spares_a_wait_with_none(void)
{
    begin_after_a_wait();
    RUN_THREADS(wait_for_ever_and_then_not, fire_and_wake);
    EXPECT(shared.grants_seen == 0);
}

static void wait_for_ever(void)
{
    lone_fiber_enter_on(shared.worker, shared.fiber);
    EXPECT(block(TWILL_FOREVER) == 0);
    lone_fiber_leave();
}

static void wake_once_the_timer_has_lapsed(void)
{
    while (timer_wheel_earliest(&shared.worker->timers) != TWILL_FOREVER ||
           !verdict_is_open(&shared.fiber->verdict))
        model_spin();
    EXPECT(try_to_wake());
}

static void a_timer_with_no_use_lapses(void)
{
    begin_after_a_wait();
    RUN_THREADS(wait_for_ever, fire, wake_once_the_timer_has_lapsed);
}

static void wait_twice(void)
{
    lone_fiber_enter_on(shared.worker, shared.fiber);
    wait_until(shared.first_deadline);
    wait_until_any_deadline();
    lone_fiber_leave();
}

static void race_for_two_waits(void)
{
    RUN_THREADS(wait_twice, fire, wake_if_waiting);
    EXPECT(shared.grants_seen == shared.grants);
}

static void a_timeout_ends_only_its_own_wait(void)
{
    begin();
    race_for_two_waits();
}

static void a_timeout_ends_only_its_own_rendezvous(void)
{
    begin();
    EXPECT(twill_chan_new(&shared.chan, sizeof(char), 0) == 0);
    race_for_two_waits();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_wait_relies_on_a_timer_that_is_coming_up, .threads = 2, .preemptions = 3,
              .runs = RUNS),
        MODEL(a_rendezvous_relies_on_a_timer_that_is_coming_up, .threads = 2, .preemptions = 2,
              .runs = RUNS),
        MODEL(the_timer_follows_its_fiber_to_another_worker, .threads = 2, .preemptions = 2,
              .runs = RUNS),
        MODEL(an_old_deadline_spares_a_wait_with_none, .threads = 2, .preemptions = 2,
              .runs = RUNS),
        MODEL(a_timer_with_no_use_lapses, .threads = 3, .preemptions = 1, .runs = RUNS),
        MODEL(a_timeout_ends_only_its_own_wait, .threads = 3, .preemptions = 1, .runs = 8 * RUNS),
        MODEL(a_timeout_ends_only_its_own_rendezvous, .threads = 3, .preemptions = 1, .runs = RUNS),
    };
    return RUN_MODELS(models);
}
