/* The weighted semaphore. */
#include "support/bodies.h"
#include "support/crew.h"

struct request {
    twill_sem *sem;
    size_t permits;
};

static int acquire(void *arg)
{
    const struct request *request = arg;
    return twill_sem_acquire(request->sem, request->permits, TWILL_FOREVER);
}

static void a_request_takes_all_its_permits_or_none(void)
{
    twill_sem sem = {0};
    CHECK_OK(twill_sem_acquire(&sem, 0, TWILL_NOWAIT));
    twill_sem_release(&sem, 0);
    CHECK_EQ(drain_permits(&sem), 0);
    twill_sem_release(&sem, 5);
    CHECK_EQ(twill_sem_acquire(&sem, 6, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_sem_acquire(&sem, 3, TWILL_NOWAIT));
    CHECK_EQ(drain_permits(&sem), 2);
}

static void a_large_request_holds_back_later_ones_and_is_served(void)
{
    twill_sem sem = {0};
    twill_fiber *large = spawn_until_blocked(acquire, &(struct request){&sem, 3});
    twill_fiber *small = spawn_until_blocked(acquire, &(struct request){&sem, 1});
    twill_sem_release(&sem, 2);
    CHECK_EQ(drain_permits(&sem), 0);
    CHECK_BLOCKED(small);
    twill_sem_release(&sem, 1);
    CHECK_OK(must_join(large));
    CHECK_BLOCKED(small);
    twill_sem_release(&sem, 1);
    CHECK_OK(must_join(small));
}

static void a_large_request_that_gives_up_lets_later_ones_through(void)
{
    twill_sem sem = {0};
    twill_sem_release(&sem, 4);
    twill_fiber *large = spawn_until_blocked(acquire, &(struct request){&sem, 9});
    twill_fiber *first = spawn_until_blocked(acquire, &(struct request){&sem, 1});
    twill_fiber *second = spawn_until_blocked(acquire, &(struct request){&sem, 2});
    twill_cancel(large);
    CHECK_EQ(must_join(large), -ECANCELED);
    CHECK_OK(must_join(first));
    CHECK_OK(must_join(second));
    CHECK_EQ(drain_permits(&sem), 1);
}

enum { PERMITS = 5 };

struct pool {
    twill_sem sem;
    atomic_size_t in_use;
    size_t quota;
};

static bool borrow(struct actor *actor, void *shared)
{
    struct pool *pool = shared;
    const size_t permits = 1 + test_rng_below(&actor->rng, PERMITS);
    if (actor_gave_up(actor, twill_sem_acquire(&pool->sem, permits, actor_deadline(actor))))
        return true;
    CHECK_LE(atomic_fetch_add(&pool->in_use, permits) + permits, PERMITS);
    actor_dawdle(actor);
    atomic_fetch_sub(&pool->in_use, permits);
    twill_sem_release(&pool->sem, 1);
    twill_sem_release(&pool->sem, permits - 1);
    return ++actor->progress < pool->quota;
}

static void permits_are_conserved_under_stress(void)
{
    for (unsigned round = 0; round < CREW_ROUNDS; round++) {
        struct pool pool = {.quota = test_scaled(1000)};
        twill_sem_release(&pool.sem, PERMITS);
        crew_run(round, borrow, &pool);
        CHECK_EQ(drain_permits(&pool.sem), PERMITS);
    }
}

static int acquire_two_permits(void *sem)
{
    return twill_sem_acquire(sem, 2, TWILL_FOREVER);
}

/* The waiter only ever runs while a permit is out. */
static void a_tight_loop_of_small_requests_does_not_starve_a_large_one(void)
{
    twill_sem sem = {0};
    twill_sem_release(&sem, 1);
    twill_fiber *waiter = spawn_until_blocked(acquire_two_permits, &sem);
    do {
        CHECK_OK(twill_yield());
        twill_sem_release(&sem, 1);
    } while (twill_sem_acquire(&sem, 1, TWILL_NOWAIT) == 0);
    CHECK_OK(must_join(waiter));
}

static void release_too_many(void)
{
    twill_sem sem = {0};
    twill_sem_release(&sem, TWILL_MAX_PERMITS);
    twill_sem_release(&sem, 1);
}

static void release_a_count_that_wraps(void)
{
    twill_sem_release(&(twill_sem){0}, SIZE_MAX / 2 + 1);
}

static void the_limit_on_permits_is_exact(void)
{
    twill_sem sem = {0};
    twill_sem_release(&sem, TWILL_MAX_PERMITS);
    CHECK_EQ(twill_sem_acquire(&sem, TWILL_MAX_PERMITS + 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_sem_acquire(NULL, 1, TWILL_FOREVER), -EINVAL);
    CHECK_OK(twill_sem_acquire(&sem, TWILL_MAX_PERMITS, TWILL_NOWAIT));
    CHECK_ABORTS(release_too_many, "twill_sem_release");
    CHECK_ABORTS(release_a_count_that_wraps, "twill_sem_release");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_tight_loop_of_small_requests_does_not_starve_a_large_one, 1),
        TEST(a_request_takes_all_its_permits_or_none),
        FIBER_TEST(a_request_takes_all_its_permits_or_none, 1),
        FIBER_TEST(a_large_request_holds_back_later_ones_and_is_served, 1),
        FIBER_TEST(a_large_request_that_gives_up_lets_later_ones_through, 1),
        TEST(permits_are_conserved_under_stress),
        TEST(the_limit_on_permits_is_exact),
    };
    return RUN_TESTS(tests);
}
