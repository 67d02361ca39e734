#include "block_file.h"

#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_COUNT = 8192 };

int block_file_create_empty(void)
{
    /* Not /tmp, which is often in memory and so takes another path through the kernel. */
    const char *directory = getenv("TMPDIR");
    char *path = NULL;
    bench_check(asprintf(&path, "%s/twill-bench-XXXXXX", directory ? directory : "/var/tmp") > 0,
                "asprintf");
    const int fd = mkstemp(path);
    if (fd < 0 || unlink(path) != 0)
        bench_exit(1, path, errno);
    free(path);
    return fd;
}

int block_file_create(void)
{
    const int fd = block_file_create_empty();
    char block[BLOCK_BYTES] = {0};
    for (off_t offset = 0; offset < (off_t)BLOCK_COUNT * BLOCK_BYTES; offset += BLOCK_BYTES) {
        memcpy(block, &offset, sizeof offset);
        bench_check(write(fd, block, sizeof block) == BLOCK_BYTES, "the file can be written");
    }
    return fd;
}

int block_file_create_direct(void)
{
    const int fd = block_file_create();
    bench_check(fsync(fd) == 0, "the file can be synced");
    if (fcntl(fd, F_SETFL, O_DIRECT) != 0)
        bench_exit(BENCH_EXIT_SKIP, "the file system has no O_DIRECT", errno);
    return fd;
}

struct block_reader *block_reader_new(uint64_t seed, uint64_t reads)
{
    void *memory = NULL;
    bench_check(posix_memalign(&memory, BLOCK_BYTES, sizeof(struct block_reader)) == 0, "memory");
    struct block_reader *reader = memory;
    reader->random = seed;
    reader->reads_left = reads;
    return reader;
}

off_t block_reader_next(struct block_reader *reader)
{
    /* Knuth's MMIX generator, whose high bits are the good ones. */
    reader->random = reader->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    reader->offset = (off_t)((reader->random >> 33) % BLOCK_COUNT) * BLOCK_BYTES;
    return reader->offset;
}

void block_reader_finish(struct block_reader *reader, ssize_t size)
{
    bench_check(size == BLOCK_BYTES, "a whole block is read");
    bench_check(memcmp(reader->block, &reader->offset, sizeof reader->offset) == 0,
                "the block read is the one asked for");
    reader->reads_left--;
}
