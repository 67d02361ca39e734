/*
 * Descriptors come from slabs: one for each worker, and one for a runtime's outside callers.
 *
 * Whoever holds a slab's `owner_lock` allocates and frees without atomics. A worker holds it while
 * it is awake. Everyone else frees through `returns`. A slab outlives its runtime for as long as a
 * handle into it does.
 *
 * Until the slab is abandoned, a spare chunk gives back its memory but for the first page, and
 * stays mapped. So a worker may read a descriptor that has just left its queue: see
 * core/sched/prefetch.h.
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
    struct list_node shelf;  /* on one of the slab's lists, unless it is current or full */
    struct list_node listing;
    OWN_LINE struct slab *slab; /* read by remote frees, so kept off the owner's line */
    struct twill_fiber fibers[];
};

struct slab {
    struct inbox_node *cached; /* lately freed, and still counted as used by their chunks */
    struct slab_chunk *current;
    struct list partial;
    struct list empty;
    struct list released;
    struct surplus spare; /* counts `empty` */
    size_t orphans;       /* descriptors still out, once the slab is abandoned */
    OWN_LINE struct inbox returns;
    struct spinlock owner_lock;
    struct spinlock listing_lock;
    struct list chunks; /* all but the released, under listing_lock */
};

/* With nobody holding its owner_lock. NULL if there is no memory. */
struct slab *slab_new(void);
/* Frees the slab now, or with its last descriptor. The caller does not hold the owner_lock. */
void slab_abandon(struct slab *slab);

/* Calls `visit` on every live fiber, and perhaps on some that have just ended. */
void slab_for_each(struct slab *slab, void (*visit)(struct twill_fiber *, void *), void *arg);

/* For any thread. */
void slab_free_remote(struct twill_fiber *fiber);

/* The rest needs the owner_lock. */

/* Returns to their chunks the cached descriptors, and those that others have freed. */
void slab_collect(struct slab *slab);
/* Releases some chunks that went unused since the last period. True if more are left. */
bool slab_trim(struct slab *slab);
bool slab_refill(struct slab *slab);
/* Takes every descriptor for free, those of unjoined fibers too. Only slab_abandon may follow. */
void slab_write_off(struct slab *slab);

static inline struct slab_chunk *slab_chunk_of(const struct twill_fiber *fiber)
{
    return (struct slab_chunk *)((uintptr_t)fiber & ~(SLAB_CHUNK_SIZE - 1));
}

static inline void slab_cache_push(struct slab *slab, struct inbox_node *link)
{
    link->next = slab->cached;
    slab->cached = link;
}

/* False if that would take a refill. */
static ALWAYS_INLINE bool slab_cache_fill(struct slab *slab)
{
    if (likely(slab->cached))
        return true;
    struct slab_chunk *const chunk = slab->current;
    struct inbox_node *const link = chunk->free;
    if (!link)
        return false;
    chunk->free = link->next;
    chunk->used++;
    slab_cache_push(slab, link);
    return true;
}

static inline struct twill_fiber *slab_cache_pop(struct slab *slab)
{
    struct inbox_node *const link = slab->cached;
    slab->cached = link->next;
    return container_of(link, struct twill_fiber, link);
}

/* The only source of zeroed descriptors. The caller gives it a scheduler before it frees it. */
static inline struct twill_fiber *slab_alloc(struct slab *slab)
{
    const bool has_one = slab_cache_fill(slab) || (slab_refill(slab) && slab_cache_fill(slab));
    return has_one ? slab_cache_pop(slab) : NULL;
}

static inline bool slab_holds(const struct slab *slab, const struct twill_fiber *fiber)
{
    return slab_chunk_of(fiber)->slab == slab;
}

/* `slab` is the caller's, whichever one the fiber came from. */
static inline void slab_free(struct slab *slab, struct twill_fiber *fiber)
{
    if (likely(slab_holds(slab, fiber)))
        slab_cache_push(slab, &fiber->link);
    else
        slab_free_remote(fiber);
}

#endif
