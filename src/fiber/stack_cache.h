/*
 * A worker's warm stacks. A stack has no owner: it goes to the cache of whichever worker its fiber
 * ends on, where it is warmest, and caches even out through the depot.
 */
#ifndef TWILL_FIBER_STACK_CACHE_H
#define TWILL_FIBER_STACK_CACHE_H

#include "fiber/stack_depot.h"

#define STACK_CACHE_LIMIT 64U

struct stack_pile {
    struct stack *top;
    unsigned count;
};

struct stack_cache {
    struct stack_pile piles[STACK_ORDERS];
};

static inline bool stack_cache_has(const struct stack_cache *cache, unsigned order)
{
    return cache->piles[order - STACK_MIN_ORDER].top != NULL;
}

static inline struct stack *stack_cache_pop(struct stack_cache *cache, unsigned order)
{
    struct stack_pile *const pile = &cache->piles[order - STACK_MIN_ORDER];
    struct stack *const stack = pile->top;
    if (likely(stack)) {
        pile->top = stack->next;
        pile->count--;
    }
    return stack;
}

/* The caller may still be running on it. True if the cache is now over its limit. */
static inline bool stack_cache_push(struct stack_cache *cache, struct stack *stack)
{
    struct stack_pile *const pile = &cache->piles[stack->order - STACK_MIN_ORDER];
    stack->next = pile->top;
    pile->top = stack;
    return ++pile->count > STACK_CACHE_LIMIT;
}

/* As stack_cache_pop, going to the depot if need be. */
struct stack *stack_cache_take(struct stack_cache *cache, struct stack_depot *depot,
                               unsigned order);

/* Halves a pile that is over the limit, keeping its top. */
void stack_cache_spill(struct stack_cache *cache, struct stack_depot *depot, unsigned order);

/* Gives the depot all but `bytes` worth of each size. */
void stack_cache_shrink(struct stack_cache *cache, struct stack_depot *depot, size_t bytes);
bool stack_cache_exceeds(const struct stack_cache *cache, size_t bytes);

#endif
