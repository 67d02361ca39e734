/* A runtime's helper threads, which run jobs that block. They come on demand and go when idle. */
#ifndef TWILL_BLOCKING_HELPERS_H
#define TWILL_BLOCKING_HELPERS_H

#include <signal.h>

#include "blocking/job.h"

/* Sets scheduler->helpers, before any worker starts. Starts no thread. Returns 0 or -ENOMEM. */
int helpers_start(struct scheduler *scheduler);
/*
 * Once the workers have ended; also if the start failed, or never came. It waits for every helper
 * but those that are in an abandoned job.
 */
void helpers_stop(struct scheduler *scheduler);

/*
 * Runs the job without blocking a worker, and returns 0 when it is done. The deadline, and the
 * signals that `mode` allows, end the wait only if the job has a `discard` or its lane is full.
 *
 * After any failure, which may also be -EAGAIN or -ENOMEM, `discard` has been or will be called.
 */
int helpers_run(struct job *job, enum wait_mode mode, twill_time deadline);

/* For a simulation's first fiber: has twill_blocking's jobs go to `stand_in`, and to no thread. */
typedef int job_runner(struct job *job, enum wait_mode mode, twill_time deadline);
void helpers_replace(const struct scheduler *scheduler, job_runner *stand_in);

/* For a fiber: whether that lane of its runtime is less than half full, and so may take a guest. */
bool helpers_have_room(enum job_lane kind);

/*
 * For a caller that blocks these signals: true if the threads of every runtime do too. If the
 * caller is the only worker of twill_run, its mask is the program's, and its runtime's helpers then
 * block them too, unless a job is under way or a fiber has a thread of its own.
 */
bool helpers_block_signals(const sigset_t *set);
void helpers_count_own_threads(const struct scheduler *scheduler, int change);

/* Of one runtime, in all its lanes. */
unsigned helpers_count(const struct scheduler *scheduler);
void helpers_reset_after_fork(void);

#endif
