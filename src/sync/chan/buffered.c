#include "sync/chan/buffered.h"

#include "os/backoff.h"
#include "os/clock.h"

static struct chan_waiter *waiter_of(struct park_slot *slot)
{
    return container_of(slot, struct chan_waiter, slot);
}

static bool has_starved(struct receiver_order *order)
{
    const uint32_t overtakes = order->overtakes++;
    if (overtakes > OVERTAKES_PER_CLOCK_READ && overtakes % OVERTAKES_PER_CLOCK_READ != 0)
        return false;
    const twill_time now = clock_now();
    if (overtakes == 0)
        order->first_overtaken_at = now;
    return now - order->first_overtaken_at > STARVING_AFTER;
}

/*
 * Idle consumers are best woken newest first, for a warm stack. The clients of a pool need oldest
 * first. So the newest goes first until the oldest has been overtaken for STARVING_AFTER. Then the
 * oldest does, until the receiver woken last is asleep again before the next item. Only an idle
 * consumer can be: the item that a pool's client returns wakes another client.
 */
static struct park_slot *choose_receiver(struct park_stack *receivers)
{
    struct receiver_order *const order =
        &container_of(receivers, struct twill_chan, sleepers[RING_RECV])->receiver_order;
    struct park_slot *const oldest = park_stack_oldest(receivers);
    struct park_slot *const newest = park_stack_newest(receivers);
    const bool keeps_up = (uintptr_t)newest->verdict == order->last_chosen;
    if (newest == oldest || (order->is_oldest_first && keeps_up))
        *order = (struct receiver_order){0};
    if (newest != oldest && !order->is_oldest_first)
        order->is_oldest_first = has_starved(order);
    struct park_slot *const chosen = order->is_oldest_first ? oldest : newest;
    order->last_chosen = (uintptr_t)chosen->verdict;
    if (order->is_oldest_first)
        waiter_of(chosen)->has_lost = true;
    return chosen;
}

void buffered_init(struct twill_chan *chan)
{
    chan->sleepers[RING_SEND] = (struct park_stack){.choose = park_stack_oldest};
    chan->sleepers[RING_RECV] = (struct park_stack){.choose = choose_receiver};
    chan->receiver_order = (struct receiver_order){0};
}

static bool may_serve(struct park_slot *slot)
{
    /* Pairs with chan_waiter_allow_serving. */
    return load_acquire(&waiter_of(slot)->may_be_served);
}

static void mark_served(struct park_slot *slot, size_t moved)
{
    waiter_of(slot)->moved = moved;
    waiter_of(slot)->answer = CHAN_SERVED;
}

/* This touches the channel, so it comes before the commit. */
static void mark_unserved(struct twill_chan *chan, struct park_slot *slot)
{
    for (; slot; slot = slot->next) {
        if (waiter_of(slot)->answer == CHAN_NO_ANSWER) {
            waiter_of(slot)->answer = CHAN_RETRY;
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

NOINLINE void buffered_wake_to_retry(struct twill_chan *chan, struct park_slot *slot)
{
    mark_unserved(chan, slot);
    resume_each(slot);
}

static inline void copy_span(struct twill_chan *chan, enum ring_side side, char *items,
                             struct ring_span span)
{
    uint64_t position = span.first;
    for (size_t i = 0; i < span.count; i++, items += chan->item_size) {
        void *const stored = ring_item(ring_cell_at(&chan->ring, position));
        chan_copy(chan, side == RING_SEND ? stored : items, side == RING_SEND ? items : stored, 1);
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
        const struct chan_waiter *const sleeper = waiter_of(slot);
        const size_t share = share_of(sleeper, side, span.count - served, --others);
        size_t moved = 0;
        while (moved < share && may_serve(slot) &&
               ring_claim_for_partner(&chan->ring, side, cell.first)) {
            copy_span(chan, side, sleeper->items + moved++ * chan->item_size, cell);
            cell.first = ring_next(&chan->ring, cell.first);
        }
        if (moved > 0)
            mark_served(slot, moved);
        served += moved;
    }
    return served;
}

/* A cell on which a partner was served has had both operations, and is committed for both. */
static void commit_cell(const struct ring *ring, enum ring_side side, uint64_t position,
                        bool served)
{
    if (served)
        ring_commit(ring, other_side(side), ring_following(ring, other_side(side), position));
    else
        ring_commit(ring, side, position);
}

/* The first cell goes last: nobody can get past it, so until then nobody can free the channel. */
static inline void commit_span(const struct ring *ring, enum ring_side side, struct ring_span span,
                               size_t served)
{
    uint64_t position = span.first;
    for (size_t i = 1; i < span.count; i++) {
        position = ring_next(ring, position);
        commit_cell(ring, side, position, i < served);
    }
    commit_cell(ring, side, span.first, served > 0);
}

/* The second half of an operation that has claimed its cells. */
static size_t finish(struct twill_chan *chan, enum ring_side side, char *items,
                     struct ring_span span)
{
    copy_span(chan, side, items, span);
    struct park_slot *const partners =
        park_stack_wake(&chan->sleepers[other_side(side)], span.count).first;
    if (!partners) {
        commit_span(&chan->ring, side, span, 0);
        return span.count;
    }
    const size_t served = serve(chan, other_side(side), span, partners);
    /* Each cell on which a partner was served is ready for our own side again. */
    struct park_slot *const peers =
        served > 0 ? park_stack_wake(&chan->sleepers[side], served).first : NULL;
    mark_unserved(chan, partners);
    mark_unserved(chan, peers);
    commit_span(&chan->ring, side, span, served);
    resume_each(partners);
    resume_each(peers);
    return span.count;
}

NOINLINE int buffered_finish_one(struct twill_chan *chan, char *item, uint64_t position,
                                 enum ring_side side)
{
    (void)finish(chan, side, item, (struct ring_span){position, 1});
    return 0;
}

/* After a collision, so that each core gets a run of operations while it has the cache line. */
static void back_off(void)
{
    const struct worker *const worker = this_worker();
    if (!worker)
        cpu_pause_times(CONTENTION_PAUSES);
    else if (!worker->controlled) /* a simulation's clock would stand still */
        clock_spin_until(clock_now() + RING_BACKOFF);
}

/* Returns how many items moved: 0 if none can without waiting. Or -EPIPE. */
static ssize_t try_transfer(struct twill_chan *chan, enum ring_side side, char *items, size_t count)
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
            back_off();
            break;
        case RING_IN_FLIGHT:
            backoff_wait(&backoff);
        }
    }
}

NOINLINE void buffered_dequeue(struct twill_chan *chan, enum ring_side side,
                               struct chan_waiter *waiter)
{
    if (waiter->answer == CHAN_RETRY)
        fetch_sub(&chan->wakes_pending, 1, RELAXED);
    struct backoff backoff = {0};
    for (;;) {
        struct park_wakes wakes;
        const bool left = park_stack_try_leave(&chan->sleepers[side], &waiter->slot, &wakes);
        buffered_wake_to_retry(chan, wakes.first);
        if (left)
            return;
        backoff_wait(&backoff);
    }
}

void buffered_pass_wake_on(struct twill_chan *chan, enum ring_side side,
                           const struct chan_waiter *waiter)
{
    if (waiter->answer == CHAN_RETRY)
        buffered_wake_to_retry(chan, park_stack_wake(&chan->sleepers[side], 1).first);
}

static void on_pause(struct pause_hook *hook, int outcome)
{
    const struct buffered_sleeper *const sleeper =
        container_of(hook, struct buffered_sleeper, hook);
    chan_retain_if_set_aside(hook, outcome);
    buffered_pass_wake_on(sleeper->chan, sleeper->side, &sleeper->waiter);
}

/* Sleeps, unless the second look finds the ring unblocked. Returns as wait_block does. */
static ALWAYS_INLINE int sleep_once(struct worker *worker, struct buffered_sleeper *sleeper)
{
    struct twill_chan *const chan = sleeper->chan;
    const enum ring_side side = sleeper->side;
    struct twill_fiber *const self = wait_self_on(worker);
    int error = 0;
    pause_hook_push(worker, self, &sleeper->hook, on_pause);
    wait_prepare_on(worker, self, WAIT_UNTIL_SIGNALLED, chan_wait_kind(side), chan);
    wait_share_fence(worker);
    if (likely(buffered_enqueue(chan, side, &sleeper->waiter, self)) || !wait_withdraw(self)) {
        chan_waiter_allow_serving(&sleeper->waiter);
        error = wait_block_fenced(worker, self, WAIT_UNTIL_SIGNALLED, sleeper->deadline);
    }
    (void)pause_hook_pop(self, &sleeper->hook);
    return error;
}

NOINLINE ssize_t buffered_wait_slow(struct buffered_sleeper *sleeper, int error)
{
    struct twill_chan *const chan = sleeper->chan;
    struct chan_waiter *const waiter = &sleeper->waiter;
    size_t refs = 0;
    ssize_t moved = 0;
    while (!chan_waiter_is_done(waiter)) {
        buffered_dequeue(chan, sleeper->side, waiter);
        refs += error == WAIT_SET_ASIDE;
        /* A woken sleeper retries even if its deadline has passed since, so no wake is dropped. */
        const bool retries = !error || error == WAIT_SET_ASIDE;
        moved = retries ? try_transfer(chan, sleeper->side, waiter->items, waiter->count) : error;
        if (moved != 0)
            break;
        chan_waiter_init(waiter, waiter->items, waiter->count,
                         waiter->has_lost || waiter->answer == CHAN_RETRY);
        if (waiter->has_lost) {
            /* A loser must be served, even in mid-look, or it could lose again and again. */
            chan_retain(chan);
            refs++;
            chan_waiter_allow_serving(waiter);
        }
        error = sleep_once(this_worker(), sleeper);
    }
    if (moved == 0) {
        race_acquire(chan);
        moved = waiter->answer == CHAN_SERVED ? (ssize_t)waiter->moved : -EPIPE;
    }
    for (; refs > 0; refs--)
        chan_release(chan);
    wait_stop_if_crashed(moved);
    return moved;
}

/* For a caller that has found the ring blocked. Nearly always, the first wake ends the call. */
static ALWAYS_INLINE ssize_t wait_blocked(struct worker *worker, struct twill_chan *chan,
                                          enum ring_side side, char *items, size_t count,
                                          twill_time deadline)
{
    struct buffered_sleeper sleeper;
    sleeper.chan = chan;
    sleeper.side = side;
    sleeper.deadline = deadline;
    chan_waiter_init(&sleeper.waiter, items, count, false);
    const int error = sleep_once(worker, &sleeper);
    if (unlikely(sleeper.waiter.answer != CHAN_SERVED))
        return buffered_wait_slow(&sleeper, error);
    race_acquire(sleeper.chan);
    return count == 1 ? 1 : (ssize_t)sleeper.waiter.moved;
}

STARTS_LINE NOINLINE int buffered_wait_one(struct twill_chan *chan, char *item, twill_time deadline,
                                           enum ring_side side)
{
    struct worker *const worker = fast_worker();
    if (unlikely(!worker))
        return buffered_transfer_one_slow(chan, item, deadline, side, RING_BLOCKED);
    /* A program's sanitizer would have made the worker an observed one. */
    ASSUME(!race_is_annotated());
    return chan_status(wait_blocked(worker, chan, side, item, 1, deadline));
}

NOINLINE ssize_t buffered_transfer(struct twill_chan *chan, enum ring_side side, char *items,
                                   size_t count, twill_time deadline)
{
    const ssize_t moved = try_transfer(chan, side, items, count);
    if (moved != 0)
        return moved;
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    if (count > 1 && side == RING_RECV && !load_relaxed(&chan->has_batch_receivers))
        store_relaxed(&chan->has_batch_receivers, true);
    return wait_blocked(this_worker(), chan, side, items, count, deadline);
}

NOINLINE int buffered_transfer_one_slow(struct twill_chan *chan, char *item, twill_time deadline,
                                        enum ring_side side, enum ring_status status)
{
    if (status == RING_BLOCKED)
        status = ring_peek(&chan->ring, side, &(uint64_t){0});
    if (status == RING_CONTENDED || status == RING_IN_FLIGHT)
        back_off();
    return chan_status(buffered_transfer(chan, side, item, 1, deadline));
}

/* The steps of a hand-over leave by tail calls, so that its common case needs no frame. */

static NOINLINE int send_through_ring(struct twill_chan *chan, char *item, twill_time deadline,
                                      struct park_slot *won)
{
    buffered_wake_to_retry(chan, won);
    return chan_status(buffered_transfer(chan, RING_SEND, item, 1, deadline));
}

static ALWAYS_INLINE int resume_served(struct park_slot *slot)
{
    mark_served(slot, 1);
    wait_resume(fiber_of_verdict(slot->verdict));
    return 0;
}

static NOINLINE int deliver_slow(struct twill_chan *chan, char *item, struct park_slot *slot)
{
    chan_copy_slow(chan, waiter_of(slot)->items, item, 1);
    return resume_served(slot);
}

static ALWAYS_INLINE bool is_empty_and_open(struct twill_chan *chan)
{
    return likely(ring_is_blocked(&chan->ring, RING_RECV));
}

static ALWAYS_INLINE int deliver(struct twill_chan *chan, char *item, twill_time deadline,
                                 struct park_slot *won)
{
    /* The ring must still be empty now that the receiver is won, or we would overtake. */
    if (unlikely(!won) || unlikely(won->next) || unlikely(!may_serve(won)) ||
        !is_empty_and_open(chan))
        return send_through_ring(chan, item, deadline, won);
    return likely(chan_copy_inline(chan, waiter_of(won)->items, item))
               ? resume_served(won)
               : deliver_slow(chan, item, won);
}

static NOINLINE int hand_over_slow(struct twill_chan *chan, char *item, twill_time deadline)
{
    return deliver(chan, item, deadline, park_stack_wake(&chan->sleepers[RING_RECV], 1).first);
}

/* A send that has seen a receiver asleep. It skips the ring if it can. */
STARTS_LINE NOINLINE int buffered_hand_over(struct twill_chan *chan, char *item,
                                            twill_time deadline)
{
    if (!is_empty_and_open(chan) || unlikely(load_relaxed(&chan->has_batch_receivers)))
        return send_through_ring(chan, item, deadline, NULL);
    struct park_stack *const receivers = &chan->sleepers[RING_RECV];
    const uintptr_t top = load_relaxed(&receivers->top);
    if (unlikely(!park_stack_take_sole(receivers, top)))
        return hand_over_slow(chan, item, deadline);
    struct park_slot *const slot = park_newest_arrival(top);
    if (unlikely(!park_slot_win(slot)))
        return send_through_ring(chan, item, deadline, NULL);
    return deliver(chan, item, deadline, slot);
}

static void wake_for_close(struct twill_chan *chan, enum ring_side side)
{
    struct park_slot *const woken = park_stack_wake(&chan->sleepers[side], PARK_EVERYONE).first;
    if (side == RING_SEND || ring_length(&chan->ring) == 0) {
        for (struct park_slot *slot = woken; slot; slot = slot->next) {
            if (may_serve(slot))
                waiter_of(slot)->answer = CHAN_CLOSED;
        }
    }
    buffered_wake_to_retry(chan, woken);
}

bool buffered_close(struct twill_chan *chan)
{
    if (!ring_close(&chan->ring))
        return false;
    wake_for_close(chan, RING_RECV);
    wake_for_close(chan, RING_SEND);
    return true;
}
