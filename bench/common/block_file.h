/* The file of the file-read and direct-read workloads: each block starts with its own offset. */
#ifndef BENCH_BLOCK_FILE_H
#define BENCH_BLOCK_FILE_H

#include <stdint.h>
#include <sys/types.h>

enum { BLOCK_BYTES = 4096, BLOCK_FILE_READERS = 32 };

/* One stream of random reads. Any value of `random` is a valid seed. */
struct block_reader {
    char block[BLOCK_BYTES]; /* first, so that it is as aligned as the reader */
    uint64_t random;
    uint64_t reads_left;
    off_t offset;
};

/* Returns the descriptor of a new file that has no name. */
int block_file_create_empty(void);

/* The same with its blocks, which are in the page cache. */
int block_file_create(void);

/* The same with O_DIRECT, and the blocks on the device. */
int block_file_create_direct(void);

/* Returns a reader that is aligned for O_DIRECT, for the caller to free. */
struct block_reader *block_reader_new(uint64_t seed, uint64_t reads);

/* Picks the next block to read, and returns its offset. */
off_t block_reader_next(struct block_reader *reader);

/* Checks the read of that block, which returned `size`, and counts it. */
void block_reader_finish(struct block_reader *reader, ssize_t size);

#endif
