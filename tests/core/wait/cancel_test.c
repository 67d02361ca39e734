/* Cancellation, interrupts and shields themselves, and the waits that guard a lifetime. */
#include "support/bodies.h"

/* On one worker, runs fn as a fiber that is disturbed before it starts. */
static int run_disturbed(void (*disturb)(twill_fiber *fiber), twill_fn fn, void *arg)
{
    twill_fiber *fiber = must_spawn(fn, arg);
    disturb(fiber);
    return must_join(fiber);
}

static int expect_lasting_cancellation(void *unused)
{
    for (int i = 0; i < 3; i++) {
        CHECK(twill_cancelled());
        CHECK_EQ(twill_yield(), -ECANCELED);
        CHECK_EQ(twill_sleep(0), -ECANCELED);
        CHECK_EQ(sleep_forever(unused), -ECANCELED);
    }
    return 7;
}

static void a_fiber_cancelled_before_it_starts_runs_and_stays_cancelled(void)
{
    CHECK_EQ(run_disturbed(twill_cancel, expect_lasting_cancellation, NULL), 7);
    CHECK(!twill_cancelled());
    CHECK_OK(must_join(must_spawn(do_nothing, NULL)));
}

static int report_disturbance(void *unused)
{
    (void)unused;
    return twill_sleep(50 * TWILL_US);
}

static void a_new_fiber_inherits_nothing_from_one_that_has_ended(void)
{
    for (int i = 0; i < 20; i++) {
        CHECK_OK(run_disturbed(i % 2 ? twill_cancel : twill_interrupt, do_nothing, NULL));
        CHECK_OK(must_join(must_spawn(report_disturbance, NULL)));
    }
}

static int expect_nested_shields(void *unused)
{
    twill_shield();
    twill_shield();
    twill_unshield();
    CHECK(!twill_cancelled());
    CHECK_OK(twill_yield());
    CHECK_OK(twill_sleep(50 * TWILL_US));
    twill_unshield();
    return sleep_forever(unused);
}

static void shields_nest_and_what_they_held_off_arrives_afterwards(void)
{
    CHECK_EQ(run_disturbed(twill_cancel, expect_nested_shields, NULL), -ECANCELED);
    CHECK_EQ(run_disturbed(twill_interrupt, expect_nested_shields, NULL), -EINTR);
}

static int work_without_waiting(void *unused)
{
    twill_sem sem = {0};
    twill_sem_release(&sem, 1);
    CHECK_OK(twill_sem_acquire(&sem, 1, TWILL_FOREVER));
    CHECK_OK(twill_yield());
    CHECK(!twill_cancelled());
    return sleep_forever(unused);
}

static void an_interrupt_spares_calls_that_need_not_wait(void)
{
    CHECK_EQ(run_disturbed(twill_interrupt, work_without_waiting, NULL), -EINTR);
}

static int wait_for_group_then_sleep(void *group)
{
    CHECK_OK(wait_for_group(group));
    return sleep_forever(NULL);
}

static void check_group_wait_survives(void (*disturb)(twill_fiber *fiber), int error)
{
    twill_waitgroup group = {0};
    twill_waitgroup_add(&group, 1);
    twill_fiber *waiter = spawn_until_blocked(wait_for_group_then_sleep, &group);
    disturb(waiter);
    CHECK_BLOCKED(waiter);
    twill_waitgroup_done(&group);
    CHECK_EQ(must_join(waiter), error);
}

static void a_wait_that_guards_a_lifetime_outlasts_cancellation_and_interrupts(void)
{
    check_group_wait_survives(twill_cancel, -ECANCELED);
    check_group_wait_survives(twill_interrupt, -EINTR);
}

static int join_a_sleeper(void *unused)
{
    return must_join(must_spawn(sleep_forever, unused));
}

static void cancelling_a_joiner_cancels_its_target(void)
{
    twill_fiber *joiner = spawn_until_blocked(join_a_sleeper, NULL);
    twill_cancel(joiner);
    CHECK_EQ(must_join(joiner), -ECANCELED);
    CHECK_EQ(run_disturbed(twill_cancel, join_a_sleeper, NULL), -ECANCELED);
}

static int join_a_chain(void *remaining)
{
    if (atomic_fetch_sub((atomic_int *)remaining, 1) == 1)
        return sleep_forever(NULL);
    return must_join(must_spawn(join_a_chain, remaining));
}

static void cancel_a_long_chain(void)
{
    atomic_int remaining = (int)test_scaled_fibers(10000);
    twill_fiber *head = must_spawn(join_a_chain, &remaining);
    YIELD_UNTIL(remaining == 0);
    twill_cancel(head);
    CHECK_EQ(must_join(head), -ECANCELED);
}

static void cancellation_runs_down_a_long_chain_of_joins_on_a_small_stack(void)
{
    run_in_runtime(cancel_a_long_chain, TWILL_OPTIONS(.workers = 2, .stack_size = 65536));
}

static int join_under_shield(void *fiber)
{
    twill_shield();
    const int result = must_join(fiber);
    twill_unshield();
    return result;
}

static void a_shielded_joiner_does_not_pass_cancellation_on(void)
{
    twill_chan *chan = must_make_chan(sizeof(int), 0);
    twill_fiber *joiner = spawn_until_blocked(join_under_shield, must_spawn(recv_one, chan));
    twill_cancel(joiner);
    CHECK_BLOCKED(joiner);
    send_int(chan, 5);
    CHECK_EQ(must_join(joiner), 5);
    twill_chan_free(chan);
}

static void cancellation_that_races_with_falling_asleep_is_not_lost(void)
{
    struct test_rng rng = test_rng_new(0);
    for (size_t i = test_scaled(20000); i > 0; i--) {
        twill_fiber *fiber = must_spawn(i % 2 ? sleep_forever : join_a_sleeper, NULL);
        compute_for(test_rng_below(&rng, 5000));
        twill_cancel(fiber);
        CHECK_EQ(must_join(fiber), -ECANCELED);
    }
}

static void a_plain_thread_is_never_cancelled(void)
{
    twill_shield();
    twill_unshield();
    CHECK(!twill_cancelled());
    CHECK_OK(twill_yield());
    twill_cancel(NULL);
    twill_interrupt(NULL);
}

static void unshield_a_fiber(void)
{
    run_in_runtime(twill_unshield, TWILL_OPTIONS(.workers = 1));
}

static void unshield_without_a_shield_aborts(void)
{
    CHECK_ABORTS(unshield_a_fiber, "twill_unshield");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_fiber_cancelled_before_it_starts_runs_and_stays_cancelled, 1),
        FIBER_TEST(a_new_fiber_inherits_nothing_from_one_that_has_ended, 1),
        FIBER_TEST(shields_nest_and_what_they_held_off_arrives_afterwards, 1),
        FIBER_TEST(an_interrupt_spares_calls_that_need_not_wait, 1),
        FIBER_TEST(a_wait_that_guards_a_lifetime_outlasts_cancellation_and_interrupts, 1),
        FIBER_TEST(cancelling_a_joiner_cancels_its_target, 1),
        FIBER_TEST(cancelling_a_joiner_cancels_its_target, 3),
        TEST(cancellation_runs_down_a_long_chain_of_joins_on_a_small_stack),
        FIBER_TEST(a_shielded_joiner_does_not_pass_cancellation_on, 1),
        FIBER_TEST(cancellation_that_races_with_falling_asleep_is_not_lost, 4),
        TEST(a_plain_thread_is_never_cancelled),
        TEST(unshield_without_a_shield_aborts),
    };
    return RUN_TESTS(tests);
}
