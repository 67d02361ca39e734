/* Runs in child processes, so that they share no static variable, and may crash. */
#ifndef TWILL_SIM_TRIAL_H
#define TWILL_SIM_TRIAL_H

#include "sim/run.h"

/* All zero is a run that passed. */
struct trial_outcome {
    int result;
    int wait_status; /* of a process that ended in mid-run, plus one */
};

/* Shared with a child, which writes it as it goes. */
struct trial {
    struct trial_outcome outcome;
    uint64_t struck;
    struct journal journal;
};

/* NULL if there is no memory. */
struct trial *trial_new(void);
void trial_free(struct trial *trial);

/* Makes one run with its output discarded. Returns 0, or the error of starting a process. */
int trial_run(struct trial *trial, const struct run *run);

/*
 * Runs the options' seeds on that many processes. Returns 0, with the lowest seed that fails in
 * run->seed and its outcome, or the error of starting a process.
 */
int trial_search(struct run *run, unsigned processes, struct trial_outcome *outcome);

static inline bool trial_has_failed(struct trial_outcome outcome)
{
    return outcome.result != 0 || outcome.wait_status != 0;
}

#endif
