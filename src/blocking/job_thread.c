#include "blocking/job_thread.h"

#include <stdlib.h>

#include "base/memory.h"
#include "os/thread.h"

struct job_thread {
    struct job *job;
    struct parker is_done;
    ATOMIC(bool) one_has_left; /* of the caller and the thread; the other cleans up */
};

/* Abandoned jobs that still run. Signed, since the thread may subtract before the caller adds. */
static ATOMIC(int) abandoned[LANE_COUNT];

static bool is_last_to_leave(struct job_thread *shared)
{
    race_release(shared);
    /* Pairs with the other side's exchange: the last sees all that the first did. */
    const bool is_last = exchange(&shared->one_has_left, true, ACQ_REL);
    race_acquire(shared);
    return is_last;
}

static void *job_thread_main(void *arg)
{
    struct job_thread *const shared = arg;
    struct job *const job = shared->job;
    const enum job_lane lane = job->lane;
    thread_set_name("twill-help", 0);
    job->run(job);
    if (!is_last_to_leave(shared)) {
        (void)parker_unpark(&shared->is_done);
        return NULL;
    }
    job->discard(job);
    free(shared);
    fetch_sub(&abandoned[lane], 1, RELAXED);
    return NULL;
}

int job_thread_run(struct job *job, twill_time deadline)
{
    const enum job_lane lane = job->lane;
    if (load_relaxed(&abandoned[lane]) >= (int)MAX_HELPERS)
        return job_fail(job, -EAGAIN);
    struct job_thread *const shared = memory_zeroed(1, sizeof *shared);
    if (!shared)
        return job_fail(job, -ENOMEM);
    shared->job = job;
    pthread_t thread;
    const int error = thread_start(&thread, job_thread_main, shared);
    if (error) {
        free(shared);
        return job_fail(job, error);
    }
    if (!parker_park(&shared->is_done, deadline) && !is_last_to_leave(shared)) {
        fetch_add(&abandoned[lane], 1, RELAXED);
        pthread_detach(thread);
        return -ETIMEDOUT; /* NOLINT(clang-analyzer-unix.Malloc): the thread frees it */
    }
    thread_join(thread);
    free(shared);
    return 0;
}

void job_thread_reset_after_fork(void)
{
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        store_relaxed(&abandoned[lane], 0);
}
