#include "core/sched/prefetch.h"

static NOINLINE void prefetch_from(struct worker *worker, struct deque *deque, uint32_t turns)
{
    spin_lock(&worker->prefetch_lock);
    /* Pairs with prefetch_await_readers: it sees our lock, or we see that the fiber has gone. */
    fence_after_rmw();
    const struct twill_fiber *fiber;
    for (uint32_t n = 0; n < turns && (fiber = deque_nth_oldest(deque, PREFETCH_LEAD + n)); n++)
        fiber_prefetch_stack(fiber);
    spin_unlock(&worker->prefetch_lock);
}

HOT void prefetch_queued(struct worker *worker, uint32_t turns)
{
    struct run_queue *const queue = &worker->queue;
    struct deque *deque = queue->gate ? queue->gate : tier_deque(&queue->normal, SOURCE_WOKEN);
    if (!queue->gate && deque_span(deque) == 0)
        deque = tier_deque(&queue->normal, SOURCE_YIELDED);
    if (unlikely(deque_span(deque) >= COLD_QUEUE_LENGTH))
        prefetch_from(worker, deque, turns);
}

void prefetch_await_readers(struct scheduler *scheduler)
{
    /* Pairs with the fence in prefetch_from. */
    fence_seq_cst();
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++)
        spin_await_unlocked(&scheduler->workers[i]->prefetch_lock);
}
