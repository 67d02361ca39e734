/* The assertions of test builds fire when their rules are broken. */
#include "core/wait/wait.h"
#include "support/bodies.h"

static struct spinlock lock;
static void (*broken_rule)(void);

static void sleep_under_a_spinlock(void)
{
    spin_lock(&lock);
    (void)twill_sleep(TWILL_MS);
}

static void unlock_what_is_not_locked(void)
{
    spin_unlock(&lock);
}

static void yield_in_a_prepared_wait(void)
{
    wait_prepare(wait_self(), WAIT_GUARDED, WAIT_SLEEP, NULL);
    (void)twill_yield();
}

static void break_rule_on_a_fiber(void)
{
    run_in_runtime(broken_rule, TWILL_OPTIONS(.workers = 1));
}

static void each_broken_rule_aborts(void)
{
    static const struct {
        void (*body)(void);
        const char *condition;
    } cases[] = {
        {sleep_under_a_spinlock, "check_no_switch_add"},
        {unlock_what_is_not_locked, "held"},
        {yield_in_a_prepared_wait, "verdict_is_open"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct test_child child;
        broken_rule = cases[i].body;
        test_fork(&child, break_rule_on_a_fiber);
        CHECK_CONTAINS(child.err, cases[i].condition);
        CHECK_CONTAINS(child.err, "which is a bug in twill");
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(each_broken_rule_aborts),
    };
    return RUN_TESTS(tests);
}
