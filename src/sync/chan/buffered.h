/*
 * Buffered channels: a ring, and a park stack for each side.
 *
 * A caller looks for the other side's sleepers between claiming its cells and passing them on, and
 * resumes them afterwards, so it never touches a channel that its own effect lets someone free.
 *
 * Where it can, a waker does the sleeper's operation for it, so that no newcomer gets in between. A
 * sender gives its item straight to a receiver when the ring is empty, and a receiver refills the
 * cell that it has emptied from the oldest sender.
 *
 * A sleeper is woken to try for itself only if two operations collide, or if it receives in batches
 * and so gains by coming later. If it then loses, it goes before all other sleepers, and is served.
 */
#ifndef TWILL_SYNC_CHAN_BUFFERED_H
#define TWILL_SYNC_CHAN_BUFFERED_H

#include "sync/chan/chan.h"

/* A blocked call that is not a select. Its wait's description names the channel and the side. */
struct buffered_sleeper {
    struct chan_waiter waiter;
    struct pause_hook hook;
};

/* Returns how many items moved, or an error. */
ssize_t buffered_transfer(struct twill_chan *chan, enum ring_side side, char *items, size_t count,
                          twill_time deadline);

/* The same, for a sleeper whose last wait gave `moved`, as buffered_end_sleep does. */
ssize_t buffered_transfer_again(struct twill_chan *chan, enum ring_side side,
                                struct buffered_sleeper *sleeper, ssize_t moved,
                                twill_time deadline);

/* Publishes a prepared waiter. False if its second look finds that it need not sleep. */
bool buffered_enlist(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter,
                     struct twill_fiber *self);
void buffered_leave(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter);

/* For a paused waiter: if it was woken to try again, wakes another in its stead. */
void buffered_pass_wake_on(struct twill_chan *chan, enum ring_side side,
                           const struct chan_waiter *waiter);
/* A sleeper's pause hook. */
void buffered_step_aside(struct pause_hook *hook, int outcome);

/*
 * Pops the sleeper's hook. Returns the count that a waker moved for the caller, or an error, or 0
 * or WAIT_SET_ASIDE for it to try again. A woken sleeper always does try, whatever has happened
 * since, so no wake is dropped.
 */
ssize_t buffered_end_sleep(struct twill_chan *chan, enum ring_side side,
                           struct buffered_sleeper *sleeper, int error);
/* Sleeps if the second look said so, and returns as buffered_end_sleep does. */
ssize_t buffered_sleep_enlisted(struct twill_chan *chan, enum ring_side side,
                                struct buffered_sleeper *sleeper, bool is_blocked,
                                twill_time deadline);

/* Resumes a chain of sleepers that the caller has won and not served. */
void buffered_wake_to_try_again(struct twill_chan *chan, struct park_slot *slot);

/* The second half of an operation that has claimed one cell. Returns 0. */
int buffered_finish_one(struct twill_chan *chan, char *item, uint64_t position,
                        enum ring_side side);

bool buffered_close(struct twill_chan *chan);

/* buffered_enlist, where no tool needs telling. */
static ALWAYS_INLINE bool buffered_enlist_unobserved(struct twill_chan *chan, enum ring_side side,
                                                     struct chan_waiter *waiter,
                                                     struct twill_fiber *self)
{
    park_stack_publish_as(&chan->sleepers[side], &waiter->slot, &self->verdict, waiter->has_lost);
    return ring_is_blocked(&chan->ring, side);
}

static inline struct chan_waiter *buffered_waiter_of(struct park_slot *slot)
{
    return container_of(slot, struct chan_waiter, slot);
}

/* From the description of the wait, so that it need not be kept across the switch. */
static inline struct twill_chan *buffered_awaited_by(const struct buffered_sleeper *sleeper)
{
    const struct twill_fiber *const self = fiber_of_verdict(sleeper->waiter.slot.verdict);
    return (struct twill_chan *)(uintptr_t)load_relaxed(&self->wait_object);
}

static inline void buffered_allow_serving(struct chan_waiter *waiter)
{
    /* Pairs with buffered_may_serve. */
    store_release(&waiter->may_be_served, true);
}

static inline bool buffered_may_serve(struct park_slot *slot)
{
    /* Pairs with buffered_allow_serving. */
    return load_acquire(&buffered_waiter_of(slot)->may_be_served);
}

static inline void buffered_mark_served(struct park_slot *slot, size_t moved)
{
    buffered_waiter_of(slot)->moved = moved;
    buffered_waiter_of(slot)->answer = CHAN_SERVED;
}

#endif
