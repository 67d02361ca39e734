#include "core/sched/steal.h"

#include "os/clock.h"

/* It is in one long computation or blocking call. */
static bool is_stuck(const struct worker *worker, twill_time now)
{
    const twill_time heartbeat = load_relaxed(&worker->heartbeat);
    return heartbeat != 0 && now - heartbeat > STUCK_AFTER;
}

static bool start_backoff(struct worker *victim, twill_time now)
{
    if (is_stuck(victim, now))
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
    if (turns == 0)
        return run_queue_steal_next(&thief->queue, &victim->queue);
    if ((now - start) / (int64_t)turns < WORTH_MOVING)
        (void)start_backoff(victim, now);
    return 0;
}

static void rescue(struct worker *stuck, twill_time now)
{
    timer_wheel_fire(&stuck->timers, now);
    struct poller *const poller = scheduler_poller(stuck->scheduler);
    if (poller)
        poller->rescue(poller, stuck);
}

/* Each starts after the last one visited, so that thieves spread out. */
static struct awake_set_tour tour_of_peers(const struct worker *thief)
{
    const struct scheduler *const scheduler = thief->scheduler;
    return awake_set_tour(&scheduler->awake_set, scheduler_worker_slots(scheduler),
                          thief->steal.last_visited + 1);
}

static HOT struct worker *next_peer(struct worker *thief, struct awake_set_tour *tour)
{
    while (awake_set_next(tour, &thief->steal.last_visited)) {
        if (thief->steal.last_visited != thief->index)
            return thief->scheduler->workers[thief->steal.last_visited];
    }
    return NULL;
}

HOT bool steal_from_any(struct worker *thief, twill_time now, bool ignores_backoff)
{
    struct awake_set_tour tour = tour_of_peers(thief);
    for (struct worker *victim; (victim = next_peer(thief, &tour));) {
        if (is_stuck(victim, now))
            rescue(victim, now);
        if (worker_has_queued(thief))
            return true;
        if (!ignores_backoff && steal_is_backed_off(victim, now))
            continue;
        uint32_t count = run_queue_steal(&thief->queue, &victim->queue);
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

void steal_to_balance(struct worker *thief, twill_time now)
{
    struct awake_set_tour tour = tour_of_peers(thief);
    struct worker *const peer = next_peer(thief, &tour);
    if (!peer)
        return;
    uint32_t count = 0;
    if (is_stuck(peer, now)) {
        rescue(peer, now);
        /* If the thief has a backlog of its own, the fibers would wait just as long there. */
        if (!worker_has_queued(thief) &&
            (count = run_queue_steal(&thief->queue, &peer->queue)) == 0)
            count = run_queue_steal_next(&thief->queue, &peer->queue);
    }
    if (worker_ready_count(peer) > 2 * worker_ready_count(thief) + 2)
        count += run_queue_steal_ready(&thief->queue, &peer->queue);
    owner_add(&thief->steal.count, count);
}

bool steal_is_possible(const struct worker *thief, twill_time now)
{
    struct awake_set_tour tour = tour_of_peers(thief);
    for (uint32_t index; awake_set_next(&tour, &index);) {
        struct worker *const victim = thief->scheduler->workers[index];
        if (victim != thief && !steal_is_backed_off(victim, now) && worker_has_queued(victim))
            return true;
    }
    return false;
}
