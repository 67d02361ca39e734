/* Fiber-local keys. */
#include "support/bodies.h"

static twill_key key;

static int keep_own_value(void *unused)
{
    int own = 0;
    CHECK(twill_key_get(key) == unused);
    CHECK_OK(twill_key_set(key, &own));
    for (int i = 0; i < 50; i++) {
        CHECK_OK(twill_yield());
        CHECK(twill_key_get(key) == &own);
    }
    return 0;
}

static void each_fiber_and_thread_has_its_own_value_and_starts_with_null(void)
{
    CHECK_OK(twill_key_new(&key, NULL));
    CHECK_OK(twill_key_set(key, &key));
    for (int lap = 0; lap < 3; lap++) {
        struct test_thread thread;
        must_start_thread(&thread, keep_own_value, NULL);
        twill_fiber *fibers[8];
        for (size_t i = 0; i < COUNT_OF(fibers); i++)
            fibers[i] = must_spawn(keep_own_value, NULL);
        for (size_t i = 0; i < COUNT_OF(fibers); i++)
            CHECK_OK(must_join(fibers[i]));
        CHECK_OK(must_join_thread(&thread));
    }
    CHECK(twill_key_get(key) == &key);
}

static void count_after_waiting(void *counter)
{
    CHECK(twill_runtime_self() != NULL);
    CHECK_OK(twill_sleep(200 * TWILL_US));
    ++*(int *)counter;
}

static int set_value(void *value)
{
    return twill_key_set(key, value);
}

static int set_and_clear(void *value)
{
    CHECK_OK(set_value(value));
    return set_value(NULL);
}

static void a_destructor_runs_on_the_fiber_before_it_can_be_joined(void)
{
    int destroyed = 0;
    CHECK_OK(twill_key_new(&key, count_after_waiting));
    CHECK_OK(must_join(must_spawn(set_value, &destroyed)));
    CHECK_EQ(destroyed, 1);
    CHECK_OK(must_join(must_spawn(set_and_clear, &destroyed)));
    CHECK_OK(twill_call(twill_runtime_self(), set_value, &destroyed));
    CHECK_EQ(destroyed, 2);
}

static void bad_arguments_are_refused(void)
{
    CHECK_EQ(twill_key_new(NULL, NULL), -EINVAL);
    CHECK_EQ(twill_key_set(TWILL_MAX_KEYS - 1, &key), -EINVAL); /* not made yet */
    CHECK_EQ(twill_key_set(~0U, &key), -EINVAL);
    CHECK(twill_key_get(~0U) == NULL);
}

static void use_every_key(void)
{
    static twill_key keys[TWILL_MAX_KEYS + 1];
    size_t made = 0;
    int result = 0;
    while (made < COUNT_OF(keys) && (result = twill_key_new(&keys[made], NULL)) == 0)
        made++;
    CHECK_EQ(result, -EAGAIN);
    CHECK_GE(made, TWILL_MAX_KEYS - 16); /* earlier tests made a few */
    for (size_t i = 0; i < made; i++)
        CHECK_OK(twill_key_set(keys[i], &keys[i]));
    for (size_t i = 0; i < made; i++)
        CHECK(twill_key_get(keys[i]) == &keys[i]);
}

static void use_every_key_in_a_runtime(void)
{
    run_in_runtime(use_every_key, TWILL_OPTIONS(.workers = 1));
}

static void keys_run_out_with_eagain(void)
{
    struct test_child child;
    test_fork(&child, use_every_key_in_a_runtime);
    CHECK_EXIT(&child, 0);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(each_fiber_and_thread_has_its_own_value_and_starts_with_null, 1),
        FIBER_TEST(each_fiber_and_thread_has_its_own_value_and_starts_with_null, 3),
        FIBER_TEST(a_destructor_runs_on_the_fiber_before_it_can_be_joined, 2),
        TEST(bad_arguments_are_refused),
        FIBER_TEST(bad_arguments_are_refused, 1),
        TEST(keys_run_out_with_eagain),
    };
    return RUN_TESTS(tests);
}
