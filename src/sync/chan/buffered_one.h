/*
 * One item through a buffered channel. The common cases are leaf code for the caller to inline, and
 * the others leave by a tail call.
 */
#ifndef TWILL_SYNC_CHAN_BUFFERED_ONE_H
#define TWILL_SYNC_CHAN_BUFFERED_ONE_H

#include "sync/chan/buffered.h"

/* The ways out. Each returns 0 or an error. */
int buffered_send_to_sleeper(struct twill_chan *chan, char *item, twill_time deadline);
int buffered_wake_and_send(struct twill_chan *chan, char *item, twill_time deadline,
                           struct park_slot *receiver);
int buffered_await_with_care(struct buffered_sleeper *sleeper, bool is_blocked);
int buffered_wake_up_unserved(struct buffered_sleeper *sleeper);
int buffered_retry_one(struct twill_chan *chan, char *item, twill_time deadline,
                       enum ring_side side, enum ring_status first_try);

/* For a fast_worker()'s fiber, with no deadline. Each user has a copy: see chan_one.h. */
static STARTS_LINE NOINLINE int buffered_await_item(struct twill_chan *chan, char *item)
{
    struct worker *const quick = fast_worker();
    ASSUME(quick != NULL);
    struct twill_fiber *const self = quick->current;
    {
        struct buffered_sleeper sleeper;
        chan_waiter_init(&sleeper.waiter, item, 1);
        pause_hook_push(quick, self, &sleeper.hook, buffered_step_aside);
        wait_prepare_on(quick, self, WAIT_UNTIL_SIGNALLED, WAIT_RECV, chan);
        if (unlikely(!buffered_enlist_unobserved(chan, RING_RECV, &sleeper.waiter, self)))
            return buffered_await_with_care(&sleeper, false);
        if (unlikely(verdict_pending(&self->verdict, WAIT_UNTIL_SIGNALLED)))
            return buffered_await_with_care(&sleeper, true);
        buffered_allow_serving(&sleeper.waiter);
        switch_away(quick, self);
        if (unlikely(sleeper.waiter.answer != CHAN_SERVED))
            return buffered_wake_up_unserved(&sleeper);
        (void)pause_hook_pop(self, &sleeper.hook);
    }
    return 0;
}

/* For a receiver that the caller has won. The ring is empty and open, so nothing is overtaken. */
static ALWAYS_INLINE bool buffered_may_hand_over(struct twill_chan *chan, struct park_slot *slot)
{
    return likely(buffered_may_serve(slot)) && likely(ring_is_blocked(&chan->ring, RING_RECV));
}

/* buffered_send_to_sleeper, with a word for a sole receiver in line. `top` has just been read. */
static ALWAYS_INLINE int buffered_send_word_to_sleeper(struct worker *quick, size_t word_size,
                                                       struct twill_chan *chan, char *item,
                                                       twill_time deadline, uintptr_t top)
{
    if (unlikely(load_relaxed(&chan->has_batch_receivers)) ||
        !park_stack_take_sole(&chan->sleepers[RING_RECV], top))
        return buffered_send_to_sleeper(chan, item, deadline);
    struct park_slot *const slot = park_newest_arrival(top);
    struct twill_fiber *const receiver = fiber_of_verdict(slot->verdict);
    if (unlikely(!park_slot_win(slot)))
        return buffered_wake_and_send(chan, item, deadline, NULL);
    if (!buffered_may_hand_over(chan, slot))
        return buffered_wake_and_send(chan, item, deadline, slot);
    chan_copy_word(buffered_waiter_of(slot)->items, item, word_size);
    buffered_mark_served(slot, 1);
    fiber_wake_from(quick, receiver);
    return 0;
}

/* buffered_transfer_one for a caller that knows fast_worker() and chan->word_size. */
static ALWAYS_INLINE int buffered_transfer_one_as(struct worker *quick, size_t word_size,
                                                  struct twill_chan *chan, enum ring_side side,
                                                  char *item, twill_time deadline)
{
    const struct park_stack *const others = &chan->sleepers[other_side(side)];
    const uintptr_t receivers = side == RING_SEND ? load_relaxed(&others->top) : 0;
    if (receivers != 0) {
        return word_size ? buffered_send_word_to_sleeper(quick, word_size, chan, item, deadline,
                                                         receivers)
                         : buffered_send_to_sleeper(chan, item, deadline);
    }
    const size_t cell_size =
        word_size ? sizeof(struct ring_cell) + sizeof(uint64_t) : chan->ring.cell_size;
    struct ring_hold hold;
    const enum ring_status status = ring_claim_one(&chan->ring, side, cell_size, &hold);
    if (side == RING_RECV && status == RING_BLOCKED && likely(quick) &&
        likely(deadline == TWILL_FOREVER) && likely(ring_is_blocked(&chan->ring, side)))
        return buffered_await_item(chan, item);
    if (unlikely(status != RING_CLAIMED))
        return buffered_retry_one(chan, item, deadline, side, status);
    if (unlikely(!word_size) || unlikely(!park_stack_is_empty(others)))
        return buffered_finish_one(chan, item, hold.position, side);
    void *const stored = ring_item(hold.cell);
    chan_copy_word(side == RING_SEND ? stored : item, side == RING_SEND ? item : stored, word_size);
    ring_pass_on_hold(&chan->ring, side, hold);
    return 0;
}

/* buffered_transfer for one item, with the common cases in line. Returns 0 or an error. */
static ALWAYS_INLINE int buffered_transfer_one(struct twill_chan *chan, enum ring_side side,
                                               char *item, twill_time deadline)
{
    return buffered_transfer_one_as(fast_worker(), chan->word_size, chan, side, item, deadline);
}

#endif
