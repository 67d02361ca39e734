/*
 * A worker: a thread that runs fibers.
 *
 * Fibers switch straight to one another, taking from three queues that other workers can steal:
 *
 *     next     one fiber that the running one has woken, and that probably has its data in cache
 *     fresh    new fibers, newest first, which bounds the memory of fork-join
 *     ready    woken and yielding fibers, in order
 *
 * Everything else happens on the thread's own stack, its home: the clock, timers, I/O, outside
 * work, stealing and sleeping. A fiber goes home when the queues are empty, and when the worker's
 * rounds are due.
 */
#ifndef TWILL_CORE_SCHED_WORKER_H
#define TWILL_CORE_SCHED_WORKER_H

#include "arch/thread_local.h"
#include "core/sched/fiber_deque.h"
#include "core/sched/polling.h"
#include "core/sched/scheduler.h"
#include "core/sched/timer.h"
#include "fiber/stack_cache.h"
#include "fiber/tools.h"
#include "os/exceptions.h"
#include "os/idle_spin.h"

/* New fibers go ahead of ready ones, but only this many times in a row. */
#define FRESH_STREAK_LIMIT 32U

/* An absent worker may still have a thread, which is on its way out. */
enum worker_life { WORKER_ABSENT, WORKER_STARTING, WORKER_SERVING };

/* What the last steal brought, to judge whether it was worth the trip. */
struct loot {
    struct worker *victim;
    twill_time pays_after; /* the steal was worth it if the worker is still busy then */
};

/* The worker's last contention_back_off: see sync/contention.h. */
struct contention {
    twill_time ended_at;
    int64_t duration;
};

struct worker_counters {
    ATOMIC(uint64_t) steals; /* fibers taken from other workers */
    ATOMIC(uint64_t) sleeps;
    ATOMIC(uint64_t) wakes; /* sleeps that another thread ended */
};

struct worker {
    /* The owner's, on every switch. */
    OWN_LINE struct twill_fiber *current; /* &home when no fiber runs */
    int *errno_at;
    struct scheduler *scheduler;
    struct slab *slab;
    uint64_t turn_limit; /* from this turn on, switches go home */
    int64_t budget;      /* operations until the running fiber is asked whether it should yield */
    ATOMIC(uint32_t) credit; /* places in the live_count that no fiber has yet */
    uint16_t fresh_streak;
    bool observed;   /* by a sanitizer or an observer */
    bool controlled; /* the observer chooses every switch */

    /* The same, for what follows a fiber: see switch.h. */
    OWN_LINE fp_modes modes_left; /* what the last to leave had, and so the thread has */
    fp_modes default_modes;       /* as on_worker_start left them */
    struct exception_watch exceptions;

    /* Looked at by other workers. */
    OWN_LINE ATOMIC(struct twill_fiber *) next;
    ATOMIC(uint64_t) turns;
    ATOMIC(twill_time) heartbeat;    /* the clock at its last rounds; 0 when it is not at work */
    ATOMIC(twill_time) hushed_until; /* until then its work is not worth waking anyone for */
    struct fiber_deque ready;
    struct fiber_deque fresh;

    /* Written by other threads. */
    OWN_LINE struct inbox pinned_inbox;
    ATOMIC(uint32_t) pinned_fibers;
    struct verdict verdict;
    struct parker parker;
    struct park_slot slot;

    /* The owner's, and mostly used at home. */
    OWN_LINE uint64_t last_id;
    uint64_t random;
    struct twill_fiber *chosen;  /* picked by a fiber that could not switch to it */
    struct twill_fiber *yielder; /* to be queued once another has been chosen */
    struct inbox_node *pinned;
    void *ended_tool_context;
    uint64_t rounds_turn; /* the turn at which rounds are due */
    uint32_t turns_per_round;
    uint32_t turns_in_round; /* fewer, when a backlog of I/O has brought the next rounds forward */
    uint32_t budget_size;
    uint32_t rotation;
    uint32_t posts_in_a_row;
    uint32_t fresh_at_aging;
    uint32_t peer;
    bool pinned_goes_first;
    bool lacks_memory;
    twill_time budget_given_at;
    struct poll_pace pace;
    twill_time balanced_at;
    twill_time aged_at;
    int64_t aging_period;
    twill_time tidy_at;
    twill_time stack_retry_at;
    long timer_slack; /* its thread's, when last seen */
    struct idle_spin_history habit;
    struct contention contention;
    struct loot loot;
    struct worker_counters counters;
    struct stack_cache stacks;
    struct tools_home tools;

    unsigned index;
    enum worker_life life;           /* under the control lock */
    pthread_t thread;                /* while it serves */
    struct host_thread *host;        /* its latest thread; NULL if it is on the program's */
    struct host_thread *predecessor; /* the one before, which the latest joins before it begins */
    void *signal_stack;

    struct twill_fiber scheduler_fiber; /* acts as a plain thread's descriptor */
    OWN_LINE struct timer_wheel timers;
};

ASSERT_STARTS_LINE(struct worker, next);
ASSERT_STARTS_LINE(struct worker, pinned_inbox);
static_assert(offsetof(struct worker, next) == (size_t)2 * CACHE_LINE, "a switch uses two lines");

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
 * The same, but also NULL at home and while a tool or a simulation watches. Fast paths start here,
 * so they need no annotations and no further checks; everything else takes the general path.
 */
static ALWAYS_INLINE struct worker *fast_worker(void)
{
    struct worker *worker;
    READ_FRESH(worker, fast_worker_of_thread);
    return worker;
}

/* NULL if there is no memory. */
struct worker *worker_new(struct scheduler *scheduler, unsigned index);
void worker_delete(struct worker *worker);

/* Runs fibers on the calling thread until the worker retires or the scheduler stops. */
void worker_serve(struct worker *worker);

/* Gives back the worker's places in the live_count, but for `kept`. */
void worker_return_credit(struct worker *worker, uint32_t kept);

/* For the child of a fork, whose one thread is a plain one. */
void worker_forget_thread(void);

/* The worker's last reading of the clock. Any thread may ask. */
static inline twill_time worker_clock(const struct worker *worker)
{
    return load_relaxed(&worker->heartbeat);
}

static inline uint64_t worker_turns(const struct worker *worker)
{
    return load_relaxed(&worker->turns);
}

static inline uint32_t worker_ready_count(struct worker *worker)
{
    return fiber_deque_length(&worker->ready);
}

static inline bool worker_has_queued(struct worker *worker)
{
    return load_relaxed(&worker->next) || fiber_deque_length(&worker->ready) > 0 ||
           fiber_deque_length(&worker->fresh) > 0;
}

/* Only the owner fills the slot, and only when it is empty. */
static inline void worker_put_next(struct worker *worker, struct twill_fiber *fiber)
{
    /* Pairs with worker_take_seen_next. */
    store_release(&worker->next, fiber);
}

static ALWAYS_INLINE bool worker_take_seen_next(struct worker *worker, struct twill_fiber *seen)
{
    /* Pairs with worker_put_next. */
    return cas(&worker->next, &seen, NULL, ACQUIRE);
}

/* For the owner or a thief. */
static inline struct twill_fiber *worker_take_next(struct worker *worker)
{
    struct twill_fiber *const fiber = load_relaxed(&worker->next);
    return fiber && worker_take_seen_next(worker, fiber) ? fiber : NULL;
}

/* worker_pick, if only new fibers are queued; otherwise NULL. */
static ALWAYS_INLINE struct twill_fiber *worker_pick_new(struct worker *worker)
{
    const uintptr_t others =
        (uintptr_t)load_relaxed(&worker->next) | deque_span(&worker->ready.deque);
    return likely(others == 0) ? deque_pop(&worker->fresh.deque) : NULL;
}

/* Takes a fiber from the worker's own queues, or gives NULL. */
static ALWAYS_INLINE struct twill_fiber *worker_pick(struct worker *worker)
{
    struct twill_fiber *fiber = load_relaxed(&worker->next);
    if (likely(fiber) && worker_take_seen_next(worker, fiber))
        return fiber;
    if (unlikely(worker->fresh_streak >= FRESH_STREAK_LIMIT)) {
        worker->fresh_streak = 0;
        if ((fiber = deque_shift(&worker->ready.deque)))
            return fiber;
    }
    if ((fiber = deque_pop(&worker->fresh.deque))) {
        worker->fresh_streak++;
        return fiber;
    }
    return deque_shift(&worker->ready.deque);
}

#endif
