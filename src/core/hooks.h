/*
 * Every call that the core makes to the layers above it. A runtime fills in one `struct hooks`
 * before its first worker starts. Timers and waits bring callbacks of their own, in their nodes.
 */
#ifndef TWILL_CORE_HOOKS_H
#define TWILL_CORE_HOOKS_H

#include "fiber/fiber.h"

struct scheduler;
struct worker;

/*
 * The source of I/O events. Every call but the last two is made on the scheduler's stack, and
 * resumes the fibers whose I/O is ready. None is made before scheduler_use_poller.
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
    /* Does for a stuck worker what its `flush` would. That worker may come back at any moment. */
    void (*rescue)(struct poller *poller, struct worker *stuck);
    /* The worker's thread is about to exit, and another may take its index later. */
    void (*retire)(struct poller *poller, struct worker *worker);
    /* Makes the waiting poll return, or else the next one. From any thread. */
    void (*interrupt)(struct poller *poller);
    /* Whether a pause would have requests to take back from the kernel. From any thread. */
    bool (*has_requests)(struct poller *poller);
};

/*
 * Follows what fibers do, for a trace or a simulation. Any entry may be NULL. While a scheduler has
 * an observer, its fibers take no fast path, and every switch goes through the scheduler's stack.
 */
struct observer {
    /* `worker` is NULL when the cause is outside the runtime. The fiber is not yet queued. */
    void (*spawned)(struct observer *observer, struct worker *worker, struct twill_fiber *fiber);
    void (*woken)(struct observer *observer, struct worker *worker, struct twill_fiber *fiber);
    void (*turn_begins)(struct observer *observer, struct worker *worker,
                        struct twill_fiber *fiber);
    /* By now the fiber may be running elsewhere, or gone. */
    void (*turn_ended)(struct observer *observer, struct worker *worker);

    /*
     * An observer with `choose` controls the worker: it picks every turn, and does the idling. NULL
     * from it stops the worker. It must have the five entries below too, which only it is given.
     */
    struct twill_fiber *(*choose)(struct observer *observer, struct worker *worker);
    /* twill_run's fiber has run its last function, and has yet to cancel the others. May wait. */
    void (*main_returned)(struct worker *worker, struct twill_fiber *fiber);
    /* `kind` is the wait that would have been needed. */
    void (*lock_acquired)(struct worker *worker, void *lock, enum wait_kind kind);
    void (*lock_released)(struct worker *worker, void *lock);
    /* `discard` frees the object whatever its state, and touches nothing that it does not keep
     * alive. */
    void (*object_created)(struct worker *worker, void *object, void (*discard)(void *));
    /* From now on it is discarded with `owner`. */
    void (*object_adopted)(void *object, void *owner);
    void (*object_freed)(struct worker *worker, void *object);
    /* Posts and calls skip their queue, in which they would belong to no simulated host. */
    bool spawns_posts;
};

struct hooks {
    struct observer *observer; /* or NULL */
    struct poller *poller;
    /*
     * Runs on a fiber with `needs_cleanup` once its function has returned, and may wait. For one
     * that never got a stack it runs on the scheduler's, and must not.
     */
    void (*fiber_exit)(struct twill_fiber *fiber);
    /*
     * Runs a fiber's continuations, and leaves the last one's result in it. False if the fiber has
     * given up its stack to wait instead, and so may be running elsewhere, or gone.
     */
    bool (*fiber_continue)(struct twill_fiber *fiber);
    /*
     * The running fiber has ties, and is about to switch; or its function has returned, and they
     * are to be undone. See bridge/ties.h.
     */
    void (*publish_ties)(struct worker *worker);
    void (*drop_ties)(struct worker *worker);
    /* The last fiber of a closed scheduler has ended. Once, from any thread; it must not switch. */
    void (*drained)(struct scheduler *scheduler);
    /* Every worker has halted for a pause. Called with the control lock held. */
    void (*halted)(struct scheduler *scheduler);
    /*
     * Sees that a thread answers the scheduler's alarm while spares are allowed. Called with the
     * control lock held. Returns 0, -ENOMEM or -EAGAIN.
     */
    int (*start_monitor)(struct scheduler *scheduler);
    /* Posts are work from outside that has no fiber yet. They are already in the live count. */
    size_t (*count_posts)(struct scheduler *scheduler);
    /* NULL if there is none, or, with *no_memory set, if there is no descriptor for it. */
    struct twill_fiber *(*take_post)(struct worker *worker, bool *no_memory);
};

#endif
