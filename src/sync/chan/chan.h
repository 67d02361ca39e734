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

/* See choose_receiver in buffered.c. Belongs to the holder of the receivers' park stack. */
struct receiver_order {
    uintptr_t last_chosen; /* the address of its verdict, which may be gone */
    twill_time first_overtaken_at;
    uint32_t overtakes; /* of the oldest sleeper */
    bool is_oldest_first;
};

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
    ATOMIC(uint32_t) refs; /* the user's, and those of calls that may outlast it */
    ATOMIC(size_t) wakes_pending;
    OWN_LINE size_t item_size;
    size_t inline_size; /* item_size, or 0 if a sanitizer or `copied` must see the copies */
    ATOMIC(bool) has_batch_receivers; /* who would rather take many than be handed one */
    void *block;                      /* as allocated */
    /* In a simulation, told of each item that moves. */
    void (*copied)(const struct twill_chan *chan, const void *to, size_t count);
};

/* What a waker tells a waiter. One byte, so that one store can set it and `has_lost`. */
enum __attribute__((packed)) chan_answer {
    CHAN_NO_ANSWER,
    CHAN_RETRY,  /* counted in wakes_pending until the waiter is dequeued */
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
    /* Its waker may go on to free the channel: set after the second look, or with a reference. */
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

/* Turns a count or an error into 0 or that error. */
static inline int chan_status(ssize_t moved)
{
    return moved < 0 ? (int)moved : 0;
}

static inline void chan_waiter_init(struct chan_waiter *waiter, char *items, size_t count,
                                    bool has_lost)
{
    waiter->items = items;
    waiter->count = count;
    waiter->answer = CHAN_NO_ANSWER;
    waiter->has_lost = has_lost;
    store_relaxed(&waiter->may_be_served, false);
}

static inline void chan_waiter_allow_serving(struct chan_waiter *waiter)
{
    /* Pairs with may_serve in buffered.c: our reads of the channel come before its free. */
    store_release(&waiter->may_be_served, true);
}

/* Whether the waker has ended the call. If so the channel may be gone. */
static inline bool chan_waiter_is_done(const struct chan_waiter *waiter)
{
    return waiter->answer == CHAN_SERVED || waiter->answer == CHAN_CLOSED;
}

/* Copies `size` bytes as two pieces that may overlap, unless `size` is out of their range. */
static ALWAYS_INLINE bool copy_as_two(char *to, const char *from, size_t size, size_t piece)
{
    if (unlikely(size - piece > piece))
        return false;
    memcpy(to, from, piece);
    memcpy(to + size - piece, from + size - piece, piece);
    return true;
}

/* Copies an item of 4 to 32 bytes without a call. For any other, false: use chan_copy. */
static ALWAYS_INLINE bool chan_copy_inline(const struct twill_chan *chan, void *to,
                                           const void *from)
{
    const size_t size = chan->inline_size;
    /* Under link-time optimization, gcc would warn of the sizes that a caller's item is not. */
    __asm__("" : "+r"(to), "+r"(from));
    return copy_as_two(to, from, size, 8) || copy_as_two(to, from, size, 4) ||
           copy_as_two(to, from, size, 16);
}

void chan_copy_slow(const struct twill_chan *chan, void *to, const void *from, size_t count);

static ALWAYS_INLINE void chan_copy(const struct twill_chan *chan, void *to, const void *from,
                                    size_t count)
{
    if (count != 1 || !chan_copy_inline(chan, to, from))
        chan_copy_slow(chan, to, from, count);
}

/* Sends or receives one item with TWILL_NOWAIT. It never switches, and charges no budget. */
int chan_try_transfer(struct twill_chan *chan, enum ring_side side, void *item);

static inline size_t chan_length(const struct twill_chan *chan)
{
    return ring_length(&chan->ring);
}

/* A hint for a buffered channel. It reads only the next cell, and not the senders' cache line. */
static inline bool chan_may_have_item(const struct twill_chan *chan)
{
    return ring_compare_stamp(&chan->ring, RING_RECV, load_relaxed(&chan->ring.head)) >= 0;
}

/* A reference keeps the channel's memory through a twill_chan_free. */
void chan_retain(struct twill_chan *chan);
void chan_release(struct twill_chan *chan);

/* twill_chan_close, which does not switch even in a simulation. */
int chan_close(struct twill_chan *chan);

/*
 * For the pause hook of a send or a receive. A close skips a sleeper that was set aside, and the
 * channel may then be freed, so that sleeper is given a reference, to release when its call ends.
 */
void chan_retain_if_set_aside(struct pause_hook *hook, int outcome);

/* See sync/abandon.h. */
void chan_abandon(struct twill_chan *chan);

#endif
