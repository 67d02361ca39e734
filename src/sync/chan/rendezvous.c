#include "sync/chan/rendezvous.h"

static struct chan_waiter *waiter_of(struct waiter *queued)
{
    return container_of(queued, struct chan_waiter, queued);
}

static ALWAYS_INLINE void set_may_be_ready(struct twill_chan *chan, enum ring_side side,
                                           bool may_be_ready)
{
    ASSERT_LOCKED(&chan->rendezvous.lock);
    const uint64_t phase = load_relaxed(&chan->rendezvous.phases[side]);
    /* Pairs with rendezvous_mark. */
    if ((phase & 1) != may_be_ready)
        store_release(&chan->rendezvous.phases[side], phase + 1);
}

static ALWAYS_INLINE void append_waiter(struct twill_chan *chan, enum ring_side side,
                                        struct chan_waiter *waiter, struct twill_fiber *self)
{
    wait_queue_append(&chan->rendezvous.queues[side], &waiter->queued, self);
    set_may_be_ready(chan, other_side(side), true);
}

/*
 * A select may have cases on both sides, and is not its own partner. Only the first open waiter
 * matters: a partner behind one of the caller's cases would have met the caller already.
 */
static ALWAYS_INLINE bool has_partner(struct list *queue, const struct twill_fiber *self)
{
    for (struct waiter *first; (first = waiter_of_node(queue->first));) {
        if (verdict_is_open(&first->fiber->verdict))
            return first->fiber != self;
        wait_queue_remove(queue, first);
    }
    return false;
}

/* It fences, as wait_block_fenced needs. */
static ALWAYS_INLINE bool enqueue(struct twill_chan *chan, enum ring_side side,
                                  struct chan_waiter *waiter, struct twill_fiber *self)
{
    race_release(chan);
    waiter->queued.queued = false;
    spin_lock(&chan->rendezvous.lock);
    /* Pairs with the fences in verdict_signal, come_up and next_slot_steal. */
    fence_after_rmw();
    const bool must_wait =
        !chan->rendezvous.closed && !has_partner(&chan->rendezvous.queues[other_side(side)], self);
    if (must_wait)
        append_waiter(chan, side, waiter, self);
    spin_unlock(&chan->rendezvous.lock);
    return must_wait;
}

/* Shares up to `count` items out among the partners that it wins. */
static ALWAYS_INLINE struct list win_partners(struct twill_chan *chan, enum ring_side side,
                                              size_t count)
{
    ASSERT_LOCKED(&chan->rendezvous.lock);
    struct list *const queue = &chan->rendezvous.queues[other_side(side)];
    struct list won = {NULL};
    for (struct waiter *queued; count > 0 && (queued = wait_queue_win_first(queue));) {
        struct chan_waiter *const partner = waiter_of(queued);
        partner->moved = MIN(count, partner->count);
        partner->answer = CHAN_SERVED;
        count -= partner->moved;
        list_append(&won, &queued->node);
    }
    if (list_is_empty(queue) && likely(!chan->rendezvous.closed))
        set_may_be_ready(chan, side, false);
    return won;
}

/* Returns how many items moved: 0 if no partner is there. Or -EPIPE. */
static ALWAYS_INLINE ssize_t try_transfer(struct twill_chan *chan, enum ring_side side, char *items,
                                          size_t count)
{
    spin_lock(&chan->rendezvous.lock);
    const bool closed = chan->rendezvous.closed;
    const struct list partners = win_partners(chan, side, count);
    spin_unlock(&chan->rendezvous.lock);
    if (unlikely(closed)) {
        race_acquire(chan);
        return -EPIPE;
    }
    size_t moved = 0;
    LIST_FOR_EACH (node, &partners) {
        const struct chan_waiter *const partner = waiter_of(waiter_of_node(node));
        char *const ours = items + moved * chan->item_size;
        chan_copy(chan, side == RING_SEND ? partner->items : ours,
                  side == RING_SEND ? ours : partner->items, partner->moved);
        moved += partner->moved;
    }
    wait_queue_resume(partners);
    return (ssize_t)moved;
}

/* Returns as try_transfer does, or the wait's error. WAIT_SET_ASIDE comes with a reference. */
static ALWAYS_INLINE ssize_t await_partner(struct twill_chan *chan, enum ring_side side,
                                           char *items, size_t count, twill_time deadline)
{
    struct worker *const worker = this_worker();
    struct twill_fiber *const self = wait_self_on(worker);
    struct chan_waiter waiter;
    chan_waiter_init(&waiter, items, count, false);
    /* There is no wake to pass on, but partners must not be spent on a paused runtime. */
    struct pause_hook hook;
    pause_hook_push(worker, self, &hook, chan_retain_if_set_aside);
    wait_prepare_on(worker, self, WAIT_UNTIL_SIGNALLED, chan_wait_kind(side), chan);
    wait_share_fence(worker);
    int error = 0;
    if (likely(enqueue(chan, side, &waiter, self)) || !wait_withdraw(self))
        error = wait_block_fenced(worker, self, WAIT_UNTIL_SIGNALLED, deadline);
    (void)pause_hook_pop(self, &hook);
    if (unlikely(!chan_waiter_is_done(&waiter))) {
        rendezvous_dequeue(chan, side, &waiter);
        wait_stop_if_crashed(error);
        return error;
    }
    race_acquire(chan);
    return waiter.answer == CHAN_SERVED ? (ssize_t)waiter.moved : -EPIPE;
}

static ALWAYS_INLINE ssize_t transfer(struct twill_chan *chan, enum ring_side side, char *items,
                                      size_t count, twill_time deadline)
{
    ssize_t moved = 0;
    size_t refs = 0;
    do {
        refs += moved == WAIT_SET_ASIDE;
        const bool tries =
            moved != 0 || deadline == TWILL_NOWAIT || rendezvous_may_be_ready(chan, side);
        if (tries && (moved = try_transfer(chan, side, items, count)) != 0)
            break;
        moved = deadline == TWILL_NOWAIT ? -ETIMEDOUT
                                         : await_partner(chan, side, items, count, deadline);
    } while (unlikely(moved == 0 || moved == WAIT_SET_ASIDE));
    for (; unlikely(refs > 0); refs--)
        chan_release(chan);
    return moved;
}

ssize_t rendezvous_transfer(struct twill_chan *chan, enum ring_side side, char *items, size_t count,
                            twill_time deadline)
{
    return transfer(chan, side, items, count, deadline);
}

STARTS_LINE NOINLINE int rendezvous_transfer_one(struct twill_chan *chan, char *item,
                                                 twill_time deadline, enum ring_side side)
{
    return chan_status(transfer(chan, side, item, 1, deadline));
}

bool rendezvous_enqueue(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter,
                        struct twill_fiber *self)
{
    return enqueue(chan, side, waiter, self);
}

void rendezvous_dequeue(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter)
{
    spin_lock(&chan->rendezvous.lock);
    wait_queue_remove(&chan->rendezvous.queues[side], &waiter->queued);
    spin_unlock(&chan->rendezvous.lock);
}

static void wake_for_close(struct list won)
{
    LIST_FOR_EACH (node, &won)
        waiter_of(waiter_of_node(node))->answer = CHAN_CLOSED;
    wait_queue_resume(won);
}

bool rendezvous_close(struct twill_chan *chan)
{
    spin_lock(&chan->rendezvous.lock);
    const bool was_open = !chan->rendezvous.closed;
    chan->rendezvous.closed = true;
    set_may_be_ready(chan, RING_SEND, true);
    set_may_be_ready(chan, RING_RECV, true);
    const struct list receivers = wait_queue_win_all(&chan->rendezvous.queues[RING_RECV]);
    const struct list senders = wait_queue_win_all(&chan->rendezvous.queues[RING_SEND]);
    spin_unlock(&chan->rendezvous.lock);
    wake_for_close(receivers);
    wake_for_close(senders);
    return was_open;
}

bool rendezvous_is_closed(struct twill_chan *chan)
{
    spin_lock(&chan->rendezvous.lock);
    const bool is_closed = chan->rendezvous.closed;
    spin_unlock(&chan->rendezvous.lock);
    return is_closed;
}
