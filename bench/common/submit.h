/* The submitting side of the work-pool workloads, the same for twill and for the locked pool. */
#ifndef BENCH_SUBMIT_H
#define BENCH_SUBMIT_H

#include "harness.h"

enum { SUBMIT_CALLERS = 4 };

typedef int (*submit_job)(void *arg);

/* The rounds below expect one of these in bench->state. */
struct submit_target {
    void *pool;
    void (*call)(void *pool, submit_job job, void *arg);
    void (*post)(void *pool, submit_job job, void *arg);
};

/* Makes `count` synchronous calls, one after another. */
void submit_calls(const struct submit_target *target, uint64_t count);

/* SUBMIT_CALLERS plain threads each make `repeats` calls. */
uint64_t submit_call_round(const struct bench *bench, uint64_t repeats);

/* Posts bench->param jobs and waits until they have run, `repeats` times. */
uint64_t submit_post_round(const struct bench *bench, uint64_t repeats);

/* Posts a job each millisecond, and reports "cpu": the process's µs for each second. */
void submit_trickle(struct bench *bench, const struct submit_target *target);

#endif
