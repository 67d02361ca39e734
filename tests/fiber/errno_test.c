/* errno belongs to the fiber. */
#include <unistd.h>

#include "support/bodies.h"

static int keep_own_errno(void *arg)
{
    const int own = *(const int *)arg;
    for (size_t i = test_scaled(300); i > 0; i--) {
        errno = own;
        CHECK_OK(i % 8 ? twill_yield() : twill_sleep(10 * TWILL_US));
        CHECK_EQ(errno, own);
    }
    return 0;
}

static void errno_is_the_fibers_own_on_both_sides_of_a_wait(void)
{
    int values[16];
    twill_fiber *fibers[COUNT_OF(values)];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = 1000 + (int)i;
        fibers[i] = must_spawn(keep_own_errno, &values[i]);
    }
    errno = EXDEV;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        CHECK_OK(must_join(fibers[i]));
    CHECK_EQ(errno, EXDEV);
}

static void errno_follows_a_fiber_to_another_thread_and_libc_still_sets_it(void)
{
    for (int hop = 0; hop < 10; hop++) {
        errno = 1000 + hop;
        CHECK_OK(twill_pin(hop % 2));
        CHECK_EQ(errno, 1000 + hop);
        CHECK_EQ(close(-1), -1);
        CHECK_EQ(errno, EBADF);
        twill_unpin();
    }
}

static int fail_with_ebadf(void *unused)
{
    (void)unused;
    const int result = close(-1);
    CHECK_OK(twill_yield());
    return result;
}

static void call_brings_back_errno_and_nothing_else_touches_it(void)
{
    errno = EXDEV;
    twill_runtime *rt = must_start_runtime(2);
    CHECK_OK(twill_runtime_resize(rt, 0));
    CHECK_EQ(must_join(must_spawn_on(rt, fail_with_ebadf, NULL)), -1);
    CHECK_EQ(errno, EXDEV);
    CHECK_EQ(twill_call(rt, fail_with_ebadf, NULL), -1);
    CHECK_EQ(errno, EBADF);
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(errno, EBADF);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(errno_is_the_fibers_own_on_both_sides_of_a_wait, 1),
        FIBER_TEST(errno_is_the_fibers_own_on_both_sides_of_a_wait, 4),
        FIBER_TEST(errno_follows_a_fiber_to_another_thread_and_libc_still_sets_it, 2),
        TEST(call_brings_back_errno_and_nothing_else_touches_it),
        FIBER_TEST(call_brings_back_errno_and_nothing_else_touches_it, 1),
    };
    return RUN_TESTS(tests);
}
