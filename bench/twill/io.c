/* A server with a fiber for each connection, and random reads of a file. */
#include "block_file.h"
#include "http.h"
#include "workloads.h"

#include <stdatomic.h>
#include <stdlib.h>

static int serve_connection(void *arg)
{
    twill_io *client = arg;
    struct http_scanner scanner = {0};
    char input[HTTP_READ_SIZE];
    for (;;) {
        const ssize_t size = twill_read(client, input, sizeof input, TWILL_FOREVER);
        if (size <= 0)
            return twill_close(client);
        for (size_t owed = http_scan(&scanner, input, (size_t)size); owed > 0; owed--) {
            if (twill_write(client, HTTP_REPLY, HTTP_REPLY_SIZE, TWILL_FOREVER) != HTTP_REPLY_SIZE)
                return twill_close(client);
        }
    }
}

static int accept_forever(void *unused)
{
    (void)unused;
    twill_io *listener = NULL;
    MUST(twill_listen(&listener, "127.0.0.1:0"));
    http_announce(twill_io_fd(listener));
    for (;;) {
        twill_io *client = NULL;
        const int result = twill_accept(listener, &client, TWILL_FOREVER);
        if (result < 0)
            return result;
        MUST(twill_spawn(NULL, serve_connection, client));
    }
}

void run_serve(struct bench *bench)
{
    run_on_fiber(bench, accept_forever);
}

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
