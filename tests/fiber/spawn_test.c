/* Starting, joining and detaching fibers. */
#include <limits.h>

#include "support/bodies.h"

static void join_gives_the_result_unchanged(void)
{
    int results[] = {0, 1, -ETIMEDOUT, INT_MAX, INT_MIN};
    for (size_t i = 0; i < COUNT_OF(results); i++)
        CHECK_EQ(must_join(must_spawn(return_int_at, &results[i])), results[i]);
    CHECK_OK(twill_join(must_spawn(return_int_at, &results[2]), NULL, TWILL_FOREVER));
}

static void the_spawner_keeps_running_and_detached_fibers_run_once(void)
{
    enum { FIBERS = 20000 }; /* more than any queue of a fixed size holds */
    atomic_int ran = 0;
    for (int i = 0; i < FIBERS / 2; i++) {
        CHECK_OK(twill_spawn(NULL, count_one, &ran));
        twill_detach(must_spawn(count_one, &ran));
    }
    CHECK_EQ(ran, 0);
    YIELD_UNTIL(ran >= FIBERS);
    let_others_block();
    CHECK_EQ(ran, FIBERS);
}

static void a_join_that_times_out_keeps_the_handle(void)
{
    twill_chan *chan = must_make_chan(sizeof(int), 0);
    twill_fiber *fiber = must_spawn(recv_one, chan);
    int result = 99;
    CHECK_EQ(twill_join(fiber, &result, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_join(fiber, &result, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(result, 99);
    send_int(chan, 5);
    CHECK_EQ(must_join(fiber), 5);
    twill_chan_free(chan);
}

static int join_handle_at(void *handle)
{
    return twill_join(*(twill_fiber **)handle, NULL, TWILL_FOREVER);
}

static void joining_oneself_gives_edeadlk(void)
{
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_spawn(&fiber, join_handle_at, &fiber));
    let_others_block();
    CHECK_EQ(must_join(fiber), -EDEADLK);
}

static void a_second_joiner_is_refused(void)
{
    twill_fiber *target = must_spawn(sleep_forever, NULL);
    twill_fiber *first = spawn_until_blocked(join_handle_at, &target);
    CHECK_EQ(twill_join(target, NULL, TWILL_FOREVER), -EINVAL);
    twill_cancel(target);
    CHECK_OK(must_join(first));
}

struct sprint {
    int64_t length;
    int result;
};

static int run_sprint(void *arg)
{
    const struct sprint *sprint = arg;
    compute_for(sprint->length);
    return sprint->result;
}

static void a_fiber_that_ends_while_its_joiner_registers_resumes_it_once(void)
{
    struct test_rng rng = test_rng_new(0);
    twill_runtime *rt = must_start_runtime(1);
    for (int i = (int)test_scaled(10000); i > 0; i--) {
        struct sprint sprint = {test_rng_below(&rng, 2000), i};
        twill_fiber *fiber = must_spawn_on(rt, run_sprint, &sprint);
        compute_for(test_rng_below(&rng, 3000));
        int result = 0;
        if (twill_join(fiber, &result, twill_after(test_rng_below(&rng, 5000))) != 0)
            result = must_join(fiber);
        CHECK_EQ(result, i);
    }
    CHECK_OK(twill_runtime_free(rt));
}

static void a_handle_outlives_its_runtime(void)
{
    twill_runtime *rt = must_start_runtime(2);
    twill_fiber *joined = must_spawn_on(rt, sleep_forever, NULL);
    twill_fiber *detached = must_spawn_on(rt, do_nothing, NULL);
    CHECK_OK(twill_runtime_free(rt));
    twill_interrupt(detached);
    twill_cancel(detached);
    twill_detach(detached);
    CHECK_EQ(must_join(joined), -ECANCELED);
}

static int spawn_with(const twill_fiber_options *options)
{
    return twill_spawn_with(NULL, do_nothing, NULL, options);
}

static void bad_arguments_are_refused(void)
{
    twill_fiber *fiber = NULL;
    CHECK_EQ(twill_spawn(&fiber, NULL, NULL), -EINVAL);
    CHECK(fiber == NULL);
    CHECK_EQ(twill_join(NULL, NULL, TWILL_NOWAIT), -EINVAL);
    twill_detach(NULL);
    CHECK_OK(spawn_with(NULL));
    CHECK_EQ(spawn_with(&(twill_fiber_options){.size = 3}), -EINVAL);
    CHECK_EQ(spawn_with(&(twill_fiber_options){.size = SIZE_MAX}), -EINVAL);
    CHECK_EQ(spawn_with(TWILL_FIBER_OPTIONS(.stack_size = 1)), -EINVAL);
    CHECK_EQ(spawn_with(TWILL_FIBER_OPTIONS(.stack_size = SIZE_MAX)), -EINVAL);
}

static void a_plain_thread_must_name_a_runtime(void)
{
    CHECK_EQ(twill_spawn(NULL, do_nothing, NULL), -EPERM);
    CHECK_EQ(spawn_with(TWILL_FIBER_OPTIONS(.name = "homeless")), -EPERM);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(join_gives_the_result_unchanged, 1),
        FIBER_TEST(join_gives_the_result_unchanged, 3),
        FIBER_TEST(the_spawner_keeps_running_and_detached_fibers_run_once, 1),
        FIBER_TEST(a_join_that_times_out_keeps_the_handle, 1),
        FIBER_TEST(a_join_that_times_out_keeps_the_handle, 3),
        FIBER_TEST(joining_oneself_gives_edeadlk, 1),
        FIBER_TEST(a_second_joiner_is_refused, 1),
        TEST(a_fiber_that_ends_while_its_joiner_registers_resumes_it_once),
        FIBER_TEST(a_fiber_that_ends_while_its_joiner_registers_resumes_it_once, 1),
        TEST(a_handle_outlives_its_runtime),
        FIBER_TEST(bad_arguments_are_refused, 1),
        TEST(a_plain_thread_must_name_a_runtime),
    };
    return RUN_TESTS(tests);
}
