/*
 * The wait group. While QUEUED is set, a waiter returns only by way of the queue's lock, so the
 * last done may go on touching the group until it clears that bit.
 */
#include "sync/waitgroup.h"

#include "base/log.h"
#include "base/race.h"
#include "core/wait/queue.h"

#define QUEUED UINT64_C(1)
#define JOB UINT64_C(2)
#define MAX_JOBS (UINT64_C(1) << 61)

struct waitgroup {
    ATOMIC(uint64_t) state;
    struct list queue;
};

static_assert(sizeof(struct waitgroup) <= sizeof(twill_waitgroup),
              "the wait group's size is fixed");

static struct waitgroup *group_of(twill_waitgroup *group)
{
    return (struct waitgroup *)(void *)group;
}

void twill_waitgroup_add(twill_waitgroup *wg, size_t n)
{
    scheduling_point();
    if (n > MAX_JOBS || fetch_add(&group_of(wg)->state, n * JOB, RELAXED) / JOB + n > MAX_JOBS)
        fatal("twill_waitgroup_add: the count overflows");
}

/* Without `may_wake` it refuses, and returns false, if this is the last job and others wait. */
static bool end_job(struct waitgroup *group, bool may_wake, uint64_t *before)
{
    *before = load_relaxed(&group->state);
    do {
        if (*before < JOB)
            fatal("twill_waitgroup_done: the group has no job left");
        if (*before == (JOB | QUEUED) && !may_wake)
            return false;
        /* Pairs with twill_waitgroup_wait, and with the last done, which wakes the waiters. */
    } while (!cas(&group->state, before, *before - JOB, ACQ_REL));
    return true;
}

void waitgroup_done(twill_waitgroup *wg)
{
    struct waitgroup *const group = group_of(wg);
    race_release(group);
    uint64_t before;
    if (likely(end_job(group, false, &before)))
        return;
    struct spinlock *const lock = wait_queue_lock_for(group);
    struct list won = {NULL};
    spin_lock(lock);
    (void)end_job(group, true, &before);
    if (before == (JOB | QUEUED)) {
        won = wait_queue_win_all(&group->queue);
        /* Pairs with the first load in twill_waitgroup_wait. */
        fetch_and(&group->state, ~QUEUED, RELEASE);
    }
    spin_unlock(lock);
    wait_queue_resume(won);
}

void twill_waitgroup_done(twill_waitgroup *wg)
{
    scheduling_point();
    waitgroup_done(wg);
}

static int wait_queued(struct waitgroup *group, twill_time deadline)
{
    struct spinlock *const lock = wait_queue_lock_for(group);
    spin_lock(lock);
    /* These pair with end_job. */
    uint64_t state = load_acquire(&group->state);
    while (state >= JOB) {
        if (cas(&group->state, &state, state | QUEUED, ACQUIRE))
            return wait_queue_wait(&group->queue, lock, WAIT_GUARDED, WAIT_WAITGROUP, group,
                                   deadline);
    }
    spin_unlock(lock);
    return 0;
}

int twill_waitgroup_wait(twill_waitgroup *wg, twill_time deadline)
{
    if (!wg)
        return -EINVAL;
    struct waitgroup *const group = group_of(wg);
    wait_enter_guarded(deadline);
    /* Pairs with end_job. */
    const int error = load_acquire(&group->state) == 0 ? 0 : wait_queued(group, deadline);
    if (!error)
        race_acquire(group);
    return error;
}
