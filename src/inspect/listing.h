/* Sightings as text for people. */
#ifndef TWILL_INSPECT_LISTING_H
#define TWILL_INSPECT_LISTING_H

#include "inspect/snapshot.h"

struct listing {
    struct text text;
    struct unwinder *unwinder;
    struct snapshots snapshots;
    twill_time now;
    const struct registers *caller; /* of the thread that waits for the listing, or NULL */
    /* Adds to a waiting fiber's line; it may be NULL. */
    void (*annotate)(struct listing *listing, const struct snapshot *snapshot);
};

/* As snapshots_take. The listing starts zeroed. False, with the text failed, if memory ran out. */
bool listing_begin(struct listing *listing, struct scheduler *scheduler,
                   const struct twill_fiber *only);
/* Frees all but the text. */
void listing_end(struct listing *listing);

/* These two add part of a line: `fiber 2 "reader"`, and `waits to lock mutex m`. */
void listing_add_fiber(struct listing *listing, const struct snapshot *snapshot);
void listing_add_wait(struct listing *listing, const struct snapshot *snapshot);

/* The backtrace, and where the fiber was spawned. */
void listing_add_stack(struct listing *listing, const struct snapshot *snapshot);

/* Every fiber, grouped by stack. It reorders the snapshots. */
void listing_add_groups(struct listing *listing);

#endif
