/* A spawn writes little of a descriptor, so each fiber must leave its own as it found it. */
#include "core/wait/wait.h"
#include "support/bodies.h"

static twill_key key;

static int end_shielded(void *unused)
{
    (void)unused;
    twill_shield();
    return 0;
}

static int end_pinned(void *unused)
{
    (void)unused;
    return twill_pin(TWILL_HERE);
}

static int end_with_a_value(void *unused)
{
    (void)unused;
    return twill_key_set(key, &key);
}

static int check_own_descriptor(void *unused)
{
    (void)unused;
    const struct twill_fiber *const self = wait_self();
    CHECK(!self->shields && !self->pins && !self->locals && !self->name && !self->scope);
    CHECK(!self->needs_cleanup && !twill_cancelled());
    CHECK_EQ(stack_usable_size(self->stack) >> self->scheduler->stack_order, 1);
    return 0;
}

static void check_heir_of(twill_fiber *fiber)
{
    CHECK_OK(must_join(fiber));
    twill_fiber *const heir = must_spawn(check_own_descriptor, NULL);
    CHECK(heir == fiber);
    CHECK_OK(must_join(heir));
}

static void check_heir_of_one_with(const twill_fiber_options *options)
{
    twill_fiber *fiber;
    CHECK_OK(twill_spawn_with(&fiber, do_nothing, NULL, options));
    check_heir_of(fiber);
}

static void the_next_fiber_inherits_nothing(void)
{
    CHECK_OK(twill_key_new(&key, NULL));
    check_heir_of(must_spawn(end_shielded, NULL));
    check_heir_of(must_spawn(end_pinned, NULL));
    check_heir_of(must_spawn(end_with_a_value, NULL));
    check_heir_of_one_with(TWILL_FIBER_OPTIONS(.name = "first"));
    check_heir_of_one_with(TWILL_FIBER_OPTIONS(.stack_size = (size_t)1 << 20));
    twill_fiber *const cancelled = must_spawn(do_nothing, NULL);
    twill_cancel(cancelled);
    check_heir_of(cancelled);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(the_next_fiber_inherits_nothing, 1),
    };
    return RUN_TESTS(tests);
}
