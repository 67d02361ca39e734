/* Reports fibers that hold their workers too long. It only reads what the workers write anyway. */
#ifndef TWILL_INSPECT_STALL_H
#define TWILL_INSPECT_STALL_H

#include "core/sched/scheduler.h"

struct stall_watch;

/* Returns 0, -ENOMEM or -EAGAIN. */
int stall_watch_start(struct stall_watch **out, struct scheduler *scheduler, int64_t limit);
void stall_watch_stop(struct stall_watch *watch);

/*
 * Logs one report of bounded size: the headline, and the fibers that are running now. It is for a
 * plain thread with a large stack that holds no lock, and may take a few seconds.
 */
void stall_report_all(struct scheduler *scheduler, const char *headline);

#endif
