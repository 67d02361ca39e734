#include "fiber/stack_depot.h"

#include <stdlib.h>

#include "base/memory.h"
#include "fiber/tools.h"
#include "os/pages.h"

#define ARENA_TARGET_SIZE ((size_t)32 * 1024 * 1024)

enum { ARENA_MAX_STACKS = 64, TRIMMED_AT_ONCE = 512 };

/* The masks have a bit for each stack. */
struct stack_arena {
    char *base;
    size_t stride;
    unsigned count;
    uint64_t vacant;  /* not handed out, and not warm */
    uint64_t guarded; /* a guard is installed at first use, and then stays */
    uint64_t dirty;   /* vacant, with memory yet to be released */
    struct stack_arena *next_dirty;
    struct list_node vacancy;
    struct list_node listing;
};

static uint64_t low_bits(unsigned count)
{
    return count == 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static struct stack_shelf *shelf_for(struct stack_depot *depot, unsigned order)
{
    return &depot->shelves[order - STACK_MIN_ORDER];
}

static size_t stride_for(unsigned order)
{
    return STACK_GUARD_SIZE + round_up((size_t)1 << order, page_size());
}

static bool arena_add(struct stack_depot *depot, unsigned order)
{
    struct stack_arena *const arena = memory_zeroed(1, sizeof *arena);
    if (!arena)
        return false;
    arena->stride = stride_for(order);
    arena->count = (unsigned)MIN(MAX(ARENA_TARGET_SIZE / arena->stride, 1), ARENA_MAX_STACKS);
    /* Near a limit on address space, a smaller arena may still fit. */
    while (!(arena->base = pages_map(arena->count * arena->stride))) {
        if ((arena->count /= 8) == 0) {
            free(arena);
            return false;
        }
    }
    arena->vacant = low_bits(arena->count);
    list_append(&shelf_for(depot, order)->vacant, &arena->vacancy);
    list_append(&depot->arenas, &arena->listing);
    owner_add(&depot->mapped, arena->count * arena->stride);
    return true;
}

static struct stack *arena_stack(const struct stack_arena *arena, unsigned index)
{
    return (struct stack *)(void *)(arena->base + (index + 1) * arena->stride) - 1;
}

static void arena_vacate(struct stack_depot *depot, unsigned order, struct stack_arena *arena,
                         uint64_t bit)
{
    if (arena->vacant == 0)
        list_append(&shelf_for(depot, order)->vacant, &arena->vacancy);
    arena->vacant |= bit;
    owner_add(&depot->resident, SIZE_MAX);
}

/* Called with the lock, which it drops before the slow part: the guard and the first page. */
static struct stack *take_vacant_and_unlock(struct stack_depot *depot, unsigned order)
{
    struct list *const vacant = &shelf_for(depot, order)->vacant;
    if (list_is_empty(vacant) && !arena_add(depot, order)) {
        pthread_mutex_unlock(&depot->lock);
        return NULL;
    }
    struct stack_arena *const arena = container_of(vacant->first, struct stack_arena, vacancy);
    /* A guarded one first, since another guard may be more than the system allows. */
    const uint64_t guarded = arena->vacant & arena->guarded;
    const unsigned index = (unsigned)__builtin_ctzll(guarded ? guarded : arena->vacant);
    const uint64_t bit = UINT64_C(1) << index;
    arena->guarded |= bit;
    if ((arena->vacant &= ~bit) == 0)
        list_remove(vacant, &arena->vacancy);
    owner_add(&depot->resident, 1);
    pthread_mutex_unlock(&depot->lock);

    char *const guard = arena->base + index * arena->stride;
    if (!guarded && !pages_guard(guard, STACK_GUARD_SIZE)) {
        pthread_mutex_lock(&depot->lock);
        arena->guarded &= ~bit;
        arena_vacate(depot, order, arena, bit);
        /* Let the next try begin with another arena. */
        vacant->first = arena->vacancy.next;
        pthread_mutex_unlock(&depot->lock);
        return NULL;
    }
    struct stack *const stack = arena_stack(arena, index);
    *stack = (struct stack){.arena = arena, .limit = guard + STACK_GUARD_SIZE, .order = order};
    tools_stack_created(stack);
    return stack;
}

void stack_depot_init(struct stack_depot *depot)
{
    pthread_mutex_init(&depot->lock, NULL);
}

void stack_depot_destroy(struct stack_depot *depot)
{
    for (struct list_node *node; (node = list_shift(&depot->arenas));) {
        struct stack_arena *const arena = container_of(node, struct stack_arena, listing);
        for (unsigned i = 0; i < arena->count; i++) {
            if (!(arena->vacant >> i & 1))
                tools_stack_destroyed(arena_stack(arena, i));
        }
        (void)pages_unmap(arena->base, arena->count * arena->stride);
        free(arena);
    }
    pthread_mutex_destroy(&depot->lock);
}

struct stack *stack_depot_take(struct stack_depot *depot, unsigned order, unsigned most)
{
    struct stack_shelf *const shelf = shelf_for(depot, order);
    pthread_mutex_lock(&depot->lock);
    struct stack *const first = shelf->warm;
    if (!first)
        return take_vacant_and_unlock(depot, order);
    struct stack *last = first;
    for (unsigned taken = 0; taken < most && shelf->warm; taken++) {
        last = shelf->warm;
        shelf->warm = last->next;
        surplus_use(&shelf->spare);
        owner_add(&depot->warm, SIZE_MAX);
    }
    last->next = NULL;
    pthread_mutex_unlock(&depot->lock);
    return first;
}

bool stack_depot_could_supply(const struct stack_depot *depot, unsigned order)
{
    const size_t needed = stride_for(order);
    const size_t mapped = load_relaxed(&depot->mapped);
    if (mapped >= needed)
        return true;
    void *const trial = pages_map(needed - mapped);
    if (trial)
        (void)pages_unmap(trial, needed - mapped);
    /* A worker may have taken the room meanwhile, for stacks that it will give back. */
    return trial || load_relaxed(&depot->mapped) > mapped;
}

void stack_depot_give(struct stack_depot *depot, struct stack *stacks)
{
    struct stack_shelf *const shelf = shelf_for(depot, stacks->order);
    pthread_mutex_lock(&depot->lock);
    while (stacks) {
        struct stack *const stack = stacks;
        stacks = stack->next;
        stack->next = shelf->warm;
        shelf->warm = stack;
        surplus_add(&shelf->spare);
        owner_add(&depot->warm, 1);
    }
    pthread_mutex_unlock(&depot->lock);
}

/* Unmapping a whole arena also frees its page tables. Otherwise one call serves each run. */
static void arena_release_dirty(struct stack_depot *depot, unsigned order,
                                struct stack_arena *arena)
{
    if (arena->vacant == low_bits(arena->count) &&
        pages_unmap(arena->base, arena->count * arena->stride)) {
        list_remove(&shelf_for(depot, order)->vacant, &arena->vacancy);
        list_remove(&depot->arenas, &arena->listing);
        owner_add(&depot->mapped, -(arena->count * arena->stride));
        free(arena);
        return;
    }
    while (arena->dirty) {
        const unsigned from = (unsigned)__builtin_ctzll(arena->dirty);
        unsigned to = from;
        while (to < arena->count && arena->dirty >> to & 1)
            to++;
        pages_release(arena->base + from * arena->stride, (to - from) * arena->stride);
        arena->dirty &= ~low_bits(to);
    }
}

static void shelf_trim(struct stack_depot *depot, unsigned order)
{
    struct stack_shelf *const shelf = shelf_for(depot, order);
    struct stack_arena *dirty = NULL;
    for (unsigned trimmed = 0; trimmed < TRIMMED_AT_ONCE && shelf->spare.untouched > 0; trimmed++) {
        struct stack *const stack = shelf->warm;
        struct stack_arena *const arena = stack->arena;
        shelf->warm = stack->next;
        surplus_drop(&shelf->spare);
        owner_add(&depot->warm, SIZE_MAX);
        tools_stack_destroyed(stack);
        if (arena->dirty == 0) {
            arena->next_dirty = dirty;
            dirty = arena;
        }
        const uint64_t bit = UINT64_C(1) << ((size_t)(stack->limit - arena->base) / arena->stride);
        arena->dirty |= bit;
        arena_vacate(depot, order, arena, bit);
    }
    while (dirty) {
        struct stack_arena *const arena = dirty;
        dirty = arena->next_dirty;
        arena_release_dirty(depot, order, arena);
    }
}

bool stack_depot_trim(struct stack_depot *depot)
{
    bool more = false;
    pthread_mutex_lock(&depot->lock);
    for (unsigned order = STACK_MIN_ORDER; order <= STACK_MAX_ORDER; order++) {
        shelf_trim(depot, order);
        more |= shelf_for(depot, order)->spare.untouched > 0;
    }
    pthread_mutex_unlock(&depot->lock);
    return more;
}

void stack_depot_begin_period(struct stack_depot *depot)
{
    pthread_mutex_lock(&depot->lock);
    for (unsigned i = 0; i < STACK_ORDERS; i++)
        surplus_begin_period(&depot->shelves[i].spare);
    pthread_mutex_unlock(&depot->lock);
}
