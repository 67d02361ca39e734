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

/* Returns how many items moved, or an error. */
ssize_t buffered_transfer(struct twill_chan *chan, enum ring_side side, char *items, size_t count,
                          twill_time deadline);

/* Publishes a prepared waiter. False if its second look finds that it need not sleep. */
bool buffered_enlist(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter,
                     struct twill_fiber *self);
void buffered_leave(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter);

bool buffered_close(struct twill_chan *chan);

/* The ways out of buffered_transfer_one. They return 0 or an error, so each is a tail call. */
int buffered_send_to_sleeper(struct twill_chan *chan, char *item, twill_time deadline,
                             struct worker *worker);
int buffered_await_item(struct twill_chan *chan, char *item, twill_time deadline,
                        struct worker *worker);
int buffered_retry_one(struct twill_chan *chan, char *item, twill_time deadline,
                       enum ring_side side, enum ring_status first_try);
int buffered_finish_one(struct twill_chan *chan, char *item, uint64_t position,
                        enum ring_side side);

static inline void buffered_allow_serving(struct chan_waiter *waiter)
{
    /* Pairs with may_serve in buffered.c. */
    store_release(&waiter->may_be_served, true);
}

/*
 * buffered_transfer for one item, with the common case in line. `worker` is this_worker(), whose
 * budget it charges. Returns 0 or an error.
 */
static ALWAYS_INLINE int buffered_transfer_one(struct worker *worker, struct twill_chan *chan,
                                               enum ring_side side, char *item, twill_time deadline)
{
    const struct park_stack *const others = &chan->sleepers[other_side(side)];
    if (side == RING_SEND && unlikely(!park_stack_is_empty(others)))
        return buffered_send_to_sleeper(chan, item, deadline, worker);
    struct ring_span span;
    const enum ring_status status = ring_claim(&chan->ring, side, 1, &span);
    if (unlikely(status == RING_BLOCKED && deadline == TWILL_NOWAIT))
        return -ETIMEDOUT;
    if (side == RING_RECV && unlikely(status == RING_BLOCKED))
        return buffered_await_item(chan, item, deadline, worker);
    wait_charge(worker);
    if (unlikely(status != RING_CLAIMED))
        return buffered_retry_one(chan, item, deadline, side, status);
    if (unlikely(!park_stack_is_empty(others) || !chan->carries_words))
        return buffered_finish_one(chan, item, span.first, side);
    void *const stored = ring_item(ring_cell_at(&chan->ring, span.first));
    memcpy(side == RING_SEND ? stored : item, side == RING_SEND ? item : stored, sizeof(uint64_t));
    ring_pass_on(&chan->ring, side, span.first);
    return 0;
}

#endif
