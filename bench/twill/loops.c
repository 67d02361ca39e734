/* Parallel loops. */
#include <stdlib.h>

#include "loops.h"
#include "workloads.h"

static int do_even_range(void *bench, size_t begin, size_t end)
{
    loop_evenly(bench, begin, end);
    return 0;
}

static int do_uneven_range(void *bench, size_t begin, size_t end)
{
    loop_unevenly(bench, begin, end);
    return 0;
}

static uint64_t run_loops(const struct bench *bench, uint64_t repeats, twill_range_fn body)
{
    struct bench shared = *bench;
    for (uint64_t i = 0; i < repeats; i++)
        MUST(twill_parallel_for(bench->param, body, &shared, NULL));
    return loop_end_round(bench, repeats);
}

uint64_t even_loop_round(const struct bench *bench, uint64_t repeats)
{
    return run_loops(bench, repeats, do_even_range);
}

uint64_t uneven_loop_round(const struct bench *bench, uint64_t repeats)
{
    return run_loops(bench, repeats, do_uneven_range);
}

void time_loops(struct bench *bench)
{
    loop_prepare(bench);
    time_on_fiber(bench);
    free(bench->state);
}
