#include "sync/buffered.h"

#include "os/backoff.h"
#include "sync/contention.h"

/* While the channel is still sure to exist. */
static void mark_unserved(struct twill_chan *chan, struct park_slot *slot)
{
    for (; slot; slot = slot->next) {
        if (buffered_waiter_of(slot)->answer == CHAN_NO_ANSWER) {
            buffered_waiter_of(slot)->answer = CHAN_TRY_AGAIN;
            fetch_add(&chan->wakes_pending, 1, RELAXED);
        }
    }
}

static ALWAYS_INLINE void resume_each(struct park_slot *slot)
{
    while (slot) {
        struct twill_fiber *const sleeper = fiber_of_verdict(slot->verdict);
        slot = slot->next;
        wait_resume(sleeper);
    }
}

NOINLINE void buffered_wake_to_try_again(struct twill_chan *chan, struct park_slot *slot)
{
    mark_unserved(chan, slot);
    resume_each(slot);
}

static void copy_span(struct twill_chan *chan, enum ring_side side, char *items,
                      struct ring_span span)
{
    uint64_t position = span.first;
    for (size_t i = 0; i < span.count; i++, items += chan->item_size) {
        void *const stored = ring_item(ring_cell_at(&chan->ring, position));
        chan_copy_item(chan, side == RING_SEND ? stored : items,
                       side == RING_SEND ? items : stored);
        position = ring_next(&chan->ring, position);
    }
}

/* Fills the emptied cells of `span` from senders, keeping one for each. Returns how many. */
static size_t refill(struct twill_chan *chan, struct ring_span span, struct park_slot *senders)
{
    size_t senders_left = 0;
    for (const struct park_slot *slot = senders; slot; slot = slot->next)
        senders_left++;
    uint64_t position = span.first;
    size_t filled = 0;
    for (struct park_slot *slot = senders; slot && filled < span.count; slot = slot->next) {
        const struct chan_waiter *const sender = buffered_waiter_of(slot);
        const size_t room = span.count - filled;
        const size_t share = --senders_left < room ? room - senders_left : 1;
        size_t moved = 0;
        while (moved < MIN(share, sender->count) && buffered_may_serve(slot) &&
               ring_reclaim(&chan->ring, position)) {
            chan_copy_item(chan, ring_item(ring_cell_at(&chan->ring, position)),
                           sender->items + moved++ * chan->item_size);
            position = ring_next(&chan->ring, position);
        }
        if (moved > 0)
            buffered_mark_served(slot, moved);
        filled += moved;
    }
    return filled;
}

static void pass_on_cell(const struct ring *ring, enum ring_side side, uint64_t position,
                         bool refilled)
{
    if (refilled)
        ring_pass_on(ring, RING_SEND, position + ring->lap);
    else
        ring_pass_on(ring, side, position);
}

/* The first cell goes last: nobody can get past it, so until then the channel is safe. */
static void pass_on_span(const struct ring *ring, enum ring_side side, struct ring_span span,
                         size_t refilled)
{
    uint64_t position = span.first;
    for (size_t i = 1; i < span.count; i++) {
        position = ring_next(ring, position);
        pass_on_cell(ring, side, position, i < refilled);
    }
    pass_on_cell(ring, side, span.first, refilled > 0);
}

/* The second half of an operation that has claimed its cells. */
static size_t finish(struct twill_chan *chan, enum ring_side side, char *items,
                     struct ring_span span)
{
    copy_span(chan, side, items, span);
    struct park_slot *const woken =
        park_stack_wake(&chan->sleepers[other_side(side)], span.count).first;
    const size_t refilled = side == RING_RECV ? refill(chan, span, woken) : 0;
    struct park_slot *const receivers =
        refilled > 0 ? park_stack_wake(&chan->sleepers[RING_RECV], refilled).first : NULL;
    mark_unserved(chan, woken);
    mark_unserved(chan, receivers);
    pass_on_span(&chan->ring, side, span, refilled);
    resume_each(woken);
    resume_each(receivers);
    return span.count;
}

NOINLINE int buffered_finish_one(struct twill_chan *chan, char *item, uint64_t position,
                                 enum ring_side side)
{
    const struct ring_span span = {position, 1};
    if (park_stack_is_empty(&chan->sleepers[other_side(side)])) {
        copy_span(chan, side, item, span);
        ring_pass_on(&chan->ring, side, position);
    } else {
        (void)finish(chan, side, item, span);
    }
    return 0;
}

/* Returns how many items moved: 0 if none can without waiting. Or -EPIPE. */
static ssize_t attempt(struct twill_chan *chan, enum ring_side side, char *items, size_t count)
{
    struct backoff backoff = {0};
    for (;;) {
        struct ring_span span;
        switch (ring_claim(&chan->ring, side, count, &span)) {
        case RING_CLAIMED:
            return (ssize_t)finish(chan, side, items, span);
        case RING_BLOCKED:
            return 0;
        case RING_CLOSED:
            race_acquire(chan);
            return -EPIPE;
        case RING_CONTENDED:
            contention_stand_back();
            break;
        case RING_IN_FLIGHT:
            backoff_wait(&backoff);
        }
    }
}

bool buffered_enlist(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter,
                     struct twill_fiber *self)
{
    race_release(chan);
    return buffered_enlist_unobserved(chan, side, waiter, self);
}

NOINLINE void buffered_leave(struct twill_chan *chan, enum ring_side side,
                             struct chan_waiter *waiter)
{
    if (waiter->answer == CHAN_TRY_AGAIN)
        fetch_sub(&chan->wakes_pending, 1, RELAXED);
    struct backoff backoff = {0};
    for (;;) {
        struct park_wakes wakes;
        const bool left = park_stack_try_leave(&chan->sleepers[side], &waiter->slot, &wakes);
        buffered_wake_to_try_again(chan, wakes.first);
        if (left)
            return;
        backoff_wait(&backoff);
    }
}

ssize_t buffered_end_sleep(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter,
                           int error)
{
    if (waiter->answer == CHAN_SERVED || waiter->answer == CHAN_CLOSED) {
        race_acquire(chan);
        return waiter->answer == CHAN_SERVED ? (ssize_t)waiter->moved : -EPIPE;
    }
    buffered_leave(chan, side, waiter);
    return error;
}

ssize_t buffered_sleep_enlisted(struct twill_chan *chan, enum ring_side side,
                                struct chan_waiter *waiter, bool is_blocked, twill_time deadline)
{
    struct twill_fiber *const self = fiber_of_verdict(waiter->slot.verdict);
    int error = 0;
    if (likely(is_blocked) || !wait_withdraw(self)) {
        buffered_allow_serving(waiter);
        error = wait_block_fenced(this_worker(), self, WAIT_UNTIL_SIGNALLED, deadline);
    }
    return buffered_end_sleep(chan, side, waiter, error);
}

static ssize_t sleep_once(struct twill_chan *chan, enum ring_side side, char *items, size_t count,
                          twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    struct chan_waiter waiter;
    chan_waiter_init(&waiter, items, count);
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, chan_wait_kind(side), chan);
    const bool is_blocked = buffered_enlist(chan, side, &waiter, self);
    return buffered_sleep_enlisted(chan, side, &waiter, is_blocked, deadline);
}

NOINLINE ssize_t buffered_transfer(struct twill_chan *chan, enum ring_side side, char *items,
                                   size_t count, twill_time deadline)
{
    ssize_t moved;
    while ((moved = attempt(chan, side, items, count)) == 0) {
        if (deadline == TWILL_NOWAIT)
            return -ETIMEDOUT;
        if (count > 1 && side == RING_RECV && !load_relaxed(&chan->has_batch_receivers))
            store_relaxed(&chan->has_batch_receivers, true);
        if ((moved = sleep_once(chan, side, items, count, deadline)) != 0)
            break;
    }
    return moved;
}

static void wake_for_close(struct twill_chan *chan, enum ring_side side)
{
    struct park_slot *const woken = park_stack_wake(&chan->sleepers[side], PARK_EVERYONE).first;
    if (side == RING_SEND || ring_length(&chan->ring) == 0) {
        for (struct park_slot *slot = woken; slot; slot = slot->next) {
            if (buffered_may_serve(slot))
                buffered_waiter_of(slot)->answer = CHAN_CLOSED;
        }
    }
    buffered_wake_to_try_again(chan, woken);
}

bool buffered_close(struct twill_chan *chan)
{
    if (!ring_close(&chan->ring))
        return false;
    wake_for_close(chan, RING_RECV);
    wake_for_close(chan, RING_SEND);
    return true;
}
