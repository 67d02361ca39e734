/*
 * Buffered channels: a ring, and a park stack of sleepers for each side.
 *
 * A caller looks for the other side's sleepers between claiming its cells and committing them, and
 * resumes them afterwards, so it never touches a channel that its own effect lets someone free.
 *
 * Where it can, a waker serves the sleeper: it does the sleeper's operation, so that no newcomer
 * gets in between. A sender hands its item straight to a receiver when the ring is empty, and a
 * receiver refills the cell that it has emptied from the oldest sender.
 *
 * A sleeper is woken to retry only if two operations collide, or if it receives in batches and so
 * gains by coming later. If it then loses, it goes before all other sleepers, and is served.
 */
#ifndef TWILL_SYNC_CHAN_BUFFERED_H
#define TWILL_SYNC_CHAN_BUFFERED_H

#include "sync/chan/chan.h"

/* A blocked call that is not a select. */
struct buffered_sleeper {
    struct chan_waiter waiter;
    struct pause_hook hook;
    struct twill_chan *chan;
    enum ring_side side;
    twill_time deadline;
};

/* Returns how many items moved, or an error. */
ssize_t buffered_transfer(struct twill_chan *chan, enum ring_side side, char *items, size_t count,
                          twill_time deadline);

/* Goes on with a sleeper whose wait gave `error` and no items. Returns a count or an error. */
ssize_t buffered_wait_slow(struct buffered_sleeper *sleeper, int error);

/* Publishes a prepared waiter. False if its second look finds that it need not sleep. */
static ALWAYS_INLINE bool buffered_enqueue(struct twill_chan *chan, enum ring_side side,
                                           struct chan_waiter *waiter, struct twill_fiber *self)
{
    race_release(chan);
    park_stack_publish_as(&chan->sleepers[side], &waiter->slot, &self->verdict, waiter->has_lost);
    return ring_is_blocked(&chan->ring, side);
}

/* For a waiter that was neither served nor told of a close. */
void buffered_dequeue(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter);
/* For a paused waiter: if it was woken to retry, wakes another in its place. */
void buffered_pass_wake_on(struct twill_chan *chan, enum ring_side side,
                           const struct chan_waiter *waiter);

/* Resumes a chain of sleepers that the caller has won and not served. */
void buffered_wake_to_retry(struct twill_chan *chan, struct park_slot *slot);

/* Sets up the park stacks, with no sleepers. */
void buffered_init(struct twill_chan *chan);
bool buffered_close(struct twill_chan *chan);

/* The exits of buffered_transfer_one. They return what it does, so that they are tail calls. */
int buffered_hand_over(struct twill_chan *chan, char *item, twill_time deadline);
int buffered_wait_one(struct twill_chan *chan, char *item, twill_time deadline,
                      enum ring_side side);
int buffered_finish_one(struct twill_chan *chan, char *item, uint64_t position,
                        enum ring_side side);
int buffered_transfer_one_slow(struct twill_chan *chan, char *item, twill_time deadline,
                               enum ring_side side, enum ring_status status);

/* The fast path: one item, when the ring is not blocked and nobody sleeps. 0 or an error. */
static ALWAYS_INLINE int buffered_transfer_one(struct twill_chan *chan, enum ring_side side,
                                               char *item, twill_time deadline)
{
    const struct park_stack *const partners = &chan->sleepers[other_side(side)];
    if (side == RING_SEND && !park_stack_is_empty(partners))
        return buffered_hand_over(chan, item, deadline);
    struct ring_cursor at;
    const enum ring_status status = ring_claim_one(&chan->ring, side, &at);
    if (unlikely(status == RING_BLOCKED) && ring_stayed_blocked(&chan->ring, side, at.position))
        return deadline == TWILL_NOWAIT ? -ETIMEDOUT
                                        : buffered_wait_one(chan, item, deadline, side);
    if (unlikely(status != RING_CLAIMED))
        return buffered_transfer_one_slow(chan, item, deadline, side, status);
    void *const stored = ring_item(at.cell);
    if (unlikely(!park_stack_is_empty(partners)) ||
        !chan_copy_inline(chan, side == RING_SEND ? stored : item,
                          side == RING_SEND ? item : stored))
        return buffered_finish_one(chan, item, at.position, side);
    ring_commit_at(&chan->ring, side, at);
    return 0;
}

#endif
