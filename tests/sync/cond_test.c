/* The condition variable. */
#include "support/bodies.h"
#include "support/crew.h"

struct monitor {
    twill_mutex mutex;
    twill_cond cond;
};

static int wait_once(void *arg)
{
    struct monitor *monitor = arg;
    twill_mutex_lock(&monitor->mutex);
    const int result = twill_cond_wait(&monitor->cond, &monitor->mutex, TWILL_FOREVER);
    twill_mutex_unlock(&monitor->mutex);
    return result;
}

static void signal_wakes_the_longest_waiter_and_broadcast_the_rest(void)
{
    struct monitor monitor = {0};
    twill_fiber *waiters[5];
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = spawn_until_blocked(wait_once, &monitor);
    for (size_t i = 0; i < 2; i++) {
        twill_cond_signal(&monitor.cond);
        CHECK_OK(must_join(waiters[i]));
        CHECK_BLOCKED(waiters[i + 1]);
    }
    twill_cond_broadcast(&monitor.cond);
    for (size_t i = 2; i < COUNT_OF(waiters); i++)
        CHECK_OK(must_join(waiters[i]));
}

static void a_signal_with_no_waiter_is_not_kept(void)
{
    struct monitor monitor = {0};
    twill_cond_signal(&monitor.cond);
    twill_cond_broadcast(&monitor.cond);
    twill_mutex_lock(&monitor.mutex);
    CHECK_EQ(twill_cond_wait(&monitor.cond, &monitor.mutex, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(twill_mutex_lock_until(&monitor.mutex, TWILL_NOWAIT), -ETIMEDOUT);
    twill_mutex_unlock(&monitor.mutex);
}

static void a_cancelled_wait_still_waits_for_the_mutex(void)
{
    struct monitor monitor = {0};
    twill_fiber *waiter = spawn_until_blocked(wait_once, &monitor);
    CHECK_OK(twill_mutex_lock_until(&monitor.mutex, TWILL_NOWAIT));
    twill_cancel(waiter);
    CHECK_BLOCKED(waiter);
    twill_mutex_unlock(&monitor.mutex);
    CHECK_EQ(must_join(waiter), -ECANCELED);
}

/* A box for one item. A waiter that gives up does not look again, so a signal it ate is missed. */
struct box {
    twill_mutex mutex;
    twill_cond changed_to[2]; /* empty, full */
    bool full;
    size_t moves[2];
    size_t quota;
};

static bool fill_or_empty(struct actor *actor, void *shared)
{
    struct box *box = shared;
    const bool fills = actor->index % 2 == 0;
    int result = 0;
    twill_mutex_lock(&box->mutex);
    while (box->full == fills && result == 0)
        result = twill_cond_wait(&box->changed_to[!fills], &box->mutex, actor_deadline(actor));
    const bool moved = !actor_gave_up(actor, result);
    if (moved) {
        box->full = fills;
        box->moves[fills]++;
    }
    twill_mutex_unlock(&box->mutex);
    if (!moved)
        return true;
    (test_rng_one_in(&actor->rng, 16) ? twill_cond_broadcast
                                      : twill_cond_signal)(&box->changed_to[fills]);
    return ++actor->progress < box->quota;
}

static void no_signal_is_lost_under_stress(void)
{
    for (unsigned round = 0; round < CREW_ROUNDS; round++) {
        struct box box = {.quota = test_scaled(700)};
        crew_run(round, fill_or_empty, &box);
        CHECK_EQ(box.moves[0], CREW_SIZE / 2 * box.quota);
        CHECK_EQ(box.moves[1], box.moves[0]);
        CHECK(!box.full);
    }
}

static void wait_without_the_mutex(void)
{
    struct monitor monitor = {0};
    (void)twill_cond_wait(&monitor.cond, &monitor.mutex, twill_after(TWILL_MS));
}

static void misuse_is_refused_or_aborts(void)
{
    struct monitor monitor = {0};
    CHECK_EQ(twill_cond_wait(NULL, &monitor.mutex, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_cond_wait(&monitor.cond, NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_ABORTS(wait_without_the_mutex, "mutex");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(signal_wakes_the_longest_waiter_and_broadcast_the_rest, 1),
        TEST(a_signal_with_no_waiter_is_not_kept),
        FIBER_TEST(a_signal_with_no_waiter_is_not_kept, 1),
        FIBER_TEST(a_cancelled_wait_still_waits_for_the_mutex, 1),
        TEST(no_signal_is_lost_under_stress),
        TEST(misuse_is_refused_or_aborts),
    };
    return RUN_TESTS(tests);
}
