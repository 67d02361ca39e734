/* The faults of one seed. They depend on nothing that the run does, so any can be left out. */
#ifndef TWILL_SIM_FAULT_PLAN_H
#define TWILL_SIM_FAULT_PLAN_H

#include <twill/simulate.h>

enum { MAX_FAULTS = 64 };

enum fault_kind {
    FAULT_PROCESS_CRASH,
    FAULT_MACHINE_CRASH,
    FAULT_POWER_FAILURE, /* every machine at once */
    FAULT_ISOLATION,     /* of one host */
    FAULT_SPLIT,         /* into two sides */
    FAULT_BROKEN_LINK,
    FAULT_SLOW_LINKS,
    FAULT_LOSSY_LINKS,
    FAULT_RESET,
    FAULT_SLOW_DISK,
    FAULT_FULL_DISK,
    FAULT_READ_ERRORS,
    FAULT_WRITE_ERRORS,
    FAULT_SYNC_ERRORS,
    FAULT_CLOCK_JUMP,
    FAULT_KINDS
};

struct planned_fault {
    enum fault_kind kind;
    int64_t start; /* ns into the run */
    int64_t duration;
    int64_t patience; /* how long a crash waits for a sync */
    uint64_t random;  /* for its target and its strength */
};

/* Fills in the faults in order of their start, and returns how many. */
size_t fault_plan_draw(struct planned_fault faults[MAX_FAULTS], uint64_t seed,
                       const twill_explore_options *options);

/* From `most` down to 2^-halvings of it, with each power of two as likely as any other. */
int64_t draw_magnitude(uint64_t *random, int64_t most, uint32_t halvings);

#endif
