#include "sync/chan/buffered_order.h"

#include "sync/chan/buffered.h"
#include "sync/contention.h"

/* The clock costs half as much as a wake, so a fast stream of wakes reads it only so often. */
enum { OVERTAKES_PER_READING = 16 };

static bool has_starved(struct receiver_order *order)
{
    const uint32_t overtakes = order->overtakes++;
    if (overtakes > OVERTAKES_PER_READING && overtakes % OVERTAKES_PER_READING != 0)
        return false;
    const twill_time now = clock_now();
    if (overtakes == 0)
        order->first_overtaken_at = now;
    return now - order->first_overtaken_at > STARVING_AFTER;
}

struct park_slot *buffered_choose_receiver(struct park_stack *receivers)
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
        buffered_waiter_of(chosen)->has_lost = true;
    return chosen;
}
