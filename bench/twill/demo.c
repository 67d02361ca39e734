/* twill_bench --demo: a short table of twill's own timings. */
#include "workloads.h"

#include <stdio.h>

static const struct {
    const char *workload;
    const char *operation;
} demo_rows[] = {
    {"yield", "yield to another fiber"},
    {"spawn", "spawn and join a fiber"},
    {"skynet", "the same, in a tree of a million"},
    {"ping-pong", "round trip over two channels"},
    {"many-to-many", "item from 4 senders to 4 receivers"},
    {"mutex", "lock and unlock a mutex"},
    {"call", "call into a pool from a plain thread"},
};

static double time_briefly(const struct bench_workload *workload, unsigned workers)
{
    struct bench bench = {
        .workload = workload,
        .workers = workers,
        .param = workload->default_param,
        .duration_ns = 100 * TWILL_MS,
    };
    workload->run(&bench);
    return bench.metrics[0].value;
}

int print_demo(const struct bench_workload *workloads, size_t count)
{
    bench_become_threaded();
    printf("%-38s %10s %10s\n", "nanoseconds for one", "1 worker", "2 workers");
    for (size_t i = 0; i < COUNT_OF(demo_rows); i++) {
        const struct bench_workload *workload = bench_find(workloads, count, demo_rows[i].workload);
        bench_check(workload != NULL, "the demo's workloads exist");
        const double one_worker = time_briefly(workload, 1);
        const double two_workers = time_briefly(workload, 2);
        printf("%-38s %10.1f %10.1f\n", demo_rows[i].operation, one_worker, two_workers);
        if (fflush(stdout) != 0)
            return 1;
    }
    return 0;
}
