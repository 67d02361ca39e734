#include "sim/jobs.h"

#include "base/random.h"
#include "core/sched/lifecycle.h"
#include "sim/delay.h"
#include "sim/simulation.h"

/* 8 MiB, as a thread has under the usual RLIMIT_STACK. */
enum { JOB_STACK_ORDER = 23 };

static struct jobs *jobs_of_caller(void)
{
    struct twill_host *const host = twill_host_self();
    struct jobs *const jobs = &host->jobs;
    if (!jobs->has_begun) {
        jobs->has_begun = true;
        jobs->random = random_next(&(uint64_t){host->simulation->seed}) - host->index;
        twill_sem_release(&jobs->helpers, MAX_HELPERS);
    }
    return jobs;
}

static int help(void *arg)
{
    struct job *const job = arg;
    struct jobs *const jobs = jobs_of_caller();
    job->run(job);
    /* A job takes time, so timers and packets may come before its result. */
    (void)twill_sleep(draw_short_delay(random_next(&jobs->random)));
    twill_sem_release(&jobs->helpers, 1);
    job->state = JOB_DONE;
    if (job->waiter && wait_claim(job->waiter))
        wait_resume(job->waiter);
    return 0;
}

static int claim_helper(struct jobs *jobs, enum wait_mode mode, twill_time deadline)
{
    if (mode != WAIT_GUARDED) {
        return wait_is_signalled(wait_self()) ? wait_consume_signal(wait_self())
                                              : twill_sem_acquire(&jobs->helpers, 1, deadline);
    }
    twill_shield();
    const int error = twill_sem_acquire(&jobs->helpers, 1, TWILL_FOREVER);
    twill_unshield();
    return error;
}

static int start_helper(struct job *job)
{
    struct scheduler *const scheduler = this_worker()->scheduler;
    const struct fiber_plan plan = {help, job, __builtin_return_address(0), JOB_STACK_ORDER,
                                    .detached = true};
    struct twill_fiber *helper;
    const int error = stack_depot_could_supply(&scheduler->stacks, JOB_STACK_ORDER)
                          ? fiber_create(scheduler, &plan, true, &helper)
                          : -ENOMEM;
    if (!error)
        fiber_launch(helper);
    return error;
}

static void await_end(struct job *job)
{
    struct twill_fiber *const self = wait_self();
    while (job->state != JOB_DONE) {
        const enum wait_mode mode = job->stop ? job->stops_on : WAIT_GUARDED;
        job->waiter = self;
        wait_prepare(self, mode, job->wait_kind, job->wait_object);
        const int error = wait_block(self, mode, TWILL_FOREVER);
        job->waiter = NULL;
        wait_stop_if_crashed(error);
        if (error && job->stop && job->state != JOB_DONE) {
            job->stop(job);
            job->stop = NULL;
        }
    }
}

int jobs_run(struct job *job, enum wait_mode mode, twill_time deadline)
{
    struct jobs *const jobs = jobs_of_caller();
    int error = claim_helper(jobs, mode, deadline);
    if (error)
        return error;
    job->state = JOB_BEGUN;
    if ((error = start_helper(job)))
        twill_sem_release(&jobs->helpers, 1);
    else
        await_end(job);
    return error;
}
