/* Whom the mutex word serves, on one thread that plays each part in turn. */
#include "lockfree/mutex_word.h"

#include "support/test.h"

enum { WAITERS = 3 };

static struct mutex_word word;
static struct mutex_waiter waiters[WAITERS];
static struct verdict verdicts[WAITERS];

static void begin_locked_with_waiters(size_t count)
{
    store_relaxed(&word.state, 0);
    CHECK(mutex_try_lock(&word));
    for (size_t i = 0; i < count; i++) {
        waiters[i] = (struct mutex_waiter){.verdict = &verdicts[i], .place = MUTEX_OUTSIDE};
        CHECK_EQ(mutex_enqueue(&word, &waiters[i], 0), MUTEX_DONE);
    }
}

/* Returns the index of the waiter that it wakes, or -1. */
static ptrdiff_t unlock(void)
{
    struct verdict *woken;
    CHECK_EQ(mutex_unlock(&word, &woken), MUTEX_DONE);
    return woken ? woken - verdicts : -1;
}

static void waiters_are_woken_oldest_first(void)
{
    begin_locked_with_waiters(WAITERS);
    CHECK(!mutex_try_unlock_alone(&word));
    for (size_t i = 0; i < WAITERS; i++) {
        CHECK_EQ(unlock(), i);
        CHECK(mutex_try_lock_as(&word, &waiters[i]));
    }
    CHECK(mutex_try_unlock_alone(&word));
}

static void nobody_else_is_woken_while_one_waiter_wakes(void)
{
    begin_locked_with_waiters(2);
    CHECK_EQ(unlock(), 0);
    CHECK(mutex_try_lock(&word));
    CHECK_EQ(unlock(), -1);
}

static void a_woken_waiter_that_loses_keeps_its_place(void)
{
    begin_locked_with_waiters(2);
    CHECK_EQ(unlock(), 0);
    CHECK(mutex_try_lock(&word));
    CHECK(!mutex_try_lock_as(&word, &waiters[0]));
    CHECK_EQ(mutex_enqueue(&word, &waiters[0], 0), MUTEX_DONE);
    CHECK_EQ(unlock(), 0);
}

static void no_newcomer_gets_ahead_of_a_starving_waiter(void)
{
    begin_locked_with_waiters(1);
    waiters[0].starving = true;
    CHECK_EQ(unlock(), 0);
    CHECK_EQ(waiters[0].place, MUTEX_OWNER);
    CHECK(!mutex_try_lock(&word));
}

static void waiters_that_give_up_are_passed_over(void)
{
    begin_locked_with_waiters(3);
    CHECK(verdict_claim(&verdicts[0]) && verdict_claim(&verdicts[1]));
    CHECK_EQ(mutex_withdraw(&word, &waiters[1]), MUTEX_DONE);
    CHECK_EQ(unlock(), 2);
    CHECK_EQ(mutex_withdraw(&word, &waiters[0]), MUTEX_DONE);
    CHECK_EQ(load_relaxed(&word.state), MUTEX_WAKING);
}

static void a_free_mutex_refuses_an_unlock_and_a_waiter(void)
{
    struct verdict *woken;
    begin_locked_with_waiters(1);
    CHECK_EQ(unlock(), 0);
    CHECK_EQ(mutex_unlock(&word, &woken), MUTEX_NOT_LOCKED);
    CHECK_EQ(mutex_enqueue(&word, &waiters[0], 0), MUTEX_NOT_LOCKED);
}

int main(void)
{
    const struct test tests[] = {
        TEST(waiters_are_woken_oldest_first),
        TEST(nobody_else_is_woken_while_one_waiter_wakes),
        TEST(a_woken_waiter_that_loses_keeps_its_place),
        TEST(no_newcomer_gets_ahead_of_a_starving_waiter),
        TEST(waiters_that_give_up_are_passed_over),
        TEST(a_free_mutex_refuses_an_unlock_and_a_waiter),
    };
    return RUN_TESTS(tests);
}
