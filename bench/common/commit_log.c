#include "commit_log.h"

#include "block_file.h"
#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int commit_log_start(struct commit_log *log, size_t writers)
{
    *log = (struct commit_log){.filling = bench_alloc(writers, RECORD_BYTES),
                               .flushing = bench_alloc(writers, RECORD_BYTES)};
    return block_file_create_empty();
}

uint64_t commit_log_append(struct commit_log *log)
{
    char *record = log->filling + (log->appended - log->taken) * RECORD_BYTES;
    memcpy(record, &log->appended, sizeof log->appended);
    return ++log->appended;
}

bool commit_log_take(struct commit_log *log, struct log_batch *batch)
{
    if (log->taken > log->durable)
        return false;
    char *full = log->filling;
    log->filling = log->flushing;
    log->flushing = full;
    *batch = (struct log_batch){full, (log->appended - log->taken) * RECORD_BYTES,
                                (off_t)log->taken * RECORD_BYTES};
    log->taken = log->appended;
    return true;
}

void commit_log_end(struct commit_log *log, int fd)
{
    for (uint64_t i = 0; i < log->appended; i++) {
        uint64_t number = 0;
        const ssize_t size = pread(fd, &number, sizeof number, (off_t)i * RECORD_BYTES);
        bench_check(size == sizeof number && number == i, "every record is in its place");
    }
    free(log->filling);
    free(log->flushing);
}
