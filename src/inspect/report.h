/* Snapshots of fibers as text, for dumps, stall reports and deadlock reports. */
#ifndef TWILL_INSPECT_REPORT_H
#define TWILL_INSPECT_REPORT_H

#include "inspect/snapshot.h"

struct report {
    struct text text;
    struct unwinder *unwinder;
    struct snapshots snapshots;
    twill_time now;
    const struct registers *caller; /* of the thread that waits for the report, or NULL */
    bool is_brief; /* for the log: bounded in size, and in how long it waits for backtraces */
    /* Adds to a waiting fiber's line; it may be NULL. */
    void (*annotate)(struct report *report, const struct snapshot *snapshot);
};

/* Takes the fiber `only`, or with NULL all. False, with the text failed, if memory ran out. */
bool report_begin(struct report *report, struct scheduler *scheduler,
                  const struct twill_fiber *only);
/* Frees all but the text. */
void report_end(struct report *report);

/* These two add part of a line: `fiber 2 "reader"`, and `waits to lock mutex m`. */
void report_add_fiber(struct report *report, const struct snapshot *snapshot);
void report_add_wait(struct report *report, const struct snapshot *snapshot);

/* The backtrace, and where the fiber was spawned. */
void report_add_stack(struct report *report, const struct snapshot *snapshot);

/* Ends a line: `fibers 3 (running 0, waiting 3, ready 0), queued posts 0`. */
void report_add_counts(struct report *report, struct scheduler *scheduler);

/* Every fiber, grouped by stack. It reorders the snapshots. */
void report_add_groups(struct report *report);

#endif
