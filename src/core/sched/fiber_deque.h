/* A deque of fibers that grows as needed, and gives its memory back afterwards. */
#ifndef TWILL_CORE_SCHED_FIBER_DEQUE_H
#define TWILL_CORE_SCHED_FIBER_DEQUE_H

#include "fiber/fiber.h"
#include "lockfree/deque.h"

enum { FIBER_DEQUE_FIRST_ORDER = 8, FIBER_DEQUE_ORDER_STEP = 2, FIBER_DEQUE_GROWTHS = 11 };

struct fiber_deque {
    OWN_LINE struct deque deque;
    OWN_LINE unsigned growths;
    deque_slot *grown[FIBER_DEQUE_GROWTHS]; /* kept mapped, as a thief may still read them */
    OWN_LINE deque_slot first[1U << FIBER_DEQUE_FIRST_ORDER];
};

/* The queue starts zeroed. */
void fiber_deque_init(struct fiber_deque *queue);
void fiber_deque_destroy(struct fiber_deque *queue);
COLD bool fiber_deque_grow(struct fiber_deque *queue);
/* Goes back to the first buffer if the queue is empty. */
void fiber_deque_shrink(struct fiber_deque *queue);

/* False if the queue is full and cannot grow. */
static inline bool fiber_deque_push(struct fiber_deque *queue, struct twill_fiber *fiber)
{
    while (unlikely(!deque_push(&queue->deque, fiber))) {
        if (!fiber_deque_grow(queue))
            return false;
    }
    return true;
}

static inline uint32_t fiber_deque_length(struct fiber_deque *queue)
{
    return deque_length(&queue->deque);
}

#endif
