/*
 * A worker's warm stacks. A stack has no owner: it goes to the cache of whichever worker its fiber
 * ends on, where it is warmest, and caches even out through the depot.
 *
 * Both keep arrays. Each stack is a page of its own, so a list would miss the TLB at every step.
 */
#ifndef TWILL_FIBER_STACK_CACHE_H
#define TWILL_FIBER_STACK_CACHE_H

#include "fiber/stack_depot.h"

#define STACK_CACHE_LIMIT (2 * STACK_BATCH)

/* Coldest first. */
struct stack_pile {
    size_t count;
    struct stack *stacks[STACK_CACHE_LIMIT + 1];
};

struct stack_cache {
    struct stack_pile piles[STACK_ORDERS];
};

static inline bool stack_cache_has(const struct stack_cache *cache, unsigned order)
{
    return cache->piles[order - STACK_MIN_ORDER].count > 0;
}

static inline struct stack *stack_cache_pop(struct stack_cache *cache, unsigned order)
{
    struct stack_pile *const pile = &cache->piles[order - STACK_MIN_ORDER];
    return likely(pile->count > 0) ? pile->stacks[--pile->count] : NULL;
}

/* The caller may still be running on it. True if the cache is now over its limit, and must spill.
 */
static inline bool stack_cache_push(struct stack_cache *cache, struct stack *stack, unsigned order)
{
    struct stack_pile *const pile = &cache->piles[order - STACK_MIN_ORDER];
    pile->stacks[pile->count++] = stack;
    return pile->count > STACK_CACHE_LIMIT;
}

/* Goes to the depot if the cache has no such stack. False if that has none either. */
bool stack_cache_fill(struct stack_cache *cache, struct stack_depot *depot, unsigned order);

/* Halves a pile that is over the limit, keeping its top. */
void stack_cache_spill(struct stack_cache *cache, struct stack_depot *depot, unsigned order);

/* Gives the depot all but `bytes` worth of each size. */
void stack_cache_shrink(struct stack_cache *cache, struct stack_depot *depot, size_t bytes);
bool stack_cache_exceeds(const struct stack_cache *cache, size_t bytes);

#endif
