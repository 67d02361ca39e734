/*
 * The disk of a simulated host. In a simulation, twill_open and the calls of <twill/file.h> reach
 * it, and never the real machine. It starts with only "/", which is the working directory, and
 * "/tmp". A machine's crash may lose, reorder or tear whatever has not been synced.
 */
#ifndef TWILL_SIM_DISK_PUBLIC_H
#define TWILL_SIM_DISK_PUBLIC_H

#include <twill/hosts.h>

TWILL_BEGIN_DECLS

/**
 * What a disk is like. Write TWILL_DISK_OPTIONS(.sync_error_percent = 5). With no latency, a sync
 * takes from 64 microseconds to about 4 ms, and any other call from 1 to 64 microseconds.
 */
typedef struct twill_disk_options {
    size_t size;
    int64_t latency;              /* each call takes from this many ns to twice that; up to a day */
    uint64_t capacity;            /* bytes, which files take 4096 at a time; default 1 TiB */
    unsigned read_error_percent;  /* of reads, which give -EIO */
    unsigned write_error_percent; /* of writes, which give -EIO and may have written a part */
    unsigned sync_error_percent;  /* of syncs, which give -EIO and drop what they were to write */
    unsigned no_space_percent;    /* of calls that need new space, which find too little */
} twill_disk_options;
#define TWILL_DISK_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_disk_options, __VA_ARGS__)

/**
 * Sets what a host's disk is like from now on, through crashes too. NULL options restore the
 * default. Returns 0, -EINVAL, -ENOMEM, or -ENOTSUP outside a simulation.
 */
TWILL_API int twill_disk_set(twill_host *host, const twill_disk_options *options);

TWILL_END_DECLS

#endif
