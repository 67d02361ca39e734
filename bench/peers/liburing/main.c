/* The floor under the direct-read workload: one thread that keeps N reads in flight on one ring. */
#include "block_file.h"
#include "harness.h"

#include <liburing.h>
#include <stdlib.h>

struct reading {
    struct io_uring ring;
    int file;
};

static void queue_read(struct reading *reading, struct block_reader *reader)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&reading->ring);
    io_uring_prep_read(entry, reading->file, reader->block, BLOCK_BYTES,
                       (uint64_t)block_reader_next(reader));
    io_uring_sqe_set_data(entry, reader);
}

static uint64_t direct_read_round(const struct bench *bench, uint64_t repeats)
{
    struct reading *reading = bench->state;
    for (size_t i = 0; i < bench->param; i++)
        queue_read(reading, block_reader_new(i, repeats));
    for (size_t unfinished = bench->param; unfinished > 0;) {
        bench_check(io_uring_submit_and_wait(&reading->ring, 1) >= 0, "the reads are submitted");
        struct io_uring_cqe *entry;
        while (io_uring_peek_cqe(&reading->ring, &entry) == 0) {
            struct block_reader *reader = io_uring_cqe_get_data(entry);
            block_reader_finish(reader, entry->res);
            io_uring_cqe_seen(&reading->ring, entry);
            if (reader->reads_left > 0) {
                queue_read(reading, reader);
            } else {
                free(reader);
                unfinished--;
            }
        }
    }
    return bench->param * repeats;
}

static void run_direct_read(struct bench *bench)
{
    bench_check(bench->workers == 1, "WORKERS is 1, since the loop has one thread");
    struct reading reading = {.file = block_file_create_direct()};
    const int error = io_uring_queue_init((unsigned)bench->param, &reading.ring, 0);
    if (error)
        bench_exit(BENCH_EXIT_SKIP, "io_uring cannot start", -error);
    bench->state = &reading;
    bench_time_rounds(bench);
    bench->state = NULL;
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {
        {"direct-read", BLOCK_FILE_READERS, run_direct_read, direct_read_round}};
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
