/* Reports fibers that hold their workers too long. It only reads what the workers write anyway. */
#ifndef TWILL_INSPECT_STALL_H
#define TWILL_INSPECT_STALL_H

#include "core/sched/scheduler.h"

struct stall_watch;

/* Returns 0, -ENOMEM or -EAGAIN. */
int stall_watch_start(struct stall_watch **out, struct scheduler *scheduler, int64_t limit);
void stall_watch_stop(struct stall_watch *watch);

#endif
