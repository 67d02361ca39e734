#include "sync/rendezvous.h"

static struct chan_waiter *waiter_of(struct waiter *queued)
{
    return container_of(queued, struct chan_waiter, queued);
}

/* With the lock. Shares up to `count` items out among the partners it wins. */
static struct list win_partners(struct list *queue, size_t count)
{
    struct list won = {NULL};
    for (struct waiter *queued; count > 0 && (queued = wait_queue_win_first(queue));) {
        struct chan_waiter *const partner = waiter_of(queued);
        partner->moved = MIN(count, partner->count);
        partner->answer = CHAN_SERVED;
        count -= partner->moved;
        list_append(&won, &queued->node);
    }
    return won;
}

static size_t serve_partners(const struct twill_chan *chan, enum ring_side side, char *items,
                             struct list partners)
{
    size_t moved = 0;
    LIST_FOR_EACH (node, &partners) {
        const struct chan_waiter *const partner = waiter_of(waiter_of_node(node));
        char *const ours = items + moved * chan->item_size;
        chan_copy_bytes(chan, side == RING_SEND ? partner->items : ours,
                        side == RING_SEND ? ours : partner->items,
                        partner->moved * chan->item_size);
        moved += partner->moved;
    }
    wait_queue_resume(partners);
    return moved;
}

/* With the lock, which it releases. */
static ssize_t await_partner(struct twill_chan *chan, enum ring_side side, char *items,
                             size_t count, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    struct list *const queue = &chan->rendezvous.queues[side];
    struct chan_waiter waiter;
    chan_waiter_init(&waiter, items, count);
    race_release(chan);
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, chan_wait_kind(side), chan);
    wait_queue_append(queue, &waiter.queued, self);
    const int error = wait_queue_block(queue, &chan->rendezvous.lock, &waiter.queued,
                                       WAIT_UNTIL_SIGNALLED, deadline);
    if (error)
        return error;
    race_acquire(chan);
    return waiter.answer == CHAN_SERVED ? (ssize_t)waiter.moved : -EPIPE;
}

ssize_t rendezvous_transfer(struct twill_chan *chan, enum ring_side side, char *items, size_t count,
                            twill_time deadline)
{
    spin_lock(&chan->rendezvous.lock);
    const bool closed = chan->rendezvous.closed;
    const struct list partners = win_partners(&chan->rendezvous.queues[other_side(side)], count);
    if (list_is_empty(&partners) && !closed && deadline != TWILL_NOWAIT)
        return await_partner(chan, side, items, count, deadline);
    spin_unlock(&chan->rendezvous.lock);
    if (!list_is_empty(&partners))
        return (ssize_t)serve_partners(chan, side, items, partners);
    if (!closed)
        return -ETIMEDOUT;
    race_acquire(chan);
    return -EPIPE;
}

/* A partner behind one of the caller's own cases would have met the caller, so the first decides.
 */
static bool has_partner(struct list *queue, const struct twill_fiber *self)
{
    for (struct waiter *first; (first = waiter_of_node(queue->first));) {
        if (verdict_is_open(&first->fiber->verdict))
            return first->fiber != self;
        wait_queue_remove(queue, first);
    }
    return false;
}

bool rendezvous_enlist(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter,
                       struct twill_fiber *self)
{
    race_release(chan);
    waiter->queued.queued = false;
    spin_lock(&chan->rendezvous.lock);
    const bool must_wait =
        !chan->rendezvous.closed && !has_partner(&chan->rendezvous.queues[other_side(side)], self);
    if (must_wait)
        wait_queue_append(&chan->rendezvous.queues[side], &waiter->queued, self);
    spin_unlock(&chan->rendezvous.lock);
    return must_wait;
}

void rendezvous_leave(struct twill_chan *chan, enum ring_side side, struct chan_waiter *waiter)
{
    spin_lock(&chan->rendezvous.lock);
    wait_queue_remove(&chan->rendezvous.queues[side], &waiter->queued);
    spin_unlock(&chan->rendezvous.lock);
}

static void refuse_all(struct list won)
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
    const struct list receivers = wait_queue_win_all(&chan->rendezvous.queues[RING_RECV]);
    const struct list senders = wait_queue_win_all(&chan->rendezvous.queues[RING_SEND]);
    spin_unlock(&chan->rendezvous.lock);
    refuse_all(receivers);
    refuse_all(senders);
    return was_open;
}
