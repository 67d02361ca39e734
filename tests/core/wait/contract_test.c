/* The rules for deadlines, cancellation, interrupts and shields, checked on every kind of wait. */
#include "waits.h"

static void check_timeouts(struct scene *scene)
{
    static const twill_time expired[] = {TWILL_NOWAIT, 0, 2, -1, INT64_MIN};
    errno = EXDEV;
    for (size_t i = 0; i < COUNT_OF(expired); i++)
        CHECK_EQ(scene->kind->wait(scene, expired[i]), -ETIMEDOUT);

    const twill_time deadline = twill_after(500 * TWILL_US);
    CHECK_EQ(scene->kind->wait(scene, deadline), -ETIMEDOUT);
    CHECK_GE(twill_now(), deadline);
    CHECK_EQ(errno, EXDEV);
}

static void a_wait_times_out_no_earlier_than_its_deadline_and_leaves_errno_alone(void)
{
    for_each_wait(check_timeouts);
}

static void check_late_call(struct scene *scene)
{
    if (scene->kind->needs_waiter)
        return;
    scene->kind->grant(scene);
    CHECK_OK(scene->kind->wait(scene, twill_after(-TWILL_SEC)));
}

static void a_call_that_can_complete_does_however_late_it_is(void)
{
    for_each_wait(check_late_call);
}

static int wait_almost_forever_in(void *arg)
{
    struct scene *scene = arg;
    return scene->kind->wait(scene, INT64_MAX - 1);
}

static void check_distant_deadline(struct scene *scene)
{
    struct test_thread thread;
    must_start_thread(&thread, wait_almost_forever_in, scene);
    CHECK_OK(twill_sleep(TWILL_MS));
    scene->kind->grant(scene);
    CHECK_OK(must_join_thread(&thread));
}

static void a_fiber_wakes_a_thread_whose_deadline_is_near_the_limit(void)
{
    for_each_wait(check_distant_deadline);
}

static void check_grant_from_thread(struct scene *scene)
{
    twill_runtime *rt = must_start_runtime(2);
    twill_fiber *waiter = must_spawn_on(rt, wait_almost_forever_in, scene);
    CHECK_EQ(twill_join(waiter, NULL, twill_after(TWILL_MS)), -ETIMEDOUT);
    scene->kind->grant(scene);
    CHECK_OK(must_join(waiter));
    CHECK_OK(twill_runtime_free(rt));
}

static void a_thread_wakes_a_fiber_whose_deadline_is_near_the_limit(void)
{
    for_each_wait(check_grant_from_thread);
}

static void check_cancel_while_waiting(struct scene *scene)
{
    twill_fiber *first = spawn_until_blocked(wait_forever_in, scene);
    twill_fiber *middle = spawn_until_blocked(wait_forever_in, scene);
    twill_fiber *last = spawn_until_blocked(wait_forever_in, scene);
    twill_cancel(last);
    CHECK_EQ(must_join(last), -ECANCELED);
    twill_interrupt(first);
    CHECK_EQ(must_join(first), -EINTR);
    CHECK_BLOCKED(middle);
    scene->kind->grant(scene);
    CHECK_OK(must_join(middle));
}

static void cancelled_and_interrupted_waiters_leave_and_the_other_is_served(void)
{
    for_each_wait(check_cancel_while_waiting);
}

static int wait_while_cancelled(void *arg)
{
    struct scene *scene = arg;
    CHECK(twill_cancelled());
    CHECK_EQ(wait_forever_in(scene), -ECANCELED);
    CHECK_EQ(scene->kind->wait(scene, TWILL_NOWAIT), -ETIMEDOUT);
    if (scene->kind->needs_waiter)
        return 0;
    scene->kind->grant(scene);
    CHECK_EQ(wait_forever_in(scene), -ECANCELED);
    return scene->kind->wait(scene, TWILL_NOWAIT);
}

static void check_cancel_on_entry(struct scene *scene)
{
    twill_fiber *waiter = must_spawn(wait_while_cancelled, scene);
    twill_cancel(waiter);
    CHECK_OK(must_join(waiter));
}

static void cancellation_refuses_on_entry_but_spares_nowait(void)
{
    for_each_wait(check_cancel_on_entry);
}

static int wait_while_interrupted(void *arg)
{
    struct scene *scene = arg;
    CHECK_EQ(scene->kind->wait(scene, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(wait_forever_in(scene), -EINTR);
    return scene->kind->wait(scene, twill_after(100 * TWILL_US));
}

static void check_kept_interrupt(struct scene *scene)
{
    twill_fiber *waiter = must_spawn(wait_while_interrupted, scene);
    twill_interrupt(waiter);
    CHECK_EQ(must_join(waiter), -ETIMEDOUT);
}

static void an_interrupt_is_kept_until_a_call_has_to_wait_and_given_once(void)
{
    for_each_wait(check_kept_interrupt);
}

static int wait_under_shield(void *scene)
{
    twill_shield();
    const int result = wait_forever_in(scene);
    twill_unshield();
    CHECK(twill_cancelled());
    return result;
}

static void check_shield(struct scene *scene)
{
    twill_fiber *waiter = spawn_until_blocked(wait_under_shield, scene);
    twill_interrupt(waiter);
    twill_cancel(waiter);
    CHECK_BLOCKED(waiter);
    scene->kind->grant(scene);
    CHECK_OK(must_join(waiter));
}

static void a_shielded_wait_ignores_cancellation_and_interrupts(void)
{
    for_each_wait(check_shield);
}

static void check_stretch(struct scene *scene)
{
    twill_deadline stretch;
    const twill_time deadline = twill_after(500 * TWILL_US);
    twill_deadline_begin(&stretch, deadline);
    CHECK_EQ(wait_forever_in(scene), -ECANCELED);
    CHECK_GE(twill_now(), deadline);
    CHECK_EQ(scene->kind->wait(scene, TWILL_NOWAIT), -ETIMEDOUT);
    if (!scene->kind->needs_waiter)
        scene->kind->grant(scene);
    CHECK_EQ(twill_deadline_end(&stretch, wait_forever_in(scene)), -ETIMEDOUT);
    CHECK_EQ(scene->kind->wait(scene, twill_after(0)), scene->kind->needs_waiter ? -ETIMEDOUT : 0);
}

static void a_stretchs_deadline_ends_a_wait_and_refuses_on_entry_until_the_stretch_ends(void)
{
    for_each_wait(check_stretch);
}

/* Whichever of two waiters the grant went to, it is cancelled before it can run. */
static void check_grant_then_cancel(struct scene *scene, size_t victim)
{
    twill_fiber *waiters[] = {spawn_until_blocked(wait_forever_in, scene),
                              spawn_until_blocked(wait_forever_in, scene)};
    scene->kind->grant(scene);
    twill_cancel(waiters[victim]);
    const int result = must_join(waiters[victim]);
    if (result == 0) {
        twill_cancel(waiters[1 - victim]);
        const bool shared = scene->kind->wait == wait_read_lock;
        const int other = must_join(waiters[1 - victim]);
        CHECK(other == -ECANCELED || (shared && other == 0));
    } else {
        CHECK_EQ(result, -ECANCELED);
        CHECK_OK(must_join(waiters[1 - victim]));
    }
}

static void check_grant_then_cancel_older(struct scene *scene)
{
    check_grant_then_cancel(scene, 0);
}

static void check_grant_then_cancel_newer(struct scene *scene)
{
    check_grant_then_cancel(scene, 1);
}

static void a_grant_overtaken_by_cancellation_is_used_or_passed_on_once(void)
{
    for_each_wait(check_grant_then_cancel_older);
    for_each_wait(check_grant_then_cancel_newer);
}

static void check_cancel_then_grant(struct scene *scene)
{
    twill_fiber *older = spawn_until_blocked(wait_forever_in, scene);
    twill_fiber *patient = spawn_until_blocked(wait_forever_in, scene);
    twill_fiber *newer = spawn_until_blocked(wait_forever_in, scene);
    twill_cancel(older);
    twill_cancel(newer);
    scene->kind->grant(scene);
    CHECK_EQ(must_join(older), -ECANCELED);
    CHECK_EQ(must_join(newer), -ECANCELED);
    CHECK_OK(must_join(patient));
}

static void a_grant_passes_over_cancelled_waiters_that_have_not_left_yet(void)
{
    for_each_wait(check_cancel_then_grant);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_wait_times_out_no_earlier_than_its_deadline_and_leaves_errno_alone),
        FIBER_TEST(a_wait_times_out_no_earlier_than_its_deadline_and_leaves_errno_alone, 1),
        FIBER_TEST(a_wait_times_out_no_earlier_than_its_deadline_and_leaves_errno_alone, 3),
        TEST(a_call_that_can_complete_does_however_late_it_is),
        FIBER_TEST(a_call_that_can_complete_does_however_late_it_is, 1),
        FIBER_TEST(a_fiber_wakes_a_thread_whose_deadline_is_near_the_limit, 1),
        TEST(a_thread_wakes_a_fiber_whose_deadline_is_near_the_limit),
        FIBER_TEST(cancelled_and_interrupted_waiters_leave_and_the_other_is_served, 1),
        FIBER_TEST(cancellation_refuses_on_entry_but_spares_nowait, 1),
        FIBER_TEST(an_interrupt_is_kept_until_a_call_has_to_wait_and_given_once, 1),
        FIBER_TEST(a_shielded_wait_ignores_cancellation_and_interrupts, 1),
        TEST(a_stretchs_deadline_ends_a_wait_and_refuses_on_entry_until_the_stretch_ends),
        FIBER_TEST(a_stretchs_deadline_ends_a_wait_and_refuses_on_entry_until_the_stretch_ends, 1),
        FIBER_TEST(a_grant_overtaken_by_cancellation_is_used_or_passed_on_once, 1),
        FIBER_TEST(a_grant_passes_over_cancelled_waiters_that_have_not_left_yet, 1),
    };
    return RUN_TESTS(tests);
}
