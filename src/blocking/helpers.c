#include "blocking/helpers.h"

#include <stdlib.h>

#include "base/memory.h"
#include "blocking/job_thread.h"
#include "blocking/lane.h"
#include "core/sched/inherit.h"

struct helpers {
    struct list_node node;
    struct scheduler *scheduler;
    struct lane *lanes[LANE_COUNT];
    ATOMIC(int) own_threads;
    job_runner *stand_in; /* or NULL */
};

/* The helpers of every runtime. */
static struct registry {
    pthread_mutex_t lock;
    struct list all;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void delete_helpers(struct helpers *helpers)
{
    for (size_t kind = 0; kind < LANE_COUNT && helpers->lanes[kind]; kind++)
        lane_close(helpers->lanes[kind]);
    free(helpers);
}

int helpers_start(struct scheduler *scheduler)
{
    struct helpers *const helpers = memory_zeroed(1, sizeof *helpers);
    if (!helpers)
        return -ENOMEM;
    helpers->scheduler = scheduler;
    for (size_t kind = 0; kind < LANE_COUNT; kind++) {
        if (!(helpers->lanes[kind] = lane_new(scheduler, (enum job_lane)kind))) {
            delete_helpers(helpers);
            return -ENOMEM;
        }
    }
    scheduler->helpers = helpers;
    pthread_mutex_lock(&registry.lock);
    list_append(&registry.all, &helpers->node);
    pthread_mutex_unlock(&registry.lock);
    return 0;
}

void helpers_stop(struct scheduler *scheduler)
{
    struct helpers *const helpers = scheduler->helpers;
    if (!helpers)
        return;
    pthread_mutex_lock(&registry.lock);
    list_remove(&registry.all, &helpers->node);
    pthread_mutex_unlock(&registry.lock);
    delete_helpers(helpers);
}

void helpers_replace(const struct scheduler *scheduler, job_runner *stand_in)
{
    scheduler->helpers->stand_in = stand_in;
}

static int run_here(struct job *job)
{
    job->run(job);
    return 0;
}

int helpers_run(struct job *job, enum wait_mode mode, twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return job_fail(job, -ETIMEDOUT);
    struct twill_fiber *const self = wait_self();
    const twill_time limit = mode == WAIT_GUARDED ? TWILL_FOREVER : stretch_deadline(self);
    const bool may_time_out = job->discard && MIN(deadline, limit) != TWILL_FOREVER;
    const struct twill_fiber *const fiber = calling_fiber();
    /* A fiber on its own thread needs a helper only so as to heed signals meanwhile. */
    if (fiber_is_thread(self) && !(fiber && (job->stop || job->discard))) {
        const int error = may_time_out ? job_thread_run(job, MIN(deadline, limit)) : run_here(job);
        return error == -ETIMEDOUT && limit < deadline ? -ECANCELED : error;
    }
    const struct helpers *const helpers = fiber->scheduler->helpers;
    if (unlikely(helpers->stand_in) && job->lane == LANE_USER)
        return helpers->stand_in(job, mode, deadline);
    struct lane *const lane = helpers->lanes[job->lane];
    job->waiter = self;
    const int error = lane_submit(lane, job, mode);
    if (likely(!error))
        return lane_await(lane, job, mode, deadline);
    /* No thread could be started. A file call then blocks the worker, rather than lose data. */
    const bool is_on_file = job->lane == LANE_FILE || job->lane == LANE_SYNC;
    return is_on_file && !may_time_out ? run_here(job) : job_fail(job, error);
}

bool helpers_have_room(enum job_lane kind)
{
    return lane_jobs(wait_self()->scheduler->helpers->lanes[kind]) < MAX_HELPERS / 2;
}

static bool runtime_blocks(const struct helpers *helpers, const sigset_t *set)
{
    if (inherit_blocks(helpers->scheduler, set))
        return true;
    const struct worker *const worker = this_worker();
    if (!worker || worker->scheduler != helpers->scheduler)
        return false;
    /* A fiber's own thread keeps the mask that it began with. */
    if (load_relaxed(&helpers->own_threads) > 0)
        return false;
    /* A helper keeps its mask until its job ends, and these jobs may last for any time. */
    if (lane_jobs(helpers->lanes[LANE_USER]) > 0 || lane_jobs(helpers->lanes[LANE_LOOKUP]) > 0 ||
        lane_jobs(helpers->lanes[LANE_LIBC]) > 0 || !inherit_block(worker, set))
        return false;
    for (size_t kind = 0; kind < LANE_COUNT; kind++)
        lane_wake_all(helpers->lanes[kind]);
    return true;
}

bool helpers_block_signals(const sigset_t *set)
{
    bool all_block = true;
    pthread_mutex_lock(&registry.lock);
    LIST_FOR_EACH (node, &registry.all)
        all_block = all_block && runtime_blocks(container_of(node, struct helpers, node), set);
    pthread_mutex_unlock(&registry.lock);
    return all_block;
}

void helpers_count_own_threads(const struct scheduler *scheduler, int change)
{
    fetch_add(&scheduler->helpers->own_threads, change, RELAXED);
}

unsigned helpers_count(const struct scheduler *scheduler)
{
    unsigned count = 0;
    for (size_t kind = 0; kind < LANE_COUNT; kind++)
        count += lane_helpers(scheduler->helpers->lanes[kind]);
    return count;
}

void helpers_reset_after_fork(void)
{
    registry = (struct registry){.lock = PTHREAD_MUTEX_INITIALIZER};
    job_thread_reset_after_fork();
}
