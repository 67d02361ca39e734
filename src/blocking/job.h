/* Something that blocks its thread, to be done on another. */
#ifndef TWILL_BLOCKING_JOB_H
#define TWILL_BLOCKING_JOB_H

#include "core/wait/wait.h"

/* Each lane has helpers of its own, so that slow jobs hold up only their own kind. */
enum job_lane { LANE_FILE, LANE_SYNC, LANE_LOOKUP, LANE_USER, LANE_LIBC, LANE_COUNT };

/* In each lane of each runtime. LANE_LIBC has no limit, as its jobs may wait for one another. */
#define MAX_HELPERS 512U

enum job_state { JOB_QUEUED, JOB_BEGUN, JOB_DONE, JOB_ABANDONED };

/* Embedded in whatever `run` needs. The caller fills in the fields up to `wait_object`. */
struct job {
    void (*run)(struct job *job);
    /*
     * If set, the caller may abandon a job that has begun, so the job is on the heap. This
     * undoes and frees it, whether or not it has run.
     */
    void (*discard)(struct job *job);
    /* If set, the waiter calls it once, at a signal in `stops_on`, to have the job end soon. */
    void (*stop)(struct job *job);
    enum wait_mode stops_on;
    bool is_optional; /* a signal withdraws it from the queue, even if it would start at once */
    enum job_lane lane;
    enum wait_kind wait_kind;
    const void *wait_object;

    /* Under its lane's lock. */
    enum job_state state;
    struct twill_fiber *waiter; /* NULL while it is in `stop` */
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
