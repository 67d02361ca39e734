/* The parallel loops on OpenMP's static schedule, which is its default. */
#include <stdlib.h>

#include "loops.h"

/* An iteration here is a block of them, so that a call of the body costs OpenMP nothing. */
enum { BLOCK = 256 };

static uint64_t run_loops(const struct bench *bench, uint64_t repeats,
                          void (*body)(const struct bench *, size_t, size_t))
{
    const size_t n = bench->param;
    for (uint64_t i = 0; i < repeats; i++) {
#pragma omp parallel for schedule(static) num_threads(bench->workers)
        for (size_t begin = 0; begin < n; begin += BLOCK)
            body(bench, begin, begin + BLOCK < n ? begin + BLOCK : n);
    }
    return loop_end_round(bench, repeats);
}

static uint64_t even_round(const struct bench *bench, uint64_t repeats)
{
    return run_loops(bench, repeats, loop_evenly);
}

static uint64_t uneven_round(const struct bench *bench, uint64_t repeats)
{
    return run_loops(bench, repeats, loop_unevenly);
}

static void time_loops(struct bench *bench)
{
    loop_prepare(bench);
    bench_time_rounds(bench);
    free(bench->state);
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {
        {"even-loop", 100000, time_loops, even_round},
        {"uneven-loop", 100000, time_loops, uneven_round},
    };
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
