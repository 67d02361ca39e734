#include "loops.h"

enum { EVEN_STEPS = 16, LONGEST_ROW = 64 };

/* The low half counts the visits, and the high half is a hash that cannot be optimized away. */
static void visit(uint64_t *word, size_t steps)
{
    uint32_t hash = (uint32_t)(*word >> 32);
    for (size_t step = 0; step < steps; step++)
        hash = (hash ^ hash >> 15) * 0x2c1b3c6dU + 1;
    *word = (uint64_t)hash << 32 | ((uint32_t)*word + 1);
}

void loop_evenly(const struct bench *bench, size_t begin, size_t end)
{
    uint64_t *const words = bench->state;
    for (size_t i = begin; i < end; i++)
        visit(&words[i], EVEN_STEPS);
}

void loop_unevenly(const struct bench *bench, size_t begin, size_t end)
{
    uint64_t *const words = bench->state;
    for (size_t i = begin; i < end; i++)
        visit(&words[i], i * LONGEST_ROW / bench->param);
}

void loop_prepare(struct bench *bench)
{
    bench->state = bench_alloc(bench->param, sizeof(uint64_t));
}

uint64_t loop_end_round(const struct bench *bench, uint64_t repeats)
{
    uint64_t *const words = bench->state;
    for (size_t i = 0; i < bench->param; i++) {
        bench_check((uint32_t)words[i] == repeats, "each iteration runs once in each loop");
        words[i] = 0;
    }
    return repeats;
}
