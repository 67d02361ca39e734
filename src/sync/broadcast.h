#ifndef TWILL_SYNC_BROADCAST_H
#define TWILL_SYNC_BROADCAST_H

#include <twill/broadcast.h>

#include "core/wait/queue.h"

/*
 * The node of its wait is here, and not in the waiter's frame, so that a send to a crowd touches no
 * cold stack.
 */
struct twill_subscriber {
    struct waiter waiter; /* it names no fiber between waits */
    struct broadcast_queue *queue;
    struct twill_broadcast *broadcast;
    uint64_t next; /* the number of the item that it wants */
};

/* See sync/abandon.h. */
void subscriber_abandon(struct twill_subscriber *subscriber);

#endif
