/* The process's helper threads, which run jobs that block. They come on demand and go when idle. */
#ifndef TWILL_BLOCKING_HELPERS_H
#define TWILL_BLOCKING_HELPERS_H

#include "wait/wait.h"

#define MAX_HELPERS 512U
#define HELPER_IDLE_TIME (2 * TWILL_SEC)

enum job_state { JOB_QUEUED, JOB_BEGUN, JOB_DONE, JOB_ABANDONED };

/* Each lane has its own limit, so that slow jobs hold up only their own kind. */
enum job_lane { LANE_FILE, LANE_SYNC, LANE_LOOKUP, LANE_USER, LANE_COUNT };

/* Embedded in whatever `run` needs. The caller fills in the first five fields. */
struct job {
    void (*run)(struct job *job);
    /*
     * If set, the caller may walk away from a job that has begun, so the job is on the heap. This
     * undoes and frees it, whether or not it has run.
     */
    void (*discard)(struct job *job);
    enum job_lane lane;
    enum wait_kind wait_kind;
    const void *wait_object;

    /* Under the helpers' lock. */
    enum job_state state;
    struct twill_fiber *waiter;
    struct list_node node;
};

/*
 * Has a helper run the job, and returns 0 once it has. The deadline and the signals that `mode`
 * heeds end the wait of a job that is still queued, or that has a `discard`.
 *
 * After any failure, which may also be -EAGAIN or -ENOMEM, `discard` has been or will be called.
 */
int helpers_run(struct job *job, enum wait_mode mode, twill_time deadline);

unsigned helpers_count(void);
void helpers_reset_after_fork(void);

#endif
