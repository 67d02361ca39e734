/* One item through either kind of channel. */
#ifndef TWILL_SYNC_CHAN_CHAN_ONE_H
#define TWILL_SYNC_CHAN_CHAN_ONE_H

#include "sync/chan/buffered_one.h"
#include "sync/chan/rendezvous.h"

static NOINLINE int chan_transfer_one_entered(struct twill_chan *chan, char *item,
                                              twill_time deadline, enum ring_side side)
{
    if (chan_is_rendezvous(chan))
        return chan_status(rendezvous_transfer(chan, side, item, 1, deadline));
    return side == RING_SEND ? buffered_transfer_one(chan, RING_SEND, item, deadline)
                             : buffered_transfer_one(chan, RING_RECV, item, deadline);
}

static NOINLINE int chan_transfer_one_slow(struct twill_chan *chan, char *item, twill_time deadline,
                                           enum ring_side side)
{
    const int error = chan && item ? wait_enter(deadline) : -EINVAL;
    return error ? error : chan_transfer_one_entered(chan, item, deadline, side);
}

static ALWAYS_INLINE int chan_transfer_one(struct twill_chan *chan, enum ring_side side, char *item,
                                           twill_time deadline)
{
    struct worker *const worker = likely(item) ? wait_enter_fast() : NULL;
    if (unlikely(!worker))
        return chan_transfer_one_slow(chan, item, deadline, side);
    if (unlikely(!chan))
        return -EINVAL;
    if (unlikely(!chan->is_ring_of_longs))
        return chan_transfer_one_entered(chan, item, deadline, side);
    return buffered_transfer_one_as(worker, sizeof(uint64_t), chan, side, item, deadline);
}

#endif
