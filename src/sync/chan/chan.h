/* What the two kinds of channel, and select, share. */
#ifndef TWILL_SYNC_CHAN_CHAN_H
#define TWILL_SYNC_CHAN_CHAN_H

#include <string.h>

#include <twill/chan.h>

#include "base/race.h"
#include "core/wait/pause_hook.h"
#include "core/wait/queue.h"
#include "lockfree/park_stack.h"
#include "lockfree/ring.h"
#include "sync/chan/buffered_order.h"

/* The arrays are indexed by enum ring_side. */
struct twill_chan {
    struct ring ring; /* with no cells, for a rendezvous */
    OWN_LINE union {
        struct park_stack sleepers[2];
        struct {
            struct spinlock lock;
            bool closed;
            struct list queues[2];
            ATOMIC(uint64_t) phases[2]; /* see rendezvous_mark */
        } rendezvous;
    };
    struct receiver_order receiver_order;
    OWN_LINE size_t item_size;
    uint8_t word_size; /* 4 or 8 if items are that size and no tool needs telling; otherwise 0 */
    bool is_ring_of_longs;            /* one test for the shortest path */
    ATOMIC(bool) has_batch_receivers; /* who would rather take many than be handed one */
    OWN_LINE ATOMIC(uint32_t) holds;  /* the user's, and those of calls that may outlast it */
    ATOMIC(size_t) wakes_pending;
};

/* One byte, so that one store clears it and its neighbour. */
enum __attribute__((packed)) chan_answer {
    CHAN_NO_ANSWER,
    CHAN_TRY_AGAIN,
    CHAN_SERVED, /* the waker has moved the items; the channel may be gone */
    CHAN_CLOSED, /* the call fails; the channel may be gone */
};

/* One blocked send or receive, in its caller's frame. */
struct chan_waiter {
    union {
        struct park_slot slot;
        struct waiter queued;
    };
    char *items;
    size_t count;
    size_t moved;
    enum chan_answer answer;
    bool has_lost; /* it was woken in vain, or has been overtaken for too long */
    /* It holds the channel, or has had its second look, which is its last touch of it. */
    ATOMIC(bool) may_be_served;
};

static inline enum ring_side other_side(enum ring_side side)
{
    return side == RING_SEND ? RING_RECV : RING_SEND;
}

static inline bool chan_is_rendezvous(const struct twill_chan *chan)
{
    return chan->ring.capacity == 0;
}

static inline enum wait_kind chan_wait_kind(enum ring_side side)
{
    return side == RING_SEND ? WAIT_SEND : WAIT_RECV;
}

/* Both sides share their code, and the sending side only reads. */
static inline char *chan_sent(const void *items)
{
    return (char *)(uintptr_t)items;
}

/* Turns a count or an error into 0 or that error. */
static inline int chan_status(ssize_t moved)
{
    return moved < 0 ? (int)moved : 0;
}

static inline void chan_waiter_init(struct chan_waiter *waiter, char *items, size_t count)
{
    waiter->items = items;
    waiter->count = count;
    waiter->answer = CHAN_NO_ANSWER;
    waiter->has_lost = false;
    store_relaxed(&waiter->may_be_served, false);
}

void chan_copy_bytes(const struct twill_chan *chan, void *to, const void *from, size_t size);

static ALWAYS_INLINE void chan_copy_word(void *to, const void *from, size_t word_size)
{
    if (word_size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else
        memcpy(to, from, sizeof(uint32_t));
}

static ALWAYS_INLINE void chan_copy_item(const struct twill_chan *chan, void *to, const void *from)
{
    if (likely(chan->word_size))
        chan_copy_word(to, from, chan->word_size);
    else
        chan_copy_bytes(chan, to, from, chan->item_size);
}

/* Keeps the channel's memory through a twill_chan_free. */
void chan_hold(struct twill_chan *chan);
void chan_release(struct twill_chan *chan);

/*
 * The pause hook of a send or a receive. A close passes over a sleeper that was set aside, and the
 * channel may then be freed, so that sleeper is given a hold, which it lets go when its call ends.
 */
void chan_hold_if_set_aside(struct pause_hook *hook, int outcome);

#endif
