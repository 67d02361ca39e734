/* A deque of fibers that grows as needed, and gives its memory back afterwards. */
#ifndef TWILL_SCHED_RUN_QUEUE_H
#define TWILL_SCHED_RUN_QUEUE_H

#include "fiber/fiber.h"
#include "lockfree/deque.h"

enum { RUN_QUEUE_FIRST_ORDER = 8, RUN_QUEUE_ORDER_STEP = 2, RUN_QUEUE_GROWTHS = 11 };

struct run_queue {
    OWN_LINE struct deque deque;
    OWN_LINE unsigned growths;
    deque_slot *grown[RUN_QUEUE_GROWTHS]; /* mapped at first need, and kept for slow thieves */
    OWN_LINE deque_slot first[1U << RUN_QUEUE_FIRST_ORDER];
};

/* The queue starts zeroed. */
void run_queue_init(struct run_queue *queue);
void run_queue_destroy(struct run_queue *queue);
COLD bool run_queue_grow(struct run_queue *queue);
/* Goes back to the first buffer if the queue is empty. */
void run_queue_shrink(struct run_queue *queue);

/* False if the queue is full and cannot grow. */
static inline bool run_queue_push(struct run_queue *queue, struct twill_fiber *fiber)
{
    while (unlikely(!deque_push(&queue->deque, fiber))) {
        if (!run_queue_grow(queue))
            return false;
    }
    return true;
}

static inline uint32_t run_queue_length(struct run_queue *queue)
{
    return deque_length(&queue->deque);
}

#endif
