#include "core/sched/steal.h"

#include "core/sched/branches.h"
#include "core/sched/rescue.h"
#include "core/sched/short_work.h"
#include "core/sched/spare.h"
#include "os/clock.h"

static bool start_backoff(struct worker *victim, twill_time now)
{
    if (worker_is_stuck(victim, now))
        return false;
    store_relaxed(&victim->steal_backoff_until, now + STEAL_BACKOFF_TIME);
    return true;
}

/* Only from a waker that goes on running, so that fibers which take short turns stay together. */
static uint32_t steal_next_if_neglected(struct worker *thief, struct worker *victim)
{
    if (!run_queue_has_next(&victim->queue))
        return 0;
    const uint64_t turns_before = worker_turns(victim);
    const twill_time start = clock_now();
    const twill_time now = clock_spin_until(start + NEXT_GRACE);
    const uint64_t turns = worker_turns(victim) - turns_before;
    if (turns == 0) {
        struct twill_fiber *const fiber = next_slot_steal(&victim->queue.next);
        if (fiber)
            run_queue_push(&thief->queue, SOURCE_WOKEN, fiber);
        return fiber != NULL;
    }
    if ((now - start) / (int64_t)turns < WORTH_MOVING)
        (void)start_backoff(victim, now);
    return 0;
}

struct tier *steal_own_tier(struct worker *thief, enum rank rank)
{
    const bool exists = run_queue_rank_for(&thief->queue, RANK_NORMAL - (int)rank) == rank;
    return exists ? run_queue_tier(&thief->queue, rank) : NULL;
}

uint32_t steal_batch(struct worker *thief, struct worker *victim, enum rank above)
{
    FOR_EACH_TIER (theirs, &victim->queue) {
        const uint32_t occupied = theirs_rank < above ? tier_occupied(theirs) : 0;
        struct tier *const own = occupied ? steal_own_tier(thief, theirs_rank) : NULL;
        if (own) {
            const enum source source = (enum source)__builtin_ctz(occupied);
            return branches_are_in(source) ? branches_steal_one(own, theirs, source)
                                           : tier_steal(own, source, theirs, source);
        }
    }
    return 0;
}

struct awake_set_tour steal_tour(const struct worker *thief)
{
    const struct scheduler *const scheduler = thief->scheduler;
    return awake_set_tour(&scheduler->awake_set, scheduler_worker_slots(scheduler),
                          thief->steal.last_visited + 1);
}

HOT struct worker *steal_next_peer(struct worker *thief, struct awake_set_tour *tour)
{
    while (awake_set_next(tour, &thief->steal.last_visited)) {
        if (thief->steal.last_visited != thief->index)
            return thief->scheduler->workers[thief->steal.last_visited];
    }
    return NULL;
}

HOT bool steal_from_any(struct worker *thief, twill_time now, bool ignores_backoff)
{
    struct awake_set_tour tour = steal_tour(thief);
    for (struct worker *victim; (victim = steal_next_peer(thief, &tour));) {
        if (worker_is_stuck(victim, now)) {
            rescue_timers_and_io(thief, victim, now);
            if (spare_leaves_queues(thief) && worker_has_queued(victim))
                owner_add(&thief->steal.count, short_work_take(thief, victim, now));
        }
        if (worker_has_queued(thief))
            return true;
        if (spare_leaves_queues(thief) || (!ignores_backoff && steal_is_backed_off(victim, now)))
            continue;
        uint32_t count = steal_batch(thief, victim, RANKS);
        if (count == 0)
            count = steal_next_if_neglected(thief, victim);
        if (count > 0) {
            steal_end_backoff(victim);
            owner_add(&thief->steal.count, count);
            thief->steal.last_victim = victim;
            thief->steal.pays_after = clock_now() + count * WORTH_MOVING;
            return true;
        }
    }
    return false;
}

HOT bool steal_judge_last(struct worker *thief, twill_time now)
{
    struct worker *const victim = thief->steal.last_victim;
    thief->steal.last_victim = NULL;
    return victim && now < thief->steal.pays_after && start_backoff(victim, now);
}

bool steal_is_possible(const struct worker *thief, twill_time now)
{
    if (spare_leaves_queues(thief))
        return false;
    struct awake_set_tour tour = steal_tour(thief);
    for (uint32_t index; awake_set_next(&tour, &index);) {
        struct worker *const victim = thief->scheduler->workers[index];
        if (victim != thief && !steal_is_backed_off(victim, now) && worker_has_queued(victim))
            return true;
    }
    return false;
}
