/*
 * A write that is under way. Linux copies a page at a time with the file locked against other
 * changes, while reads take no lock and a fatal signal stops it between pages. Here nobody waits
 * for that lock: whoever would have to, finishes the write first.
 */
#ifndef TWILL_SIM_DISK_WRITING_H
#define TWILL_SIM_DISK_WRITING_H

#include <sys/uio.h>

#include "sim/disk/content.h"

/* What is left of it, which has been through content_reserve. There is none if `n` is 0. */
struct writing {
    const struct iovec *vector; /* the writer's own */
    size_t skipped;             /* of the first buffer */
    uint64_t at;
    size_t n;
    const twill_io *io;
    uint64_t number; /* tells it from the file's other writes */
};

/* Writes nothing yet. The last one has been finished. */
void writing_begin(struct writing *writing, const twill_io *io, const struct iovec *vector,
                   uint64_t at, size_t n);
void writing_finish(struct writing *writing, struct content *content);
/* Writes up to a page boundary that the seed picks, or to the end. */
void writing_advance(struct writing *writing, struct content *content);
/* Forgets the rest, if it is that handle's. */
void writing_abandon(struct writing *writing, const twill_io *io);

#endif
