/* Anonymous memory, straight from the kernel. None of these touches errno. */
#ifndef TWILL_OS_PAGES_H
#define TWILL_OS_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

size_t page_size(void);

/* Zeroed, and charged only when touched. NULL on failure. */
void *pages_map(size_t size);
/* The same, at a multiple of `size`, which is a power of two. */
void *pages_map_aligned(size_t size);
/* Replaces part of a mapping with a new one. After a failure that part may be unmapped. */
bool pages_renew(void *start, size_t size);
/* Can fail when it would split a mapping past vm.max_map_count; the memory is released anyway. */
bool pages_unmap(void *start, size_t size);
/* Gives the memory back and keeps the addresses, as zeroes. Guards stay. False if it is locked. */
bool pages_release(void *start, size_t size);

/* Makes any access to the range fault. */
bool pages_guard(void *start, size_t size);
/* The same for ranges of one size. Returns how many, from the first on, it has guarded. */
size_t pages_guard_each(const struct iovec *ranges, size_t count);
/* Has the ranges' memory made now, if one call can do that for them all. */
void pages_populate_each(const struct iovec *ranges, size_t count);
/* Whether each guard counts against vm.max_map_count, as it does before Linux 6.13. */
bool pages_guards_cost_mappings(void);

#endif
