#include "core/sched/visit.h"

#include "core/sched/branches.h"
#include "core/sched/idle.h"
#include "core/sched/slice.h"

#define BIT(number) (UINT32_C(1) << (number))

/* The gate of a visit whose fibers only the scheduler can take. It is never written. */
static struct deque closed_gate;

static void end_visit(struct run_queue *queue)
{
    static const uint64_t cost[RANKS] = {1, NORMAL_TIME_COST, LOW_TIME_COST};
    struct worker *const worker = worker_of_queue(queue);
    struct visit *const visit = &queue->visit;
    struct tier *const tier = visit->tier;
    /* Two fibers that wake each other would otherwise keep the slot, and the worker, for ever. */
    struct twill_fiber *const next = next_slot_take(&queue->next);
    if (next)
        tier_push(&queue->normal, SOURCE_WOKEN, next);
    if (!tier)
        return;
    visit->tier = NULL;
    const uint64_t spent = MIN(worker->slice.read_at - visit->began, (uint64_t)LONGEST_CHARGE) + 1;
    shares_charge(&tier->shares, visit->source, spent);
    if (run_queue_has_priorities(queue))
        shares_charge(&visit->tiers, visit->rank, spent * cost[visit->rank]);

    if (queue->runs_children ||
        (queue->gate && deque_end(tier_deque(tier, SOURCE_FRESH)) != queue->floor))
        branches_end_visit(tier, visit->source, queue->floor, visit->ages, worker_clock(worker));
}

void visit_end_pass(struct run_queue *queue)
{
    end_visit(queue);
    FOR_EACH_TIER (tier, queue) {
        tier->visited = 0;
        branches_sift_fresh(tier, worker_clock(worker_of_queue(queue)));
    }
}

static struct twill_fiber *pop_for_scheduler(struct run_queue *queue)
{
    struct visit *const visit = &queue->visit;
    struct tier *const tier = visit->tier;
    if (visit->source == SOURCE_POSTS)
        return run_queue_pop_post(queue);
    if (visit->source == SOURCE_OLDEST)
        return branches_take_oldest(tier, SOURCE_FRESH, &visit->ages);
    if (visit->source == SOURCE_BRANCHES)
        return branches_take_oldest(tier, SOURCE_BRANCHES, &visit->ages);
    /* No other worker was woken for this fiber, and it may keep ours from its timers and I/O. */
    idle_ensure_watched(worker_of_queue(queue));
    return tier_pop_pinned(tier);
}

/* The visit's next fiber, apart from `next`. NULL ends the visit. */
static struct twill_fiber *pop_visited(struct run_queue *queue)
{
    struct twill_fiber *const fiber = run_queue_pop_from(queue, queue->visit.tier);
    if (fiber || queue->gate != &closed_gate || queue->visit_left == 0)
        return fiber;
    queue->visit_left--;
    return pop_for_scheduler(queue);
}

static void set_gate(struct run_queue *queue, struct tier *tier, enum source source)
{
    queue->gate = &closed_gate;
    switch (source) {
    case SOURCE_FRESH:
        queue->gate = NULL;
        break;
    case SOURCE_BRANCHES:
        queue->visit_left = tier_length_of(tier, source);
        break;
    case SOURCE_FORKS:
        queue->visit_left = 0;
        queue->visit.ages = branches_resume_fork(tier, worker_clock(worker_of_queue(queue)));
        break;
    case SOURCE_OLDEST:
        queue->visit_left = OLDEST_IN_A_VISIT;
        break;
    case SOURCE_PINNED:
        queue->visit_left = tier->pinned_count;
        break;
    case SOURCE_POSTS:
        queue->visit_left = POSTS_IN_A_VISIT;
        break;
    default:
        queue->gate = tier_deque(tier, source);
        queue->visit_left = tier_length_of(tier, source);
    }
}

static void begin_visit(struct run_queue *queue, enum rank rank, enum source source,
                        bool has_rivals)
{
    struct visit *const visit = &queue->visit;
    struct tier *const tier = run_queue_tier(queue, rank);
    visit->tier = tier;
    visit->rank = rank;
    visit->source = source;
    visit->is_cut_short = false;
    visit->has_rivals = has_rivals;
    visit->ages = false;
    if (branches_are_in(source))
        branches_shelve_fresh(tier);
    queue->runs_children = branches_grow_in(source);
    queue->floor = deque_end(tier_deque(tier, SOURCE_FRESH));
    visit->began = worker_of_queue(queue)->slice.read_at;
    set_gate(queue, tier, source);
}

/* NULL, with no visit begun, if the source turns out to be empty. */
static struct twill_fiber *try_visit(struct run_queue *queue, enum rank rank, enum source source,
                                     bool has_rivals)
{
    /* There is seldom a post, and a spinning worker asks all the time. */
    struct twill_fiber *fiber = NULL;
    if (source == SOURCE_POSTS && !(fiber = run_queue_pop_post(queue)))
        return NULL;
    begin_visit(queue, rank, source, has_rivals);
    struct tier *const tier = queue->visit.tier;
    if (!fiber && !(fiber = pop_visited(queue))) {
        queue->visit.tier = NULL;
        return NULL;
    }
    tier->visited |= BIT(source);
    shares_choose(&tier->shares, source);
    /* So that a long turn is charged to its own source, and not to the next. */
    if (has_rivals || run_queue_has_priorities(queue))
        slice_time_next_turn(worker_of_queue(queue));
    return fiber;
}

/* A bit for each source that has fibers. Only a try would tell of the posts. */
static uint32_t waiting_sources(struct run_queue *queue, struct tier *tier)
{
    uint32_t waiting = tier_occupied(tier) | (tier->pinned ? BIT(SOURCE_PINNED) : 0);
    if (branches_may_age(tier, worker_clock(worker_of_queue(queue))))
        waiting |= BIT(SOURCE_OLDEST);
    if (unlikely(waiting & BIT(SOURCE_FORKS)) && branches_hold_back_forks(tier))
        waiting &= ~BIT(SOURCE_FORKS);
    return waiting;
}

/*
 * Each source has at most one visit in a pass, so a fiber that yields goes behind all the others.
 * If nothing but the plain order's sources is left then, that order has the rest of the slice.
 */
static struct twill_fiber *visit_tier(struct run_queue *queue, enum rank rank)
{
    struct tier *const tier = run_queue_tier(queue, rank);
    const uint32_t known = waiting_sources(queue, tier);
    uint32_t waiting = known | (rank == RANK_NORMAL ? BIT(SOURCE_POSTS) : 0);
    while (waiting) {
        enum source source = SOURCE_FRESH;
        if (waiting & ~tier->visited) {
            source = (enum source)shares_first(&tier->shares, waiting & ~tier->visited);
        } else if (waiting & ~TIER_PLAIN & ~BIT(SOURCE_OLDEST)) {
            tier->visited &= BIT(SOURCE_OLDEST);
            continue;
        }
        const uint32_t served =
            source == SOURCE_FRESH ? TIER_PLAIN | BIT(SOURCE_OLDEST) : BIT(source);
        struct twill_fiber *const fiber = try_visit(queue, rank, source, known & ~served);
        if (fiber)
            return fiber;
        waiting &= ~served;
    }
    return NULL;
}

/* The yielder goes on if no other fiber of its tier waits. */
static struct twill_fiber *visit_tier_or_yielder(struct run_queue *queue, enum rank rank)
{
    struct twill_fiber *fiber = visit_tier(queue, rank);
    const struct twill_fiber *const yielder = queue->yielder;
    if (!fiber && yielder && run_queue_rank_for(queue, yielder->priority) == rank) {
        run_queue_admit_yielder(queue);
        fiber = visit_tier(queue, rank);
    }
    return fiber;
}

static struct twill_fiber *visit_any_tier(struct run_queue *queue)
{
    run_queue_take_inbox(queue);
    run_queue_take_pinned(queue);
    if (queue->yielder)
        (void)run_queue_rank_for(queue, queue->yielder->priority);
    if (!run_queue_has_priorities(queue))
        return visit_tier_or_yielder(queue, RANK_NORMAL);
    for (uint32_t untried = BIT(RANKS) - 1; untried;) {
        const enum rank rank = (enum rank)shares_first(&queue->visit.tiers, untried);
        struct twill_fiber *const fiber = visit_tier_or_yielder(queue, rank);
        if (fiber) {
            shares_choose(&queue->visit.tiers, rank);
            return fiber;
        }
        untried &= ~BIT(rank);
    }
    return NULL;
}

static struct twill_fiber *continue_visit(struct run_queue *queue)
{
    if (!queue->visit.tier || queue->visit.is_cut_short)
        return NULL;
    struct twill_fiber *const next = visit_is_direct(queue) ? next_slot_take(&queue->next) : NULL;
    return next ? next : pop_visited(queue);
}

HOT struct twill_fiber *visit_choose(struct run_queue *queue)
{
    ASSERT_IN_SCHEDULER(worker_of_queue(queue));
    struct twill_fiber *fiber = continue_visit(queue);
    if (!fiber) {
        /* What its fibers have queued for the kernel should not wait out another visit. */
        if (queue->visit.tier)
            polling_flush(worker_of_queue(queue));
        end_visit(queue);
        fiber = visit_any_tier(queue);
    }
    run_queue_admit_yielder(queue);
    return fiber;
}
