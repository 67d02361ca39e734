/*
 * A sparse array of sectors, as a radix tree. Its blocks are counted and shared, and copied before
 * they change, so a copy of an image costs nothing. A missing sector holds zeros.
 */
#ifndef TWILL_SIM_DISK_IMAGE_H
#define TWILL_SIM_DISK_IMAGE_H

#include "sim/disk/device.h"

enum { BLOCK_BITS = 6, BLOCK_CHILDREN = 1 << BLOCK_BITS };

/* A sector at height 0, and a node of the tree above that. */
struct block {
    size_t references;
    union {
        char bytes[SECTOR_BYTES];
        struct block *children[BLOCK_CHILDREN];
    };
};

/* Zero is empty. */
struct image {
    struct block *root;
    unsigned height;
    uint64_t size; /* in bytes; the calls below leave it to their caller */
};

/* A copy of a sector, or zeros for NULL. Returns NULL for want of memory. */
struct block *sector_copy(const struct block *model);
void sector_release(struct block *sector);

const struct block *image_get(const struct image *image, uint64_t index);
/* These two give false for want of memory. The image takes a reference of its own. */
bool image_put(struct image *image, uint64_t index, const struct block *sector);
bool image_clear(struct image *image, uint64_t first, uint64_t end);

/* In order, for each sector that is there. */
void image_visit(const struct image *image, void (*visit)(void *arg, uint64_t index), void *arg);

/* With the size. */
void image_assign(struct image *image, const struct image *model);

#endif
