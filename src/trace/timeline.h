/* An observer that measures scheduling delays and records the trace. */
#ifndef TWILL_TRACE_TIMELINE_H
#define TWILL_TRACE_TIMELINE_H

#include <twill/debug.h>

#include "core/sched/scheduler.h"

struct timeline;

/*
 * Becomes the scheduler's observer if delays are wanted or TWILL_TRACE is set, and otherwise leaves
 * *out alone. Returns 0, -ENOMEM or -EAGAIN.
 */
int timeline_start(struct timeline **out, struct scheduler *scheduler, unsigned number,
                   bool measures_delays);
void timeline_stop(struct timeline *timeline);

void timeline_add_delays(const struct timeline *timeline, twill_stats *stats);

#endif
