/*
 * A slot for one item, which its owner fills and usually takes again, and a thief seldom takes.
 *
 * Taking it is a CAS. An owner that is about to fence for another reason can do without: it
 * reserves the slot first. A thief counts itself in and fences before it looks. So either the thief
 * sees the reservation and leaves, or the owner sees the thief and uses the CAS after all.
 */
#ifndef TWILL_LOCKFREE_NEXT_SLOT_H
#define TWILL_LOCKFREE_NEXT_SLOT_H

#include "base/atomic.h"

/* Zero is empty. */
struct next_slot {
    ATOMIC(void *) item;
    ATOMIC(uint32_t) thieves;
    ATOMIC(bool) is_reserved;
};

/* A hint, for any thread. */
static ALWAYS_INLINE void *next_slot_peek(const struct next_slot *slot)
{
    return load_relaxed(&slot->item);
}

/* Owner. False if the slot is taken. */
static ALWAYS_INLINE bool next_slot_try_fill(struct next_slot *slot, void *item)
{
    if (unlikely(next_slot_peek(slot)))
        return false;
    /* Pairs with next_slot_take: a thief sees what came before. */
    store_release(&slot->item, item);
    return true;
}

/* Owner, and the last step of a thief. NULL if the slot is empty. */
static ALWAYS_INLINE void *next_slot_take(struct next_slot *slot)
{
    void *item = next_slot_peek(slot);
    /* Pairs with next_slot_try_fill. */
    return likely(item) && cas(&slot->item, &item, NULL, ACQUIRE) ? item : NULL;
}

/* Owner, who must then fence. Thieves get nothing until next_slot_unreserve. */
static ALWAYS_INLINE void next_slot_reserve(struct next_slot *slot)
{
    store_relaxed(&slot->is_reserved, true);
}

static ALWAYS_INLINE void next_slot_unreserve(struct next_slot *slot)
{
    /* Pairs with next_slot_steal: the thief sees that the item has gone. */
    store_release(&slot->is_reserved, false);
}

/* As next_slot_take, making use of any reservation. */
static ALWAYS_INLINE void *next_slot_take_reserved(struct next_slot *slot)
{
    /* Pairs with next_slot_steal: we see what a thief that has left has taken. */
    if (unlikely(!load_relaxed(&slot->is_reserved) || load_acquire(&slot->thieves) > 0))
        return next_slot_take(slot);
    void *const item = next_slot_peek(slot);
    store_relaxed(&slot->item, NULL);
    return item;
}

/* NULL if the slot is empty, or its owner is about to take the item. */
static inline void *next_slot_steal(struct next_slot *slot)
{
    if (!next_slot_peek(slot))
        return NULL;
    fetch_add(&slot->thieves, 1, RELAXED);
    /* Pairs with the owner's fence after next_slot_reserve. */
    fence_after_rmw();
    /* Pairs with next_slot_unreserve. */
    void *const item = load_acquire(&slot->is_reserved) ? NULL : next_slot_take(slot);
    /* Pairs with next_slot_take_reserved. */
    fetch_sub(&slot->thieves, 1, RELEASE);
    return item;
}

#endif
