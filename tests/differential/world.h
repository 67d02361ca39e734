/* What one run works on: its handles, the folder, the link and the process's limits. */
#ifndef TWILL_TESTS_DIFFERENTIAL_WORLD_H
#define TWILL_TESTS_DIFFERENTIAL_WORLD_H

#include "plan.h"
#include "way.h"

struct world {
    const struct way *way;
    enum link link;
    bool link_is_whole; /* neither end has been shut down or closed */
    struct handle slots[SLOTS];
};

/* All that can be seen of one slot without changing it. */
struct slot_state {
    off_t position;
    off_t size;
    int flags;  /* F_GETFL */
    int events; /* what poll says of a pipe or socket */
};

struct world_state {
    struct slot_state slots[SLOTS];
    uint64_t free_blocks;
};

void world_begin(struct world *world, const struct plan *plan, const struct way *way);

/* Closes every handle, and returns a digest of the files and of what was left unread. */
uint64_t world_end(struct world *world);

/* Tells whether the step can be made: its slots are in use, and its result is not a race's. */
bool world_allows(const struct world *world, const struct step *step);

/* Makes an open or an adoption. Only if it succeeds does it replace what the slot held. */
int world_open(struct world *world, const struct step *step, twill_time deadline);

int world_close(struct world *world, unsigned slot);

/* Makes a step that goes beside the way. */
ssize_t world_act(struct world *world, const struct step *step);

/* Reads what a slot has to give without a wait, and adds it to the digest. */
uint64_t world_drain(struct world *world, unsigned slot, uint64_t digest);

struct world_state world_observe(const struct world *world);

#endif
