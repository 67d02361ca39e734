#include "core/sched/fiber_deque.h"

#include "os/pages.h"

static unsigned order_of_growth(unsigned growth)
{
    return FIBER_DEQUE_FIRST_ORDER + (growth + 1) * FIBER_DEQUE_ORDER_STEP;
}

static size_t size_of_growth(unsigned growth)
{
    return sizeof(deque_slot) << order_of_growth(growth);
}

void fiber_deque_init(struct fiber_deque *queue)
{
    deque_set_buffer(&queue->deque, queue->first, FIBER_DEQUE_FIRST_ORDER);
    queue->growths = 0;
}

void fiber_deque_destroy(struct fiber_deque *queue)
{
    for (unsigned i = 0; i < FIBER_DEQUE_GROWTHS && queue->grown[i]; i++)
        (void)pages_unmap((void *)queue->grown[i], size_of_growth(i));
}

bool fiber_deque_grow(struct fiber_deque *queue)
{
    const unsigned growth = queue->growths;
    if (growth == FIBER_DEQUE_GROWTHS)
        return false;
    if (!queue->grown[growth] && !(queue->grown[growth] = pages_map(size_of_growth(growth))))
        return false;
    deque_set_buffer(&queue->deque, queue->grown[growth], order_of_growth(growth));
    queue->growths++;
    return true;
}

void fiber_deque_shrink(struct fiber_deque *queue)
{
    if (queue->growths == 0 || fiber_deque_length(queue) > 0)
        return;
    /* The length was read with no ordering; make the thieves' last copies come before reuse. */
    (void)load_acquire(&queue->deque.top);
    for (unsigned i = 0; i < queue->growths; i++)
        (void)pages_release((void *)queue->grown[i], size_of_growth(i));
    fiber_deque_init(queue);
}
