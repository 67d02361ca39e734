/* Select's cases for the end of a fiber or a scope. */
#include "support/bodies.h"

#define FIBER_CASE(handle) ((twill_case){.fiber = (handle), .op = TWILL_FIBER_ENDS})
#define SCOPE_CASE(handle) ((twill_case){.scope = (handle), .op = TWILL_SCOPE_ENDS})

/* Returns the case's result, or the select's error. */
static int select_one(twill_case only, twill_time deadline)
{
    const int error = twill_select(&only, 1, deadline);
    return error ? error : only.result;
}

static int select_fiber(void *fiber)
{
    return select_one(FIBER_CASE(fiber), TWILL_FOREVER);
}

static int select_scope(void *scope)
{
    return select_one(SCOPE_CASE(scope), TWILL_FOREVER);
}

static void the_first_fiber_to_end_is_chosen_and_every_handle_stays_valid(void)
{
    twill_chan *const chan = must_make_chan(sizeof(int), 1);
    twill_fiber *const sleeper = must_spawn(sleep_forever, NULL);
    twill_fiber *const receiver = must_spawn(recv_one, chan);
    twill_case cases[] = {FIBER_CASE(sleeper), FIBER_CASE(NULL), FIBER_CASE(receiver),
                          FIBER_CASE(sleeper)};
    CHECK_EQ(twill_select(cases, COUNT_OF(cases), twill_after(TWILL_MS)), -ETIMEDOUT);
    send_int(chan, 42);
    for (int again = 0; again < 2; again++) {
        CHECK_EQ(twill_select(cases, COUNT_OF(cases), TWILL_FOREVER), 2);
        CHECK_EQ(cases[2].result, 42);
    }
    CHECK_EQ(must_join(receiver), 42);
    twill_cancel(sleeper);
    CHECK_EQ(must_join(sleeper), -ECANCELED);
    twill_chan_free(chan);
}

static int select_self(void *handle)
{
    return select_fiber(*(twill_fiber **)handle);
}

static void a_select_is_the_one_joiner_and_cancels_nothing(void)
{
    twill_fiber *const sleeper = must_spawn(sleep_forever, NULL);
    twill_fiber *const selector = spawn_until_blocked(select_fiber, sleeper);
    CHECK_EQ(select_fiber(sleeper), -EINVAL);
    CHECK_EQ(twill_join(sleeper, NULL, TWILL_FOREVER), -EINVAL);
    twill_cancel(selector);
    CHECK_EQ(must_join(selector), -ECANCELED);
    CHECK_BLOCKED(sleeper);
    twill_cancel(sleeper);
    CHECK_EQ(must_join(sleeper), -ECANCELED);

    twill_fiber *own;
    CHECK_OK(twill_spawn(&own, select_self, (void *)&own));
    CHECK_EQ(must_join(own), -EDEADLK);
}

static int fail_soon(void *unused)
{
    (void)twill_sleep(TWILL_MS);
    return -EIO + do_nothing(unused);
}

static void a_scope_is_ready_at_its_first_failure_though_children_remain(void)
{
    twill_scope *scope;
    twill_waitgroup stubborn = {0};
    twill_waitgroup_add(&stubborn, 1);
    CHECK_OK(twill_scope_open(&scope, NULL));
    CHECK_OK(select_one(SCOPE_CASE(scope), TWILL_NOWAIT));
    CHECK_OK(twill_scope_spawn(scope, wait_for_group, &stubborn, TWILL_FOREVER));
    CHECK_EQ(select_one(SCOPE_CASE(scope), twill_after(TWILL_MS)), -ETIMEDOUT);
    struct test_thread outsider;
    must_start_thread(&outsider, select_scope, scope);
    CHECK_OK(twill_scope_spawn(scope, fail_soon, NULL, TWILL_FOREVER));
    CHECK_EQ(select_scope(scope), -EIO);
    CHECK_EQ(must_join_thread(&outsider), -EIO);
    twill_waitgroup_done(&stubborn);
    CHECK_EQ(twill_scope_close(scope), -EIO);
}

static void a_scope_may_close_under_a_select_that_waits(void)
{
    twill_scope *scope;
    twill_waitgroup go = {0};
    twill_waitgroup_add(&go, 1);
    CHECK_OK(twill_scope_open(&scope, NULL));
    CHECK_OK(twill_scope_spawn(scope, wait_for_group, &go, TWILL_FOREVER));
    twill_fiber *const selector = spawn_until_blocked(select_scope, scope);
    CHECK_BLOCKED(selector);
    twill_waitgroup_done(&go);
    CHECK_OK(twill_scope_close(scope));
    CHECK_OK(must_join(selector));
}

static void a_scopes_deadline_is_its_result(void)
{
    twill_scope *scope;
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.deadline = twill_after(TWILL_MS))));
    (void)twill_scope_spawn(scope, sleep_forever, NULL, TWILL_FOREVER);
    twill_case only = SCOPE_CASE(scope);
    CHECK_OK(twill_select(&only, 1, TWILL_FOREVER));
    CHECK_EQ(only.result, -ETIMEDOUT);
    CHECK_EQ(twill_scope_close(scope), -ETIMEDOUT);
}

/* A sender, its own end and a scope's end all race to wake one select. */
static int lose_no_item_to_an_end(void *unused)
{
    twill_chan *const chan = must_make_chan(sizeof(int), 0);
    twill_scope *scope;
    int item = 0;
    CHECK_OK(twill_scope_open(&scope, NULL));
    CHECK_OK(twill_scope_spawn(scope, send_one, chan, TWILL_FOREVER));
    twill_fiber *const sender = must_spawn(send_one, chan);
    twill_case cases[] = {
        {.chan = chan, .op = TWILL_RECV, .item = &item}, FIBER_CASE(sender), SCOPE_CASE(scope)};
    int received = 0;
    while (cases[1].fiber || cases[2].scope) {
        const int chosen = twill_select(cases, COUNT_OF(cases), TWILL_FOREVER);
        CHECK_GE(chosen, 0);
        CHECK_OK(cases[chosen].result);
        received += chosen == 0;
        if (chosen > 0)
            cases[chosen].chan = NULL;
    }
    CHECK_EQ(received, 2);
    CHECK_OK(must_join(sender));
    twill_chan_free(chan);
    return twill_scope_close(scope) + do_nothing(unused);
}

static void ends_race_with_items(void)
{
    for (size_t left = test_scaled(10000); left > 0; left--)
        CHECK_OK(lose_no_item_to_an_end(NULL));
}

static void ends_race_with_items_in_a_simulation(void)
{
    CHECK_OK(twill_explore(lose_no_item_to_an_end, NULL,
                           TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(200), .forbid_leaks = 1)));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(the_first_fiber_to_end_is_chosen_and_every_handle_stays_valid, 2),
        FIBER_TEST(a_select_is_the_one_joiner_and_cancels_nothing, 1),
        FIBER_TEST(a_scope_is_ready_at_its_first_failure_though_children_remain, 2),
        FIBER_TEST(a_scope_may_close_under_a_select_that_waits, 1),
        FIBER_TEST(a_scopes_deadline_is_its_result, 1),
        FIBER_TEST(ends_race_with_items, 3),
        TEST(ends_race_with_items_in_a_simulation),
    };
    return RUN_TESTS(tests);
}
