/*
 * A bounded queue for many senders and many receivers, after Dmitry Vyukov's, with laps in place of
 * a mask so that the capacity is exact.
 *
 * A position is a lap's base plus an index. Each cell has a stamp that says what it waits for:
 *
 *     stamp == base        the sender of that lap; so zeroed cells are an empty ring
 *     stamp == base + 1    the receiver of that lap
 *
 * An operation has two steps. It claims cells by moving the tail or the head, and then, having
 * copied the items, commits each cell by stamping it. Between the two nobody can know that it has
 * happened, so the ring cannot be freed: that is when a caller looks for sleepers.
 */
#ifndef TWILL_LOCKFREE_RING_H
#define TWILL_LOCKFREE_RING_H

#include "base/atomic.h"

#define RING_CLOSED_BIT (UINT64_C(1) << 63)

enum ring_side { RING_SEND, RING_RECV };

enum ring_status {
    RING_CLAIMED,
    RING_BLOCKED,   /* full for a sender, empty for a receiver */
    RING_CLOSED,    /* and, for a receiver, empty */
    RING_CONTENDED, /* another caller on this side won: try again */
    RING_IN_FLIGHT, /* the other side has claimed the cell and is about to commit it */
};

/* The item follows the stamp. */
struct ring_cell {
    ATOMIC(uint64_t) stamp;
};

struct ring {
    OWN_LINE ATOMIC(uint64_t) tail; /* with the closed bit */
    OWN_LINE ATOMIC(uint64_t) head;
    OWN_LINE char *cells;
    size_t cell_size;
    uint64_t capacity;
    uint64_t lap;  /* a power of two, at least 2 and the capacity */
    uint64_t mask; /* lap - 1 */
};

/* The cells that one claim took. */
struct ring_span {
    uint64_t first;
    size_t count;
};

/* The one cell that ring_claim_one took. */
struct ring_cursor {
    struct ring_cell *cell;
    uint64_t position;
};

/* The ring and the cells start zeroed. */
static inline void ring_init(struct ring *ring, void *cells, size_t cell_size, uint64_t capacity)
{
    ring->cells = (char *)cells;
    ring->cell_size = cell_size;
    ring->capacity = capacity;
    ring->lap = UINT64_C(1) << log2_ceiling(MAX(capacity, 2));
    ring->mask = ring->lap - 1;
}

static inline uint64_t ring_index(const struct ring *ring, uint64_t position)
{
    return position & ring->mask;
}

static inline uint64_t ring_base(const struct ring *ring, uint64_t position)
{
    return position & ~ring->mask;
}

static inline uint64_t ring_next(const struct ring *ring, uint64_t position)
{
    const bool is_last = ring_index(ring, position) + 1 == ring->capacity;
    return is_last ? ring_base(ring, position) + ring->lap : position + 1;
}

static inline struct ring_cell *ring_cell_at(const struct ring *ring, uint64_t position)
{
    return (struct ring_cell *)(void *)(ring->cells + ring_index(ring, position) * ring->cell_size);
}

static inline void *ring_item(struct ring_cell *cell)
{
    return cell + 1;
}

/* Zero if the cell waits for `side` at this position, negative if not yet, positive if no more. */
static inline int64_t ring_compare_stamp(const struct ring *ring, enum ring_side side,
                                         uint64_t position)
{
    /* Pairs with ring_commit_at: the item is written, or has been read. */
    const uint64_t stamp = load_acquire(&ring_cell_at(ring, position)->stamp);
    return (int64_t)(stamp - ring_base(ring, position) - (side == RING_RECV));
}

/* For a cell that is not yet ready for `side`. */
static inline enum ring_status ring_why_not(struct ring *ring, enum ring_side side,
                                            uint64_t position)
{
    if (side == RING_SEND)
        return load_relaxed(&ring->head) + ring->lap == position ? RING_BLOCKED : RING_IN_FLIGHT;
    /* Pairs with ring_close: a receiver that is told so sees what came before the close. */
    const uint64_t tail = load_acquire(&ring->tail);
    if ((tail & ~RING_CLOSED_BIT) != position)
        return RING_IN_FLIGHT;
    return tail & RING_CLOSED_BIT ? RING_CLOSED : RING_BLOCKED;
}

static inline ATOMIC(uint64_t) * ring_end(struct ring *ring, enum ring_side side)
{
    return side == RING_SEND ? &ring->tail : &ring->head;
}

/* What a claim would give, and at which position. */
static ALWAYS_INLINE enum ring_status ring_peek(struct ring *ring, enum ring_side side,
                                                uint64_t *first)
{
    /* Pairs with ring_close, as in ring_why_not. */
    *first = load_acquire(ring_end(ring, side));
    if (side == RING_SEND && unlikely(*first & RING_CLOSED_BIT))
        return RING_CLOSED;
    const int64_t order = ring_compare_stamp(ring, side, *first);
    if (order == 0)
        return RING_CLAIMED;
    return order > 0 ? RING_CONTENDED : ring_why_not(ring, side, *first);
}

/* Moves an end from `first`, where the caller has just seen it. Ends in a fence if it does. */
static ALWAYS_INLINE bool ring_advance(struct ring *ring, enum ring_side side, uint64_t first,
                                       uint64_t after)
{
    /* Pairs with ring_mark, which says why. */
    if (!cas(ring_end(ring, side), &first, after, RELEASE))
        return false;
    /* Pairs with the fence in park_stack_publish_as: we see the sleeper, or it sees our claim. */
    fence_after_rmw();
    return true;
}

/* Claims from one to `most` cells in a row, and ends in a fence if it does. */
static ALWAYS_INLINE enum ring_status ring_claim(struct ring *ring, enum ring_side side,
                                                 size_t most, struct ring_span *span)
{
    uint64_t first;
    const enum ring_status status = ring_peek(ring, side, &first);
    if (status != RING_CLAIMED)
        return status;
    size_t count = 1;
    uint64_t after = ring_next(ring, first);
    for (; count < most && ring_compare_stamp(ring, side, after) == 0; count++)
        after = ring_next(ring, after);
    if (!ring_advance(ring, side, first, after))
        return RING_CONTENDED;
    span->first = first;
    span->count = count;
    return RING_CLAIMED;
}

/* The fast path of ring_claim. RING_BLOCKED only means "not ready": ask ring_peek why. */
static ALWAYS_INLINE enum ring_status ring_claim_one(struct ring *ring, enum ring_side side,
                                                     struct ring_cursor *cursor)
{
    /* Pairs with ring_advance: the position serves as a ring_mark. */
    const uint64_t position = load_acquire(ring_end(ring, side));
    const uint64_t index = ring_index(ring, position);
    *cursor = (struct ring_cursor){ring_cell_at(ring, position), position};
    /* Pairs with ring_commit_at. With the closed bit, a position matches no stamp. */
    if (unlikely(load_acquire(&cursor->cell->stamp) + index - (side == RING_RECV) != position))
        return RING_BLOCKED;
    const uint64_t last = unlikely(index + 1 == ring->capacity) ? position | ring->mask : position;
    return ring_advance(ring, side, position, last + 1) ? RING_CLAIMED : RING_CONTENDED;
}

static inline void ring_commit_at(const struct ring *ring, enum ring_side side,
                                  struct ring_cursor cursor)
{
    const uint64_t before =
        side == RING_SEND ? ring_base(ring, cursor.position) : cursor.position | ring->mask;
    /* Pairs with ring_compare_stamp and ring_claim_one. */
    store_release(&cursor.cell->stamp, before + 1);
}

/* Hands a claimed cell to the other side. After the last one the ring may be gone. */
static inline void ring_commit(const struct ring *ring, enum ring_side side, uint64_t position)
{
    ring_commit_at(ring, side, (struct ring_cursor){ring_cell_at(ring, position), position});
}

/* Where `side` would next have the cell that the other side has at `position`. */
static inline uint64_t ring_following(const struct ring *ring, enum ring_side side,
                                      uint64_t position)
{
    return side == RING_SEND ? position + ring->lap : position;
}

/*
 * For a caller that has claimed the cell at `position`: claims that same cell for `side`, the other
 * one, ahead of anyone else. It fails unless that side was blocked. Ends in a fence if it succeeds.
 */
static inline bool ring_claim_for_partner(struct ring *ring, enum ring_side side, uint64_t position)
{
    uint64_t end = ring_following(ring, side, position);
    if (!cas(ring_end(ring, side), &end, ring_next(ring, end), RELAXED))
        return false;
    /* Pairs with the fence in park_stack_publish_as, as in ring_advance. */
    fence_after_rmw();
    return true;
}

/* A sleeper's second look. Uncommitted claims count, as their owners may have missed it. */
static inline bool ring_is_blocked(struct ring *ring, enum ring_side side)
{
    const uint64_t tail = load_relaxed(&ring->tail);
    return tail == load_relaxed(&ring->head) + (side == RING_SEND ? ring->lap : 0);
}

/* Notes where `side` stands, for ring_stayed_blocked. */
static inline uint64_t ring_mark(struct ring *ring, enum ring_side side)
{
    /* Pairs with ring_advance: we see what its caller did earlier to a select's other channels. */
    return load_acquire(ring_end(ring, side));
}

/* True only if `side` has been blocked all the time since the mark, for the ends never go back. */
static inline bool ring_stayed_blocked(struct ring *ring, enum ring_side side, uint64_t mark)
{
    return load_relaxed(&ring->tail) == mark &&
           ring_following(ring, side, load_relaxed(&ring->head)) == mark;
}

static inline bool ring_is_closed(const struct ring *ring)
{
    /* Pairs with ring_close: whoever sees the close sees what came before it. */
    return load_acquire(&ring->tail) & RING_CLOSED_BIT;
}

/* False if it was closed already. Ends in a fence. */
static inline bool ring_close(struct ring *ring)
{
    /* Pairs with the loads of the tail in ring_peek and ring_why_not. */
    const uint64_t before = fetch_or(&ring->tail, RING_CLOSED_BIT, RELEASE);
    /* Pairs with the fence in park_stack_publish_as: we see the sleeper, or it sees the bit. */
    fence_after_rmw();
    return !(before & RING_CLOSED_BIT);
}

/* Exact when nothing is in flight, and never above the capacity. */
static inline size_t ring_length(const struct ring *ring)
{
    /* Acquire keeps the two loads in order, so that a long queue never reads as empty. */
    const uint64_t head = load_acquire(&ring->head);
    const uint64_t tail = load_relaxed(&ring->tail) & ~RING_CLOSED_BIT;
    if (tail <= head)
        return 0;
    if (tail - head >= ring->lap)
        return ring->capacity;
    const bool wraps = ring_base(ring, tail) != ring_base(ring, head);
    return tail - head - (wraps ? ring->lap - ring->capacity : 0);
}

#endif
