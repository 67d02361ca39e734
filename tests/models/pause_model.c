/*
 * A pause against a fiber's wait and a plain thread's use of the same object, on a whole runtime.
 * The thread gets through while the runtime is paused, or the execution deadlocks. One takes
 * thousands of steps, so the search is random only.
 */
#include "runtimes.h"

#include "base/memory.h"
#include "sync/contention.h"

static struct {
    twill_mutex mutex;
    twill_sem sem;
    twill_cond *cond;
    twill_waitgroup resumable; /* done once the thread has got through */
    twill_waitgroup finished;  /* done once the other thread has */
    twill_fiber *fiber;
    void (*take)(void);
    void (*give)(void);
    unsigned value;
} shared;

/* With the slow clock, a waiter that has lost the lock once is handed it. */
static void begin(void)
{
    memset(&shared, 0, sizeof shared);
    start_runtime(1, 1);
    twill_waitgroup_add(&shared.resumable, 1);
    twill_waitgroup_add(&shared.finished, 1);
    if (model_choose(2))
        model_set_tick(STARVING_AFTER / 2);
}

static void pause_for_the_thread(void)
{
    dawdle_up_to(150);
    EXPECT(twill_runtime_pause(runtime, TWILL_FOREVER) == 0);
    EXPECT(twill_waitgroup_wait(&shared.resumable, TWILL_FOREVER) == 0);
    EXPECT(twill_runtime_resume(runtime) == 0);
    EXPECT(twill_waitgroup_wait(&shared.finished, TWILL_FOREVER) == 0);
    EXPECT(join(shared.fiber) == 0);
    EXPECT(twill_runtime_free(runtime) == 0);
}

/* It cannot switch while it has the lock, so no pause catches it with that. */
static int use(void *arg)
{
    (void)arg;
    shared.take();
    shared.value++;
    shared.give();
    return 0;
}

static void give_and_use_twice(void)
{
    dawdle_up_to(100);
    shared.give();
    (void)use(NULL);
    dawdle_up_to(50);
    (void)use(NULL);
    twill_waitgroup_done(&shared.finished);
}

static void use_and_allow_the_resume(void)
{
    dawdle_up_to(100);
    (void)use(NULL);
    twill_waitgroup_done(&shared.resumable);
}

static void check_lock(void (*take)(void), void (*give)(void))
{
    begin();
    shared.take = take;
    shared.give = give;
    twill_sem_release(&shared.sem, 1);
    take();
    shared.fiber = spawn(use, NULL);
    nap_up_to(8);
    RUN_THREADS(pause_for_the_thread, give_and_use_twice, use_and_allow_the_resume);
    EXPECT(shared.value == 4);
    EXPECT(shared.mutex.private_[0] == 0);
    EXPECT(twill_sem_acquire(&shared.sem, 1, TWILL_NOWAIT) == 0);
    EXPECT(twill_sem_acquire(&shared.sem, 1, TWILL_NOWAIT) == -ETIMEDOUT);
}

static void lock(void)
{
    twill_mutex_lock(&shared.mutex);
}

static void unlock(void)
{
    twill_mutex_unlock(&shared.mutex);
}

static void a_mutex_goes_past_a_paused_waiter(void)
{
    check_lock(lock, unlock);
}

static void acquire(void)
{
    EXPECT(twill_sem_acquire(&shared.sem, 1, TWILL_FOREVER) == 0);
}

static void release(void)
{
    twill_sem_release(&shared.sem, 1);
}

static void a_permit_goes_past_a_paused_waiter(void)
{
    check_lock(acquire, release);
}

static void await_value_and_keep_the_mutex(void)
{
    lock();
    while (shared.value == 0)
        EXPECT(twill_cond_wait(shared.cond, &shared.mutex, TWILL_FOREVER) == 0);
}

static void await_value_and_allow_the_resume(void)
{
    await_value_and_keep_the_mutex();
    unlock();
    twill_waitgroup_done(&shared.resumable);
}

/* A fiber that gets as far as running passes the signal on itself. */
static int await_value_and_signal(void *arg)
{
    (void)arg;
    await_value_and_keep_the_mutex();
    if (shared.cond)
        twill_cond_signal(shared.cond);
    unlock();
    return 0;
}

static void signal_and_at_last_free(void)
{
    dawdle_up_to(150);
    lock();
    shared.value = 1;
    twill_cond_signal(shared.cond);
    dawdle_up_to(100);
    unlock();
    EXPECT(twill_waitgroup_wait(&shared.resumable, TWILL_FOREVER) == 0);
    lock();
    twill_cond_broadcast(shared.cond);
    free(shared.cond);
    shared.cond = NULL;
    unlock();
    twill_waitgroup_done(&shared.finished);
}

static void a_signal_goes_past_a_paused_waiter(void)
{
    begin();
    shared.cond = memory_zeroed(1, sizeof *shared.cond);
    shared.fiber = spawn(await_value_and_signal, NULL);
    nap_up_to(8);
    RUN_THREADS(pause_for_the_thread, signal_and_at_last_free, await_value_and_allow_the_resume);
    EXPECT(model_live_blocks() == 0);
}

static int acquire_until_cancelled(void *arg)
{
    (void)arg;
    EXPECT(twill_sem_acquire(&shared.sem, 1, TWILL_FOREVER) == -ECANCELED);
    return 0;
}

static void cancel_the_fiber(void)
{
    dawdle_up_to(150);
    twill_cancel(shared.fiber);
    twill_waitgroup_done(&shared.resumable);
    twill_waitgroup_done(&shared.finished);
}

/* The canceller writes the outcome under no lock that the hook takes. */
static void a_hook_waits_for_a_waker_that_has_won(void)
{
    begin();
    shared.fiber = spawn(acquire_until_cancelled, NULL);
    nap_up_to(16);
    RUN_THREADS(pause_for_the_thread, cancel_the_fiber);
    EXPECT(model_live_blocks() == 0);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_mutex_goes_past_a_paused_waiter, .threads = 4, .runs = 5000),
        MODEL(a_permit_goes_past_a_paused_waiter, .threads = 4, .runs = 5000),
        MODEL(a_signal_goes_past_a_paused_waiter, .threads = 4, .runs = 5000),
        MODEL(a_hook_waits_for_a_waker_that_has_won, .threads = 3, .runs = 5000),
    };
    return RUN_MODELS(models);
}
