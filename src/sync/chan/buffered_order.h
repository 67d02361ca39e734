/*
 * Which of a channel's sleeping receivers goes next.
 *
 * Idle consumers want the newest, whose stack is still in the cache. The clients of a pool want the
 * oldest. So the newest goes first, but only until the oldest has been overtaken for
 * STARVING_AFTER. From then on they go in order of arrival, until the one that was woken last is
 * back before the next item. That is the mark of idle consumers: one of them keeps up with the
 * senders. A pool's client cannot be back so soon, since the item that it returns wakes another.
 */
#ifndef TWILL_SYNC_CHAN_BUFFERED_ORDER_H
#define TWILL_SYNC_CHAN_BUFFERED_ORDER_H

#include <twill/time.h>

#include "lockfree/park_stack.h"

/* Belongs to the holder of the receivers' stack. Starts as zero. */
struct receiver_order {
    uintptr_t last_chosen; /* the address of its verdict, which may be gone */
    twill_time first_overtaken_at;
    uint32_t overtakes; /* of the oldest sleeper */
    bool is_oldest_first;
};

/* The `choose` of a channel's receivers. */
struct park_slot *buffered_choose_receiver(struct park_stack *receivers);

#endif
