/*
 * The latest items of a series, for any number of readers, who write nothing. One writer at a time
 * overwrites the oldest. It is a sequence lock: a reader copies an item, and then checks that the
 * writer has not begun on its cell (Boehm, "Can seqlocks get along with programming language memory
 * models?", 2012).
 */
#ifndef TWILL_LOCKFREE_LATEST_RING_H
#define TWILL_LOCKFREE_LATEST_RING_H

#include <string.h>

#include "base/atomic.h"

/* Items are numbered from 0. */
struct latest_ring {
    ATOMIC(uint64_t) begun;
    ATOMIC(uint64_t) written;
    size_t item_size;
    size_t capacity;
    ATOMIC(uint64_t) * words;
};

static inline size_t latest_ring_words_for(size_t item_size)
{
    return item_size / sizeof(uint64_t) + (item_size % sizeof(uint64_t) != 0);
}

static inline ATOMIC(uint64_t) * latest_ring_cell(const struct latest_ring *ring, uint64_t number)
{
    return ring->words + number % ring->capacity * latest_ring_words_for(ring->item_size);
}

static inline uint64_t latest_ring_written(const struct latest_ring *ring)
{
    /* Pairs with latest_ring_write: the reader sees those items, and what came before them. */
    return load_acquire(&ring->written);
}

static inline void latest_ring_write(struct latest_ring *ring, const char *item)
{
    const uint64_t number = load_relaxed(&ring->written);
    ATOMIC(uint64_t) *cell = latest_ring_cell(ring, number);
    store_relaxed(&ring->begun, number + 1);
    for (size_t at = 0; at < ring->item_size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (likely(ring->item_size - at >= sizeof word))
            memcpy(&word, item + at, sizeof word);
        else
            memcpy(&word, item + at, ring->item_size - at);
        /* Pairs with latest_ring_read: whoever sees this word sees `begun`. */
        store_release(cell++, word);
    }
    /* Pairs with latest_ring_written. */
    store_release(&ring->written, number + 1);
}

/* For an item that has been written. False, with anything in `item`, if it is no longer whole. */
static inline bool latest_ring_read(const struct latest_ring *ring, uint64_t number, char *item)
{
    const size_t size = ring->item_size;
    const ATOMIC(uint64_t) *cell = latest_ring_cell(ring, number);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        /* Pairs with latest_ring_write. */
        const uint64_t word = load_acquire(cell++);
        if (likely(size - at >= sizeof word))
            memcpy(item + at, &word, sizeof word);
        else
            memcpy(item + at, &word, size - at);
    }
    return load_relaxed(&ring->begun) - number <= ring->capacity;
}

#endif
