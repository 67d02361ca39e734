/* Waits for a thread, where what ends them is a fiber that has to return on the waiter's worker. */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "blocking/job.h"
#include "lib/libc/locking.h"

static struct {
    atomic_int word;
    pthread_barrier_t barrier;
    pthread_mutex_t mutex;
    int ends[2];
} shared = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static int sleep_and_call(void *then)
{
    CHECK_OK(usleep(2000));
    return (*(const twill_fn *)then)(NULL);
}

static twill_fiber *call_after_a_sleep(twill_fn then)
{
    static twill_fn kept;
    kept = then;
    shared.word = 0;
    twill_fiber *const fiber = must_spawn(sleep_and_call, &kept);
    CHECK_OK(twill_yield());
    return fiber;
}

static int set_and_wake(void *unused)
{
    (void)unused;
    shared.word = 1;
    CHECK_GE(syscall(SYS_futex, &shared.word, FUTEX_WAKE, 1), 0);
    return 0;
}

static void a_futex_wait_suspends_only_the_fiber(void)
{
    twill_fiber *const waker = call_after_a_sleep(set_and_wake);
    const pid_t thread = gettid();
    while (!shared.word)
        CHECK(syscall(SYS_futex, &shared.word, FUTEX_WAIT, 0, NULL) == 0 || errno == EAGAIN);
    CHECK_EQ(gettid(), thread);
    CHECK_OK(must_join(waker));
    CHECK_EQ(syscall(SYS_futex, &shared.word, FUTEX_WAIT, 1, &(struct timespec){0, 1000}), -1);
    CHECK_EQ(errno, ETIMEDOUT);
}

static void a_spin_on_sched_yield_gives_way_in_the_end(void)
{
    twill_fiber *const setter = call_after_a_sleep(set_and_wake);
    while (!shared.word)
        CHECK_OK(sched_yield());
    CHECK_OK(must_join(setter));
}

static int reach_barrier(void *unused)
{
    (void)unused;
    /* NOLINTNEXTLINE(bugprone-posix-return): that one value is negative */
    return pthread_barrier_wait(&shared.barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
}

static void a_barrier_suspends_only_the_fiber(void)
{
    CHECK_OK(pthread_barrier_init(&shared.barrier, NULL, 2));
    twill_fiber *const other = call_after_a_sleep(reach_barrier);
    const int serial = reach_barrier(NULL);
    CHECK_EQ(serial + must_join(other), 1);
    CHECK_OK(pthread_barrier_destroy(&shared.barrier));
}

static int write_a_byte(void *unused)
{
    (void)unused;
    CHECK_EQ(write(shared.ends[1], "x", 1), 1);
    return 0;
}

static void *read_a_byte(void *result)
{
    CHECK_EQ(read(shared.ends[0], &(char){0}, 1), 1);
    return result;
}

static void close_pipe(void)
{
    CHECK_OK(close(shared.ends[0]));
    CHECK_OK(close(shared.ends[1]));
}

static void a_join_suspends_only_the_fiber(void)
{
    CHECK_OK(pipe(shared.ends));
    pthread_t thread;
    void *result = NULL;
    CHECK_OK(pthread_create(&thread, NULL, read_a_byte, &shared));
    twill_fiber *const writer = call_after_a_sleep(write_a_byte);
    CHECK_OK(pthread_join(thread, &result));
    CHECK(result == &shared);
    CHECK_OK(must_join(writer));
    close_pipe();
}

static int read_under_lock(void *is_held)
{
    CHECK_OK(pthread_mutex_lock(&shared.mutex));
    *(atomic_bool *)is_held = true;
    (void)read_a_byte(NULL);
    *(atomic_bool *)is_held = false;
    return pthread_mutex_unlock(&shared.mutex);
}

static int read_under_lock_in_job(void *is_held)
{
    return twill_blocking(read_under_lock, is_held);
}

static int lock_once(void *is_held)
{
    CHECK_OK(pthread_mutex_lock(&shared.mutex));
    CHECK(!*(atomic_bool *)is_held);
    return pthread_mutex_unlock(&shared.mutex);
}

static void a_lock_that_another_thread_keeps_does_not_hold_the_worker_for_good(void)
{
    CHECK_OK(pipe(shared.ends));
    for (int own_thread = 0; own_thread <= 1; own_thread++) {
        atomic_bool is_held = false;
        twill_fiber *fibers[10];
        CHECK_OK(twill_spawn_with(&fibers[0], own_thread ? read_under_lock : read_under_lock_in_job,
                                  &is_held, TWILL_FIBER_OPTIONS(.own_thread = own_thread)));
        YIELD_UNTIL(is_held);
        fibers[1] = call_after_a_sleep(write_a_byte);
        for (size_t i = 2; i < COUNT_OF(fibers); i++)
            fibers[i] = must_spawn(lock_once, &is_held);
        join_each(fibers, COUNT_OF(fibers));
    }
    close_pipe();
}

static int take_permit(void *semaphore)
{
    return sem_wait(semaphore);
}

static void waits_on_helpers_leave_room_for_the_one_that_would_end_them(void)
{
    static twill_fiber *waiters[MAX_HELPERS + 2];
    sem_t crowded;
    sem_t last;
    CHECK_OK(sem_init(&crowded, 0, 0));
    CHECK_OK(sem_init(&last, 0, 0));
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = must_spawn(take_permit, &crowded);
    await_waiting_fibers(twill_runtime_self(), COUNT_OF(waiters));
    twill_fiber *const latecomer = spawn_until_blocked(take_permit, &last);
    CHECK_OK(sem_post(&last));
    CHECK_OK(must_join(latecomer));
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        CHECK_OK(sem_post(&crowded));
    join_each(waiters, COUNT_OF(waiters));
}

static int sleep_when_cancelled(void *unused)
{
    (void)unused;
    YIELD_UNTIL(twill_cancelled());
    const twill_time start = twill_now();
    CHECK_EQ(usleep(60 * 1000 * 1000), -1);
    CHECK_EQ(errno, ECANCELED);
    CHECK_GE(twill_now() - start, TWILL_MS);
    return 0;
}

static void a_cancelled_fibers_sleep_fails_but_not_at_once(void)
{
    twill_fiber *const sleeper = must_spawn(sleep_when_cancelled, NULL);
    twill_cancel(sleeper);
    CHECK_OK(must_join(sleeper));
}

int main(void)
{
    const struct test tests[] = {
        ON_1_2_AND_4(a_futex_wait_suspends_only_the_fiber),
        FIBER_TEST(a_spin_on_sched_yield_gives_way_in_the_end, 1),
        ON_1_2_AND_4(a_barrier_suspends_only_the_fiber),
        ON_1_2_AND_4(a_join_suspends_only_the_fiber),
        ON_1_2_AND_4(a_lock_that_another_thread_keeps_does_not_hold_the_worker_for_good),
        FIBER_TEST(waits_on_helpers_leave_room_for_the_one_that_would_end_them, 1),
        FIBER_TEST(a_cancelled_fibers_sleep_fails_but_not_at_once, 1),
    };
    return RUN_TESTS(tests);
}
