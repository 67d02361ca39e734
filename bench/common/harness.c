#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_WORKERS = 1024, MAX_PARAM = 10000000, MAX_SECONDS = 3600 };

void bench_exit(int status, const char *what, int error)
{
    (void)fprintf(stderr, "%s: %s%s%s%s\n", program_invocation_short_name,
                  status == 1 ? "failed: " : "", what, error ? ": " : "",
                  error ? strerror(error) : "");
    _Exit(status);
}

void *bench_alloc(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        bench_exit(1, "calloc", ENOMEM);
    return memory;
}

void bench_report(struct bench *bench, const char *metric, double value)
{
    bench_check(bench->metric_count < BENCH_MAX_METRICS, "the metrics fit the report");
    bench->metrics[bench->metric_count++] = (struct bench_metric){metric, value};
}

const struct bench_workload *bench_find(const struct bench_workload *workloads, size_t count,
                                        const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(workloads[i].name, name) == 0)
            return &workloads[i];
    }
    return NULL;
}

size_t bench_parse_count(const char *text, long most, const char *complaint)
{
    char *end = NULL;
    const long value = strtol(text, &end, 10);
    if (*end != '\0' || value < 1 || value > most)
        bench_exit(BENCH_EXIT_USAGE, complaint, 0);
    return (size_t)value;
}

int64_t bench_sample_duration(void)
{
    const char *text = getenv("BENCH_SECONDS");
    char *end = NULL;
    const double seconds = strtod(text ? text : "0.15", &end);
    if (*end != '\0' || !(seconds > 0 && seconds <= MAX_SECONDS))
        bench_exit(BENCH_EXIT_USAGE, "BENCH_SECONDS must be above 0 and at most 3600", 0);
    return (int64_t)(seconds * 1e9);
}

static void *sleep_forever(void *unused)
{
    (void)unused;
    for (;;)
        pause();
    return NULL;
}

void bench_become_threaded(void)
{
    pthread_t thread;
    bench_check(!pthread_create(&thread, NULL, sleep_forever, NULL), "a thread starts");
    pthread_detach(thread);
}

static void print_usage(const struct bench_workload *workloads, size_t count)
{
    (void)fprintf(stderr, "usage: [BENCH_SECONDS=0.15] %s WORKLOAD WORKERS [PARAM]\nworkloads:\n",
                  program_invocation_short_name);
    for (size_t i = 0; i < count; i++) {
        if (workloads[i].default_param)
            (void)fprintf(stderr, "  %s [%zu]\n", workloads[i].name, workloads[i].default_param);
        else
            (void)fprintf(stderr, "  %s\n", workloads[i].name);
    }
}

int bench_main(int argc, char **argv, const struct bench_workload *workloads, size_t count)
{
    if (argc != 3 && argc != 4) {
        print_usage(workloads, count);
        return BENCH_EXIT_USAGE;
    }
    const struct bench_workload *workload = bench_find(workloads, count, argv[1]);
    if (!workload)
        bench_exit(BENCH_EXIT_SKIP, "no such workload; run without arguments for the list", 0);

    struct bench bench = {
        .workload = workload,
        .workers = (unsigned)bench_parse_count(argv[2], MAX_WORKERS, "WORKERS must be 1 to 1024"),
        .param = workload->default_param,
        .duration_ns = bench_sample_duration(),
    };
    if (argc == 4 && workload->default_param == 0)
        bench_exit(BENCH_EXIT_USAGE, "this workload takes no PARAM", 0);
    if (argc == 4)
        bench.param = bench_parse_count(argv[3], MAX_PARAM, "PARAM must be 1 to 10000000");

    bench_become_threaded();
    workload->run(&bench);
    for (size_t i = 0; i < bench.metric_count; i++)
        printf("%s %.3f\n", bench.metrics[i].name, bench.metrics[i].value);
    return fflush(stdout) == 0 ? 0 : 1;
}
