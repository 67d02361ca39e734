/*
 * Broadcasts: every subscriber gets every item, in order, copied by value.
 *
 * A broadcast keeps its latest items, and a send never waits. A subscriber that falls further
 * behind than that loses the oldest, and is told how many. With a capacity of 1 it always gets the
 * latest value.
 */
#ifndef TWILL_BROADCAST_H
#define TWILL_BROADCAST_H

#include <twill/base.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** The sending side. Any number of fibers and threads may send. */
typedef struct twill_broadcast twill_broadcast;

/** One reader's place among a broadcast's items. Only one call at a time may use it. */
typedef struct twill_subscriber twill_subscriber;

/**
 * Makes a broadcast that keeps its latest `capacity` items.
 *
 * Returns 0, -ENOMEM, or -EINVAL if a size is 0 or their product overflows.
 */
TWILL_API int twill_broadcast_new(twill_broadcast **out, size_t item_size, size_t capacity);

/** Copies *item in, and wakes the subscribers. It never switches. Returns 0, or -EPIPE if closed.
 */
TWILL_API int twill_broadcast_send(twill_broadcast *broadcast, const void *item);

/**
 * From now on a send gives -EPIPE, and so does a receive once it has had the items.
 *
 * Returns 0, or -EPIPE if the broadcast was closed already.
 */
TWILL_API int twill_broadcast_close(twill_broadcast *broadcast);

/** Closes the broadcast and releases it. Its subscribers stay valid. NULL is ignored. */
TWILL_API void twill_broadcast_free(twill_broadcast *broadcast);

/**
 * Makes a subscriber. It gets the latest `backlog` of the items that are kept now, and then each
 * that is sent. So 0 starts with the next item, and 1 with the current value.
 *
 * Returns 0, -EINVAL or -ENOMEM.
 */
TWILL_API int twill_subscribe(twill_subscriber **out, twill_broadcast *broadcast, size_t backlog);

/**
 * Copies the subscriber's next item to *item, waiting for one. Returns how many items it has missed
 * just before this one, up to INT_MAX: any result from 0 up means that there is an item.
 *
 * It fails with -EPIPE, -ETIMEDOUT, -ECANCELED or -EINTR.
 */
TWILL_API int twill_subscriber_recv(twill_subscriber *subscriber, void *item, twill_time deadline);

/** Frees the subscriber. NULL is ignored. */
TWILL_API void twill_unsubscribe(twill_subscriber *subscriber);

TWILL_END_DECLS

#endif
