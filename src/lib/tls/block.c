#include "lib/tls/block.h"

#include "lib/tls/errors.h"

struct block *block_new(size_t capacity)
{
    struct block *const block = malloc_keeping_errno(sizeof *block + capacity);
    if (block)
        *block =
            (struct block){.bytes = (char *)(block + 1), .capacity = capacity, .is_on_heap = true};
    return block;
}

void block_free(struct block *block)
{
    if (block && block->is_on_heap)
        free(block);
}

void block_queue_push(struct block_queue *queue, struct block *block)
{
    block->next = NULL;
    if (queue->last)
        queue->last->next = block;
    else
        queue->first = block;
    queue->last = block;
    queue->length += block_length(block);
}

struct block *block_queue_pop(struct block_queue *queue)
{
    struct block *const block = queue->first;
    if (!block)
        return NULL;
    queue->first = block->next;
    if (!queue->first)
        queue->last = NULL;
    queue->length -= block_length(block);
    return block;
}

void block_queue_drop(struct block_queue *queue, size_t n)
{
    while (queue->first && n >= block_length(queue->first)) {
        n -= block_length(queue->first);
        block_free(block_queue_pop(queue));
    }
    if (queue->first)
        queue->first->start += n;
    queue->length -= n;
}

void block_queue_clear(struct block_queue *queue)
{
    while (queue->first)
        block_free(block_queue_pop(queue));
}
