#include "blocking/errand.h"

#include <stdlib.h>

#include "base/memory.h"
#include "os/thread.h"

struct errand {
    struct job *job;
    struct parker is_done;
    ATOMIC(bool) one_has_left; /* of the caller and the thread; the other cleans up */
};

/* Signed, since a thread may count its job off before the caller has counted it. */
static ATOMIC(int) abandoned[LANE_COUNT];

static bool is_last_to_leave(struct errand *errand)
{
    race_release(errand);
    /* Pairs with the other side's exchange: the last sees all that the first did. */
    const bool is_last = exchange(&errand->one_has_left, true, ACQ_REL);
    race_acquire(errand);
    return is_last;
}

static void *errand_main(void *arg)
{
    struct errand *const errand = arg;
    struct job *const job = errand->job;
    const enum job_lane lane = job->lane;
    thread_set_name("twill-help", 0);
    job->run(job);
    if (!is_last_to_leave(errand)) {
        (void)parker_unpark(&errand->is_done);
        return NULL;
    }
    job->discard(job);
    free(errand);
    fetch_sub(&abandoned[lane], 1, RELAXED);
    return NULL;
}

int errand_run(struct job *job, twill_time deadline)
{
    const enum job_lane lane = job->lane;
    if (load_relaxed(&abandoned[lane]) >= (int)MAX_HELPERS)
        return job_fail(job, -EAGAIN);
    struct errand *const errand = memory_zeroed(1, sizeof *errand);
    if (!errand)
        return job_fail(job, -ENOMEM);
    errand->job = job;
    pthread_t thread;
    const int error = thread_start(&thread, errand_main, errand);
    if (error) {
        free(errand);
        return job_fail(job, error);
    }
    if (!parker_park(&errand->is_done, deadline) && !is_last_to_leave(errand)) {
        fetch_add(&abandoned[lane], 1, RELAXED);
        pthread_detach(thread);
        return -ETIMEDOUT; /* NOLINT(clang-analyzer-unix.Malloc): the thread frees it */
    }
    pthread_join(thread, NULL);
    free(errand);
    return 0;
}

void errand_reset_after_fork(void)
{
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        store_relaxed(&abandoned[lane], 0);
}
