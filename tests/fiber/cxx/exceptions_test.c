/* C++ exceptions follow their fiber, in a program that is linked with a C++ runtime. */
#include "throwers.h"

#define HANDLERS ((void *)(uintptr_t)&cxx_handlers)

static void fibers_that_wait_while_unwinding_or_handling_keep_their_exceptions(void)
{
    CHECK_OK(throw_in_a_crowd(HANDLERS));
}

static void simulated_fibers_keep_their_exceptions(void)
{
    for (uint64_t seed = 1; seed <= 5; seed++)
        CHECK_OK(twill_simulate(throw_in_a_crowd, HANDLERS, seed));
}

static int check_none(void *unused)
{
    (void)unused;
    CHECK(cxx_handlers.has_no_exception());
    return 0;
}

static void join_a_child(void)
{
    CHECK_OK(must_join(must_spawn(check_none, NULL)));
}

static void a_new_fiber_has_none_of_its_parents(void)
{
    CHECK(cxx_handlers.keeps_its_exceptions(join_a_child));
}

static void run_a_crowd(void)
{
    CHECK_OK(twill_run(throw_in_a_crowd, HANDLERS, TWILL_OPTIONS(.workers = 2)));
}

static void the_caller_of_run_keeps_its_own_and_lends_none(void)
{
    CHECK(cxx_handlers.keeps_its_exceptions(run_a_crowd));
}

static void wait_for_good(void)
{
    (void)sleep_forever(NULL);
}

static int deadlock_while_unwinding(void *unused)
{
    (void)unused;
    return cxx_handlers.keeps_its_exceptions(wait_for_good);
}

static void abandon_a_simulation(void)
{
    CHECK_EQ(twill_simulate(deadlock_while_unwinding, NULL, 1), -EDEADLK);
}

static void abandon_with_exceptions_in_hand(void)
{
    CHECK(cxx_handlers.keeps_its_exceptions(abandon_a_simulation));
}

static void an_abandoned_simulation_leaves_none_with_its_caller(void)
{
    SKIP_IF(test_under_asan() || test_under_valgrind(), "what an abandoned fiber threw is leaked");
    static struct test_child child;
    test_fork(&child, abandon_with_exceptions_in_hand);
    CHECK_EXIT(&child, 0);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(fibers_that_wait_while_unwinding_or_handling_keep_their_exceptions, 1),
        FIBER_TEST(fibers_that_wait_while_unwinding_or_handling_keep_their_exceptions, 3),
        TEST(simulated_fibers_keep_their_exceptions),
        FIBER_TEST(a_new_fiber_has_none_of_its_parents, 1),
        TEST(the_caller_of_run_keeps_its_own_and_lends_none),
        TEST(an_abandoned_simulation_leaves_none_with_its_caller),
    };
    return RUN_TESTS(tests);
}
