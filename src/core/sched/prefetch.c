#include "core/sched/prefetch.h"

HOT void prefetch_queued(struct worker *worker, uint32_t turns)
{
    struct run_queue *const queue = &worker->queue;
    struct deque *deque = queue->gate ? queue->gate : tier_deque(&queue->normal, SOURCE_WOKEN);
    if (!queue->gate && deque_span(deque) == 0)
        deque = tier_deque(&queue->normal, SOURCE_YIELDED);
    if (likely(deque_span(deque) < COLD_QUEUE_LENGTH))
        return;
    const struct twill_fiber *fibers[LONGEST_STRIDE];
    uint32_t count = 0;
    /* One line of each first, so that the walks of the page tables overlap. */
    for (; count < turns && (fibers[count] = deque_nth_oldest(deque, PREFETCH_LEAD + count));
         count++)
        __builtin_prefetch(load_relaxed(&fibers[count]->context.sp));
    for (uint32_t i = 0; i < count; i++)
        fiber_prefetch(fibers[i]);
}
