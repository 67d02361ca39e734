/*
 * Buffered channels: a ring, and a park stack for each side.
 *
 * A caller looks for the other side's sleepers between claiming its cells and passing them on, and
 * resumes them afterwards, so it never touches a channel that its own effect lets someone free.
 *
 * Where it can, a waker does the sleeper's operation for it. A sender gives its item straight to a
 * receiver when the ring is empty. A receiver refills the cell that it has emptied from the oldest
 * sender, which is also what keeps newcomers from starving that sender.
 */
#ifndef TWILL_SYNC_BUFFERED_H
#define TWILL_SYNC_BUFFERED_H

#include "sync/chan.h"

/* Returns how many items moved: 0 if none can without waiting. Or -EPIPE. */
ssize_t buffered_try(struct twill_chan *chan, enum ring_side side, char *items, size_t count);

/* For a caller that has tried. Returns the count or an error. */
ssize_t buffered_wait(struct twill_chan *chan, enum ring_side side, char *items, size_t count,
                      twill_time deadline);

/* Publishes a prepared waiter. False if its second look finds that it need not sleep. */
bool buffered_enlist(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter,
                     struct twill_fiber *self);
void buffered_leave(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter);

bool buffered_close(struct twill_chan *chan);

/* Finishes an operation that has claimed its cells. */
size_t buffered_finish(struct twill_chan *chan, enum ring_side side, char *items,
                       struct ring_span span);
/* False if no receiver could take the item. */
bool buffered_hand_over(struct twill_chan *chan, const char *item);

static inline void buffered_allow_serving(struct chan_waiter *waiter)
{
    /* Pairs with may_serve in buffered.c. */
    store_release(&waiter->may_be_served, true);
}

/* buffered_try for one item, with the common case inline. */
static ALWAYS_INLINE ssize_t buffered_try_one(struct twill_chan *chan, enum ring_side side,
                                              char *item)
{
    const struct park_stack *const others = &chan->sleepers[other_side(side)];
    if (side == RING_SEND && !park_stack_is_empty(others) && buffered_hand_over(chan, item))
        return 1;
    struct ring_span span;
    const enum ring_status status = ring_claim(&chan->ring, side, 1, &span);
    if (unlikely(status != RING_CLAIMED))
        return status == RING_BLOCKED ? 0 : buffered_try(chan, side, item, 1);
    if (unlikely(!park_stack_is_empty(others)))
        return (ssize_t)buffered_finish(chan, side, item, span);
    void *const stored = ring_item(ring_cell_at(&chan->ring, span.first));
    chan_copy_item(chan, side == RING_SEND ? stored : item, side == RING_SEND ? item : stored);
    ring_pass_on(&chan->ring, side, span.first);
    return 1;
}

#endif
