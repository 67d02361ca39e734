/* The assertions of test builds fire when their rules are broken, and not otherwise. */
#include "core/wait/wait.h"
#include "runtime/runtime.h"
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

/* A wake from outside ends in this release, and its caller may hold a fiber's lock. */
static void a_runtime_may_be_drained_under_a_spinlock(void)
{
    twill_runtime *const rt = must_start_runtime(1);
    live_count_add(&rt->scheduler.live_count, LIVE_OUTSIDE_CALL);
    CHECK_EQ(twill_runtime_drain(rt, TWILL_NOWAIT), -ETIMEDOUT);
    spin_lock(&lock);
    scheduler_release(&rt->scheduler, LIVE_OUTSIDE_CALL);
    spin_unlock(&lock);
    CHECK_OK(twill_runtime_drain(rt, TWILL_NOWAIT));
    CHECK_OK(twill_runtime_free(rt));
}

int main(void)
{
    const struct test tests[] = {
        TEST(each_broken_rule_aborts),
        TEST(a_runtime_may_be_drained_under_a_spinlock),
    };
    return RUN_TESTS(tests);
}
