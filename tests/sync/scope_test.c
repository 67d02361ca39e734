/* Scopes: what cancels them, what they return, and who may use them. */
#include "support/bodies.h"

static twill_scope *must_open(const twill_scope_options *options)
{
    twill_scope *scope = NULL;
    CHECK_OK(twill_scope_open(&scope, options));
    return scope;
}

static void must_add(twill_scope *scope, twill_fn fn, void *arg)
{
    CHECK_OK(twill_scope_spawn(scope, fn, arg, TWILL_FOREVER));
}

static int count_after_a_nap(void *counter)
{
    CHECK_OK(twill_sleep(200 * TWILL_US));
    return count_one(counter) + 1; /* a positive result is no error */
}

static void close_waits_for_every_child(void)
{
    CHECK_OK(twill_scope_close(must_open(NULL)));
    atomic_int ended = 0;
    twill_scope *scope = must_open(NULL);
    for (int i = 0; i < 20; i++)
        must_add(scope, count_after_a_nap, &ended);
    CHECK_OK(twill_scope_close(scope));
    CHECK_EQ(ended, 20);
}

static void the_first_error_cancels_the_siblings_but_not_the_opener(void)
{
    twill_scope *scope = must_open(NULL);
    for (int i = 0; i < 5; i++)
        must_add(scope, sleep_forever, NULL);
    must_add(scope, return_int_at, &(int){-EIO});
    CHECK_OK(twill_scope_wait(scope, TWILL_FOREVER));
    CHECK_EQ(twill_scope_spawn(scope, do_nothing, NULL, TWILL_FOREVER), -ECANCELED);
    twill_scope_cancel(scope);
    CHECK_EQ(twill_scope_close(scope), -EIO);
    CHECK(!twill_cancelled());
}

static void an_explicit_cancel_is_no_error(void)
{
    atomic_int ran = 0;
    twill_scope *scope = must_open(NULL);
    must_add(scope, sleep_forever, NULL);
    CHECK_EQ(twill_scope_wait(scope, twill_after(TWILL_MS)), -ETIMEDOUT);
    must_add(scope, count_once_cancelled, &ran);
    twill_scope_cancel(scope);
    CHECK_EQ(twill_scope_spawn(scope, count_one, &ran, TWILL_NOWAIT), -ECANCELED);
    CHECK_OK(twill_scope_close(scope));
    CHECK_EQ(ran, 1);
}

static void the_deadline_cancels_the_children_while_the_opener_does_other_things(void)
{
    atomic_int cancelled = 0;
    const twill_time deadline = twill_after(2 * TWILL_MS);
    twill_scope *scope = must_open(TWILL_SCOPE_OPTIONS(.deadline = deadline));
    const int started = twill_scope_spawn(scope, count_once_cancelled, &cancelled, TWILL_FOREVER);
    CHECK(started == 0 || started == -ECANCELED); /* a slow machine may be too late */
    YIELD_UNTIL(started != 0 || cancelled == 1);
    CHECK_GE(twill_now(), deadline);
    CHECK_EQ(twill_scope_close(scope), -ETIMEDOUT);
}

static void a_deadline_that_is_never_reached_is_no_error(void)
{
    twill_scope *scope = must_open(TWILL_SCOPE_OPTIONS(.deadline = twill_after(3600 * TWILL_SEC)));
    must_add(scope, do_nothing, NULL);
    CHECK_OK(twill_scope_close(scope));
}

static int open_and_close(void *cancelled)
{
    twill_scope *scope = must_open(NULL);
    const int started = twill_scope_spawn(scope, count_once_cancelled, cancelled, TWILL_NOWAIT);
    CHECK(started == 0 || started == -ECANCELED);
    return twill_scope_close(scope);
}

static void cancelling_the_opener_cancels_the_children(void)
{
    atomic_int cancelled = 0;
    twill_fiber *opener = spawn_until_blocked(open_and_close, &cancelled);
    twill_interrupt(opener);
    CHECK_BLOCKED(opener);
    twill_cancel(opener);
    CHECK_EQ(must_join(opener), -ECANCELED);
    CHECK_EQ(cancelled, 1);

    opener = must_spawn(open_and_close, &cancelled);
    twill_cancel(opener);
    CHECK_EQ(must_join(opener), -ECANCELED);
    CHECK_EQ(cancelled, 1);
}

static int open_on_both_sides_of_a_shield(void *gate)
{
    atomic_int count = 0;
    twill_scope *before = must_open(NULL);
    must_add(before, count_once_cancelled, &count);
    twill_shield();
    twill_scope *under = must_open(NULL);
    must_add(under, recv_one, gate);
    CHECK_OK(twill_scope_wait(before, TWILL_FOREVER));
    must_add(under, count_after_a_nap, &count);
    CHECK_OK(twill_scope_close(under));
    twill_unshield();
    CHECK_EQ(count, 2);
    return twill_scope_close(before);
}

static void only_a_scope_opened_under_a_shield_shares_it(void)
{
    twill_chan *gate = must_make_chan(sizeof(int), 0);
    twill_fiber *opener = spawn_until_blocked(open_on_both_sides_of_a_shield, gate);
    twill_cancel(opener);
    CHECK_BLOCKED(opener);
    send_int(gate, 1);
    CHECK_EQ(must_join(opener), -ECANCELED);
    twill_chan_free(gate);
}

static void scopes_of_one_opener_are_independent_and_close_in_any_order(void)
{
    atomic_int cancelled = 0;
    twill_scope *first = must_open(NULL);
    twill_scope *second = must_open(NULL);
    must_add(second, open_and_close, &cancelled);
    must_add(first, return_int_at, &(int){-EIO});
    CHECK_EQ(twill_scope_close(first), -EIO);
    let_others_block();
    CHECK_EQ(cancelled, 0);
    twill_scope_cancel(second);
    CHECK_OK(twill_scope_close(second));
    CHECK_EQ(cancelled, 1);
}

static int add_nothing(void *scope)
{
    return twill_scope_spawn(scope, do_nothing, NULL, TWILL_FOREVER);
}

static void spawn_at_the_limit_waits_like_any_other_call(void)
{
    twill_chan *gate = must_make_chan(sizeof(int), 0);
    twill_scope *scope = must_open(TWILL_SCOPE_OPTIONS(.limit = 2));
    must_add(scope, sleep_forever, NULL);
    must_add(scope, recv_one, gate);
    CHECK_EQ(twill_scope_spawn(scope, do_nothing, NULL, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_scope_spawn(scope, do_nothing, NULL, twill_after(TWILL_MS)), -ETIMEDOUT);

    twill_fiber *interrupted = spawn_until_blocked(add_nothing, scope);
    twill_fiber *cancelled = spawn_until_blocked(add_nothing, scope);
    twill_fiber *served = spawn_until_blocked(add_nothing, scope);
    twill_interrupt(interrupted);
    twill_cancel(cancelled);
    CHECK_EQ(must_join(interrupted), -EINTR);
    CHECK_EQ(must_join(cancelled), -ECANCELED);
    send_int(gate, 1);
    CHECK_OK(must_join(served));

    must_add(scope, sleep_forever, NULL);
    twill_fiber *refused = spawn_until_blocked(add_nothing, scope);
    twill_scope_cancel(scope);
    CHECK_EQ(must_join(refused), -ECANCELED);
    CHECK_OK(twill_scope_close(scope));
    twill_chan_free(gate);
}

struct family {
    twill_scope *scope;
    atomic_int generations;
};

static int add_own_successor(void *arg)
{
    struct family *family = arg;
    CHECK_EQ(twill_scope_wait(family->scope, TWILL_FOREVER), -EDEADLK);
    CHECK_EQ(twill_scope_close(family->scope), -EPERM);
    if (++family->generations < 100)
        must_add(family->scope, add_own_successor, family);
    return 0;
}

static void a_child_may_add_siblings_during_close_but_not_wait_or_close(void)
{
    struct family family = {.scope = must_open(NULL)};
    must_add(family.scope, add_own_successor, &family);
    CHECK_OK(twill_scope_close(family.scope));
    CHECK_EQ(family.generations, 100);
}

static int spawn_until_cancelled(void *scope)
{
    while (twill_scope_spawn(scope, do_nothing, NULL, TWILL_FOREVER) == 0)
        continue;
    return 0;
}

static void spawners_that_loop_do_not_keep_another_from_room(void)
{
    twill_scope *scope;
    twill_fiber *hogs[3];
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.limit = 1)));
    for (size_t i = 0; i < COUNT_OF(hogs); i++)
        hogs[i] = spawn_until_blocked(spawn_until_cancelled, scope);
    for (int round = 0; round < 100; round++)
        CHECK_OK(twill_scope_spawn(scope, do_nothing, NULL, TWILL_FOREVER));
    twill_scope_cancel(scope);
    for (size_t i = 0; i < COUNT_OF(hogs); i++)
        CHECK_OK(must_join(hogs[i]));
    CHECK_OK(twill_scope_close(scope));
}

static void bad_arguments_are_refused(void)
{
    twill_scope *scope = NULL;
    CHECK_EQ(twill_scope_spawn(NULL, do_nothing, NULL, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_scope_wait(NULL, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_scope_close(NULL), -EINVAL);
    twill_scope_cancel(NULL);
    if (twill_runtime_self() == NULL) {
        CHECK_EQ(twill_scope_open(&scope, NULL), -EPERM);
        return;
    }
    CHECK_EQ(twill_scope_open(NULL, NULL), -EINVAL);
    CHECK_EQ(twill_scope_open(&scope, &(twill_scope_options){.size = 3}), -EINVAL);
    scope = must_open(NULL);
    CHECK_EQ(twill_scope_spawn(scope, NULL, NULL, TWILL_FOREVER), -EINVAL);
    CHECK_OK(twill_scope_close(scope));
}

static void leave_a_scope_open(void)
{
    CHECK(must_open(NULL) != NULL);
}

static void leave_a_scope_open_in_a_runtime(void)
{
    run_in_runtime(leave_a_scope_open, TWILL_OPTIONS(.workers = 1));
}

static void ending_with_a_scope_open_aborts(void)
{
    CHECK_ABORTS(leave_a_scope_open_in_a_runtime, "scope");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(spawners_that_loop_do_not_keep_another_from_room, 1),
        FIBER_TEST(close_waits_for_every_child, 1),
        FIBER_TEST(close_waits_for_every_child, 3),
        FIBER_TEST(the_first_error_cancels_the_siblings_but_not_the_opener, 1),
        FIBER_TEST(the_first_error_cancels_the_siblings_but_not_the_opener, 3),
        FIBER_TEST(an_explicit_cancel_is_no_error, 1),
        FIBER_TEST(an_explicit_cancel_is_no_error, 3),
        FIBER_TEST(the_deadline_cancels_the_children_while_the_opener_does_other_things, 1),
        FIBER_TEST(the_deadline_cancels_the_children_while_the_opener_does_other_things, 3),
        FIBER_TEST(a_deadline_that_is_never_reached_is_no_error, 1),
        FIBER_TEST(cancelling_the_opener_cancels_the_children, 1),
        FIBER_TEST(only_a_scope_opened_under_a_shield_shares_it, 1),
        FIBER_TEST(scopes_of_one_opener_are_independent_and_close_in_any_order, 1),
        FIBER_TEST(spawn_at_the_limit_waits_like_any_other_call, 1),
        FIBER_TEST(a_child_may_add_siblings_during_close_but_not_wait_or_close, 1),
        FIBER_TEST(a_child_may_add_siblings_during_close_but_not_wait_or_close, 3),
        TEST(bad_arguments_are_refused),
        FIBER_TEST(bad_arguments_are_refused, 1),
        TEST(ending_with_a_scope_open_aborts),
    };
    return RUN_TESTS(tests);
}
