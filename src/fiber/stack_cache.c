#include "fiber/stack_cache.h"

#include <string.h>

#include "base/race.h"

bool stack_cache_fill(struct stack_cache *cache, struct stack_depot *depot, unsigned order)
{
    struct stack_pile *const pile = &cache->piles[order - STACK_MIN_ORDER];
    if (pile->count > 0)
        return true;
    pile->count = stack_depot_take(depot, order, pile->stacks);
    /* They are cold, and their misses overlap only if they are asked for together. */
    for (size_t i = pile->count; i-- > 0;)
        stack_prefetch_top(pile->stacks[i]);
    return pile->count > 0;
}

static void pile_cut(struct stack_cache *cache, struct stack_depot *depot, unsigned order,
                     size_t kept)
{
    struct stack_pile *const pile = &cache->piles[order - STACK_MIN_ORDER];
    if (pile->count <= kept)
        return;
    const size_t given = pile->count - kept;
    stack_depot_give(depot, order, pile->stacks, given);
    race_ignore_begin();
    memmove((void *)pile->stacks, (void *)(pile->stacks + given), kept * sizeof(struct stack *));
    race_ignore_end();
    pile->count = kept;
}

void stack_cache_spill(struct stack_cache *cache, struct stack_depot *depot, unsigned order)
{
    pile_cut(cache, depot, order, STACK_BATCH);
}

void stack_cache_shrink(struct stack_cache *cache, struct stack_depot *depot, size_t bytes)
{
    for (unsigned order = STACK_MIN_ORDER; order <= STACK_MAX_ORDER; order++)
        pile_cut(cache, depot, order, bytes >> order);
}

bool stack_cache_exceeds(const struct stack_cache *cache, size_t bytes)
{
    for (unsigned i = 0; i < STACK_ORDERS; i++) {
        if (cache->piles[i].count > bytes >> (STACK_MIN_ORDER + i))
            return true;
    }
    return false;
}
