/*
 * What a busy worker does for its peers. It takes over the timers, I/O and fibers of any that is
 * stuck, and takes fibers from one that has far more, or has some of a higher priority.
 *
 * Rescued fibers have a source of their own, which gets another batch only once it is empty. So
 * they neither wait behind the rescuer's backlog, nor lose their place if that gets stuck in turn.
 */
#ifndef TWILL_CORE_SCHED_RESCUE_H
#define TWILL_CORE_SCHED_RESCUE_H

#include "core/sched/worker.h"

/* For a maintenance, `last_slice` after the one before. */
void rescue_and_balance(struct worker *worker, twill_time now, int64_t last_slice);

/* Fires a stuck peer's timers, and submits its I/O. For an idle worker too. */
void rescue_timers_and_io(struct worker *worker, struct worker *stuck, twill_time now);

static inline bool rescue_is_under_way(const struct worker *worker)
{
    return worker->steal.is_rescuing;
}

#endif
