/* Something that blocks its thread, to be done on another. */
#ifndef TWILL_BLOCKING_JOB_H
#define TWILL_BLOCKING_JOB_H

#include "core/wait/wait.h"

/* Each lane has helpers of its own, so that slow jobs hold up only their own kind. */
enum job_lane { LANE_FILE, LANE_SYNC, LANE_LOOKUP, LANE_USER, LANE_COUNT };

/* In each lane of each runtime. */
#define MAX_HELPERS 512U

enum job_state { JOB_QUEUED, JOB_BEGUN, JOB_DONE, JOB_ABANDONED };

/* Embedded in whatever `run` needs. The caller fills in the first five fields. */
struct job {
    void (*run)(struct job *job);
    /*
     * If set, the caller may abandon a job that has begun, so the job is on the heap. This
     * undoes and frees it, whether or not it has run.
     */
    void (*discard)(struct job *job);
    enum job_lane lane;
    enum wait_kind wait_kind;
    const void *wait_object;

    /* Under its lane's lock. */
    enum job_state state;
    struct twill_fiber *waiter;
    struct list_node node;
};

/* For a job that is not going to run. Returns the error. */
static inline int job_fail(struct job *job, int error)
{
    if (job->discard)
        job->discard(job);
    return error;
}

#endif
