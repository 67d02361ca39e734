#include "core/sched/tier.h"

#include "core/sched/wake.h"

void tier_init(struct tier *tier)
{
    for (enum source source = 0; source < DEQUES; source++)
        fiber_deque_init(&tier->deques[source]);
}

void tier_destroy(struct tier *tier)
{
    for (enum source source = 0; source < DEQUES; source++)
        fiber_deque_destroy(&tier->deques[source]);
}

bool tier_is_grown(const struct tier *tier)
{
    for (enum source source = 0; source < DEQUES; source++) {
        if (tier->deques[source].growths > 0)
            return true;
    }
    return false;
}

void tier_trim(struct tier *tier)
{
    for (enum source source = 0; source < DEQUES; source++)
        fiber_deque_shrink(&tier->deques[source]);
}

HOT void tier_push(struct tier *tier, enum source source, struct twill_fiber *fiber)
{
    tier_note_use(tier, source);
    /* The inbox is intrusive, so it takes what a deque has no memory for. */
    if (unlikely(!fiber_deque_push(&tier->deques[source], fiber)))
        fiber_inject(fiber);
}

void tier_push_pinned(struct tier *tier, struct twill_fiber *fiber)
{
    fiber->link.next = NULL;
    *(tier->pinned ? &tier->last_pinned->next : &tier->pinned) = &fiber->link;
    tier->last_pinned = &fiber->link;
    tier->pinned_count++;
}

struct twill_fiber *tier_pop_pinned(struct tier *tier)
{
    struct twill_fiber *const fiber = fiber_of_link(tier->pinned);
    if (!fiber)
        return NULL;
    tier->pinned = fiber->link.next;
    /* As in prefetch.h, but a list shows only one step ahead. */
    if (--tier->pinned_count >= COLD_QUEUE_LENGTH) {
        fiber_prefetch_stack(fiber_of_link(tier->pinned));
        __builtin_prefetch(tier->pinned->next);
    }
    return fiber;
}

uint32_t tier_steal(struct tier *tier, enum source to, struct tier *victim, enum source from)
{
    void *fibers[DEQUE_BATCH];
    const uint32_t count = deque_steal(tier_deque(victim, from), fibers, DEQUE_BATCH);
    for (uint32_t i = 0; i < count; i++)
        tier_push(tier, to, fibers[i]);
    return count;
}
