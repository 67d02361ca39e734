/* A runtime's counters, read without stopping its workers. */
#ifndef TWILL_TRACE_STATS_H
#define TWILL_TRACE_STATS_H

#include <twill/debug.h>

#include "core/sched/scheduler.h"

/* Leaves the scheduling delays at zero: see timeline_add_delays. */
void stats_collect(twill_stats *stats, struct scheduler *scheduler);

#endif
