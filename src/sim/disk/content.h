/*
 * A file's bytes, twice: as reads see them, and as the disk has them for sure. A log holds the
 * changes between the two. A sync applies its older part to the durable image, and a crash any
 * choice from it.
 */
#ifndef TWILL_SIM_DISK_CONTENT_H
#define TWILL_SIM_DISK_CONTENT_H

#include "sim/disk/extents.h"
#include "sim/disk/image.h"
#include "sim/disk/log.h"

/* The size limit of ext4 with 4096-byte blocks. */
#define LARGEST_FILE ((uint64_t)UINT32_MAX * PAGE_BYTES)

/* Zero, with a device, is an empty file. In `cached`, all beyond the size is zeros. */
struct content {
    struct device *device;
    struct image cached;
    struct image durable;
    struct log log;
    struct log dropped;  /* by failed syncs: the cache has these, and the disk never will */
    twill_time eviction; /* when the cache forgets them */
    struct extents space;
    bool has_freed_space; /* that a crash may have to take back */
};

void content_destroy(struct content *content);

/* The range lies within the size. */
void content_read(struct content *content, uint64_t at, char *bytes, size_t n);
/* The range has been through content_reserve. */
void content_write(struct content *content, uint64_t at, const char *bytes, size_t n);
void content_resize(struct content *content, uint64_t size);
/* Leaves the size alone. With `frees`, the whole pages of the range lose their space. */
void content_zero(struct content *content, uint64_t at, uint64_t n, bool frees);

/* Takes space for as many of n > 0 bytes as it can, and returns their count. */
uint64_t content_reserve(struct content *content, uint64_t at, uint64_t n, const char *name);
/* The same for all of them or none. */
bool content_reserve_all(struct content *content, uint64_t at, uint64_t n, const char *name);
/* For a file with no name and no handle, which only a crash can bring back. */
void content_give_up_space(struct content *content);

/* Both are for the changes up to a stamp. */
void content_sync(struct content *content, uint64_t last_stamp);
void content_fail_sync(struct content *content, uint64_t last_stamp);

void content_crash(struct content *content, struct loss *loss, const char *name);

#endif
