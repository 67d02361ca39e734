/* The mutex. Its deadlines and cancellation are in core/wait/contract_test.c. */
#include "support/bodies.h"
#include "support/crew.h"

_Static_assert(sizeof(twill_mutex) == sizeof(void *), "the mutex is one word");

struct guarded {
    twill_mutex mutex;
    bool held;
    size_t count;
    size_t quota;
};

static int increment(void *arg)
{
    struct guarded *guarded = arg;
    twill_mutex_lock(&guarded->mutex);
    const int before = (int)guarded->count++;
    twill_mutex_unlock(&guarded->mutex);
    return before;
}

static void lock_waits_for_the_holder_and_ignores_cancellation(void)
{
    struct guarded guarded = {0};
    twill_mutex_lock(&guarded.mutex);
    twill_fiber *waiter = spawn_until_blocked(increment, &guarded);
    twill_interrupt(waiter);
    twill_cancel(waiter);
    CHECK_BLOCKED(waiter);
    twill_mutex_unlock(&guarded.mutex);
    CHECK_EQ(guarded.count, 0); /* unlock does not switch */
    CHECK_EQ(must_join(waiter), 0);
    CHECK_EQ(guarded.count, 1);
}

static void sleepers_get_the_lock_oldest_first(void)
{
    struct guarded guarded = {0};
    twill_fiber *waiters[10];
    twill_mutex_lock(&guarded.mutex);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = spawn_until_blocked(increment, &guarded);
    twill_mutex_unlock(&guarded.mutex);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        CHECK_EQ(must_join(waiters[i]), i);
}

static void a_tight_relocking_loop_does_not_starve_a_waiter(void)
{
    struct guarded guarded = {0};
    twill_mutex_lock(&guarded.mutex);
    twill_fiber *waiter = spawn_until_blocked(increment, &guarded);
    while (guarded.count == 0) {
        CHECK_OK(twill_yield()); /* the waiter only ever runs while the lock is held */
        twill_mutex_unlock(&guarded.mutex);
        twill_mutex_lock(&guarded.mutex);
    }
    twill_mutex_unlock(&guarded.mutex);
    CHECK_EQ(must_join(waiter), 0);
}

static int unlock(void *mutex)
{
    twill_mutex_unlock(mutex);
    return 0;
}

static void another_thread_may_unlock(void)
{
    twill_mutex mutex = {0};
    struct test_thread thread;
    twill_mutex_lock(&mutex);
    must_start_thread(&thread, unlock, &mutex);
    CHECK_OK(twill_mutex_lock_until(&mutex, TWILL_FOREVER));
    twill_mutex_unlock(&mutex);
    CHECK_OK(must_join_thread(&thread));
}

static bool hold_once(struct actor *actor, void *shared)
{
    struct guarded *guarded = shared;
    if (test_rng_one_in(&actor->rng, 4))
        twill_mutex_lock(&guarded->mutex);
    else if (actor_gave_up(actor, twill_mutex_lock_until(&guarded->mutex, actor_deadline(actor))))
        return true;
    CHECK(!guarded->held);
    guarded->held = true;
    actor_dawdle(actor);
    guarded->count++;
    guarded->held = false;
    twill_mutex_unlock(&guarded->mutex);
    return ++actor->progress < guarded->quota;
}

static void there_is_one_holder_at_a_time_under_stress(void)
{
    for (unsigned round = 0; round < CREW_ROUNDS; round++) {
        struct guarded guarded = {.quota = test_scaled(2000)};
        crew_run(round, hold_once, &guarded);
        CHECK_EQ(guarded.count, CREW_SIZE * guarded.quota);
        CHECK_OK(twill_mutex_lock_until(&guarded.mutex, TWILL_NOWAIT));
    }
}

static void unlock_a_free_mutex(void)
{
    twill_mutex_unlock(&(twill_mutex){0});
}

static void misuse_is_refused_or_aborts(void)
{
    CHECK_EQ(twill_mutex_lock_until(NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_ABORTS(unlock_a_free_mutex, "twill_mutex_unlock");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(lock_waits_for_the_holder_and_ignores_cancellation, 1),
        FIBER_TEST(sleepers_get_the_lock_oldest_first, 1),
        FIBER_TEST(a_tight_relocking_loop_does_not_starve_a_waiter, 1),
        FIBER_TEST(a_tight_relocking_loop_does_not_starve_a_waiter, 2),
        FIBER_TEST(another_thread_may_unlock, 1),
        TEST(there_is_one_holder_at_a_time_under_stress),
        TEST(misuse_is_refused_or_aborts),
    };
    return RUN_TESTS(tests);
}
