/* Switching, spawning and joining. */
#include "workloads.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    SKYNET_FAN_OUT = 10,
    SKYNET_LEAVES = 1000000,
    SKYNET_FIBERS = 1111110,
    QUEENS = 13,
    QUEENS_SOLUTIONS = 73712,
    QUEENS_FORKED_ROWS = 3,
    QUEENS_ALL_COLUMNS = (1 << QUEENS) - 1,
};

struct turns {
    uint64_t yields_each;
    uint64_t switches;
    const void *last_runner;
    _Atomic uint64_t switches_by_thread;
};

static int yield_and_count_switches(void *arg)
{
    struct turns *turns = arg;
    const char identity = 0;
    for (uint64_t left = turns->yields_each; left > 0; left--) {
        turns->switches += turns->last_runner != &identity;
        turns->last_runner = &identity;
        MUST(twill_yield());
    }
    turns->last_runner = NULL;
    return 0;
}

/* Not inlined, since a fiber may be on another thread each time that it asks. */
static __attribute__((noinline)) bool follows_another_here(const void *identity)
{
    static _Thread_local const void *last_runner;
    const bool switched = last_runner != identity;
    last_runner = identity;
    return switched;
}

/* With several workers, one shared count would be all that we timed. */
static int yield_and_count_by_thread(void *arg)
{
    struct turns *turns = arg;
    const char identity = 0;
    uint64_t switches = 0;
    for (uint64_t left = turns->yields_each; left > 0; left--) {
        switches += follows_another_here(&identity);
        MUST(twill_yield());
    }
    follows_another_here(NULL);
    turns->switches_by_thread += switches;
    return 0;
}

/* A fiber that is left alone on a worker has nothing to switch to. Those yields do not count. */
uint64_t yield_round(const struct bench *bench, uint64_t repeats)
{
    const size_t count = bench->param * bench->workers;
    struct turns turns = {.yields_each = repeats};
    if (bench->workers > 1) {
        join_group(spawn_group(count, yield_and_count_by_thread, &turns), count);
        bench_check(turns.switches_by_thread >= count, "every fiber gets a turn");
        return turns.switches_by_thread;
    }
    join_group(spawn_group(count, yield_and_count_switches, &turns), count);
    bench_check(turns.switches == count * repeats, "each yield switches");
    return turns.switches;
}

static int return_one(void *unused)
{
    (void)unused;
    return 1;
}

uint64_t spawn_round(const struct bench *bench, uint64_t repeats)
{
    const size_t count = bench->param;
    twill_fiber **fibers = (twill_fiber **)bench_alloc(count, sizeof(twill_fiber *));
    uint64_t finished = 0;
    for (uint64_t batch = 0; batch < repeats; batch++) {
        for (size_t i = 0; i < count; i++)
            MUST(twill_spawn(&fibers[i], return_one, NULL));
        for (size_t i = 0; i < count; i++) {
            int result = 0;
            MUST(twill_join(fibers[i], &result, TWILL_FOREVER));
            finished += (uint64_t)result;
        }
    }
    free((void *)fibers);
    bench_check(finished == repeats * count, "every fiber runs");
    return finished;
}

struct addition {
    twill_fiber *fiber;
    uint64_t base;
    uint64_t offset;
    uint64_t sum;
};

static int add(void *arg)
{
    struct addition *addition = arg;
    addition->sum = addition->base + addition->offset;
    return 0;
}

uint64_t spawn_values_round(const struct bench *bench, uint64_t repeats)
{
    const size_t count = bench->param;
    struct addition *additions = bench_alloc(count, sizeof *additions);
    uint64_t sum = 0;
    for (uint64_t batch = 0; batch < repeats; batch++) {
        for (size_t i = 0; i < count; i++) {
            additions[i].base = batch * count;
            additions[i].offset = i;
            MUST(twill_spawn(&additions[i].fiber, add, &additions[i]));
        }
        for (size_t i = 0; i < count; i++) {
            int result = 0;
            MUST(twill_join(additions[i].fiber, &result, TWILL_FOREVER));
            MUST(result);
            sum += additions[i].sum;
        }
    }
    free(additions);
    bench_check(sum == bench_sum_below(repeats * count), "the results add up");
    return repeats * count;
}

struct subtree {
    uint64_t first_leaf;
    uint64_t leaves;
    uint64_t sum;
};

static int sum_subtree(void *arg);

/* Kept apart, or gcc has every leaf save and restore this function's registers. */
static __attribute__((noinline)) int sum_children(struct subtree *tree)
{
    struct subtree children[SKYNET_FAN_OUT];
    twill_fiber *fibers[SKYNET_FAN_OUT];
    const uint64_t share = tree->leaves / SKYNET_FAN_OUT;
    for (size_t i = 0; i < SKYNET_FAN_OUT; i++) {
        children[i] = (struct subtree){.first_leaf = tree->first_leaf + i * share, .leaves = share};
        MUST(twill_spawn(&fibers[i], sum_subtree, &children[i]));
    }
    for (size_t i = 0; i < SKYNET_FAN_OUT; i++) {
        MUST(twill_join(fibers[i], NULL, TWILL_FOREVER));
        tree->sum += children[i].sum;
    }
    return 0;
}

static int sum_subtree(void *arg)
{
    struct subtree *tree = arg;
    if (tree->leaves > 1)
        return sum_children(tree);
    tree->sum = tree->first_leaf;
    return 0;
}

uint64_t skynet_round(const struct bench *bench, uint64_t repeats)
{
    (void)bench;
    for (uint64_t i = 0; i < repeats; i++) {
        struct subtree root = {.leaves = SKYNET_LEAVES};
        sum_subtree(&root);
        bench_check(root.sum == bench_sum_below(SKYNET_LEAVES), "the leaves add up");
    }
    return repeats * SKYNET_FIBERS;
}

/* The squares of the next row that are under attack, a bit for each column. */
struct board {
    uint32_t columns;
    uint32_t rising;
    uint32_t falling;
    uint32_t row;
};

static uint32_t safe_squares(struct board board)
{
    return ~(board.columns | board.rising | board.falling) & QUEENS_ALL_COLUMNS;
}

static struct board place_queen(struct board board, uint32_t square)
{
    return (struct board){board.columns | square, (board.rising | square) << 1,
                          (board.falling | square) >> 1, board.row + 1};
}

/* Takes the fields one by one: passing a whole board makes gcc's code much slower. */
static int count_solutions(uint32_t columns, uint32_t rising, uint32_t falling, uint32_t row)
{
    const struct board board = {columns, rising, falling, row};
    int solutions = row == QUEENS;
    for (uint32_t safe = safe_squares(board); safe; safe &= safe - 1) {
        const struct board next = place_queen(board, safe & -safe);
        solutions += count_solutions(next.columns, next.rising, next.falling, next.row);
    }
    return solutions;
}

static int fork_solutions(void *arg)
{
    const struct board board = *(const struct board *)arg;
    if (board.row == QUEENS_FORKED_ROWS)
        return count_solutions(board.columns, board.rising, board.falling, board.row);

    struct board children[QUEENS];
    twill_fiber *fibers[QUEENS];
    size_t count = 0;
    for (uint32_t safe = safe_squares(board); safe; safe &= safe - 1, count++) {
        children[count] = place_queen(board, safe & -safe);
        MUST(twill_spawn(&fibers[count], fork_solutions, &children[count]));
    }
    int solutions = 0;
    for (size_t i = 0; i < count; i++) {
        int found = 0;
        MUST(twill_join(fibers[i], &found, TWILL_FOREVER));
        solutions += found;
    }
    return solutions;
}

uint64_t queens_round(const struct bench *bench, uint64_t repeats)
{
    (void)bench;
    struct board empty = {0};
    for (uint64_t i = 0; i < repeats; i++)
        bench_check(fork_solutions(&empty) == QUEENS_SOLUTIONS, "every solution is found");
    return repeats;
}

static int count_unless_cancelled(void *arg)
{
    if (twill_cancelled())
        return -ECANCELED;
    atomic_fetch_add((_Atomic uint64_t *)arg, 1);
    return 0;
}

uint64_t scope_round(const struct bench *bench, uint64_t repeats)
{
    _Atomic uint64_t finished = 0;
    for (uint64_t opened = 1; opened <= repeats; opened++) {
        twill_scope *scope = NULL;
        MUST(twill_scope_open(&scope, NULL));
        for (size_t i = 0; i < bench->param; i++)
            MUST(
                twill_scope_spawn(scope, count_unless_cancelled, (void *)&finished, TWILL_FOREVER));
        MUST(twill_scope_close(scope));
        bench_check(finished == opened * bench->param, "no child outlives its scope");
    }
    return repeats * bench->param;
}
