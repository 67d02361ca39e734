/*
 * A worker's runnable fibers of one priority. Each *source* holds those that became runnable in one
 * way, so that a crowd of one kind delays no fiber of another.
 *
 * Every call is the owner's, unless it says otherwise.
 */
#ifndef TWILL_CORE_SCHED_TIER_H
#define TWILL_CORE_SCHED_TIER_H

#include "base/tuning.h"
#include "core/sched/fiber_deque.h"
#include "core/sched/shares.h"

/* Ties go in this order, and so do thieves. */
enum source {
    SOURCE_TIMERS,    /* woken by a deadline */
    SOURCE_EVENTS,    /* woken by I/O, or from outside the runtime */
    SOURCE_RESCUED,   /* taken from a stuck worker */
    SOURCE_SPAWNED,   /* new, and from outside or moved out of `fresh` */
    SOURCE_WOKEN,     /* woken by another fiber */
    SOURCE_BRANCHES,  /* stacks of new fibers, moved out of `fresh`: see branches.h */
    SOURCE_FORKS,     /* likewise, and known to be parts of a fork-join */
    SOURCE_FRESH,     /* new; newest first, which bounds the memory of fork-join */
    SOURCE_PREEMPTED, /* made to yield by the budget, perhaps in the middle of a request */
    SOURCE_YIELDED,
    /* Those above are deques, from which other workers may steal. */
    SOURCE_OLDEST, /* the other end of `fresh` */
    SOURCE_PINNED,
    SOURCE_POSTS, /* shared by all workers, and only in the normal tier */
    SOURCES,
    DEQUES = SOURCE_OLDEST
};

static inline bool source_is_event(enum source source)
{
    return source == SOURCE_TIMERS || source == SOURCE_EVENTS;
}

/* The sources whose fibers go newest first, as bits. */
#define TIER_STACKS (1U << SOURCE_BRANCHES | 1U << SOURCE_FORKS | 1U << SOURCE_FRESH)

/* The *plain order* is the fastest, and fair to nobody: these three, each until it is empty. */
#define TIER_PLAIN (1U << SOURCE_FRESH | 1U << SOURCE_WOKEN | 1U << SOURCE_YIELDED)

static_assert((int)SOURCES <= (int)MOST_RIVALS, "each source has a share");

struct aging {
    twill_time due_at;
    int64_t period;
};

/* branches.c */
struct branches {
    struct aging fresh_aging;
    struct aging forks_aging;
    /* A lap of `forks` visits each of its stacks once. The times are when fibers were spawned. */
    uint32_t lap_end;
    twill_time oldest_in_lap;
    twill_time oldest_in_last_lap;
    twill_time sift_at;
    /* Where `branches` ended after the last strays from `fresh`, and from a visit to `forks`. */
    uint32_t fresh_strays_end;
    uint32_t forks_strays_end;
    twill_fn aged; /* the function of the last fiber that aging started */
    uint32_t forker_count;
    twill_fn forkers[MOST_FORKERS];
    ATOMIC(bool) fresh_forks; /* as far as is known */
    /* The oldest end of `fresh`, when last seen. The fiber is only to be compared. */
    uint32_t oldest_place;
    const struct twill_fiber *oldest;
};

struct tier {
    struct fiber_deque deques[DEQUES];
    OWN_LINE ATOMIC(uint32_t) in_use; /* a bit for each other deque that may have fibers */
    OWN_LINE struct inbox_node *pinned;
    struct inbox_node *last_pinned;
    uint32_t pinned_count;
    uint32_t visited; /* a bit for each source that has had its visit in this pass */
    struct branches branches;
    struct shares shares;
};

/* The tier starts zeroed. */
void tier_init(struct tier *tier);
void tier_destroy(struct tier *tier);

/* Whether it has grown, and so may have memory to give back. */
bool tier_is_grown(const struct tier *tier);
void tier_trim(struct tier *tier);

/* To a deque. It cannot fail, and tells no other worker. */
void tier_push(struct tier *tier, enum source source, struct twill_fiber *fiber);
void tier_push_pinned(struct tier *tier, struct twill_fiber *fiber);
struct twill_fiber *tier_pop_pinned(struct tier *tier);

/* Moves a batch of another worker's oldest fibers, and returns how many. */
uint32_t tier_steal(struct tier *tier, enum source to, struct tier *victim, enum source from);

static ALWAYS_INLINE struct deque *tier_deque(struct tier *tier, enum source source)
{
    return &tier->deques[source].deque;
}

/* Any thread may ask these four, and gets a hint. They leave out pinned fibers. */
static inline uint32_t tier_length_of(struct tier *tier, enum source source)
{
    return deque_length(tier_deque(tier, source));
}

static inline uint64_t tier_length(struct tier *tier)
{
    uint64_t length = 0;
    for (enum source source = 0; source < DEQUES; source++)
        length += tier_length_of(tier, source);
    return length;
}

static ALWAYS_INLINE uint32_t tier_bit_if_occupied(struct tier *tier, enum source source)
{
    return (uint32_t)((int32_t)deque_span(tier_deque(tier, source)) > 0) << source;
}

/* A bit for each deque that is not empty. */
static inline uint32_t tier_occupied(struct tier *tier)
{
    uint32_t occupied = tier_bit_if_occupied(tier, SOURCE_FRESH) |
                        tier_bit_if_occupied(tier, SOURCE_WOKEN) |
                        tier_bit_if_occupied(tier, SOURCE_YIELDED);
    for (uint32_t rest = load_relaxed(&tier->in_use) & ~TIER_PLAIN; rest; rest &= rest - 1)
        occupied |= tier_bit_if_occupied(tier, (enum source)__builtin_ctz(rest));
    return occupied;
}

/* Before a push. */
static ALWAYS_INLINE void tier_note_use(struct tier *tier, enum source source)
{
    const uint32_t bit = 1U << source & ~TIER_PLAIN;
    if (bit && !(load_relaxed(&tier->in_use) & bit))
        store_relaxed(&tier->in_use, load_relaxed(&tier->in_use) | bit);
}

/* Now and then, so that a look at the tier takes in few deques. */
static inline void tier_forget_unused(struct tier *tier)
{
    const uint32_t in_use = tier_occupied(tier) & ~TIER_PLAIN;
    if (in_use != load_relaxed(&tier->in_use))
        store_relaxed(&tier->in_use, in_use);
}

#endif
