#include "sync/chan/buffered.h"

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

/* How many of `room` cells a sleeper gets. Senders leave one for each of the `others` behind. */
static size_t share_of(const struct chan_waiter *sleeper, enum ring_side side, size_t room,
                       size_t others)
{
    if (side == RING_SEND)
        return MIN(sleeper->count, others < room ? room - others : 1);
    return sleeper->count == 1 || sleeper->has_lost ? MIN(sleeper->count, room) : 0;
}

/* Does the operations of sleepers of `side` on the first cells of `span`. Returns on how many. */
static size_t serve(struct twill_chan *chan, enum ring_side side, struct ring_span span,
                    struct park_slot *sleepers)
{
    size_t others = 0;
    for (const struct park_slot *slot = sleepers; slot; slot = slot->next)
        others++;
    struct ring_span cell = {span.first, 1};
    size_t served = 0;
    for (struct park_slot *slot = sleepers; slot && served < span.count; slot = slot->next) {
        const struct chan_waiter *const sleeper = buffered_waiter_of(slot);
        const size_t share = share_of(sleeper, side, span.count - served, --others);
        size_t moved = 0;
        while (moved < share && buffered_may_serve(slot) &&
               ring_reclaim(&chan->ring, side, cell.first)) {
            copy_span(chan, side, sleeper->items + moved++ * chan->item_size, cell);
            cell.first = ring_next(&chan->ring, cell.first);
        }
        if (moved > 0)
            buffered_mark_served(slot, moved);
        served += moved;
    }
    return served;
}

static void pass_on_cell(const struct ring *ring, enum ring_side side, uint64_t position,
                         bool reclaimed)
{
    if (reclaimed)
        ring_pass_on(ring, other_side(side), ring_following(ring, other_side(side), position));
    else
        ring_pass_on(ring, side, position);
}

/* The first cell goes last: nobody can get past it, so until then the channel is safe. */
static void pass_on_span(const struct ring *ring, enum ring_side side, struct ring_span span,
                         size_t reclaimed)
{
    uint64_t position = span.first;
    for (size_t i = 1; i < span.count; i++) {
        position = ring_next(ring, position);
        pass_on_cell(ring, side, position, i < reclaimed);
    }
    pass_on_cell(ring, side, span.first, reclaimed > 0);
}

/* The second half of an operation that has claimed its cells. */
static size_t finish(struct twill_chan *chan, enum ring_side side, char *items,
                     struct ring_span span)
{
    copy_span(chan, side, items, span);
    struct park_slot *const partners =
        park_stack_wake(&chan->sleepers[other_side(side)], span.count).first;
    const size_t served = partners ? serve(chan, other_side(side), span, partners) : 0;
    struct park_slot *const peers =
        served > 0 ? park_stack_wake(&chan->sleepers[side], served).first : NULL;
    mark_unserved(chan, partners);
    mark_unserved(chan, peers);
    pass_on_span(&chan->ring, side, span, served);
    resume_each(partners);
    resume_each(peers);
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
            contention_back_off();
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

void buffered_pass_wake_on(struct twill_chan *chan, enum ring_side side,
                           const struct chan_waiter *waiter)
{
    if (waiter->answer == CHAN_TRY_AGAIN)
        buffered_wake_to_try_again(chan, park_stack_wake(&chan->sleepers[side], 1).first);
}

void buffered_step_aside(struct pause_hook *hook, int outcome)
{
    chan_hold_if_set_aside(hook, outcome);
    const struct buffered_sleeper *const sleeper =
        container_of(hook, struct buffered_sleeper, hook);
    const struct twill_fiber *const fiber = fiber_of_verdict(sleeper->waiter.slot.verdict);
    const enum ring_side side =
        load_relaxed(&fiber->wait_kind) == WAIT_SEND ? RING_SEND : RING_RECV;
    buffered_pass_wake_on(buffered_awaited_by(sleeper), side, &sleeper->waiter);
}

ssize_t buffered_end_sleep(struct twill_chan *chan, enum ring_side side,
                           struct buffered_sleeper *sleeper, int error)
{
    struct chan_waiter *const waiter = &sleeper->waiter;
    (void)pause_hook_pop(fiber_of_verdict(waiter->slot.verdict), &sleeper->hook);
    if (waiter->answer == CHAN_SERVED || waiter->answer == CHAN_CLOSED) {
        race_acquire(chan);
        return waiter->answer == CHAN_SERVED ? (ssize_t)waiter->moved : -EPIPE;
    }
    buffered_leave(chan, side, waiter);
    return error;
}

ssize_t buffered_sleep_enlisted(struct twill_chan *chan, enum ring_side side,
                                struct buffered_sleeper *sleeper, bool is_blocked,
                                twill_time deadline)
{
    struct twill_fiber *const self = fiber_of_verdict(sleeper->waiter.slot.verdict);
    int error = 0;
    if (likely(is_blocked) || !wait_withdraw(self)) {
        buffered_allow_serving(&sleeper->waiter);
        error = wait_block_fenced(this_worker(), self, WAIT_UNTIL_SIGNALLED, deadline);
    }
    return buffered_end_sleep(chan, side, sleeper, error);
}

static ALWAYS_INLINE ssize_t sleep_once(struct twill_chan *chan, enum ring_side side,
                                        struct buffered_sleeper *sleeper, twill_time deadline)
{
    const struct worker *const worker = this_worker();
    struct twill_fiber *const self = wait_self_on(worker);
    struct chan_waiter *const waiter = &sleeper->waiter;
    const bool has_lost = waiter->has_lost || waiter->answer == CHAN_TRY_AGAIN;
    chan_waiter_init(waiter, waiter->items, waiter->count);
    if (unlikely(has_lost)) {
        /* With a hold it can be served at once, or a quick rival might always come too early. */
        waiter->has_lost = true;
        chan_hold(chan);
        buffered_allow_serving(waiter);
    }
    pause_hook_push(worker, self, &sleeper->hook, buffered_step_aside);
    wait_prepare_on(worker, self, WAIT_UNTIL_SIGNALLED, chan_wait_kind(side), chan);
    const bool is_blocked = buffered_enlist(chan, side, waiter, self);
    const ssize_t moved = buffered_sleep_enlisted(chan, side, sleeper, is_blocked, deadline);
    if (unlikely(has_lost))
        chan_release(chan);
    return moved;
}

ssize_t buffered_transfer_again(struct twill_chan *chan, enum ring_side side,
                                struct buffered_sleeper *sleeper, ssize_t moved,
                                twill_time deadline)
{
    size_t holds = 0;
    while (moved == 0 || moved == WAIT_SET_ASIDE) {
        holds += moved == WAIT_SET_ASIDE;
        if ((moved = attempt(chan, side, sleeper->waiter.items, sleeper->waiter.count)) == 0)
            moved = sleep_once(chan, side, sleeper, deadline);
    }
    for (; holds > 0; holds--)
        chan_release(chan);
    return moved;
}

NOINLINE ssize_t buffered_transfer(struct twill_chan *chan, enum ring_side side, char *items,
                                   size_t count, twill_time deadline)
{
    ssize_t moved = attempt(chan, side, items, count);
    if (moved != 0)
        return moved;
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    if (count > 1 && side == RING_RECV && !load_relaxed(&chan->has_batch_receivers))
        store_relaxed(&chan->has_batch_receivers, true);
    struct buffered_sleeper sleeper;
    chan_waiter_init(&sleeper.waiter, items, count);
    moved = sleep_once(chan, side, &sleeper, deadline);
    return likely(moved > 0) ? moved
                             : buffered_transfer_again(chan, side, &sleeper, moved, deadline);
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
