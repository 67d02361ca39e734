/*
 * A plain thread's job that it may walk away from. The job gets a new thread, which so has the
 * caller's priority, CPUs and namespaces as they are at that moment, and serves nobody else.
 */
#ifndef TWILL_BLOCKING_ERRAND_H
#define TWILL_BLOCKING_ERRAND_H

#include "blocking/job.h"

/* As helpers_run. It gives -EAGAIN while MAX_HELPERS abandoned jobs of that lane are still running.
 */
int errand_run(struct job *job, twill_time deadline);

void errand_reset_after_fork(void);

#endif
