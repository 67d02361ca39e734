/* The log of the group-commit workload, less its locking and its I/O. */
#ifndef BENCH_COMMIT_LOG_H
#define BENCH_COMMIT_LOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { RECORD_BYTES = 128, LOG_WRITERS = 64 };

struct commit_log {
    char *filling;
    char *flushing;
    uint64_t appended; /* these three count records */
    uint64_t taken;
    uint64_t durable;
};

struct log_batch {
    const char *bytes;
    size_t size;
    off_t at;
};

/* Returns the descriptor of an empty file that has no name. */
int commit_log_start(struct commit_log *log, size_t writers);

/* Adds a record, and returns what `durable` must reach for it to be committed. */
uint64_t commit_log_append(struct commit_log *log);

/* Takes all that waits, for the caller to write and sync. False if another caller is doing that. */
bool commit_log_take(struct commit_log *log, struct log_batch *batch);

/* Checks that the file holds every record, and frees the buffers. */
void commit_log_end(struct commit_log *log, int fd);

#endif
