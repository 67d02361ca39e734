#include "fiber/stack_cache.h"

struct stack *stack_cache_take(struct stack_cache *cache, struct stack_depot *depot, unsigned order)
{
    struct stack_pile *const pile = &cache->piles[order - STACK_MIN_ORDER];
    if (!pile->top) {
        pile->top = stack_depot_take(depot, order, STACK_CACHE_LIMIT / 2);
        for (const struct stack *stack = pile->top; stack; stack = stack->next)
            pile->count++;
    }
    return stack_cache_pop(cache, order);
}

static void pile_cut(struct stack_pile *pile, struct stack_depot *depot, size_t kept)
{
    if (pile->count <= kept)
        return;
    struct stack **cut = &pile->top;
    for (size_t i = 0; i < kept; i++)
        cut = &(*cut)->next;
    stack_depot_give(depot, *cut);
    *cut = NULL;
    pile->count = (unsigned)kept;
}

void stack_cache_spill(struct stack_cache *cache, struct stack_depot *depot, unsigned order)
{
    pile_cut(&cache->piles[order - STACK_MIN_ORDER], depot, STACK_CACHE_LIMIT / 2);
}

void stack_cache_shrink(struct stack_cache *cache, struct stack_depot *depot, size_t bytes)
{
    for (unsigned i = 0; i < STACK_ORDERS; i++)
        pile_cut(&cache->piles[i], depot, bytes >> (STACK_MIN_ORDER + i));
}

bool stack_cache_exceeds(const struct stack_cache *cache, size_t bytes)
{
    for (unsigned i = 0; i < STACK_ORDERS; i++) {
        if (cache->piles[i].count > bytes >> (STACK_MIN_ORDER + i))
            return true;
    }
    return false;
}
