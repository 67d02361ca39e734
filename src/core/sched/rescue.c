#include "core/sched/rescue.h"

#include "core/sched/branches.h"
#include "core/sched/maintenance.h"
#include "core/sched/short_work.h"
#include "core/sched/spare.h"
#include "core/sched/steal.h"

void rescue_timers_and_io(struct worker *worker, struct worker *stuck, twill_time now)
{
    maintenance_fire_timers(worker, &stuck->timers, now);
    struct poller *const poller = scheduler_poller(stuck->scheduler);
    if (poller)
        poller->rescue(poller, stuck);
}

/* Workers whose turns are all long would only pass their stacks to and fro. */
static uint32_t rescue_tier(struct tier *own, struct tier *stuck, bool is_far_slower)
{
    const uint32_t occupied = tier_occupied(stuck);
    const uint32_t lines = occupied & ~TIER_STACKS;
    uint32_t count = 0;
    if (occupied & TIER_STACKS && (is_far_slower || !(tier_occupied(own) & TIER_STACKS)))
        count = branches_steal_all(own, stuck);
    /* Timers and I/O stay what they are, in case the rescuer gets stuck too. */
    const enum source from = (enum source)__builtin_ctz(lines | 1U << DEQUES);
    const enum source to = source_is_event(from) ? from : SOURCE_RESCUED;
    if (lines && (to != SOURCE_RESCUED || tier_length_of(own, to) == 0))
        count += tier_steal(own, to, stuck, from);
    return count;
}

static uint32_t rescue_fibers(struct worker *worker, struct worker *stuck, bool is_far_slower)
{
    struct twill_fiber *const next = next_slot_steal(&stuck->queue.next);
    if (next)
        run_queue_push(&worker->queue, SOURCE_RESCUED, next);
    uint32_t count = next != NULL;
    FOR_EACH_TIER (tier, &stuck->queue) {
        struct tier *const own = tier_occupied(tier) ? steal_own_tier(worker, tier_rank) : NULL;
        if (own)
            count += rescue_tier(own, tier, is_far_slower);
    }
    return count;
}

/* Stacks are left to idle workers, as each fiber that moves opens a branch of a fork-join. */
static uint32_t even_out(struct tier *own, struct tier *peer)
{
    enum source longest = 0;
    uint64_t mine = 0;
    uint64_t theirs = 0;
    for (enum source source = 0; source < DEQUES; source++) {
        if (TIER_STACKS >> source & 1)
            continue;
        mine += tier_length_of(own, source);
        theirs += tier_length_of(peer, source);
        if (tier_length_of(peer, source) > tier_length_of(peer, longest))
            longest = source;
    }
    return theirs > 2 * mine + 2 ? tier_steal(own, longest, peer, longest) : 0;
}

/* RANKS if it has nothing to run. */
static enum rank best_rank(struct worker *worker)
{
    struct run_queue *const queue = &worker->queue;
    const enum rank of_yielder =
        queue->yielder ? run_queue_rank_for(queue, queue->yielder->priority) : RANKS;
    FOR_EACH_TIER (tier, queue) {
        if (tier_occupied(tier) || tier->pinned || tier_rank == of_yielder)
            return tier_rank;
    }
    return RANKS;
}

static uint32_t balance(struct worker *worker, struct worker *peer, bool may_even_out)
{
    const enum rank best = best_rank(worker);
    uint32_t count = best < RANKS ? steal_batch(worker, peer, best) : 0;
    FOR_EACH_TIER (tier, &peer->queue) {
        struct tier *const own =
            may_even_out && tier_occupied(tier) ? steal_own_tier(worker, tier_rank) : NULL;
        if (own)
            count += even_out(own, tier);
    }
    return count;
}

void rescue_and_balance(struct worker *worker, twill_time now, int64_t last_slice)
{
    const bool may_steal = !spare_leaves_queues(worker);
    const bool was_rescuing = worker->steal.is_rescuing;
    worker->steal.is_rescuing = false;
    uint32_t count = 0;
    /* Every stuck peer that the tour meets, and one other. */
    struct awake_set_tour tour = steal_tour(worker);
    for (struct worker *peer; (peer = steal_next_peer(worker, &tour));) {
        const int64_t held = worker_held_for(peer, now);
        if (held <= STUCK_AFTER) {
            if (was_rescuing)
                continue;
            count += may_steal ? balance(worker, peer, now == worker->balanced_at) : 0;
            break;
        }
        rescue_timers_and_io(worker, peer, now);
        if (!worker_has_queued(peer))
            continue;
        if (!may_steal) {
            count += short_work_take(worker, peer, now);
        } else {
            count += rescue_fibers(worker, peer, held > FAR_SLOWER * last_slice);
            worker->steal.is_rescuing |= worker_has_queued(peer);
        }
    }
    owner_add(&worker->steal.count, count);
}
