/* Names the fibers that keep a runtime from ending. */
#ifndef TWILL_INSPECT_SHUTDOWN_H
#define TWILL_INSPECT_SHUTDOWN_H

#include "core/sched/scheduler.h"
#include "inspect/ticker.h"

/*
 * Cancelled fibers normally end within milliseconds. This leaves room for a slow cleanup, yet comes
 * before a supervisor kills the process: Docker allows 10 seconds.
 */
#define SHUTDOWN_PATIENCE (5 * TWILL_SEC)

struct shutdown_watch {
    int64_t patience; /* SHUTDOWN_PATIENCE, except in tests */
    struct ticker ticker;
    struct scheduler *scheduler;
    twill_time began;
    bool has_thread;
    bool has_reported;
};

/*
 * Starts a thread that reports once, when the patience has run out. If that fails, the shutdown
 * goes on unwatched. The caller has set `patience`, and zeroed the rest.
 */
void shutdown_watch_start(struct shutdown_watch *watch, struct scheduler *scheduler,
                          twill_time began);
/* Also if it never started. */
void shutdown_watch_stop(struct shutdown_watch *watch);

#endif
