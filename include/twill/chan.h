/* Channels: many senders, many receivers, items copied by value. */
#ifndef TWILL_CHAN_H
#define TWILL_CHAN_H

#include <twill/base.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** A bounded queue of items of one size. */
typedef struct twill_chan twill_chan;

/**
 * Makes a channel that holds exactly capacity items; 0 makes a rendezvous.
 *
 * Returns 0, -ENOMEM, or -EINVAL if item_size is 0 or the channel's size overflows.
 */
TWILL_API int twill_chan_new(twill_chan **out, size_t item_size, size_t capacity);

/**
 * Copies *item into the channel, waiting for room. Waiting senders get room in order of arrival.
 *
 * Returns 0, -EPIPE if the channel is closed, -ETIMEDOUT, -ECANCELED or -EINTR.
 */
TWILL_API int twill_chan_send(twill_chan *chan, const void *item, twill_time deadline);

/**
 * Moves the oldest item to *item, waiting for one. The newest waiting receiver goes first, but the
 * longest waiter is overtaken for only about a millisecond, so a channel can serve as a pool.
 *
 * Returns 0, -EPIPE if the channel is closed and empty, -ETIMEDOUT, -ECANCELED or -EINTR.
 */
TWILL_API int twill_chan_recv(twill_chan *chan, void *item, twill_time deadline);

/** Waits to send one of n items, sends as many as can go at once, and returns the count. */
TWILL_API ssize_t twill_chan_send_many(twill_chan *chan, const void *items, size_t n,
                                       twill_time deadline);

/** Waits for one item, takes as many of n as can go at once, and returns the count. */
TWILL_API ssize_t twill_chan_recv_many(twill_chan *chan, void *items, size_t n,
                                       twill_time deadline);

/**
 * From now on send gives -EPIPE, and recv does once the items are gone.
 *
 * Returns 0, or -EPIPE if the channel was closed already.
 */
TWILL_API int twill_chan_close(twill_chan *chan);

/** Frees the channel and any items in it. No call may be waiting on it. NULL is ignored. */
TWILL_API void twill_chan_free(twill_chan *chan);

/** Returns how many items the channel holds. */
TWILL_API size_t twill_chan_length(const twill_chan *chan);

/** Returns how many items the channel can hold; 0 for a rendezvous. */
TWILL_API size_t twill_chan_capacity(const twill_chan *chan);

/** Tells whether the channel has been closed. It may still hold items. */
TWILL_API bool twill_chan_is_closed(twill_chan *chan);

/**
 * Returns how many wake-ups were issued and not yet observed. A sleeper whose operation was
 * completed for it has nothing left to observe, and does not count.
 */
TWILL_API size_t twill_chan_wakes_pending(const twill_chan *chan);

TWILL_END_DECLS

#endif
