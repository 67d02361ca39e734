/*
 * What the two ends of a latency probe agree on. probes.go and probes.rs follow the same rules.
 *
 * A load runs for the sample and a margin on either side, and stops by itself. Whoever times the
 * probes prints "latency NS" for each, and the contender prints "steps N" for its load. For
 * requests, the contender first prints "port N", and sends its client a byte as the load starts.
 */
#ifndef BENCH_PROBE_H
#define BENCH_PROBE_H

#include <stddef.h>
#include <stdint.h>

enum {
    PROBE_GAP_NS = 1000000,
    PROBE_MARGIN_NS = 50000000,
    PROBE_MESSAGE_BYTES = 64,
};

/* Latencies are held back until the end, so that printing them delays no probe. */
struct probe_log {
    int64_t *latencies;
    size_t count;
    size_t capacity;
};

struct probe_log probe_log_new(int64_t duration_ns);
void probe_log_add(struct probe_log *log, int64_t latency);

/* Prints the log and frees it. */
void probe_log_finish(struct probe_log *log);

#endif
