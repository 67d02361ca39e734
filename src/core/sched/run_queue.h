/*
 * A worker's runnable fibers, and the one place that decides their order.
 *
 *     next     one fiber that the running one has woken, and that probably has its data in cache
 *     fresh    new fibers, newest first, which bounds the memory of fork-join
 *     ready    woken and yielding fibers, oldest first
 *     pinned   fibers that only this worker may run, oldest first
 *
 * A fiber that gives up the worker picks its successor from the first three, in that order, and
 * other workers may steal from them. The scheduler also looks at `pinned`, and at two sources that
 * all workers share: the inbox of wakes from outside, and the posts. After each maintenance it
 * serves the next source in a rotation, so that none starves.
 *
 * Every call is the owner's, unless it says otherwise.
 */
#ifndef TWILL_CORE_SCHED_RUN_QUEUE_H
#define TWILL_CORE_SCHED_RUN_QUEUE_H

#include "base/tuning.h"
#include "core/sched/fiber_deque.h"

/* Now and then the oldest new fiber goes first: see pop_fresh_with_aging. */
struct aging {
    twill_time last_at;
    int64_t period;
    uint32_t length; /* of `fresh`, last time */
};

struct run_queue {
    OWN_LINE ATOMIC(struct twill_fiber *) next; /* filled only by the owner, and only when empty */
    ATOMIC(uint64_t) turns;
    uint64_t direct_until; /* from this turn on, the scheduler has to choose */
    uint32_t fresh_streak; /* turns in a row that went to new fibers */
    struct fiber_deque ready;
    struct fiber_deque fresh;
    OWN_LINE struct inbox pinned_inbox;

    OWN_LINE struct inbox_node *pinned; /* taken from pinned_inbox */
    struct twill_fiber *yielder;        /* queued only once another fiber has been chosen */
    struct aging aging;
    uint32_t rotation;
    uint32_t posts_due; /* how many more posts go ahead of everything else */
    bool pinned_goes_first;
    bool post_lacks_memory; /* the last try to take a post found no descriptor for it */
};

/* The queue starts zeroed. */
void run_queue_init(struct run_queue *queue);
void run_queue_destroy(struct run_queue *queue);

/* Whether it has grown, and so may have memory to give back. */
bool run_queue_is_grown(const struct run_queue *queue);
void run_queue_trim(struct run_queue *queue);

/* These two cannot fail, and tell no other worker. */
void run_queue_push_new(struct run_queue *queue, struct twill_fiber *fiber);
void run_queue_push_back(struct run_queue *queue, struct twill_fiber *fiber);

/* From any thread. Unless that is the owner's, the caller then wakes the owner. */
void run_queue_push_pinned(struct run_queue *queue, struct twill_fiber *fiber);

/*
 * On the scheduler's stack: the next fiber from any source but other workers, or NULL. `is_fair`
 * after a maintenance.
 */
struct twill_fiber *run_queue_choose(struct run_queue *queue, bool is_fair);

/* Lets fibers pick their own successors until that turn, unless the scheduler is needed sooner. */
void run_queue_allow_direct(struct run_queue *queue, uint64_t until);

/* The steps of a choice, for an observer that makes its own. The first is true if there was any. */
bool run_queue_take_inbox(struct run_queue *queue);
void run_queue_admit_yielder(struct run_queue *queue);
struct twill_fiber *run_queue_pop_pinned(struct run_queue *queue);
struct twill_fiber *run_queue_pop_post(struct run_queue *queue);

/* These move fibers from another worker's queue, and return how many. */
uint32_t run_queue_steal(struct run_queue *queue, struct run_queue *victim);
uint32_t run_queue_steal_ready(struct run_queue *queue, struct run_queue *victim);
uint32_t run_queue_steal_next(struct run_queue *queue, struct run_queue *victim);

/* The counts leave out pinned fibers. Any thread may ask, and gets a hint. */
static inline uint32_t run_queue_ready_count(struct run_queue *queue)
{
    return fiber_deque_length(&queue->ready);
}

static inline bool run_queue_has_next(const struct run_queue *queue)
{
    return load_relaxed(&queue->next) != NULL;
}

static inline uint64_t run_queue_length(struct run_queue *queue)
{
    return (uint64_t)run_queue_has_next(queue) + run_queue_ready_count(queue) +
           fiber_deque_length(&queue->fresh);
}

static inline bool run_queue_has_pinned(const struct run_queue *queue)
{
    return !inbox_is_empty(&queue->pinned_inbox);
}

static inline bool run_queue_has_room_for_new(struct run_queue *queue)
{
    return deque_has_room(&queue->fresh.deque);
}

static inline void run_queue_push_new_into_room(struct run_queue *queue, struct twill_fiber *fiber)
{
    deque_push_into_room(&queue->fresh.deque, fiber);
}

/* For the running fiber, which then switches to the scheduler. */
static inline void run_queue_set_yielder(struct run_queue *queue, struct twill_fiber *self)
{
    DEBUG_ASSERT(!queue->yielder);
    queue->yielder = self;
}

/* For a fiber that is not pinned. False if the slot is taken. */
static ALWAYS_INLINE bool run_queue_try_push_next(struct run_queue *queue,
                                                  struct twill_fiber *fiber)
{
    if (unlikely(run_queue_has_next(queue)))
        return false;
    /* Pairs with run_queue_pop_next: a thief sees what the waker gave the fiber. */
    store_release(&queue->next, fiber);
    return true;
}

/* For the owner or a thief. */
static ALWAYS_INLINE struct twill_fiber *run_queue_pop_next(struct run_queue *queue)
{
    struct twill_fiber *fiber = load_relaxed(&queue->next);
    /* Pairs with run_queue_try_push_next. */
    return likely(fiber) && cas(&queue->next, &fiber, NULL, ACQUIRE) ? fiber : NULL;
}

/* Takes a fiber from `next`, `fresh` or `ready`, or gives NULL. */
static ALWAYS_INLINE struct twill_fiber *run_queue_pop(struct run_queue *queue)
{
    struct twill_fiber *fiber = run_queue_pop_next(queue);
    if (likely(fiber))
        return fiber;
    if (unlikely(queue->fresh_streak >= FRESH_STREAK_LIMIT)) {
        queue->fresh_streak = 0;
        if ((fiber = deque_shift(&queue->ready.deque)))
            return fiber;
    }
    if ((fiber = deque_pop(&queue->fresh.deque))) {
        queue->fresh_streak++;
        return fiber;
    }
    return deque_shift(&queue->ready.deque);
}

/* Counts the running fiber's turn. False if the scheduler has to choose the next. */
static ALWAYS_INLINE bool run_queue_end_turn(struct run_queue *queue)
{
    const uint64_t turn = load_relaxed(&queue->turns) + 1;
    store_relaxed(&queue->turns, turn);
    return likely(turn < queue->direct_until);
}

/* Whether a yield would go to the oldest ready fiber, with no need of the scheduler. */
static ALWAYS_INLINE bool run_queue_can_rotate(struct run_queue *queue)
{
    const uintptr_t ahead = (uintptr_t)load_relaxed(&queue->next) | deque_span(&queue->fresh.deque);
    return likely(load_relaxed(&queue->turns) + 1 < queue->direct_until) && likely(ahead == 0);
}

/* Ends the turn. Gives the oldest ready fiber and queues `self`, or gives NULL and does not. */
static ALWAYS_INLINE struct twill_fiber *run_queue_rotate(struct run_queue *queue,
                                                          struct twill_fiber *self)
{
    ASSUME(self != NULL);
    (void)run_queue_end_turn(queue);
    return deque_rotate(&queue->ready.deque, self);
}

#endif
