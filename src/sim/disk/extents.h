/* The pages that a file has space for, as sorted runs that do not touch. Zero has none. */
#ifndef TWILL_SIM_DISK_EXTENTS_H
#define TWILL_SIM_DISK_EXTENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct extent {
    uint64_t first;
    uint64_t end;
};

struct extents {
    struct extent *runs; /* the owner frees it */
    size_t count;
    size_t room;
    uint64_t pages;
};

/* How many pages of the range it lacks. */
uint64_t extents_missing(const struct extents *extents, struct extent range);
/* Adds or removes a range. False for want of memory. */
bool extents_set(struct extents *extents, struct extent range, bool is_held);

#endif
