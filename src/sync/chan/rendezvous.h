/* Channels of capacity 0: two queues under a lock. Whoever comes second copies the items. */
#ifndef TWILL_SYNC_CHAN_RENDEZVOUS_H
#define TWILL_SYNC_CHAN_RENDEZVOUS_H

#include "sync/chan/chan.h"

/* Returns the count or an error; TWILL_NOWAIT gives -ETIMEDOUT if nobody is there. */
ssize_t rendezvous_transfer(struct twill_chan *chan, enum ring_side side, char *items, size_t count,
                            twill_time deadline);

/* The same for one item, with 0 in place of the count. */
int rendezvous_transfer_one(struct twill_chan *chan, char *item, twill_time deadline,
                            enum ring_side side);

/* Queues a prepared waiter. False, and it is not queued, if there is a partner or a close. */
bool rendezvous_enqueue(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter,
                        struct twill_fiber *self);
/* For a waiter with no answer. */
void rendezvous_dequeue(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter);

/*
 * These are as ring_mark and ring_stayed_blocked. A side's phase goes odd when a partner arrives or
 * the channel closes, and on to the next even number when a transfer leaves neither.
 */
static inline uint64_t rendezvous_mark(const struct twill_chan *chan, enum ring_side side)
{
    /* Pairs with set_may_be_ready: later loads see what came before the partner left. */
    return load_acquire(&chan->rendezvous.phases[side]) & ~UINT64_C(1);
}

static inline bool rendezvous_stayed_blocked(const struct twill_chan *chan, enum ring_side side,
                                             uint64_t mark)
{
    return load_relaxed(&chan->rendezvous.phases[side]) == mark;
}

static inline bool rendezvous_may_be_ready(const struct twill_chan *chan, enum ring_side side)
{
    return load_relaxed(&chan->rendezvous.phases[side]) & 1;
}

bool rendezvous_close(struct twill_chan *chan);
bool rendezvous_is_closed(struct twill_chan *chan);

#endif
