/* Reports fibers that hold their workers too long. It only reads what the workers write anyway. */
#ifndef TWILL_INSPECT_STALL_H
#define TWILL_INSPECT_STALL_H

#include "core/sched/scheduler.h"

struct stall_watch;

/* Returns 0, -ENOMEM or -EAGAIN. */
int stall_watch_start(struct stall_watch **out, struct scheduler *scheduler, int64_t limit);
void stall_watch_stop(struct stall_watch *watch);

/*
 * Logs the headline, which is a constant, and the fibers that are running. The log may block, so
 * that is on a thread of its own if one can be had. The scheduler must last until `has_read` is
 * unparked.
 */
void stall_report_all(struct scheduler *scheduler, const char *headline, struct parker *has_read);

#endif
