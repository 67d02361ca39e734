/* Random reads of a file. */
#include "block_file.h"
#include "workloads.h"

#include <stdatomic.h>
#include <stdlib.h>

struct file_readers {
    twill_io *file;
    uint64_t reads_each;
    _Atomic uint64_t next_seed;
};

static int read_random_blocks(void *arg)
{
    struct file_readers *readers = arg;
    struct block_reader *reader = block_reader_new(readers->next_seed++, readers->reads_each);
    while (reader->reads_left > 0) {
        const off_t offset = block_reader_next(reader);
        block_reader_finish(
            reader, twill_pread(readers->file, reader->block, BLOCK_BYTES, offset, TWILL_FOREVER));
    }
    free(reader);
    return 0;
}

uint64_t file_read_round(const struct bench *bench, uint64_t repeats)
{
    struct file_readers readers = {.file = bench->state, .reads_each = repeats};
    join_group(spawn_group(bench->param, read_random_blocks, &readers), bench->param);
    return bench->param * repeats;
}

static int time_reads_of(int fd, struct bench *bench)
{
    twill_io *file = NULL;
    MUST(twill_io_adopt(&file, fd));
    bench->state = file;
    bench_time_rounds(bench);
    return twill_close(file);
}

static int time_cached_reads(void *bench)
{
    return time_reads_of(block_file_create(), bench);
}

static int time_direct_reads(void *bench)
{
    return time_reads_of(block_file_create_direct(), bench);
}

void run_file_read(struct bench *bench)
{
    run_on_fiber(bench, time_cached_reads);
}

void run_direct_read(struct bench *bench)
{
    run_on_fiber(bench, time_direct_reads);
}
