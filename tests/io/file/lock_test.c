#include <sys/file.h>

#include "io/fixtures.h"

/* Each has an open file of its own, as another process would. */
struct rivals {
    twill_io *first;
    twill_io *second;
    twill_io *third;
};

static twill_io *open_again(twill_io *file)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", twill_io_fd(file));
    twill_io *other = NULL;
    CHECK_OK(twill_open(&other, path, O_RDONLY, 0, TWILL_FOREVER));
    return other;
}

static struct rivals rivals_after(int operation_of_first)
{
    twill_io *const file = pattern_file(1);
    CHECK_OK(twill_flock(file, operation_of_first, TWILL_FOREVER));
    return (struct rivals){file, open_again(file), open_again(file)};
}

static void close_rivals(struct rivals rivals)
{
    CHECK_OK(twill_close(rivals.first));
    CHECK_OK(twill_close(rivals.second));
    CHECK_OK(twill_close(rivals.third));
}

static int lock_exclusively(void *file)
{
    return twill_flock(file, LOCK_EX, TWILL_FOREVER);
}

static void a_wait_ends_at_its_deadline_and_leaves_no_lock(void)
{
    const struct rivals rivals = rivals_after(LOCK_EX);
    CHECK_EQ(twill_flock(rivals.second, LOCK_SH | LOCK_NB, TWILL_FOREVER), -EWOULDBLOCK);
    CHECK_EQ(twill_flock(rivals.second, LOCK_SH, TWILL_NOWAIT), -ETIMEDOUT);
    const twill_time deadline = twill_after(20 * TWILL_MS);
    CHECK_EQ(twill_flock(rivals.second, LOCK_EX, deadline), -ETIMEDOUT);
    CHECK_GE(twill_now(), deadline);
    CHECK_OK(twill_flock(rivals.first, LOCK_UN, TWILL_NOWAIT));
    CHECK_OK(twill_flock(rivals.third, LOCK_EX, TWILL_NOWAIT));
    close_rivals(rivals);
}

static void cancelling_or_aborting_ends_a_wait(void)
{
    const struct rivals rivals = rivals_after(LOCK_EX);
    twill_fiber *const cancelled = spawn_until_waiting(lock_exclusively, rivals.second);
    twill_fiber *const aborted = spawn_until_waiting(lock_exclusively, rivals.third);
    twill_cancel(cancelled);
    twill_io_abort(rivals.third);
    CHECK_EQ(must_join(cancelled), -ECANCELED);
    CHECK_EQ(must_join(aborted), -EBADF);
    close_rivals(rivals);
}

static void a_waiter_may_have_its_handle_closed_or_get_the_lock_of_a_closed_one(void)
{
    const struct rivals rivals = rivals_after(LOCK_EX);
    twill_fiber *const closed = spawn_until_waiting(lock_exclusively, rivals.second);
    twill_fiber *const heir = spawn_until_waiting(lock_exclusively, rivals.third);
    CHECK_OK(twill_close(rivals.second));
    CHECK_EQ(must_join(closed), -EBADF);
    CHECK_OK(twill_close(rivals.first));
    CHECK_OK(must_join(heir));
    CHECK_OK(twill_close(rivals.third));
}

static int unlock_once_cancelled(void *file)
{
    CHECK_EQ(twill_sleep(3600 * TWILL_SEC), -ECANCELED);
    return twill_flock(file, LOCK_UN, TWILL_FOREVER);
}

static void a_cancelled_fiber_can_unlock(void)
{
    const struct rivals rivals = rivals_after(LOCK_EX);
    twill_fiber *const fiber = must_spawn(unlock_once_cancelled, rivals.first);
    twill_cancel(fiber);
    CHECK_OK(must_join(fiber));
    CHECK_OK(twill_flock(rivals.second, LOCK_EX, TWILL_NOWAIT));
    close_rivals(rivals);
}

static void an_upgrade_that_fails_keeps_the_shared_lock(void)
{
    const struct rivals rivals = rivals_after(LOCK_SH);
    CHECK_OK(twill_flock(rivals.second, LOCK_SH, TWILL_FOREVER));
    CHECK_EQ(twill_flock(rivals.second, LOCK_EX, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_flock(rivals.first, LOCK_UN, TWILL_FOREVER));
    CHECK_EQ(twill_flock(rivals.third, LOCK_EX, TWILL_NOWAIT), -ETIMEDOUT);
    close_rivals(rivals);
}

static void an_upgrade_says_so_if_another_has_taken_its_lock(void)
{
    const struct rivals rivals = rivals_after(LOCK_SH);
    CHECK_OK(twill_flock(rivals.second, LOCK_SH, TWILL_FOREVER));
    twill_fiber *const fiber = must_spawn(lock_exclusively, rivals.second);
    /* Once it sleeps, it has no lock; and it cannot run until we wait. */
    YIELD_UNTIL(load_relaxed(&fiber->wait_kind) == WAIT_SLEEP && verdict_is_open(&fiber->verdict));
    CHECK_OK(twill_flock(rivals.first, LOCK_EX, TWILL_NOWAIT));
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), -ENOLCK);
    close_rivals(rivals);
}

static atomic_int holders;

static int take_a_turn(void *file)
{
    CHECK_OK(lock_exclusively(file));
    CHECK_EQ(holders++, 0);
    CHECK_OK(twill_yield());
    holders--;
    return twill_close(file);
}

static void each_of_many_waiters_gets_the_lock_alone(void)
{
    const struct rivals rivals = rivals_after(LOCK_EX);
    twill_fiber *waiters[600];
    const size_t count = test_is_slowed() ? 100 : COUNT_OF(waiters);
    for (size_t i = 0; i < count; i++)
        waiters[i] = spawn_until_waiting(take_a_turn, open_again(rivals.first));
    close_rivals(rivals);
    for (size_t i = 0; i < count; i++)
        CHECK_OK(must_join(waiters[i]));
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_wait_ends_at_its_deadline_and_leaves_no_lock),
        FIBER_TEST(a_wait_ends_at_its_deadline_and_leaves_no_lock, 1),
        FIBER_TEST(cancelling_or_aborting_ends_a_wait, 2),
        TEST_WITHOUT_SPARES(a_waiter_may_have_its_handle_closed_or_get_the_lock_of_a_closed_one, 1),
        FIBER_TEST(a_cancelled_fiber_can_unlock, 1),
        TEST(an_upgrade_that_fails_keeps_the_shared_lock),
        FIBER_TEST(an_upgrade_that_fails_keeps_the_shared_lock, 1),
        TEST_WITHOUT_SPARES(an_upgrade_says_so_if_another_has_taken_its_lock, 1),
        TEST_WITHOUT_SPARES(each_of_many_waiters_gets_the_lock_alone, 1),
        FIBER_TEST(each_of_many_waiters_gets_the_lock_alone, 2),
    };
    return RUN_TESTS(tests);
}
