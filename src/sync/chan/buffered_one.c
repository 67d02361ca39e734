#include "sync/chan/buffered_one.h"

#include "sync/contention.h"

/* False if no receiver could take the item. */
static bool hand_over(struct twill_chan *chan, const char *item)
{
    if (!ring_is_blocked(&chan->ring, RING_RECV) || load_relaxed(&chan->has_batch_receivers))
        return false;
    struct park_slot *const slot = park_stack_wake(&chan->sleepers[RING_RECV], 1).first;
    if (unlikely(!slot || slot->next || !buffered_may_hand_over(chan, slot))) {
        buffered_wake_to_try_again(chan, slot);
        return false;
    }
    chan_copy_item(chan, buffered_waiter_of(slot)->items, item);
    buffered_mark_served(slot, 1);
    wait_resume(fiber_of_verdict(slot->verdict));
    return true;
}

static NOINLINE int transfer_slow(struct twill_chan *chan, char *item, twill_time deadline,
                                  enum ring_side side)
{
    return chan_status(buffered_transfer(chan, side, item, 1, deadline));
}

NOINLINE int buffered_retry_one(struct twill_chan *chan, char *item, twill_time deadline,
                                enum ring_side side, enum ring_status first_try)
{
    const enum ring_status status =
        first_try == RING_BLOCKED ? ring_look(&chan->ring, side, &(uint64_t){0}) : first_try;
    if (status == RING_BLOCKED && deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    if (status == RING_CONTENDED || status == RING_IN_FLIGHT)
        contention_back_off();
    return transfer_slow(chan, item, deadline, side);
}

NOINLINE int buffered_send_to_sleeper(struct twill_chan *chan, char *item, twill_time deadline)
{
    return hand_over(chan, item) ? 0 : transfer_slow(chan, item, deadline, RING_SEND);
}

NOINLINE int buffered_wake_and_send(struct twill_chan *chan, char *item, twill_time deadline,
                                    struct park_slot *receiver)
{
    buffered_wake_to_try_again(chan, receiver);
    return transfer_slow(chan, item, deadline, RING_SEND);
}

static int receive_unless_done(struct twill_chan *chan, struct buffered_sleeper *sleeper,
                               ssize_t moved)
{
    return chan_status(buffered_transfer_again(chan, RING_RECV, sleeper, moved, TWILL_FOREVER));
}

NOINLINE int buffered_await_with_care(struct buffered_sleeper *sleeper, bool is_blocked)
{
    struct twill_chan *const chan = buffered_awaited_by(sleeper);
    return receive_unless_done(
        chan, sleeper,
        buffered_sleep_enlisted(chan, RING_RECV, sleeper, is_blocked, TWILL_FOREVER));
}

NOINLINE int buffered_wake_up_unserved(struct buffered_sleeper *sleeper)
{
    struct twill_chan *const chan = buffered_awaited_by(sleeper);
    const int error = wait_error(fiber_of_verdict(sleeper->waiter.slot.verdict));
    return receive_unless_done(chan, sleeper, buffered_end_sleep(chan, RING_RECV, sleeper, error));
}
