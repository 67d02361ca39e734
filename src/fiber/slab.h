/*
 * Descriptors come from slabs: one for each worker, and one for a runtime's outside callers.
 *
 * Whoever holds a slab's `tenure` allocates and frees without atomics. A worker holds it while it
 * is awake. Everyone else frees through `returns`. A slab outlives its runtime for as long as a
 * handle into it does.
 */
#ifndef TWILL_FIBER_SLAB_H
#define TWILL_FIBER_SLAB_H

#include "fiber/fiber.h"
#include "fiber/surplus.h"

#define SLAB_CHUNK_SIZE ((size_t)256 * 1024)

struct slab_chunk {
    struct inbox_node *free;
    uint32_t used;
    ATOMIC(uint32_t) carved; /* descriptors past this many have never been touched */
    struct list_node shelf;  /* in `partial` or `empty`, unless the chunk is current or full */
    struct list_node listing;
    OWN_LINE struct slab *slab; /* read by remote frees, so kept off the owner's line */
    struct twill_fiber fibers[];
};

struct slab {
    struct slab_chunk *current;
    struct list partial;
    struct list empty;
    struct surplus spare; /* counts `empty` */
    size_t orphans;       /* descriptors still out, once the slab is abandoned */
    OWN_LINE struct inbox returns;
    struct spinlock tenure;
    struct spinlock listing_lock;
    struct list chunks; /* all of them, under listing_lock */
};

/* With nobody holding its tenure. NULL if there is no memory. */
struct slab *slab_new(void);
/* Frees the slab now, or with its last descriptor. The caller does not hold the tenure. */
void slab_abandon(struct slab *slab);

/* Calls `visit` on every live fiber, and perhaps on some that have just ended. */
void slab_for_each(struct slab *slab, void (*visit)(struct twill_fiber *, void *), void *arg);

/* For any thread. */
void slab_free_remote(struct twill_fiber *fiber);

/* The rest needs the tenure. */

/* Takes in what others have freed. */
void slab_collect(struct slab *slab);
/* Unmaps some chunks that went unused since the last period. True if more are left. */
bool slab_trim(struct slab *slab);
bool slab_refill(struct slab *slab);
void slab_reshelve(struct slab *slab, struct slab_chunk *chunk, bool was_full);

static inline struct slab_chunk *slab_chunk_of(const struct twill_fiber *fiber)
{
    return (struct slab_chunk *)((uintptr_t)fiber & ~(SLAB_CHUNK_SIZE - 1));
}

static inline bool slab_has_one_at_hand(const struct slab *slab)
{
    return slab->current->free != NULL;
}

static inline struct twill_fiber *slab_take_at_hand(struct slab *slab)
{
    struct slab_chunk *const chunk = slab->current;
    struct inbox_node *const link = chunk->free;
    chunk->free = link->next;
    chunk->used++;
    return container_of(link, struct twill_fiber, link);
}

static inline struct twill_fiber *slab_alloc(struct slab *slab)
{
    return likely(slab_has_one_at_hand(slab)) || slab_refill(slab) ? slab_take_at_hand(slab) : NULL;
}

/* `slab` is the caller's, whichever one the fiber came from. */
static inline void slab_free(struct slab *slab, struct twill_fiber *fiber)
{
    struct slab_chunk *const chunk = slab_chunk_of(fiber);
    if (unlikely(chunk->slab != slab)) {
        slab_free_remote(fiber);
        return;
    }
    const bool was_full = !chunk->free;
    fiber->link.next = chunk->free;
    chunk->free = &fiber->link;
    chunk->used--;
    if (unlikely((was_full || chunk->used == 0) && chunk != slab->current))
        slab_reshelve(slab, chunk, was_full);
}

#endif
