/*
 * Records on their way between OpenSSL and the transport. A block changes hands whole, so its bytes
 * are not copied on the way, and it is freed with its last byte, so an idle connection has none.
 */
#ifndef TWILL_LIB_TLS_BLOCK_H
#define TWILL_LIB_TLS_BLOCK_H

#include <stdbool.h>
#include <stddef.h>

/* The most plain text in a record, and room for that record once it is sealed. */
#define RECORD_TEXT_SIZE ((size_t)16 * 1024)
#define RECORD_OVERHEAD ((size_t)512)
#define RECORD_SIZE (RECORD_TEXT_SIZE + RECORD_OVERHEAD)

struct block {
    struct block *next;
    char *bytes;
    size_t start;
    size_t end;
    size_t capacity;
    bool is_on_heap;
};

/* All-zero is empty. None of its blocks is empty. */
struct block_queue {
    struct block *first;
    struct block *last;
    size_t length; /* in bytes */
};

/* Returns an empty block, or NULL. */
struct block *block_new(size_t capacity);

/* It ignores NULL, and a block that block_new did not make. */
void block_free(struct block *block);

static inline size_t block_length(const struct block *block)
{
    return block->end - block->start;
}

void block_queue_push(struct block_queue *queue, struct block *block);

/* Returns NULL if the queue is empty. */
struct block *block_queue_pop(struct block_queue *queue);

/* Removes n of its bytes from the front. */
void block_queue_drop(struct block_queue *queue, size_t n);

void block_queue_clear(struct block_queue *queue);

#endif
