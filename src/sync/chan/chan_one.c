#include "sync/chan/chan_one.h"

STARTS_LINE int twill_chan_send(twill_chan *chan, const void *item, twill_time deadline)
{
    return chan_transfer_one(chan, RING_SEND, chan_sent(item), deadline);
}

STARTS_LINE int twill_chan_recv(twill_chan *chan, void *item, twill_time deadline)
{
    return chan_transfer_one(chan, RING_RECV, item, deadline);
}
