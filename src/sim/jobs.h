/* twill_blocking in a simulation, where a fiber on the caller's host stands in for the helper. */
#ifndef TWILL_SIM_JOBS_H
#define TWILL_SIM_JOBS_H

#include <twill/locks.h>

#include "blocking/job.h"

/* One process's. Zero is how it starts. */
struct jobs {
    bool has_begun;
    twill_sem helpers;
    uint64_t random;
};

/* As helpers_run. */
int jobs_run(struct job *job, enum wait_mode mode, twill_time deadline);

#endif
