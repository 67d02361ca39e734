/* twill_once_run. */
#include <limits.h>

#include "support/bodies.h"
#include "support/crew.h"

static void the_first_result_is_kept_whatever_it_is(void)
{
    int results[] = {0, 1, -EIO, INT_MAX, INT_MIN};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        twill_once once = {0};
        atomic_int later_runs = 0;
        CHECK_EQ(twill_once_run(&once, return_int_at, &results[i]), results[i]);
        CHECK_EQ(twill_once_run(&once, count_one, &later_runs), results[i]);
        CHECK_EQ(later_runs, 0);
    }
}

static int run_self(void *once)
{
    return twill_once_run(once, run_self, once);
}

static void running_it_from_inside_gives_edeadlk(void)
{
    CHECK_EQ(run_self(&(twill_once){0}), -EDEADLK);
}

struct slow_once {
    twill_once once;
    twill_chan *answer;
};

static int ask(void *arg)
{
    struct slow_once *slow = arg;
    return twill_once_run(&slow->once, recv_one, slow->answer);
}

static void callers_wait_for_the_runner_and_ignore_cancellation(void)
{
    struct slow_once slow = {.answer = must_make_chan(sizeof(int), 0)};
    twill_fiber *runner = spawn_until_blocked(ask, &slow);
    twill_fiber *waiter = spawn_until_blocked(ask, &slow);
    twill_cancel(waiter);
    CHECK_BLOCKED(waiter);
    send_int(slow.answer, 42);
    CHECK_EQ(must_join(runner), 42);
    CHECK_EQ(must_join(waiter), 42);
    twill_chan_free(slow.answer);
}

enum { ONCES = 1000 };

struct lazy_value {
    twill_once once;
    int runs;
};

static int initialise(void *arg)
{
    struct lazy_value *value = arg;
    (void)twill_yield();
    return ++value->runs;
}

static bool use_next(struct actor *actor, void *shared)
{
    struct lazy_value *value = (struct lazy_value *)shared + actor->progress;
    CHECK_EQ(twill_once_run(&value->once, initialise, value), 1);
    CHECK_EQ(value->runs, 1);
    return ++actor->progress < ONCES;
}

static void it_runs_once_under_stress(void)
{
    for (unsigned round = 0; round < CREW_ROUNDS; round++) {
        struct lazy_value values[ONCES] = {0};
        crew_run(round, use_next, values);
    }
}

static void bad_arguments_are_refused(void)
{
    CHECK_EQ(twill_once_run(NULL, do_nothing, NULL), -EINVAL);
    CHECK_EQ(twill_once_run(&(twill_once){0}, NULL, NULL), -EINVAL);
}

int main(void)
{
    const struct test tests[] = {
        TEST(the_first_result_is_kept_whatever_it_is),
        FIBER_TEST(the_first_result_is_kept_whatever_it_is, 1),
        TEST(running_it_from_inside_gives_edeadlk),
        FIBER_TEST(running_it_from_inside_gives_edeadlk, 1),
        FIBER_TEST(callers_wait_for_the_runner_and_ignore_cancellation, 1),
        TEST(it_runs_once_under_stress),
        TEST(bad_arguments_are_refused),
    };
    return RUN_TESTS(tests);
}
