/* Every call that the scheduler makes to the layers built on it. Timers have theirs in timer.h. */
#ifndef TWILL_SCHED_CALLBACKS_H
#define TWILL_SCHED_CALLBACKS_H

#include "fiber/fiber.h"

struct scheduler;
struct worker;

/*
 * A fiber's exit: runs on the fiber once its function has returned, unless it has no locals and
 * nothing to do with scopes. It may wait, but not for a fiber that never got a stack, whose exit
 * runs at home. Defined in the runtime layer, as the next three are.
 */
void on_fiber_exit(struct twill_fiber *fiber);
/* The last fiber of a closed scheduler has ended. Called once, from any thread. */
void on_scheduler_drained(struct scheduler *scheduler);
/* Every worker has halted for a pause. Called with the control lock held. */
void on_scheduler_halted(struct scheduler *scheduler);
/* Makes a plain thread's wait return; defined in the wait layer. */
void on_thread_woken(struct twill_fiber *thread);

/* The source of outside work. Its fibers are already in the census. Defined in the runtime layer.
 */
size_t posts_waiting(struct scheduler *scheduler);
/* NULL if there is none, or, with *no_memory set, if there is no descriptor for it. */
struct twill_fiber *posts_take(struct worker *worker, bool *no_memory);

/*
 * The poller. Every call but `interrupt` is made on a worker's own stack, and hands over the fibers
 * whose I/O is ready by resuming them. None is made before scheduler_use_poller.
 */
struct poller {
    /* Submits what this worker's fibers have queued. Called often, so cheap if there is nothing. */
    void (*flush)(struct poller *poller, struct worker *worker);
    /*
     * Looks for events, on behalf of all workers. Any number may call it at once with TWILL_NOWAIT,
     * but only one with a later deadline. It may return early, and must not return much too late.
     * True if it took `room` events, and so may have left some.
     */
    bool (*poll)(struct poller *poller, struct worker *worker, twill_time deadline, size_t room);
    /* Makes the waiting poll return, or else the next one. From any thread. */
    void (*interrupt)(struct poller *poller);
    /* Does for a stuck worker what its `flush` would. That worker may come back at any moment. */
    void (*rescue)(struct poller *poller, struct worker *stuck);
    /* The worker's thread is about to exit, and another may take its index later. */
    void (*retire)(struct poller *poller, struct worker *worker);
    /* Whether a pause would have requests to take back from the kernel. From any thread. */
    bool (*has_requests)(struct poller *poller);
};

/* Events for the debug layer. Any may be NULL. While one is set, every switch goes by way of home.
 */
struct observer {
    /* `worker` is NULL when the cause is outside the runtime. The fiber is not yet queued. */
    void (*spawned)(struct observer *observer, struct worker *worker, struct twill_fiber *fiber);
    void (*woken)(struct observer *observer, struct worker *worker, struct twill_fiber *fiber);
    void (*turn_begins)(struct observer *observer, struct worker *worker,
                        struct twill_fiber *fiber);
    /* By now the fiber may be running elsewhere, or gone. */
    void (*turn_ended)(struct observer *observer, struct worker *worker);
    /* Takes the place of the worker's choice and of its idling; NULL from it stops the worker. */
    struct twill_fiber *(*choose)(struct observer *observer, struct worker *worker);
};

#endif
