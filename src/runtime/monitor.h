/*
 * The monitor: a thread that runs no fibers, and so can act when every worker is stuck. It sleeps
 * until the scheduler's alarm says that no worker is idle. From then on it takes a census every
 * 1 to 4 ms, until a worker is idle again, and after that seldom while a spare is on duty.
 *
 *  - Workers that are *blocked* in the kernel use no CPU. While work waits, spares make up for
 *    them, so that as many workers can run as the runtime was asked for. Any more are dismissed.
 *  - When that many are *computing*, more threads would finish no sooner. One *extra* spare then
 *    serves timers, I/O and outside wakes, and takes the queued fibers that seem to be no part of
 *    the batch: see core/sched/short_work.h. If it starts to compute too, another comes. Once twice
 *    the workers compute, the extra runs no fiber that has the function of one of them.
 *  - When work waits and no spare can be had, it reports the fibers that hold the workers.
 */
#ifndef TWILL_RUNTIME_MONITOR_H
#define TWILL_RUNTIME_MONITOR_H

#include "core/sched/scheduler.h"

/* The core's hook of that name: see core/hooks.h. */
int monitor_start(struct scheduler *scheduler);

/* After control_stop. Also if it never started. */
void monitor_join(struct scheduler *scheduler);

#endif
