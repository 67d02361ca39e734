#include "fiber/stack_depot.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fiber/tools.h"
#include "os/pages.h"

#define ARENA_TARGET_SIZE ((size_t)32 * 1024 * 1024)

/* For the header and its offset. With the page that it adds, tops also spread over the TLB. */
#define STACK_TOP_ROOM (sizeof(struct stack) + (size_t)STACK_COLOURS * STACK_COLOUR_STEP)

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
    return STACK_GUARD_SIZE + round_up(((size_t)1 << order) + STACK_TOP_ROOM, page_size());
}

/* Keeps `warm` between one and four times what is needed. False if it is too small. */
static bool shelf_fit(struct stack_shelf *shelf, size_t needed)
{
    if (needed <= shelf->room && shelf->room <= 4 * MAX(needed, ARENA_MAX_STACKS))
        return true;
    const size_t room = 2 * MAX(needed, ARENA_MAX_STACKS);
    struct stack **const warm =
        (struct stack **)memory_resize((void *)shelf->warm, room * sizeof(struct stack *));
    if (warm) {
        shelf->warm = warm;
        shelf->room = room;
    }
    return needed <= shelf->room;
}

static bool arena_add(struct stack_depot *depot, unsigned order)
{
    struct stack_shelf *const shelf = shelf_for(depot, order);
    struct stack_arena *const arena = shelf_fit(shelf, shelf->capacity + ARENA_MAX_STACKS)
                                          ? memory_zeroed(1, sizeof *arena)
                                          : NULL;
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
    shelf->capacity += arena->count;
    list_append(&shelf->vacant, &arena->vacancy);
    list_append(&depot->arenas, &arena->listing);
    owner_add(&depot->mapped, arena->count * arena->stride);
    return true;
}

static char *arena_guard(const struct stack_arena *arena, unsigned index)
{
    return arena->base + index * arena->stride;
}

/* Tops at one offset in their pages would all share a few of the caches' sets. */
static struct stack *arena_stack(const struct stack_arena *arena, unsigned index)
{
    const size_t colour = index % STACK_COLOURS * STACK_COLOUR_STEP;
    return (struct stack *)(void *)(arena_guard(arena, index + 1) - colour) - 1;
}

static void arena_vacate(struct stack_depot *depot, unsigned order, struct stack_arena *arena,
                         uint64_t bit)
{
    if (arena->vacant == 0)
        list_append(&shelf_for(depot, order)->vacant, &arena->vacancy);
    arena->vacant |= bit;
    owner_add(&depot->resident, SIZE_MAX);
}

/* Returns the bits of up to `most` vacant stacks, all of which have a guard or none. */
static uint64_t arena_occupy(struct stack_depot *depot, unsigned order, struct stack_arena *arena,
                             size_t most)
{
    /* Guarded ones first, since another guard may be more than the system allows. */
    uint64_t left = arena->vacant & arena->guarded ? arena->vacant & arena->guarded : arena->vacant;
    uint64_t taken = left;
    for (; left && most > 0; most--)
        left &= left - 1;
    taken &= ~left;
    if ((arena->vacant &= ~taken) == 0)
        list_remove(&shelf_for(depot, order)->vacant, &arena->vacancy);
    owner_add(&depot->resident, (size_t)__builtin_popcountll(taken));
    return taken;
}

static void give_up_unguarded(struct stack_depot *depot, unsigned order, struct stack_arena *arena,
                              uint64_t bits)
{
    pthread_mutex_lock(&depot->lock);
    arena->guarded &= ~bits;
    for (; bits; bits &= bits - 1)
        arena_vacate(depot, order, arena, bits & -bits);
    /* Let the next try begin with another arena. */
    shelf_for(depot, order)->vacant.first = arena->vacancy.next;
    pthread_mutex_unlock(&depot->lock);
}

/* Called with the lock, which it drops before the slow part: the guards and the first pages. */
static size_t take_vacant_and_unlock(struct stack_depot *depot, unsigned order, struct stack **out)
{
    struct stack_shelf *const shelf = shelf_for(depot, order);
    if (list_is_empty(&shelf->vacant) && !arena_add(depot, order)) {
        pthread_mutex_unlock(&depot->lock);
        return 0;
    }
    struct stack_arena *const arena =
        container_of(shelf->vacant.first, struct stack_arena, vacancy);
    /* Valgrind may not know the call that guards a batch, and would warn of it. */
    const size_t most = MIN(1 + load_relaxed(&depot->resident) / NEW_STACK_DIVISOR,
                            tools_include_valgrind() ? 1 : STACK_BATCH);
    uint64_t taken = arena_occupy(depot, order, arena, most);
    const bool needs_guards = !(arena->guarded & taken);
    arena->guarded |= taken;
    pthread_mutex_unlock(&depot->lock);

    struct iovec ranges[STACK_BATCH];
    size_t count = 0;
    for (uint64_t bits = taken; bits; bits &= bits - 1)
        ranges[count++] =
            (struct iovec){arena_guard(arena, (unsigned)__builtin_ctzll(bits)), STACK_GUARD_SIZE};
    const size_t guarded = needs_guards ? pages_guard_each(ranges, count) : count;
    count = MIN(count, guarded);
    for (size_t i = 0; i < count; i++)
        ranges[i] = (struct iovec){(char *)ranges[i].iov_base + arena->stride - page_size(), 1};
    pages_populate_each(ranges, count);
    for (size_t i = 0; i < count; i++, taken &= taken - 1) {
        const unsigned index = (unsigned)__builtin_ctzll(taken);
        out[i] = arena_stack(arena, index);
        *out[i] =
            (struct stack){.arena = arena, .limit = arena_guard(arena, index) + STACK_GUARD_SIZE};
        tools_stack_created(out[i]);
    }
    if (taken)
        give_up_unguarded(depot, order, arena, taken);
    return count;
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
    for (unsigned i = 0; i < STACK_ORDERS; i++)
        free((void *)depot->shelves[i].warm);
    pthread_mutex_destroy(&depot->lock);
}

size_t stack_depot_take(struct stack_depot *depot, unsigned order, struct stack **out)
{
    struct stack_shelf *const shelf = shelf_for(depot, order);
    pthread_mutex_lock(&depot->lock);
    const size_t count = MIN(shelf->spare.count, STACK_BATCH);
    if (count == 0)
        return take_vacant_and_unlock(depot, order, out);
    surplus_use(&shelf->spare, count);
    owner_add(&depot->warm, -count);
    memcpy((void *)out, (void *)(shelf->warm + shelf->spare.count), count * sizeof(struct stack *));
    pthread_mutex_unlock(&depot->lock);
    return count;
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

void stack_depot_give(struct stack_depot *depot, unsigned order, struct stack *const *stacks,
                      size_t count)
{
    struct stack_shelf *const shelf = shelf_for(depot, order);
    pthread_mutex_lock(&depot->lock);
    memcpy((void *)(shelf->warm + shelf->spare.count), (const void *)stacks,
           count * sizeof(struct stack *));
    surplus_add(&shelf->spare, count);
    owner_add(&depot->warm, count);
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
        shelf_for(depot, order)->capacity -= arena->count;
        owner_add(&depot->mapped, -(arena->count * arena->stride));
        free(arena);
        return;
    }
    while (arena->dirty) {
        const unsigned from = (unsigned)__builtin_ctzll(arena->dirty);
        unsigned to = from;
        while (to < arena->count && arena->dirty >> to & 1)
            to++;
        (void)pages_release(arena->base + from * arena->stride, (to - from) * arena->stride);
        arena->dirty &= ~low_bits(to);
    }
}

static void shelf_trim(struct stack_depot *depot, unsigned order)
{
    struct stack_shelf *const shelf = shelf_for(depot, order);
    struct stack_arena *dirty = NULL;
    for (unsigned trimmed = 0; trimmed < TRIMMED_AT_ONCE && shelf->spare.untouched > 0; trimmed++) {
        surplus_drop(&shelf->spare);
        struct stack *const stack = shelf->warm[shelf->spare.count];
        struct stack_arena *const arena = stack->arena;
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
    (void)shelf_fit(shelf, shelf->capacity);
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
