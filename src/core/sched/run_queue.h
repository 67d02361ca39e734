/*
 * A worker's runnable fibers: a tier for each priority (tier.h), and the `next` slot, for one fiber
 * that the running one has woken and that probably has its data in cache. visit.h decides their
 * order.
 *
 * A fiber that gives up the worker picks its successor itself, as far as the scheduler's last
 * choice allows. Only an unpinned fiber of normal priority is picked so, or uses `next`.
 *
 * Every call is the owner's, unless it says otherwise.
 */
#ifndef TWILL_CORE_SCHED_RUN_QUEUE_H
#define TWILL_CORE_SCHED_RUN_QUEUE_H

#include "base/tuning.h"
#include "core/sched/tier.h"
#include "lockfree/next_slot.h"

/* A tier's place among the tiers. */
enum rank { RANK_HIGH, RANK_NORMAL, RANK_LOW, RANKS };

/* visit.c */
struct visit {
    struct tier *tier; /* NULL between visits */
    enum rank rank;
    enum source source;
    bool is_cut_short; /* a fiber has come that the visit would not reach */
    bool has_rivals;   /* other sources of the tier were waiting when it began */
    bool ages;         /* it takes the oldest of a stack of new fibers */
    uint64_t began;    /* by the rough clock */
    struct shares tiers;
};

struct run_queue {
    OWN_LINE struct next_slot next;
    ATOMIC(uint64_t) turns;
    uint64_t direct_until; /* from this turn on, a fiber may not simply pick its successor */
    struct deque *gate;    /* the deque that is being visited, or NULL for the plain order */
    uint32_t visit_left;   /* how many more fibers the visit may take */
    uint32_t floor;        /* where `fresh` ended when it began */
    bool runs_children;    /* the fibers above that go first */
    /* The high tier and the low, made when the first such fiber comes. */
    ATOMIC(struct tier *) other_tiers;
    struct tier normal;
    OWN_LINE struct inbox pinned_inbox;

    OWN_LINE struct twill_fiber *yielder; /* queued only once another fiber has been chosen */
    enum source yielder_source;
    struct visit visit;
    bool is_firing_timers;
    bool post_lacks_memory; /* the last try to take a post found no descriptor for it */
};

/* The queue starts zeroed. */
void run_queue_init(struct run_queue *queue);
void run_queue_destroy(struct run_queue *queue);

/* Whether it has grown, and so may have memory to give back. */
bool run_queue_is_grown(struct run_queue *queue);
void run_queue_trim(struct run_queue *queue);

/* Makes the tier if need be. Without memory for that, every fiber counts as normal. */
enum rank run_queue_rank_for(struct run_queue *queue, int priority);

void run_queue_push_slow(struct run_queue *queue, enum source source, struct twill_fiber *fiber);

/* It cannot fail, and tells no other worker unless the fiber is pinned to one. */
static ALWAYS_INLINE void run_queue_push(struct run_queue *queue, enum source source,
                                         struct twill_fiber *fiber)
{
    tier_note_use(&queue->normal, source);
    if (unlikely(fiber->is_special) || !deque_push(tier_deque(&queue->normal, source), fiber))
        run_queue_push_slow(queue, source, fiber);
}

/* From any thread. Unless that is the owner's, the caller then wakes the owner. */
void run_queue_push_pinned(struct run_queue *queue, struct twill_fiber *fiber);

/* These bring in fibers that wait outside the tiers. */
void run_queue_take_inbox(struct run_queue *queue);
void run_queue_take_pinned(struct run_queue *queue);
void run_queue_admit_yielder(struct run_queue *queue);

/* For a fiber that is neither queued nor pinned: a worker that is no extra spare will queue it. */
void run_queue_orphan(struct twill_fiber *fiber, enum source source);

/* For a worker that retires: leaves its fibers, in their order, to whichever takes the orphans. */
void run_queue_orphan_all(struct run_queue *queue);

/* For emptying the queue, in no particular order. Each gives NULL at the end. */
struct twill_fiber *run_queue_pop_unpinned(struct run_queue *queue);
struct twill_fiber *run_queue_pop_pinned(struct run_queue *queue);
struct twill_fiber *run_queue_pop_post(struct run_queue *queue);

/* Any thread may call these, up to run_queue_is_empty. NULL if the tier has never had a fiber. */
static inline struct tier *run_queue_tier(struct run_queue *queue, enum rank rank)
{
    if (rank == RANK_NORMAL)
        return &queue->normal;
    /* Pairs with the store in run_queue_rank_for: a thief sees the tiers' buffers. */
    struct tier *const others = load_acquire(&queue->other_tiers);
    return others ? &others[rank == RANK_LOW] : NULL;
}

/* Highest first. A `break` ends only one step. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared */
#define FOR_EACH_TIER(name, queue)                                      \
    for (enum rank name##_rank = 0; name##_rank < RANKS; name##_rank++) \
        for (struct tier *name = run_queue_tier(queue, name##_rank); name; name = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool run_queue_has_priorities(const struct run_queue *queue)
{
    return unlikely(load_relaxed(&queue->other_tiers) != NULL);
}

static inline bool run_queue_has_next(const struct run_queue *queue)
{
    return next_slot_peek(&queue->next) != NULL;
}

/* These two leave out pinned fibers, and give a hint. */
uint64_t run_queue_length(struct run_queue *queue);

static inline bool run_queue_is_empty(struct run_queue *queue)
{
    return run_queue_has_priorities(queue)
               ? run_queue_length(queue) == 0
               : !run_queue_has_next(queue) && !tier_occupied(&queue->normal);
}

static inline enum source run_queue_source_of_orphan(const struct twill_fiber *fiber)
{
    return (enum source)(fiber->orphan_source - 1);
}

/* Whether other threads have left pinned fibers for this worker. */
static inline bool run_queue_has_pinned(const struct run_queue *queue)
{
    return !inbox_is_empty(&queue->pinned_inbox);
}

/* In a tier that is not being visited, the stack in `fresh` is not the spawner's own. */
static inline void run_queue_push_new(struct run_queue *queue, struct twill_fiber *fiber)
{
    if (likely(!fiber->is_special && !run_queue_has_priorities(queue)) || !queue->visit.tier ||
        (int)queue->visit.rank == RANK_NORMAL - fiber->priority)
        run_queue_push(queue, SOURCE_FRESH, fiber);
    else
        run_queue_push(queue, SOURCE_SPAWNED, fiber);
}

static inline bool run_queue_has_room_for_new(struct run_queue *queue)
{
    return deque_has_room(tier_deque(&queue->normal, SOURCE_FRESH));
}

static inline void run_queue_push_new_into_room(struct run_queue *queue, struct twill_fiber *fiber)
{
    deque_push_into_room(tier_deque(&queue->normal, SOURCE_FRESH), fiber);
}

/* For the running fiber, which then switches to the scheduler. */
static inline void run_queue_set_yielder(struct run_queue *queue, struct twill_fiber *self,
                                         enum source source)
{
    DEBUG_ASSERT(!queue->yielder);
    queue->yielder = self;
    queue->yielder_source = source;
}

static ALWAYS_INLINE bool run_queue_has_children(struct run_queue *queue, struct tier *tier)
{
    return queue->runs_children && deque_end(tier_deque(tier, SOURCE_FRESH)) != queue->floor;
}

static ALWAYS_INLINE struct twill_fiber *run_queue_pop_gate(struct run_queue *queue)
{
    struct twill_fiber *const fiber = queue->visit_left > 0 ? deque_shift(queue->gate) : NULL;
    queue->visit_left -= fiber != NULL;
    return fiber;
}

/* From the tier that is being visited, and apart from `next`. */
static ALWAYS_INLINE struct twill_fiber *run_queue_pop_from(struct run_queue *queue,
                                                            struct tier *tier)
{
    const bool is_gated = queue->gate != NULL;
    struct twill_fiber *fiber = NULL;
    if (!is_gated || run_queue_has_children(queue, tier))
        fiber = deque_pop(tier_deque(tier, SOURCE_FRESH));
    if (likely(fiber))
        return fiber;
    if (is_gated)
        return run_queue_pop_gate(queue);
    fiber = deque_shift(tier_deque(tier, SOURCE_WOKEN));
    return fiber ? fiber : deque_shift(tier_deque(tier, SOURCE_YIELDED));
}

/* The running fiber's successor, or NULL if the scheduler has to choose. */
static ALWAYS_INLINE struct twill_fiber *run_queue_pop(struct run_queue *queue)
{
    struct twill_fiber *const fiber = next_slot_take_reserved(&queue->next);
    return likely(fiber) ? fiber : run_queue_pop_from(queue, &queue->normal);
}

/* Whether a yield would go to the oldest fiber that has yielded, with no need of the scheduler. */
static ALWAYS_INLINE bool run_queue_can_rotate(struct run_queue *queue)
{
    const uintptr_t ahead = (uintptr_t)next_slot_peek(&queue->next) | (uintptr_t)queue->gate |
                            deque_span(tier_deque(&queue->normal, SOURCE_FRESH)) |
                            deque_span(tier_deque(&queue->normal, SOURCE_WOKEN));
    return likely(ahead == 0);
}

/* Gives that fiber and queues `self`, or gives NULL and does not. */
static ALWAYS_INLINE struct twill_fiber *run_queue_rotate(struct run_queue *queue,
                                                          struct twill_fiber *self)
{
    ASSUME(self != NULL);
    return deque_rotate(tier_deque(&queue->normal, SOURCE_YIELDED), self);
}

#endif
