/* Clocks, memory readings and timing loops. measure.go and measure.rs follow the same rules. */
#include "harness.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    NS_PER_SECOND = 1000000000,
    WAKE_GAP_NS = 200000, /* long enough for every contender's workers to stop spinning */
};

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    bench_check(clock_gettime(clock, &now) == 0, "the clock can be read");
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t bench_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t bench_process_cpu(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t bench_thread_cpu(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void bench_sleep(int64_t ns)
{
    struct timespec left = {.tv_sec = ns / NS_PER_SECOND, .tv_nsec = ns % NS_PER_SECOND};
    while (nanosleep(&left, &left) != 0)
        bench_check(errno == EINTR, "nanosleep succeeds");
}

void bench_compute(int64_t ns)
{
    const int64_t until = bench_now() + ns;
    while (bench_now() < until) {
    }
}

/* Aims first at a tenth of the sample, so that the full round is sized from a steady rate. */
static uint64_t next_repeats(uint64_t repeats, int64_t elapsed, int64_t duration)
{
    const int64_t aim = elapsed < duration / 20 ? duration / 10 : duration;
    const double growth = (double)aim / (double)(elapsed + 1);
    return (uint64_t)((double)repeats * (growth < 100 ? growth : 100)) + 1;
}

void bench_time_rounds(struct bench *bench)
{
    const bench_round round = bench->workload->round;
    uint64_t repeats = 1;
    round(bench, repeats); /* nobody is timed cold, however long one step takes */
    for (;;) {
        const int64_t start = bench_now();
        const uint64_t operations = round(bench, repeats);
        const int64_t elapsed = bench_now() - start;
        if (elapsed >= bench->duration_ns * 2 / 3) {
            bench_report(bench, "ns", (double)elapsed / (double)operations);
            return;
        }
        repeats = next_repeats(repeats, elapsed, bench->duration_ns);
    }
}

static int compare_latencies(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void bench_time_wakes(struct bench *bench, int64_t (*wake)(void *arg), void *arg)
{
    const size_t count = (size_t)(bench->duration_ns / WAKE_GAP_NS) + 1;
    int64_t *latencies = bench_alloc(count, sizeof *latencies);
    for (size_t i = 0; i < count; i++) {
        bench_sleep(WAKE_GAP_NS);
        latencies[i] = wake(arg);
        bench_check(latencies[i] >= 0, "the sleeper wakes after it is woken");
    }
    qsort(latencies, count, sizeof *latencies, compare_latencies);
    const int64_t median = latencies[count / 2];
    const int64_t p99 = latencies[count * 99 / 100];
    bench_report(bench, "median", (double)median);
    bench_report(bench, "p99", (double)p99);
    free(latencies);
}

static double status_bytes(const char *status, const char *field)
{
    const char *line = strstr(status, field);
    bench_check(line != NULL, "/proc/self/status gives the memory in use");
    return strtod(line + strlen(field), NULL) * 1024;
}

struct bench_memory bench_memory_now(void)
{
    char status[4096];
    FILE *file = fopen("/proc/self/status", "re");
    if (!file)
        bench_exit(1, "/proc/self/status", errno);
    status[fread(status, 1, sizeof status - 1, file)] = '\0';
    (void)fclose(file);
    return (struct bench_memory){status_bytes(status, "VmRSS:"), status_bytes(status, "VmPTE:")};
}

void bench_report_memory(struct bench *bench, struct bench_memory before, size_t units)
{
    const struct bench_memory now = bench_memory_now();
    bench_report(bench, "resident", (now.resident - before.resident) / (double)units);
    bench_report(bench, "page-tables", (now.page_tables - before.page_tables) / (double)units);
}
