/*
 * A work-stealing deque (Chase and Lev, 2005; orderings after Lê, Pop, Cohen and Zappa Nardelli,
 * 2013) whose thieves take a batch with one CAS.
 *
 * The owner pushes at the bottom, and takes from either end. Thieves take from the top. Two rules
 * keep a batch from holding an item that the owner has taken too:
 *  - A thief copies its items before its CAS, since afterwards the owner may reuse their slots.
 *  - An owner that pops an item within the thieves' reach bumps a tag in `top`, which makes every
 *    steal in flight fail.
 *
 * A slow thief may read a buffer that has been replaced, so buffers stay readable for the life of
 * the deque. Once the deque has been empty their contents no longer matter.
 */
#ifndef TWILL_LOCKFREE_DEQUE_H
#define TWILL_LOCKFREE_DEQUE_H

#include "base/atomic.h"

#ifndef DEQUE_BATCH
#define DEQUE_BATCH 32U
#endif
#define DEQUE_TAG (UINT64_C(1) << 32)
/* A buffer is aligned to 32 bytes, and its address carries the log2 of its length. */
#define DEQUE_ORDER_BITS ((uintptr_t)31)

typedef ATOMIC(void *) deque_slot;

struct deque {
    ATOMIC(uint64_t) top; /* an index in the low half, the tag in the high */
    ATOMIC(uint32_t) bottom;
    ATOMIC(uintptr_t) buffer;
    /* The rest is the owner's. */
    deque_slot *slots;
    uint32_t mask;
    uint32_t peak; /* the highest bottom that a thief holding the current tag can have seen */
};

/* A thief's reach: how many of `length` items one steal takes. */
static inline uint32_t deque_reach(uint32_t length)
{
    return MIN(length - length / 2, DEQUE_BATCH);
}

/* Exact for the owner, but for steals in flight; a hint for others. */
static inline uint32_t deque_length(struct deque *deque)
{
    const uint32_t top = (uint32_t)load_relaxed(&deque->top);
    const int32_t length = (int32_t)(load_relaxed(&deque->bottom) - top);
    return length > 0 ? (uint32_t)length : 0;
}

/* A cheaper deque_length for the owner, who never sees the bottom below the top. */
static inline uint32_t deque_span(struct deque *deque)
{
    return load_relaxed(&deque->bottom) - (uint32_t)load_relaxed(&deque->top);
}

/* Owner. Moves the items, which must fit, to a buffer of 2^order slots. Also the first set-up. */
static inline void deque_set_buffer(struct deque *deque, deque_slot *slots, unsigned order)
{
    const uint32_t mask = (UINT32_C(1) << order) - 1;
    const uint32_t bottom = load_relaxed(&deque->bottom);
    for (uint32_t i = (uint32_t)load_relaxed(&deque->top); i != bottom; i++)
        store_relaxed(&slots[i & mask], load_relaxed(&deque->slots[i & deque->mask]));
    deque->slots = slots;
    deque->mask = mask;
    /* Pairs with deque_steal: a thief that sees the buffer sees the items in it. */
    store_release(&deque->buffer, (uintptr_t)slots | order);
}

static ALWAYS_INLINE void deque_append(struct deque *deque, deque_slot *slot, uint32_t bottom,
                                       void *item)
{
    store_relaxed(slot, item);
    /* Pairs with deque_steal, as every store to bottom does: the items below it are visible. */
    store_release(&deque->bottom, bottom + 1);
}

/* Owner. A true answer stays true, since thieves only take. */
static inline bool deque_has_room(struct deque *deque)
{
    const uint32_t bottom = load_relaxed(&deque->bottom);
    /* Pairs with the CAS in deque_steal: the thief has copied the slot that we may now reuse. */
    return bottom - (uint32_t)load_acquire(&deque->top) <= deque->mask;
}

/* Owner, after deque_has_room. The item is not NULL. */
static inline void deque_push_into_room(struct deque *deque, void *item)
{
    const uint32_t bottom = load_relaxed(&deque->bottom);
    deque_append(deque, &deque->slots[bottom & deque->mask], bottom, item);
}

/* Owner. False if the buffer is full. */
static inline bool deque_push(struct deque *deque, void *item)
{
    if (unlikely(!deque_has_room(deque)))
        return false;
    deque_push_into_room(deque, item);
    return true;
}

static ALWAYS_INLINE bool deque_is_beyond_reach(const struct deque *deque, uint32_t index,
                                                uint64_t top)
{
    const int32_t depth = (int32_t)(index - (uint32_t)top);
    if (depth >= (int32_t)DEQUE_BATCH)
        return true;
    return depth > 0 && (uint32_t)depth >= deque_reach(deque->peak - (uint32_t)top);
}

/* Owner. Takes the newest item, or gives NULL. */
static ALWAYS_INLINE void *deque_pop(struct deque *deque)
{
    const uint32_t bottom = load_relaxed(&deque->bottom);
    uint64_t top = load_relaxed(&deque->top);
    if (unlikely(bottom == (uint32_t)top))
        return NULL;
    const uint32_t last = bottom - 1;
    void *const item = load_relaxed(&deque->slots[last & deque->mask]);
    ASSUME(item != NULL);
    store_release(&deque->bottom, last);
    if ((int32_t)(bottom - deque->peak) > 0)
        deque->peak = bottom;
    if (deque_is_beyond_reach(deque, last, top)) {
        /* Pairs with the fence in deque_steal: we see the thief's top, or it sees our bottom. */
        fence_seq_cst();
        top = load_relaxed(&deque->top);
        if (likely(deque_is_beyond_reach(deque, last, top)))
            return item;
    }
    while ((uint32_t)top != bottom) {
        /* Pairs with deque_steal: a thief that sees the new tag sees the new bottom. */
        if (likely(cas(&deque->top, &top, top + DEQUE_TAG, ACQ_REL))) {
            deque->peak = last;
            return item;
        }
    }
    store_release(&deque->bottom, bottom);
    return NULL;
}

/* Owner. Takes the oldest item, or gives NULL. If it takes one, it pushes `successor`, if any. */
static ALWAYS_INLINE void *deque_rotate(struct deque *deque, void *successor)
{
    deque_slot *const slots = deque->slots;
    const uint32_t mask = deque->mask;
    const uint32_t bottom = load_relaxed(&deque->bottom);
    uint64_t top = load_relaxed(&deque->top);
    while ((uint32_t)top != bottom) {
        void *const item = load_relaxed(&slots[(uint32_t)top & mask]);
        /*
         * Pairs with deque_steal both ways: a thief that sees the new top sees a bottom no older,
         * and has copied any slot that we may now reuse.
         */
        if (!cas(&deque->top, &top, top + 1, ACQ_REL))
            continue;
        ASSUME(item != NULL);
        if (successor)
            deque_append(deque, &slots[bottom & mask], bottom, successor);
        return item;
    }
    return NULL;
}

static ALWAYS_INLINE void *deque_shift(struct deque *deque)
{
    return deque_rotate(deque, NULL);
}

/* Owner. The place after the newest item, and whether all before such a place have been taken. */
static inline uint32_t deque_end(struct deque *deque)
{
    return load_relaxed(&deque->bottom);
}

static inline bool deque_has_passed(struct deque *deque, uint32_t end)
{
    return end - (uint32_t)load_relaxed(&deque->top) - 1 >= deque_span(deque);
}

/* Owner. NULL if there are too few. A thief may take the item at any time. */
static inline void *deque_nth_oldest(struct deque *deque, uint32_t n)
{
    const uint32_t top = (uint32_t)load_relaxed(&deque->top);
    return n < load_relaxed(&deque->bottom) - top
               ? load_relaxed(&deque->slots[(top + n) & deque->mask])
               : NULL;
}

/* The slots from `top` on that a thief may take, at most `most`. */
static inline uint32_t deque_copy(struct deque *deque, uint64_t top, void **items, uint32_t most)
{
    /* These pair with deque_append and deque_set_buffer. */
    const int32_t length = (int32_t)(load_acquire(&deque->bottom) - (uint32_t)top);
    if (length <= 0)
        return 0;
    const uintptr_t buffer = load_acquire(&deque->buffer);
    deque_slot *const slots = (deque_slot *)(buffer & ~DEQUE_ORDER_BITS);
    const uint32_t mask = (UINT32_C(1) << (buffer & DEQUE_ORDER_BITS)) - 1;
    const uint32_t count = MIN(deque_reach((uint32_t)length), most);
    for (uint32_t i = 0; i < count; i++)
        items[i] = load_relaxed(&slots[((uint32_t)top + i) & mask]);
    return count;
}

/* Takes the older half, up to DEQUE_BATCH and `most`, and returns the count; 0 after a lost race.
 */
static inline uint32_t deque_steal(struct deque *deque, void **items, uint32_t most)
{
    /* Pairs with the owner's CASes in deque_pop and deque_rotate. */
    uint64_t top = load_acquire(&deque->top);
    /* Pairs with the fence in deque_pop. */
    fence_seq_cst();
    const uint32_t count = deque_copy(deque, top, items, most);
    /* Pairs with deque_has_room and deque_rotate: the slots are reused only after our copies. */
    return count > 0 && cas(&deque->top, &top, top + count, RELEASE) ? count : 0;
}

/* What was the oldest item a moment ago, or NULL. It may have been taken since. */
static inline void *deque_peek(struct deque *deque)
{
    void *item = NULL;
    (void)deque_copy(deque, load_relaxed(&deque->top), &item, 1);
    return item;
}

#endif
