/* The command line, timing loop and report that every C and C++ contender shares. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    BENCH_CACHE_LINE = 128,
    BENCH_MAX_METRICS = 4,
    BENCH_EXIT_USAGE = 2,
    BENCH_EXIT_SKIP = 77, /* this program cannot run that workload here */
};

struct bench;

/* Does a workload's step `repeats` times, checks the result, and returns the operations done. */
typedef uint64_t (*bench_round)(const struct bench *bench, uint64_t repeats);

struct bench_workload {
    const char *name;
    size_t default_param;
    void (*run)(struct bench *bench);
    bench_round round; /* what bench_time_rounds times; NULL if `run` measures by itself */
};

struct bench_metric {
    const char *name;
    double value;
};

/* One sample: what was asked for, and what has been measured. */
struct bench {
    const struct bench_workload *workload;
    unsigned workers;
    size_t param;
    int64_t duration_ns;
    void *state; /* left by `run` for `round` */
    struct bench_metric metrics[BENCH_MAX_METRICS];
    size_t metric_count;
};

struct bench_memory {
    double resident;
    double page_tables;
};

/* Runs `PROGRAM WORKLOAD WORKERS [PARAM]` and prints a line for each metric. */
int bench_main(int argc, char **argv, const struct bench_workload *workloads, size_t count);

/* Starts a thread that only sleeps. Until a process has two, glibc's malloc and locks cut corners.
 */
void bench_become_threaded(void);

/* Returns a number from 1 to `most`, or ends the program with `complaint`. */
size_t bench_parse_count(const char *text, long most, const char *complaint);

/* BENCH_SECONDS, in nanoseconds. */
int64_t bench_sample_duration(void);

/* Returns NULL if there is no such workload. */
const struct bench_workload *bench_find(const struct bench_workload *workloads, size_t count,
                                        const char *name);

void bench_report(struct bench *bench, const char *metric, double value);

/* Grows the workload's round until it fills the sample, and reports "ns" for each operation. */
void bench_time_rounds(struct bench *bench);

/* Calls `wake` after idle gaps, and reports "median" and "p99" of the latencies that it returns. */
void bench_time_wakes(struct bench *bench, int64_t (*wake)(void *arg), void *arg);

/* Reports "resident" and "page-tables": the bytes added since `before`, for each of `units`. */
void bench_report_memory(struct bench *bench, struct bench_memory before, size_t units);

struct bench_memory bench_memory_now(void);
int64_t bench_now(void);
int64_t bench_process_cpu(void);
int64_t bench_thread_cpu(void);
void bench_sleep(int64_t ns);

/* Keeps the thread busy for that long on the clock. */
void bench_compute(int64_t ns);

/* Returns zeroed memory, or ends the program. */
void *bench_alloc(size_t count, size_t size);

/* Ends the program with `status`. `error` is an errno value, or 0. */
__attribute__((noreturn)) void bench_exit(int status, const char *what, int error);

static inline void bench_check(bool holds, const char *expectation)
{
    if (__builtin_expect(!holds, 0))
        bench_exit(1, expectation, 0);
}

/* The sum of 0 .. n-1, modulo 2^64 like the sums that it is compared with. */
static inline uint64_t bench_sum_below(uint64_t n)
{
    return n % 2 == 0 ? n / 2 * (n - 1) : (n - 1) / 2 * n;
}

#ifdef __cplusplus
}
#endif

#endif
