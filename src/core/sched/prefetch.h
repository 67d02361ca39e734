/*
 * In a long queue, each fiber's stack has left the caches and the TLB, and a turn would begin with
 * a chain of misses. So a worker fetches the stacks of its next few fibers, all at once.
 *
 * That reads descriptors which a thief may take, run and free meanwhile. Reading a stale one is
 * harmless, since a slab keeps its chunks mapped.
 */
#ifndef TWILL_CORE_SCHED_PREFETCH_H
#define TWILL_CORE_SCHED_PREFETCH_H

#include "core/sched/worker.h"

/* For the next `turns` turns, at most LONGEST_STRIDE. */
void prefetch_queued(struct worker *worker, uint32_t turns);

#endif
