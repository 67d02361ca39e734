#define ATOMICS_ALWAYS_LOCKED

#include "sync/chan_one.h"

STARTS_LINE NOINLINE int chan_send_threaded(struct twill_chan *chan, const void *item,
                                            twill_time deadline)
{
    return chan_transfer_one(chan, RING_SEND, chan_sent(item), deadline);
}

STARTS_LINE NOINLINE int chan_recv_threaded(struct twill_chan *chan, void *item,
                                            twill_time deadline)
{
    return chan_transfer_one(chan, RING_RECV, item, deadline);
}
