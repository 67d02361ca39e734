#include "core/sched/run_queue.h"

#include "core/sched/stack_wait.h"
#include "core/sched/wake.h"

enum source { SOURCE_READY, SOURCE_FRESH, SOURCE_POSTS, SOURCE_PINNED, SOURCES };

static struct worker *owner_of(struct run_queue *queue)
{
    return container_of(queue, struct worker, queue);
}

void run_queue_init(struct run_queue *queue)
{
    fiber_deque_init(&queue->ready);
    fiber_deque_init(&queue->fresh);
}

void run_queue_destroy(struct run_queue *queue)
{
    fiber_deque_destroy(&queue->ready);
    fiber_deque_destroy(&queue->fresh);
}

bool run_queue_is_grown(const struct run_queue *queue)
{
    return queue->ready.growths > 0 || queue->fresh.growths > 0;
}

void run_queue_trim(struct run_queue *queue)
{
    fiber_deque_shrink(&queue->ready);
    fiber_deque_shrink(&queue->fresh);
}

/* The inboxes are intrusive, so they take what a deque has no memory for. */
static void push(struct fiber_deque *deque, struct twill_fiber *fiber)
{
    if (unlikely(fiber->pins > 0 || !fiber_deque_push(deque, fiber)))
        fiber_inject(fiber);
}

void run_queue_push_new(struct run_queue *queue, struct twill_fiber *fiber)
{
    push(&queue->fresh, fiber);
}

void run_queue_push_back(struct run_queue *queue, struct twill_fiber *fiber)
{
    push(&queue->ready, fiber);
}

void run_queue_push_pinned(struct run_queue *queue, struct twill_fiber *fiber)
{
    (void)inbox_push(&queue->pinned_inbox, &fiber->link);
    if (owner_of(queue) == this_worker())
        queue->direct_until = 0;
}

void run_queue_admit_yielder(struct run_queue *queue)
{
    struct twill_fiber *const yielder = queue->yielder;
    queue->yielder = NULL;
    if (yielder)
        run_queue_push_back(queue, yielder);
}

HOT bool run_queue_take_inbox(struct run_queue *queue)
{
    struct inbox_node *link = inbox_take_in_order(&owner_of(queue)->scheduler->inbox);
    const bool any = link != NULL;
    while (link) {
        struct twill_fiber *const fiber = fiber_of_link(link);
        link = link->next;
        run_queue_push_back(queue, fiber);
    }
    return any;
}

HOT struct twill_fiber *run_queue_pop_pinned(struct run_queue *queue)
{
    if (!queue->pinned && !(queue->pinned = inbox_take_in_order(&queue->pinned_inbox)))
        return NULL;
    struct twill_fiber *const fiber = fiber_of_link(queue->pinned);
    queue->pinned = fiber->link.next;
    /* No other worker was woken for this fiber, and it may keep ours from its timers and I/O. */
    idle_ensure_watched(owner_of(queue));
    return fiber;
}

HOT struct twill_fiber *run_queue_pop_post(struct run_queue *queue)
{
    struct worker *const worker = owner_of(queue);
    if (unlikely(stack_wait_has_any(worker->scheduler))) {
        struct twill_fiber *const fiber = stack_wait_take(worker);
        if (fiber || stack_wait_blocks_posts(worker->scheduler))
            return fiber;
    }
    return worker->scheduler->hooks.take_post(worker, &queue->post_lacks_memory);
}

/*
 * Newest first would starve old fibers, so now and then the oldest goes. In fork-join that opens
 * another branch while the last is unfinished, so it is done less often while the queue grows.
 */
static struct twill_fiber *pop_fresh_with_aging(struct run_queue *queue)
{
    struct aging *const aging = &queue->aging;
    const twill_time now = worker_clock(owner_of(queue));
    const uint32_t length = fiber_deque_length(&queue->fresh);
    if (length == 0 || now - aging->last_at < aging->period)
        return deque_pop(&queue->fresh.deque);
    const int64_t period = length >= aging->length
                               ? MIN(2 * aging->period + TIME_SLICE, LONGEST_AGING_PERIOD)
                               : aging->period / 4;
    *aging = (struct aging){now, period, length};
    return deque_shift(&queue->fresh.deque);
}

/* Posts get a run of turns, as one for each rotation would be far less than their share. */
static struct twill_fiber *pop_first_of_posts(struct run_queue *queue)
{
    struct scheduler *const scheduler = owner_of(queue)->scheduler;
    struct twill_fiber *const post = run_queue_pop_post(queue);
    const size_t behind = post ? scheduler->hooks.count_posts(scheduler) : 0;
    queue->posts_due = (uint32_t)MIN(behind, POST_STREAK_LIMIT);
    return post;
}

static struct twill_fiber *pop_from(struct run_queue *queue, enum source source)
{
    switch (source) {
    case SOURCE_READY:
        return deque_shift(&queue->ready.deque);
    case SOURCE_FRESH:
        return pop_fresh_with_aging(queue);
    case SOURCE_POSTS:
        return pop_first_of_posts(queue);
    default:
        return run_queue_pop_pinned(queue);
    }
}

static struct twill_fiber *pop_in_rotation(struct run_queue *queue)
{
    /* Two fibers that wake each other would otherwise keep the slot, and the worker, for ever. */
    struct twill_fiber *const next = run_queue_pop_next(queue);
    if (next)
        run_queue_push_back(queue, next);
    struct twill_fiber *fiber = NULL;
    for (unsigned tried = 0; !fiber && tried < SOURCES; tried++)
        fiber = pop_from(queue, (enum source)(queue->rotation++ % SOURCES));
    return fiber;
}

static struct twill_fiber *pop_in_order(struct run_queue *queue)
{
    struct twill_fiber *fiber = NULL;
    if (queue->posts_due > 0) {
        fiber = run_queue_pop_post(queue);
        queue->posts_due = fiber ? queue->posts_due - 1 : 0;
    }
    if (!fiber && (queue->pinned_goes_first = !queue->pinned_goes_first))
        fiber = run_queue_pop_pinned(queue);
    if (!fiber)
        fiber = run_queue_pop(queue);
    if (!fiber && run_queue_take_inbox(queue))
        fiber = run_queue_pop(queue);
    if (!fiber)
        fiber = run_queue_pop_pinned(queue);
    return fiber ? fiber : run_queue_pop_post(queue);
}

HOT struct twill_fiber *run_queue_choose(struct run_queue *queue, bool is_fair)
{
    ASSERT_IN_SCHEDULER(owner_of(queue));
    struct twill_fiber *fiber = is_fair ? pop_in_rotation(queue) : NULL;
    if (!fiber)
        fiber = pop_in_order(queue);
    if (!fiber && (fiber = queue->yielder))
        queue->yielder = NULL;
    run_queue_admit_yielder(queue);
    return fiber;
}

void run_queue_allow_direct(struct run_queue *queue, uint64_t until)
{
    const bool needs_scheduler =
        queue->posts_due > 0 || queue->pinned || run_queue_has_pinned(queue);
    queue->direct_until = needs_scheduler ? 0 : until;
}

static uint32_t steal_batch(struct fiber_deque *to, struct fiber_deque *from)
{
    void *fibers[DEQUE_BATCH];
    const uint32_t count = fiber_deque_length(from) > 0 ? deque_steal(&from->deque, fibers) : 0;
    /* Not by `push`, whose look at `pins` would be a cache miss for each fiber. */
    for (uint32_t i = 0; i < count; i++) {
        if (!fiber_deque_push(to, fibers[i]))
            fiber_inject(fibers[i]);
    }
    return count;
}

uint32_t run_queue_steal_ready(struct run_queue *queue, struct run_queue *victim)
{
    return steal_batch(&queue->ready, &victim->ready);
}

uint32_t run_queue_steal(struct run_queue *queue, struct run_queue *victim)
{
    const uint32_t count = run_queue_steal_ready(queue, victim);
    return count > 0 ? count : steal_batch(&queue->fresh, &victim->fresh);
}

uint32_t run_queue_steal_next(struct run_queue *queue, struct run_queue *victim)
{
    struct twill_fiber *const fiber = run_queue_pop_next(victim);
    if (fiber)
        run_queue_push_back(queue, fiber);
    return fiber != NULL;
}
