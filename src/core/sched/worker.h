/*
 * A worker: a thread that runs fibers.
 *
 * Fibers switch straight to one another. Everything else happens on the thread's own stack, the
 * scheduler's: the clock, timers, I/O, outside work, stealing and sleeping. A fiber switches there
 * when it finds no successor, and when maintenance is due.
 *
 * The worker's state is in parts. Each belongs to the file that it names, which looks after it.
 */
#ifndef TWILL_CORE_SCHED_WORKER_H
#define TWILL_CORE_SCHED_WORKER_H

#include "arch/thread_local.h"
#include "core/sched/polling.h"
#include "core/sched/run_queue.h"
#include "core/sched/scheduler.h"
#include "core/sched/timer.h"
#include "fiber/stack_cache.h"
#include "fiber/tools.h"
#include "os/exceptions.h"
#include "os/idle_spin.h"

/* switch.c: what follows a fiber from thread to thread. */
struct switch_state {
    int *errno_at;
    fp_modes modes;         /* what the last fiber to leave had, and so the thread has */
    fp_modes default_modes; /* as on_worker_start left them */
    struct exception_watch exceptions;
    struct tie *ties;           /* the running fiber's, newest first: see bridge/ties.h */
    struct twill_fiber *chosen; /* picked by a fiber that could not switch to it */
    struct tools_stack scheduler_stack;
};

/* lifecycle.c: drawn from the scheduler in batches, so that a spawn shares nothing. */
struct spawn_reserve {
    ATOMIC(uint32_t) credit; /* places in the live count that no fiber has yet */
    uint64_t last_id;
};

/* slice.c: aligned, so that one move resets it. */
struct budget {
    alignas(uint64_t) int32_t left; /* calls until the clock is read */
    int32_t size;                   /* 0 while it is not known when the turn began */
};

/* slice.c. The times are by the rough clock. */
struct slice {
    uint64_t began;
    uint64_t read_at;
    uint64_t turn_began;
    uint64_t timed_turn; /* the clock is read when this one ends */
    uint64_t wary_until; /* the stride stays one up to this turn */
    uint32_t stride;
    bool is_over;
    bool heeds_timers;        /* the last one was not cut short */
    bool was_cut_short;       /* by a timer */
    bool calls_are_far_apart; /* by WORTH_MOVING, in the last turn that was long enough to tell */
};

/* bridge/ties.c */
struct tie_pool {
    struct tie *spare;
    struct tie *pages;
};

/* index_lease.c */
struct index_lease {
    ATOMIC(uint64_t) holder; /* of this worker's index: a turn, of any worker */
    uint64_t turn;           /* this worker's latest turn to hold an index, and which index */
    unsigned index;
    bool is_waiting; /* under the control lock */
};

/* idle.c */
struct idle_state {
    OWN_LINE struct verdict verdict; /* wakers write these three too */
    struct parker parker;
    struct park_slot slot;
    ATOMIC(bool) sleeps_apart; /* spare.c: on `recall` instead */
    OWN_LINE struct idle_spin_history spins;
    long timer_slack; /* the thread's, when last seen */
    ATOMIC(uint64_t) sleeps;
    ATOMIC(uint64_t) wakes; /* sleeps that another thread ended */
};

/* steal.c and rescue.c: the worker as a thief. */
struct steal_state {
    uint32_t last_visited;
    struct worker *last_victim; /* until that steal has been judged */
    twill_time pays_after;      /* it was worth the trip if the thief is still busy then */
    ATOMIC(uint64_t) count;     /* of fibers taken */
    bool is_rescuing;           /* it has left fibers with a stuck peer, and will be back */
};

/* An absent worker may still have a thread, which is on its way out. */
enum worker_life {
    WORKER_ABSENT,
    WORKER_STARTING,
    WORKER_SERVING,
    WORKER_ON_STANDBY,
    WORKER_RECALLED
};

/* See spare.h. The last three are for extra spares, which steal nothing. */
enum worker_duty {
    DUTY_REGULAR,
    DUTY_DISMISSED, /* a spare that leaves as soon as no fiber is pinned to it */
    DUTY_SPARE,
    DUTY_EVENTS_AND_POSTS,
    DUTY_EVENTS,
    DUTY_SHORT_EVENTS
};

/* control.c and spare.c, under the control lock. */
struct worker_thread {
    enum worker_life life;
    ATOMIC(uint8_t) duty;
    bool is_bound;                   /* to a CPU; the thread's own, with no lock */
    twill_time called_at;            /* when it was last started or recalled */
    pthread_t id;                    /* while it serves */
    struct parker recall;            /* a spare sleeps on it when it is not on duty */
    struct host_thread *latest;      /* NULL if the worker is on the program's thread */
    struct host_thread *predecessor; /* the one before, which the latest joins before it begins */
};

struct worker {
    /* The owner's, on every switch. */
    OWN_LINE struct twill_fiber *current; /* &scheduler_fiber when no fiber runs */
    struct scheduler *scheduler;
    struct slab *slab;
    unsigned index;
    bool observed;            /* by an observer, or by a sanitizer that twill was not built with */
    bool controlled;          /* the observer chooses every turn */
    ATOMIC(twill_time) clock; /* maintenance.c: its last reading, for what needs no better */
    struct budget budget;
    struct budget first_budget; /* of each turn */
    struct spawn_reserve reserve;
    struct switch_state switching;

    struct run_queue queue;

    /* Read by thieves, and seldom written. */
    OWN_LINE ATOMIC(twill_time) heartbeat;  /* maintenance.c: when it last ran; 0 while idle */
    ATOMIC(twill_time) steal_backoff_until; /* steal.c */
    ATOMIC(uint32_t) pinned_fibers;         /* pin.c */

    struct idle_state idle;

    /* The owner's, and mostly used on the scheduler's stack. */
    OWN_LINE struct slice slice;
    twill_time balanced_at; /* maintenance.c */
    struct poll_pace pace;
    struct steal_state steal;
    twill_time trim_at;        /* trim.c */
    twill_time stack_retry_at; /* stack_wait.c */
    uint64_t random;           /* for any call that needs a random choice */
    struct stack_cache stacks;
    struct tie_pool tie_pool;
    struct worker_thread thread;
    void *signal_stack;
    struct twill_fiber scheduler_fiber; /* to the wait layer, a plain thread's descriptor */
    OWN_LINE struct index_lease lease;
    OWN_LINE struct timer_wheel timers;
};

extern FRESH_THREAD_LOCAL struct worker *worker_of_thread;
extern FRESH_THREAD_LOCAL struct worker *fast_worker_of_thread;

/* NULL on a plain thread. Anything that can switch makes the result stale. */
static ALWAYS_INLINE struct worker *this_worker(void)
{
    struct worker *worker;
    READ_FRESH(worker, worker_of_thread);
    return worker;
}

/*
 * The same, but also NULL on the scheduler's stack and on an observed worker. Fast paths start
 * here, so they need tell no observer and no sanitizer.
 */
static ALWAYS_INLINE struct worker *fast_worker(void)
{
    struct worker *worker;
    READ_FRESH(worker, fast_worker_of_thread);
    return worker;
}

/* The fiber whose own thread the caller is, or NULL: see runtime/own_thread.h. */
struct twill_fiber *own_thread_fiber(void);
void own_thread_set_fiber(struct twill_fiber *fiber);

/* The fiber that the caller runs, on a worker or on its own thread. NULL on a plain thread. */
static inline struct twill_fiber *calling_fiber(void)
{
    const struct worker *const worker = this_worker();
    if (!worker)
        return own_thread_fiber();
    return worker->current != &worker->scheduler_fiber ? worker->current : NULL;
}

/* Likewise, but on the scheduler's stack too. */
static inline struct scheduler *calling_scheduler(void)
{
    const struct worker *const worker = this_worker();
    const struct twill_fiber *const own = worker ? NULL : own_thread_fiber();
    return worker ? worker->scheduler : own ? own->scheduler : NULL;
}

/* NULL if there is no memory. */
struct worker *worker_new(struct scheduler *scheduler, unsigned index);
void worker_delete(struct worker *worker);

/* Runs fibers on the calling thread until the worker retires or the scheduler stops. */
void worker_serve(struct worker *worker);

/* For the child of a fork, whose one thread is a plain one. */
void worker_forget_thread(void);

static inline bool worker_runs_fiber(const struct worker *worker)
{
    return worker->current != &worker->scheduler_fiber;
}

static inline struct worker *worker_of_queue(struct run_queue *queue)
{
    return container_of(queue, struct worker, queue);
}

#define ASSERT_IN_SCHEDULER(worker) \
    DEBUG_ASSERT((worker) == this_worker() && !worker_runs_fiber(worker))

/* Any thread may call the rest. */
static inline twill_time worker_clock(const struct worker *worker)
{
    return load_relaxed(&worker->clock);
}

static inline uint64_t worker_turns(const struct worker *worker)
{
    return load_relaxed(&worker->queue.turns);
}

static inline bool worker_has_queued(struct worker *worker)
{
    return !run_queue_is_empty(&worker->queue);
}

static inline enum worker_duty worker_duty(const struct worker *worker)
{
    return (enum worker_duty)load_relaxed(&worker->thread.duty);
}

/* Since its last maintenance, or 0 if it is idle. */
static inline int64_t worker_held_for(const struct worker *worker, twill_time now)
{
    const twill_time heartbeat = load_relaxed(&worker->heartbeat);
    return heartbeat != 0 ? now - heartbeat : 0;
}

/* It is in one long computation or blocking call. */
static inline bool worker_is_stuck(const struct worker *worker, twill_time now)
{
    return worker_held_for(worker, now) > STUCK_AFTER;
}

#endif
