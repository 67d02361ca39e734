/* What newer kernels can say or do from their caches of names and pages alone. */
#ifndef TWILL_OS_FILE_CACHE_H
#define TWILL_OS_FILE_CACHE_H

#include <stdbool.h>
#include <sys/types.h>

/* openat2's RESOLVE_ flags, which older headers lack. */
enum { LOOKUP_NO_LINKS = 0x04, LOOKUP_BENEATH = 0x08, LOOKUP_IN_CACHE = 0x20 };

/* openat2(2), with no mode. Returns a descriptor or an error. */
int open_resolving(int folder, const char *path, int flags, unsigned lookup);

/*
 * Whether the page cache has n > 0 bytes from an offset, or is reading them. It is false wherever
 * cachestat(2) will not say: before Linux 6.5, and for a file that the caller could not write to.
 */
bool file_cache_has(int fd, off_t at, size_t n);

#endif
