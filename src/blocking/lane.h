/* A queue of jobs, and the helper threads that serve it. */
#ifndef TWILL_BLOCKING_LANE_H
#define TWILL_BLOCKING_LANE_H

#include "blocking/job.h"

struct lane;

/* NULL if there is no memory. */
struct lane *lane_new(struct scheduler *scheduler, enum job_lane kind);
/* No job may have a waiter. Helpers in abandoned jobs go on, and the last frees the lane. */
void lane_close(struct lane *lane);

/* Queues the job and prepares its waiter's wait. It fails only if there can be no helper at all. */
int lane_submit(struct lane *lane, struct job *job, enum wait_mode mode);
/* Must come straight after lane_submit. Returns as helpers_run does. */
int lane_await(struct lane *lane, struct job *job, enum wait_mode mode, twill_time deadline);

/* Makes the idle helpers adopt changed thread attributes: see core/sched/inherit.h. */
void lane_wake_all(struct lane *lane);
/* Queued or running. */
unsigned lane_jobs(struct lane *lane);
unsigned lane_helpers(struct lane *lane);

#endif
