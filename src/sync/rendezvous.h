/* Channels of capacity 0: two queues under a lock. Whoever comes second copies the items. */
#ifndef TWILL_SYNC_RENDEZVOUS_H
#define TWILL_SYNC_RENDEZVOUS_H

#include "sync/chan.h"

/* Returns the count or an error; TWILL_NOWAIT gives -ETIMEDOUT if nobody is there. */
ssize_t rendezvous_transfer(struct twill_chan *chan, enum ring_side side, char *items, size_t count,
                            twill_time deadline);

/* Queues a prepared waiter. False, and it is not queued, if there is a partner or a close. */
bool rendezvous_enlist(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter,
                       struct twill_fiber *self);
/* For a waiter with no answer. */
void rendezvous_leave(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter);

bool rendezvous_close(struct twill_chan *chan);

#endif
