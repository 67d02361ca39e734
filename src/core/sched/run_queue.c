#include "core/sched/run_queue.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/sched/branches.h"
#include "core/sched/spare.h"
#include "core/sched/stack_wait.h"
#include "core/sched/visit.h"
#include "core/sched/wake.h"

void run_queue_init(struct run_queue *queue)
{
    tier_init(&queue->normal);
}

void run_queue_destroy(struct run_queue *queue)
{
    FOR_EACH_TIER (tier, queue)
        tier_destroy(tier);
    free(load_relaxed(&queue->other_tiers));
}

bool run_queue_is_grown(struct run_queue *queue)
{
    FOR_EACH_TIER (tier, queue) {
        if (tier_is_grown(tier))
            return true;
    }
    return false;
}

void run_queue_trim(struct run_queue *queue)
{
    FOR_EACH_TIER (tier, queue)
        tier_trim(tier);
}

uint64_t run_queue_length(struct run_queue *queue)
{
    uint64_t length = run_queue_has_next(queue);
    FOR_EACH_TIER (tier, queue)
        length += tier_length(tier);
    return length;
}

enum rank run_queue_rank_for(struct run_queue *queue, int priority)
{
    if (likely(priority == 0))
        return RANK_NORMAL;
    if (!run_queue_has_priorities(queue)) {
        struct tier *const others = memory_lines(2 * sizeof *others);
        if (!others)
            return RANK_NORMAL;
        tier_init(&others[0]);
        tier_init(&others[1]);
        /* Pairs with run_queue_tier. */
        store_release(&queue->other_tiers, others);
    }
    return priority > 0 ? RANK_HIGH : RANK_LOW;
}

static struct tier *tier_for(struct run_queue *queue, const struct twill_fiber *fiber)
{
    return run_queue_tier(queue, run_queue_rank_for(queue, fiber->priority));
}

NOINLINE void run_queue_push_slow(struct run_queue *queue, enum source source,
                                  struct twill_fiber *fiber)
{
    if (fiber->pins > 0) {
        fiber_inject(fiber);
        return;
    }
    const enum rank rank = run_queue_rank_for(queue, fiber->priority);
    tier_push(run_queue_tier(queue, rank), source, fiber);
    if (rank == RANK_HIGH && queue->visit.rank != RANK_HIGH)
        visit_cut_short(queue);
}

void run_queue_push_pinned(struct run_queue *queue, struct twill_fiber *fiber)
{
    if (worker_of_queue(queue) != this_worker()) {
        (void)inbox_push(&queue->pinned_inbox, &fiber->link);
        return;
    }
    struct tier *const tier = tier_for(queue, fiber);
    tier_push_pinned(tier, fiber);
    /* Pinned fibers that wake each other keep the worker, as others do through `next`. */
    if (queue->visit.tier == tier && queue->visit.source == SOURCE_PINNED)
        queue->visit_left++;
    else
        visit_cut_short(queue);
}

void run_queue_admit_yielder(struct run_queue *queue)
{
    struct twill_fiber *const yielder = queue->yielder;
    if (!yielder)
        return;
    queue->yielder = NULL;
    if (yielder->pins > 0)
        tier_push_pinned(tier_for(queue, yielder), yielder);
    else
        tier_push(tier_for(queue, yielder), queue->yielder_source, yielder);
}

void run_queue_orphan(struct twill_fiber *fiber, enum source source)
{
    fiber->orphan_source = (uint8_t)(source + 1);
    fiber_pass_on(fiber, &fiber->scheduler->orphans);
}

void run_queue_orphan_all(struct run_queue *queue)
{
    visit_end_pass(queue);
    FOR_EACH_TIER (tier, queue) {
        branches_shelve_fresh(tier);
        for (enum source source = 0; source < DEQUES; source++) {
            for (struct twill_fiber *fiber; (fiber = deque_shift(tier_deque(tier, source)));)
                run_queue_orphan(fiber, source);
        }
    }
}

/* An orphan keeps its source also by way of the inbox, or yielders would get in front of events. */
static void take_each(struct run_queue *queue, struct inbox *inbox)
{
    struct inbox_node *link = inbox_take_in_order(inbox);
    while (link) {
        struct twill_fiber *const fiber = fiber_of_link(link);
        link = link->next;
        enum source source = fiber_has_begun(fiber) ? SOURCE_EVENTS : SOURCE_SPAWNED;
        if (unlikely(fiber->orphan_source)) {
            source = run_queue_source_of_orphan(fiber);
            fiber->orphan_source = 0;
        }
        run_queue_push(queue, source, fiber);
    }
}

HOT void run_queue_take_inbox(struct run_queue *queue)
{
    struct worker *const worker = worker_of_queue(queue);
    take_each(queue, &worker->scheduler->inbox);
    if (unlikely(!inbox_is_empty(&worker->scheduler->orphans)) && !spare_leaves_queues(worker))
        take_each(queue, &worker->scheduler->orphans);
}

HOT void run_queue_take_pinned(struct run_queue *queue)
{
    struct inbox_node *link = inbox_take_in_order(&queue->pinned_inbox);
    while (link) {
        struct twill_fiber *const fiber = fiber_of_link(link);
        link = link->next;
        tier_push_pinned(tier_for(queue, fiber), fiber);
    }
}

struct twill_fiber *run_queue_pop_unpinned(struct run_queue *queue)
{
    struct twill_fiber *fiber = next_slot_take(&queue->next);
    FOR_EACH_TIER (tier, queue) {
        for (enum source source = 0; !fiber && source < DEQUES; source++)
            fiber = deque_shift(tier_deque(tier, source));
    }
    return fiber;
}

struct twill_fiber *run_queue_pop_pinned(struct run_queue *queue)
{
    run_queue_take_pinned(queue);
    FOR_EACH_TIER (tier, queue) {
        if (tier->pinned)
            return tier_pop_pinned(tier);
    }
    return NULL;
}

HOT struct twill_fiber *run_queue_pop_post(struct run_queue *queue)
{
    struct worker *const worker = worker_of_queue(queue);
    if (unlikely(stack_wait_has_any(worker->scheduler))) {
        struct twill_fiber *const fiber = stack_wait_take(worker);
        if (fiber || stack_wait_blocks_posts(worker->scheduler))
            return fiber;
    }
    if (spare_leaves_posts(worker))
        return NULL;
    struct twill_fiber *const post =
        worker->scheduler->hooks.take_post(worker, &queue->post_lacks_memory);
    if (post && spare_leaves_queues(worker) && spare_seems_long(worker->scheduler, post->fn)) {
        run_queue_orphan(post, SOURCE_SPAWNED);
        return NULL;
    }
    return post;
}
