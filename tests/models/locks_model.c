/* The locks that queue under a spinlock but have lock-free fast paths, through their public calls.
 */
#include <twill/locks.h>

#include "base/memory.h"
#include "model.h"
#include "sync/contention.h"

struct locks {
    twill_sem sem;
    twill_rwlock rwlock;
    twill_waitgroup group;
    twill_mutex mutex;
    twill_cond cond;
    twill_once once;
    unsigned values[2];
};

static struct locks *shared;

static void begin(void)
{
    shared = memory_zeroed(1, sizeof *shared);
}

static void begin_at_either_pace(void)
{
    begin();
    if (model_choose(2))
        model_set_tick(STARVING_AFTER + 1);
}

static void write_and_release(void)
{
    shared->values[0] = 1;
    twill_sem_release(&shared->sem, 1);
}

static void acquire(void)
{
    EXPECT(twill_sem_acquire(&shared->sem, 1, TWILL_FOREVER) == 0);
    EXPECT(shared->values[0] == 1);
}

static void acquire_and_free(void)
{
    acquire();
    free(shared);
}

static void a_semaphore_is_freed_while_its_release_returns(void)
{
    begin();
    RUN_THREADS(write_and_release, acquire_and_free);
}

static void borrow_a_permit(twill_time deadline)
{
    if (twill_sem_acquire(&shared->sem, 1, deadline) == 0)
        twill_sem_release(&shared->sem, 1);
}

static void borrow_unless_cancelled(void)
{
    borrow_a_permit(TWILL_FOREVER);
}

static void cancel_and_release(void)
{
    wait_signal(model_descriptor(0), SIGNAL_CANCEL);
    write_and_release();
}

static void a_permit_that_meets_a_cancelled_waiter_is_passed_on(void)
{
    begin();
    RUN_THREADS(borrow_unless_cancelled, acquire, cancel_and_release);
    EXPECT(twill_sem_acquire(&shared->sem, 1, TWILL_NOWAIT) == -ETIMEDOUT);
}

static void take_two_permits_and_give_them_back(void)
{
    EXPECT(twill_sem_acquire(&shared->sem, 2, TWILL_FOREVER) == 0);
    shared->values[0]++;
    twill_sem_release(&shared->sem, 1);
    twill_sem_release(&shared->sem, 1);
}

static void borrow_permits_anyhow(void)
{
    for (unsigned round = 0; round < 3; round++)
        borrow_a_permit(model_choose(2) ? model_deadline() : TWILL_FOREVER);
}

static void any_mix_of_requests_conserves_the_permits(void)
{
    begin_at_either_pace();
    twill_sem_release(&shared->sem, 2);
    RUN_THREADS(take_two_permits_and_give_them_back, take_two_permits_and_give_them_back,
                borrow_permits_anyhow, borrow_permits_anyhow);
    EXPECT(twill_sem_acquire(&shared->sem, 3, TWILL_NOWAIT) == -ETIMEDOUT);
    EXPECT(twill_sem_acquire(&shared->sem, 2, TWILL_NOWAIT) == 0);
}

static void read_until(twill_time deadline)
{
    if (twill_rwlock_read_until(&shared->rwlock, deadline) != 0)
        return;
    EXPECT(shared->values[0] == shared->values[1]);
    twill_rwlock_read_unlock(&shared->rwlock);
}

static void write_until(twill_time deadline)
{
    if (twill_rwlock_write_until(&shared->rwlock, deadline) != 0)
        return;
    shared->values[1] = ++shared->values[0];
    twill_rwlock_write_unlock(&shared->rwlock);
}

static void read_once(void)
{
    read_until(TWILL_FOREVER);
}

static void write_or_time_out(void)
{
    write_until(model_deadline());
}

static void expect_unlocked(void)
{
    EXPECT(twill_rwlock_write_until(&shared->rwlock, TWILL_NOWAIT) == 0);
}

/* The first reader never leaves, so only the writer's giving up can let the second in. */
static void a_writer_that_gives_up_lets_readers_in(void)
{
    begin();
    twill_rwlock_read(&shared->rwlock);
    RUN_THREADS(write_or_time_out, read_once);
    twill_rwlock_read_unlock(&shared->rwlock);
    expect_unlocked();
}

static void read_or_write_anyhow(void)
{
    for (unsigned round = 0; round < 3; round++) {
        const twill_time deadline = model_choose(3) ? TWILL_FOREVER : model_deadline();
        (model_choose(2) ? read_until : write_until)(deadline);
    }
}

static void any_mix_of_readers_and_writers_takes_turns(void)
{
    begin_at_either_pace();
    RUN_THREADS(read_or_write_anyhow, read_or_write_anyhow, read_or_write_anyhow,
                read_or_write_anyhow);
    expect_unlocked();
}

static void finish_first_job(void)
{
    shared->values[0] = 1;
    twill_waitgroup_done(&shared->group);
}

static void finish_second_job(void)
{
    shared->values[1] = 1;
    twill_waitgroup_done(&shared->group);
}

static void await_jobs_and_free(void)
{
    if (twill_waitgroup_wait(&shared->group, model_deadline()) != 0)
        EXPECT(twill_waitgroup_wait(&shared->group, TWILL_FOREVER) == 0);
    EXPECT(shared->values[0] == 1 && shared->values[1] == 1);
    free(shared);
}

static void a_wait_group_is_freed_while_its_last_done_returns(void)
{
    begin();
    twill_waitgroup_add(&shared->group, 2);
    RUN_THREADS(finish_first_job, finish_second_job, await_jobs_and_free);
}

static void await_value(void)
{
    twill_mutex_lock(&shared->mutex);
    while (shared->values[0] == 0)
        EXPECT(twill_cond_wait(&shared->cond, &shared->mutex, TWILL_FOREVER) == 0);
    twill_mutex_unlock(&shared->mutex);
}

static void wait_and_pass_the_signal_on(void)
{
    twill_mutex_lock(&shared->mutex);
    if (twill_cond_wait(&shared->cond, &shared->mutex, model_deadline()) == 0)
        twill_cond_signal(&shared->cond);
    twill_mutex_unlock(&shared->mutex);
}

static void set_value_and_signal(void)
{
    twill_mutex_lock(&shared->mutex);
    shared->values[0] = 1;
    twill_mutex_unlock(&shared->mutex);
    twill_cond_signal(&shared->cond);
}

static void a_signal_that_meets_a_timeout_is_passed_on(void)
{
    begin();
    RUN_THREADS(wait_and_pass_the_signal_on, await_value, set_value_and_signal);
}

static int count_a_run(void *arg)
{
    (void)arg;
    return (int)++shared->values[0];
}

static void run_once(void)
{
    EXPECT(twill_once_run(&shared->once, count_a_run, NULL) == 1);
    EXPECT(shared->values[0] == 1);
}

static void once_runs_once(void)
{
    begin();
    RUN_THREADS(run_once, run_once, run_once);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_semaphore_is_freed_while_its_release_returns, .threads = 2, .preemptions = 4),
        MODEL(a_permit_that_meets_a_cancelled_waiter_is_passed_on, .threads = 3, .preemptions = 2),
        MODEL(any_mix_of_requests_conserves_the_permits, .threads = 4, .runs = 20000),
        MODEL(a_writer_that_gives_up_lets_readers_in, .threads = 2, .preemptions = 3),
        MODEL(any_mix_of_readers_and_writers_takes_turns, .threads = 4, .runs = 20000),
        MODEL(a_wait_group_is_freed_while_its_last_done_returns, .threads = 3, .preemptions = 2),
        MODEL(a_signal_that_meets_a_timeout_is_passed_on, .threads = 3, .preemptions = 1),
        MODEL(once_runs_once, .threads = 3, .preemptions = 2),
    };
    return RUN_MODELS(models);
}
