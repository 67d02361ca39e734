/* Condition variables and semaphores, whose waiters must leave the worker to other fibers. */
#include <semaphore.h>
#include <threads.h>

#include "locking.h"

/* As a client library's pool of connections. */
struct pool {
    pthread_mutex_t mutex;
    pthread_cond_t has_room;
    unsigned free;
    unsigned waiters;
    unsigned uses;
};

#define POOL(size)                                                                    \
    {                                                                                 \
        PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, PTHREAD_COND_INITIALIZER, size, 0, 0 \
    }

static int borrow(void *arg)
{
    struct pool *const pool = arg;
    CHECK_OK(pthread_mutex_lock(&pool->mutex));
    const pid_t thread = gettid();
    for (pool->waiters++; pool->free == 0;)
        CHECK_OK(pthread_cond_wait(&pool->has_room, &pool->mutex));
    CHECK_EQ(gettid(), thread);
    pool->waiters--;
    pool->free--;
    pool->uses++;
    return pthread_mutex_unlock(&pool->mutex);
}

static void give_back(struct pool *pool, unsigned count)
{
    CHECK_OK(pthread_mutex_lock(&pool->mutex));
    pool->free += count;
    CHECK_OK(pthread_mutex_unlock(&pool->mutex));
    CHECK_OK((count > 1 ? pthread_cond_broadcast : pthread_cond_signal)(&pool->has_room));
}

static unsigned waiters_in(struct pool *pool)
{
    CHECK_OK(pthread_mutex_lock(&pool->mutex));
    const unsigned waiters = pool->waiters;
    CHECK_OK(pthread_mutex_unlock(&pool->mutex));
    return waiters;
}

static size_t rounds(void)
{
    return test_scaled(40);
}

static int use_pool(void *pool)
{
    for (size_t round = rounds(); round > 0; round--) {
        CHECK_OK(borrow(pool));
        CHECK_OK(usleep(20));
        give_back(pool, 1);
    }
    return 0;
}

static void a_pool_serves_fibers_and_threads_whose_users_are_in_calls(void)
{
    struct pool pool = POOL(3);
    twill_fiber *fibers[20];
    struct test_thread threads[2];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        must_start_thread(&threads[i], use_pool, &pool);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(use_pool, &pool);
    join_each(fibers, COUNT_OF(fibers));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK_OK(must_join_thread(&threads[i]));
    CHECK_EQ(pool.uses, (COUNT_OF(fibers) + COUNT_OF(threads)) * rounds());
    CHECK_EQ(pool.free, 3);
}

static void a_broadcast_wakes_thousands_that_took_no_thread(void)
{
    static twill_fiber *fibers[2000];
    const size_t count = test_scaled_fibers(test_scaled(COUNT_OF(fibers)));
    struct pool pool = POOL(0);
    const int64_t threads = test_threads();
    for (size_t i = 0; i < count; i++)
        fibers[i] = must_spawn(borrow, &pool);
    YIELD_UNTIL(waiters_in(&pool) == count);
    CHECK_LE(test_threads(), threads + test_under_tsan());
    give_back(&pool, (unsigned)count);
    join_each(fibers, count);
}

static void cancellation_does_not_end_a_wait(void)
{
    struct pool pool = POOL(0);
    twill_fiber *const waiter = spawn_until_blocked(borrow, &pool);
    twill_cancel(waiter);
    twill_interrupt(waiter);
    CHECK_BLOCKED(waiter);
    give_back(&pool, 1);
    CHECK_OK(must_join(waiter));
}

static int time_out_on_clock(void *arg)
{
    const clockid_t clock = *(const clockid_t *)arg;
    pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_condattr_t attributes;
    pthread_cond_t condition;
    CHECK_OK(pthread_condattr_init(&attributes));
    CHECK_OK(pthread_condattr_setclock(&attributes, clock));
    CHECK_OK(pthread_cond_init(&condition, &attributes));
    CHECK_OK(pthread_mutex_lock(&mutex));
    struct timespec when = time_after(clock, 3 * TWILL_MS);
    CHECK_EQ(pthread_cond_timedwait(&condition, &mutex, &when), ETIMEDOUT);
    CHECK(has_passed(clock, when));
    CHECK_EQ(pthread_cond_timedwait(&condition, &mutex, &when), ETIMEDOUT);
    CHECK_EQ(pthread_cond_timedwait(&condition, &mutex, &(struct timespec){0, -1}), EINVAL);
    const clockid_t other = clock == CLOCK_REALTIME ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    when = time_after(other, TWILL_MS);
    CHECK_EQ(pthread_cond_clockwait(&condition, &mutex, other, &when), ETIMEDOUT);
    CHECK(has_passed(other, when));
    CHECK_OK(pthread_mutex_unlock(&mutex));
    if (!test_under_tsan())
        CHECK_EQ(pthread_cond_wait(&condition, &mutex), EPERM);
    CHECK_OK(pthread_mutex_destroy(&mutex));
    return pthread_cond_destroy(&condition);
}

static void timed_waits_follow_the_conditions_clock(void)
{
    clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC};
    twill_fiber *const fibers[] = {must_spawn(time_out_on_clock, &clocks[0]),
                                   must_spawn(time_out_on_clock, &clocks[1])};
    join_each(fibers, COUNT_OF(fibers));
}

static void a_waiter_in_a_paused_runtime_takes_no_signal(void)
{
    struct pool pool = POOL(0);
    twill_runtime *const other = must_start_runtime(1);
    twill_fiber *const paused = must_spawn_on(other, borrow, &pool);
    await_waiting_fibers(other, 1);
    twill_fiber *const running = spawn_until_blocked(borrow, &pool);
    CHECK_OK(twill_runtime_pause(other, TWILL_FOREVER));
    give_back(&pool, 1);
    CHECK_OK(must_join(running));
    give_back(&pool, 1);
    CHECK_OK(twill_runtime_resume(other));
    CHECK_OK(must_join(paused));
    CHECK_OK(twill_runtime_free(other));
}

static struct {
    mtx_t mutex;
    cnd_t changed;
    atomic_bool is_set;
} event;

static int await_event(void *unused)
{
    (void)unused;
    CHECK_EQ(mtx_lock(&event.mutex), thrd_success);
    while (!event.is_set)
        CHECK_EQ(cnd_wait(&event.changed, &event.mutex), thrd_success);
    return mtx_unlock(&event.mutex) != thrd_success;
}

static void c11_conditions_suspend_only_the_fiber(void)
{
    CHECK_EQ(mtx_init(&event.mutex, mtx_plain), thrd_success);
    CHECK_EQ(cnd_init(&event.changed), thrd_success);
    twill_fiber *waiters[3];
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = spawn_until_blocked(await_event, NULL);
    CHECK_EQ(mtx_lock(&event.mutex), thrd_success);
    const struct timespec when = time_after(CLOCK_REALTIME, TWILL_MS);
    CHECK_EQ(cnd_timedwait(&event.changed, &event.mutex, &when), thrd_timedout);
    event.is_set = true;
    CHECK_EQ(mtx_unlock(&event.mutex), thrd_success);
    CHECK_EQ(cnd_signal(&event.changed), thrd_success);
    CHECK_OK(must_join(waiters[0]));
    CHECK_EQ(cnd_broadcast(&event.changed), thrd_success);
    join_each(&waiters[1], COUNT_OF(waiters) - 1);
}

static int take_from(void *semaphore)
{
    const pid_t thread = gettid();
    errno = EDOM;
    CHECK_OK(sem_wait(semaphore));
    CHECK_EQ(errno, EDOM);
    CHECK_EQ(gettid(), thread);
    return 0;
}

static void a_semaphore_suspends_only_the_fiber(void)
{
    sem_t semaphore;
    CHECK_OK(sem_init(&semaphore, 0, 1));
    CHECK_OK(take_from(&semaphore));
    const struct timespec when = time_after(CLOCK_REALTIME, TWILL_MS);
    CHECK_EQ(sem_timedwait(&semaphore, &when), -1);
    CHECK_EQ(errno, ETIMEDOUT);
    CHECK(has_passed(CLOCK_REALTIME, when));
    CHECK_EQ(sem_timedwait(&semaphore, &(struct timespec){0, -1}), -1);
    CHECK_EQ(errno, EINVAL);
    twill_fiber *waiters[4];
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = must_spawn(take_from, &semaphore);
    await_waiting_fibers(twill_runtime_self(), COUNT_OF(waiters));
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        CHECK_OK(sem_post(&semaphore));
    join_each(waiters, COUNT_OF(waiters));
    CHECK_EQ(sem_trywait(&semaphore), -1);
    CHECK_OK(sem_destroy(&semaphore));
}

int main(void)
{
    const struct test tests[] = {
        ON_1_2_AND_4(a_pool_serves_fibers_and_threads_whose_users_are_in_calls),
        ON_1_2_AND_4(a_broadcast_wakes_thousands_that_took_no_thread),
        FIBER_TEST(cancellation_does_not_end_a_wait, 1),
        ON_1_2_AND_4(timed_waits_follow_the_conditions_clock),
        FIBER_TEST(a_waiter_in_a_paused_runtime_takes_no_signal, 1),
        FIBER_TEST(c11_conditions_suspend_only_the_fiber, 1),
        ON_1_2_AND_4(a_semaphore_suspends_only_the_fiber),
    };
    return RUN_TESTS(tests);
}
