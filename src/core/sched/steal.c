#include "core/sched/steal.h"

#include "core/sched/wake.h"
#include "os/clock.h"

/* A worker at work whose rounds are this late is in one long computation or blocking call. */
#define STUCK_AFTER (300 * TWILL_US)
#define HUSH_TIME (3 * TWILL_MS)
/* A fiber that runs for less than this is cheaper to run where it is. */
#define WORTH_MOVING INT64_C(600)
/* How long a run-next fiber is left for its waker to block, as that usually is about to. */
#define NEXT_GRACE (2 * TWILL_US)

static bool is_hushed(const struct worker *worker, twill_time now)
{
    return now < load_relaxed(&worker->hushed_until);
}

static bool is_stuck(const struct worker *worker, twill_time now)
{
    const twill_time heartbeat = load_relaxed(&worker->heartbeat);
    return heartbeat != 0 && now - heartbeat > STUCK_AFTER;
}

static bool hush(struct worker *victim, twill_time now)
{
    if (is_stuck(victim, now))
        return false;
    store_relaxed(&victim->hushed_until, now + HUSH_TIME);
    return true;
}

static uint32_t steal_batch(struct worker *thief, struct fiber_deque *from, struct fiber_deque *to)
{
    void *fibers[DEQUE_BATCH];
    const uint32_t count = fiber_deque_length(from) > 0 ? deque_steal(&from->deque, fibers) : 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!fiber_deque_push(to, fibers[i]))
            fiber_send(thief->scheduler, fibers[i]);
    }
    owner_add(&thief->counters.steals, count);
    return count;
}

static uint32_t steal_queued(struct worker *thief, struct worker *victim)
{
    const uint32_t count = steal_batch(thief, &victim->ready, &thief->ready);
    return count > 0 ? count : steal_batch(thief, &victim->fresh, &thief->fresh);
}

static uint32_t steal_next(struct worker *thief, struct worker *victim)
{
    struct twill_fiber *const fiber = worker_take_next(victim);
    if (!fiber)
        return 0;
    fiber_requeue(thief, fiber);
    owner_add(&thief->counters.steals, 1);
    return 1;
}

/* Only from a waker that goes on running; fibers that take quick turns stay together. */
static uint32_t steal_next_if_neglected(struct worker *thief, struct worker *victim)
{
    if (!load_relaxed(&victim->next))
        return 0;
    const uint64_t turns_before = load_relaxed(&victim->turns);
    const twill_time start = clock_now();
    const twill_time now = clock_spin_until(start + NEXT_GRACE);
    const uint64_t turns = load_relaxed(&victim->turns) - turns_before;
    if (turns == 0)
        return steal_next(thief, victim);
    if ((now - start) / (int64_t)turns < WORTH_MOVING)
        (void)hush(victim, now);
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
                          thief->peer + 1);
}

static HOT struct worker *next_peer(struct worker *thief, struct awake_set_tour *tour)
{
    while (awake_set_next(tour, &thief->peer)) {
        if (thief->peer != thief->index)
            return thief->scheduler->workers[thief->peer];
    }
    return NULL;
}

HOT bool steal_from_any(struct worker *thief, twill_time now, bool ignore_hush)
{
    struct awake_set_tour tour = tour_of_peers(thief);
    for (struct worker *victim; (victim = next_peer(thief, &tour));) {
        if (is_stuck(victim, now))
            rescue(victim, now);
        if (worker_has_queued(thief))
            return true;
        if (!ignore_hush && is_hushed(victim, now))
            continue;
        uint32_t count = steal_queued(thief, victim);
        if (count == 0)
            count = steal_next_if_neglected(thief, victim);
        if (count > 0) {
            if (load_relaxed(&victim->hushed_until) != 0)
                store_relaxed(&victim->hushed_until, 0);
            thief->loot = (struct loot){victim, clock_now() + count * WORTH_MOVING};
            return true;
        }
    }
    return false;
}

HOT bool steal_judge_loot(struct worker *thief, twill_time now)
{
    const struct loot loot = thief->loot;
    thief->loot.victim = NULL;
    return loot.victim && now < loot.pays_after && hush(loot.victim, now);
}

void steal_to_balance(struct worker *thief, twill_time now)
{
    struct awake_set_tour tour = tour_of_peers(thief);
    struct worker *const peer = next_peer(thief, &tour);
    if (!peer)
        return;
    if (is_stuck(peer, now)) {
        rescue(peer, now);
        /* A worker with a backlog of its own would only move the wait. */
        if (!worker_has_queued(thief) && steal_queued(thief, peer) == 0)
            (void)steal_next(thief, peer);
    }
    if (fiber_deque_length(&peer->ready) > 2 * fiber_deque_length(&thief->ready) + 2)
        (void)steal_batch(thief, &peer->ready, &thief->ready);
}

bool steal_is_possible(const struct worker *thief, twill_time now)
{
    struct awake_set_tour tour = tour_of_peers(thief);
    for (uint32_t index; awake_set_next(&tour, &index);) {
        struct worker *const victim = thief->scheduler->workers[index];
        if (victim != thief && worker_has_queued(victim) && !is_hushed(victim, now))
            return true;
    }
    return false;
}
