#include "core/sched/short_work.h"

#include "base/race.h"
#include "core/sched/spare.h"
#include "core/sched/steal.h"

/* The fiber may be gone by now, but its descriptor stays mapped: see fiber/slab.h. */
READS_RACILY static twill_fn function_of(const struct twill_fiber *fiber)
{
    return *(const volatile twill_fn *)&fiber->fn;
}

static bool seems_short(const struct worker *stuck, const struct twill_fiber *fiber)
{
    return fiber && !spare_seems_long(stuck->scheduler, function_of(fiber));
}

static bool offers_other(const struct worker *stuck, struct tier *tier, enum source source)
{
    if (source_is_event(source) || source == SOURCE_FORKS ||
        (source == SOURCE_FRESH && load_relaxed(&tier->branches.fresh_forks)))
        return false;
    return seems_short(stuck, deque_peek(tier_deque(tier, source)));
}

struct short_work short_work_find(struct worker *stuck)
{
    struct short_work found = {.has_others =
                                   seems_short(stuck, next_slot_peek(&stuck->queue.next))};
    FOR_EACH_TIER (tier, &stuck->queue) {
        for (enum source source = 0; source < DEQUES; source++) {
            found.has_events |= source_is_event(source) && tier_length_of(tier, source) > 0;
            found.has_others |= offers_other(stuck, tier, source);
        }
    }
    return found;
}

/* Fibers that have begun stay in their source, so that a crowd of one kind delays no other. */
static enum source destination(enum source from)
{
    return from == SOURCE_WOKEN || from == SOURCE_PREEMPTED || from == SOURCE_YIELDED
               ? from
               : SOURCE_RESCUED;
}

/* The fiber that a steal gets need not be the one that was seen. */
static uint32_t keep_if_short(struct worker *extra, struct twill_fiber *fiber, enum source from)
{
    if (!fiber)
        return 0;
    if (spare_seems_long(extra->scheduler, fiber->fn))
        run_queue_orphan(fiber, destination(from));
    else
        run_queue_push(&extra->queue, destination(from), fiber);
    return 1;
}

static uint32_t take_others(struct worker *extra, struct tier *own, struct worker *stuck,
                            struct tier *tier)
{
    /* New ones no faster than it runs them, since each may open a branch of a fork-join. */
    const bool has_room = tier_length_of(own, SOURCE_RESCUED) == 0;
    uint32_t count = 0;
    for (enum source source = 0; source < DEQUES; source++) {
        if (!has_room && destination(source) == SOURCE_RESCUED)
            continue;
        for (unsigned i = 0; i < DEQUE_BATCH && offers_other(stuck, tier, source); i++) {
            void *fiber;
            if (deque_steal(tier_deque(tier, source), &fiber, 1) == 1)
                count += keep_if_short(extra, fiber, source);
        }
    }
    return count;
}

uint32_t short_work_take(struct worker *extra, struct worker *stuck, twill_time now)
{
    /* Then the monitor has usually seen what it computes. If not, the next extra is kept to events.
     */
    const bool takes_others = worker_duty(extra) == DUTY_EVENTS_AND_POSTS &&
                              worker_held_for(stuck, now) > LONG_COMPUTATION;
    uint32_t count = 0;
    if (takes_others && seems_short(stuck, next_slot_peek(&stuck->queue.next)))
        count += keep_if_short(extra, next_slot_steal(&stuck->queue.next), SOURCE_WOKEN);
    FOR_EACH_TIER (theirs, &stuck->queue) {
        struct tier *const own = tier_occupied(theirs) ? steal_own_tier(extra, theirs_rank) : NULL;
        if (!own)
            continue;
        count += tier_steal(own, SOURCE_TIMERS, theirs, SOURCE_TIMERS);
        count += tier_steal(own, SOURCE_EVENTS, theirs, SOURCE_EVENTS);
        if (takes_others)
            count += take_others(extra, own, stuck, theirs);
    }
    const struct short_work left = short_work_find(stuck);
    extra->steal.is_rescuing |= left.has_events || (takes_others && left.has_others);
    return count;
}
