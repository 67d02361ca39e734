/*
 * One item through either kind of channel. It is compiled twice, so that a threaded process asks
 * whether it has one thread once a call, and not at each atomic step; that is a tenth of a round
 * trip. The other copy goes on asking, since a thread may have started while it was switched out.
 */
#ifndef TWILL_SYNC_CHAN_ONE_H
#define TWILL_SYNC_CHAN_ONE_H

#include "sync/buffered_one.h"
#include "sync/rendezvous.h"

/* twill_chan_send and twill_chan_recv, with locked instructions throughout. */
int chan_send_threaded(struct twill_chan *chan, const void *item, twill_time deadline);
int chan_recv_threaded(struct twill_chan *chan, void *item, twill_time deadline);

static NOINLINE int chan_transfer_one_entered(struct twill_chan *chan, char *item,
                                              twill_time deadline, enum ring_side side)
{
    if (chan_is_rendezvous(chan))
        return chan_status(rendezvous_transfer(chan, side, item, 1, deadline));
    return side == RING_SEND ? buffered_transfer_one(chan, RING_SEND, item, deadline)
                             : buffered_transfer_one(chan, RING_RECV, item, deadline);
}

static NOINLINE int chan_transfer_one_in_general(struct twill_chan *chan, char *item,
                                                 twill_time deadline, enum ring_side side)
{
    const int error = chan && item ? wait_enter(deadline) : -EINVAL;
    return error ? error : chan_transfer_one_entered(chan, item, deadline, side);
}

static ALWAYS_INLINE int chan_transfer_one(struct twill_chan *chan, enum ring_side side, char *item,
                                           twill_time deadline)
{
    struct worker *const worker = likely(item) ? wait_enter_quickly() : NULL;
    if (unlikely(!worker))
        return chan_transfer_one_in_general(chan, item, deadline, side);
    if (unlikely(!chan))
        return -EINVAL;
    if (unlikely(!chan->is_ring_of_longs))
        return chan_transfer_one_entered(chan, item, deadline, side);
    return buffered_transfer_one_as(worker, sizeof(uint64_t), chan, side, item, deadline);
}

#endif
