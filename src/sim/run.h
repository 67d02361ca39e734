/* What one simulated run is to be, and how it went. */
#ifndef TWILL_SIM_RUN_H
#define TWILL_SIM_RUN_H

#include <twill/simulate.h>

#include "sim/journal.h"

#define EVERY_FAULT UINT64_MAX

enum ending {
    ENDED_BY_RETURN,
    ENDED_BY_DEADLOCK,
    ENDED_BY_LEAK,
    ENDED_BY_STEP_LIMIT,
    ENDED_BY_TIME_LIMIT,
    ENDED_BY_DIVERGENCE,
};

/* A digest of each turn, for a second run of the seed to be held to. Zero is empty. */
struct turn_record {
    uint32_t *digests;
    size_t count;
    size_t room;
    size_t compared;
    bool is_complete;
};

struct run {
    twill_fn fn;
    void *arg;
    const void *site;
    const twill_explore_options *options; /* max_steps and max_time are not 0 */
    uint64_t seed;
    uint64_t faults;            /* a bit for each of the seed's faults that may strike */
    uint64_t variant;           /* not 0: the same faults, in another order of turns */
    struct turn_record *record; /* these three may be NULL */
    struct journal *journal;
    uint64_t *struck; /* gets a bit for each fault as it strikes */
    enum ending ending;
};

/* As twill_simulate. It sets `ending`. */
int simulation_run(struct run *run);

/* The same, but twice if the options ask for a check of determinism. */
int simulation_run_checked(struct run *run);

/* Adds a turn, or compares it. Returns 0, -ENOMEM, or -ENOTRECOVERABLE if it differs. */
int turn_record_add(struct turn_record *record, uint64_t digest);

#endif
