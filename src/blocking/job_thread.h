/*
 * A thread for one job, for a caller that is a plain thread and may stop waiting at its deadline.
 * Being new, it has the caller's present priority, CPUs and namespaces.
 */
#ifndef TWILL_BLOCKING_JOB_THREAD_H
#define TWILL_BLOCKING_JOB_THREAD_H

#include "blocking/job.h"

/* As helpers_run. Gives -EAGAIN while MAX_HELPERS abandoned jobs of that lane still run. */
int job_thread_run(struct job *job, twill_time deadline);

void job_thread_reset_after_fork(void);

#endif
