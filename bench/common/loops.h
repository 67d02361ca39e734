/* The iterations of the parallel loops, compiled once for twill and for OpenMP. */
#ifndef BENCH_LOOPS_H
#define BENCH_LOOPS_H

#include "harness.h"

/* Each writes its own word of `bench->state`, for iterations from `begin` up to `end`. */
void loop_evenly(const struct bench *bench, size_t begin, size_t end);
/* Iteration i takes time in proportion to i, as the rows of a triangle do. */
void loop_unevenly(const struct bench *bench, size_t begin, size_t end);

/* Before the first round. */
void loop_prepare(struct bench *bench);
/* Checks that each iteration ran `repeats` times, clears the counts, and returns `repeats`. */
uint64_t loop_end_round(const struct bench *bench, uint64_t repeats);

#endif
