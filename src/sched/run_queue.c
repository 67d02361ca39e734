#include "sched/run_queue.h"

#include "os/pages.h"

static unsigned order_of_growth(unsigned growth)
{
    return RUN_QUEUE_FIRST_ORDER + (growth + 1) * RUN_QUEUE_ORDER_STEP;
}

static size_t size_of_growth(unsigned growth)
{
    return sizeof(deque_slot) << order_of_growth(growth);
}

void run_queue_init(struct run_queue *queue)
{
    deque_set_buffer(&queue->deque, queue->first, RUN_QUEUE_FIRST_ORDER);
    queue->growths = 0;
}

void run_queue_destroy(struct run_queue *queue)
{
    for (unsigned i = 0; i < RUN_QUEUE_GROWTHS && queue->grown[i]; i++)
        (void)pages_unmap((void *)queue->grown[i], size_of_growth(i));
}

bool run_queue_grow(struct run_queue *queue)
{
    const unsigned growth = queue->growths;
    if (growth == RUN_QUEUE_GROWTHS)
        return false;
    if (!queue->grown[growth] && !(queue->grown[growth] = pages_map(size_of_growth(growth))))
        return false;
    deque_set_buffer(&queue->deque, queue->grown[growth], order_of_growth(growth));
    queue->growths++;
    return true;
}

void run_queue_shrink(struct run_queue *queue)
{
    if (queue->growths == 0 || run_queue_length(queue) > 0)
        return;
    /* The length was read with no ordering; make the thieves' last copies come before reuse. */
    (void)load_acquire(&queue->deque.top);
    for (unsigned i = 0; i < queue->growths; i++)
        pages_release((void *)queue->grown[i], size_of_growth(i));
    run_queue_init(queue);
}
