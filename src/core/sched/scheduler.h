/* What a runtime's workers share. */
#ifndef TWILL_CORE_SCHED_SCHEDULER_H
#define TWILL_CORE_SCHED_SCHEDULER_H

#include <pthread.h>

#include <twill/runtime.h>

#include "arch/fp_modes.h"
#include "core/hooks.h"
#include "core/sched/alarm.h"
#include "core/sched/awake_set.h"
#include "core/sched/live_count.h"
#include "fiber/slab.h"
#include "fiber/stack_depot.h"
#include "lockfree/idle_set.h"
#include "os/thread_attrs.h"

/* The fibers that wait for stacks of one size. */
struct stack_wait_queue {
    struct inbox_node *first;
    struct inbox_node *last;
    bool has_moved;   /* a stack has turned up since the last sweep */
    bool is_hopeless; /* the runtime is ending and has dropped one, so the rest get no grace */
};

/* See stack_wait.h. */
struct stack_waits {
    struct spinlock lock;
    struct stack_wait_queue queues[STACK_ORDERS];
    twill_time sweep_at;
    ATOMIC(bool) has_reported_wait;
    ATOMIC(bool) has_reported_drop;
};

/* A batch has few functions. Past this many, the rest are taken for short work. */
enum { MOST_LONG_FUNCTIONS = 8 };

/* See spare.h and index_lease.h. */
struct spares {
    uint32_t most;
    bool need_monitor;   /* false only if the program wants no spares, and so no report either */
    bool borrow_indexes; /* these three are fixed */
    bool are_allowed;    /* these three are under the control lock */
    struct list index_waiters;
    twill_time index_granted_at;
    ATOMIC(twill_fn)
    long_functions[MOST_LONG_FUNCTIONS]; /* computing, when the monitor last looked */
    ATOMIC(bool) has_index_waiters;
    ATOMIC(bool) has_long_index_wait; /* has ever had, for the monitor to report */
};

struct scheduler {
    /* Fixed once the workers start. */
    OWN_LINE struct hooks hooks;
    struct slab *outside_slab; /* for fibers started from outside */
    uint64_t max_fibers;
    uint32_t credit_batch;
    uint32_t cpus;
    uint8_t stack_order;
    bool binds_workers;
    twill_worker_hook on_worker_start;
    twill_worker_hook on_worker_stop;
    void *hook_arg;
    fp_modes modes; /* its creator's, which each worker starts with */

    /* Read often and written seldom. */
    OWN_LINE ATOMIC(uint32_t) worker_count; /* as asked for; higher indexes retire */
    OWN_LINE ATOMIC(bool) stopping;
    OWN_LINE ATOMIC(bool) paused;
    OWN_LINE ATOMIC(uint32_t) worker_slots; /* how many of `workers` exist; never falls */
    ATOMIC(bool) cancelling;                /* fibers are cancelled as they start */
    ATOMIC(bool) poller_in_use;
    ATOMIC(uint32_t) stacks_wanted; /* a bit for each order of stack that fibers wait for */
    struct spares spares;

    /* Written as workers sleep and wake. */
    OWN_LINE struct idle_set idle;
    ATOMIC(uint32_t) awake;
    ATOMIC(bool) has_watcher;
    ATOMIC(bool) watch_wanted;
    ATOMIC(bool) poller_attended; /* a worker sleeps in it */
    OWN_LINE struct awake_set awake_set;
    OWN_LINE struct alarm all_busy; /* no worker is idle, so none can rescue the others */

    /* Written by outside threads. */
    OWN_LINE struct inbox inbox;
    struct inbox orphans; /* left by workers that retire; apart, as extra spares do not take them */
    OWN_LINE struct live_count live_count;
    OWN_LINE ATOMIC(uint64_t) last_id; /* the spawn cursor; workers draw ids in blocks */

    /* Resizing and pausing. */
    OWN_LINE pthread_mutex_t control;
    pthread_cond_t resumed;
    uint32_t serving; /* workers that are past their start hook, and have not begun to retire */
    uint32_t halted;

    OWN_LINE struct stack_waits stack_waits;

    OWN_LINE struct stack_depot stacks;
    ATOMIC(twill_time) stacks_aged_at;

    /* See inherit.h. Written under the control lock; the workers' CPUs never change. */
    OWN_LINE ATOMIC(uint32_t) helper_attrs_changes;
    struct thread_attrs worker_attrs;
    struct thread_attrs helper_attrs;
    struct helpers *helpers; /* the blocking layer's */
    struct monitor *monitor; /* the runtime layer's */

    struct worker *workers[TWILL_MAX_WORKERS];
};

/* The scheduler starts zeroed, and the options are checked and complete. Starts no thread. */
int scheduler_init(struct scheduler *scheduler, const twill_options *options);
/* Also after a failed init. No worker may be running. */
void scheduler_destroy(struct scheduler *scheduler);

/* Calls `visit` on every live fiber, and perhaps on some that have just ended. */
void scheduler_for_each_fiber(struct scheduler *scheduler,
                              void (*visit)(struct twill_fiber *, void *), void *arg);

/* The workers below this index can be read, whether or not they have a thread. */
static inline uint32_t scheduler_worker_slots(const struct scheduler *scheduler)
{
    /* Pairs with the store in worker_slot, in control.c. */
    return load_acquire(&scheduler->worker_slots);
}

/* Lowers the live count. The scheduler may be gone afterwards, unless a worker calls. */
static inline void scheduler_release(struct scheduler *scheduler, uint64_t amount)
{
    if (unlikely(live_count_remove(&scheduler->live_count, amount)))
        scheduler->hooks.drained(scheduler);
}

/* For a fiber, before it first waits for I/O. Until then workers make no calls to the poller. */
static inline void scheduler_use_poller(struct scheduler *scheduler)
{
    /* Pairs with scheduler_poller. */
    if (unlikely(!load_relaxed(&scheduler->poller_in_use)))
        store_release(&scheduler->poller_in_use, true);
}

/* NULL until it is in use. */
static inline struct poller *scheduler_poller(const struct scheduler *scheduler)
{
    return load_acquire(&scheduler->poller_in_use) ? scheduler->hooks.poller : NULL;
}

#endif
