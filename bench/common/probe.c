#include "probe.h"

#include "harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct probe_log probe_log_new(int64_t duration_ns)
{
    const size_t capacity = (size_t)(duration_ns / PROBE_GAP_NS) + 1;
    return (struct probe_log){bench_alloc(capacity, sizeof(int64_t)), 0, capacity};
}

void probe_log_add(struct probe_log *log, int64_t latency)
{
    bench_check(latency >= 0 && log->count < log->capacity, "no sleep ends early");
    log->latencies[log->count++] = latency;
}

void probe_log_finish(struct probe_log *log)
{
    for (size_t i = 0; i < log->count; i++)
        printf("latency %" PRId64 "\n", log->latencies[i]);
    bench_check(fflush(stdout) == 0, "the driver is listening");
    free(log->latencies);
}
