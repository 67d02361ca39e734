#include "core/sched/prefetch.h"

HOT void prefetch_queued(struct worker *worker, uint32_t turns)
{
    struct run_queue *const queue = &worker->queue;
    struct deque *deque = queue->gate ? queue->gate : tier_deque(&queue->normal, SOURCE_WOKEN);
    if (!queue->gate && deque_span(deque) == 0)
        deque = tier_deque(&queue->normal, SOURCE_YIELDED);
    if (likely(deque_span(deque) < COLD_QUEUE_LENGTH))
        return;
    const struct twill_fiber *fiber;
    for (uint32_t n = 0; n < turns && (fiber = deque_nth_oldest(deque, PREFETCH_LEAD + n)); n++)
        fiber_prefetch_stack(fiber);
}
