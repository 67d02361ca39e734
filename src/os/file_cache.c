#include "os/file_cache.h"

#include <unistd.h>

#include "base/atomic.h"
#include "os/system.h"

/* The same on every architecture that twill runs on. */
enum { CALL_OPENAT2 = 437, CALL_CACHESTAT = 451 };

int open_resolving(int folder, const char *path, int flags, unsigned lookup)
{
    static ATOMIC(bool) is_missing;
    if (load_relaxed(&is_missing))
        return -ENOSYS;
    const struct {
        uint64_t flags, mode, resolve;
    } how = {(unsigned)flags, 0, lookup};
    const int fd =
        (int)SYSTEM_REPEAT(SYSTEM_RAW_ONCE(CALL_OPENAT2, folder, path, &how, sizeof how));
    if (fd == -ENOSYS)
        store_relaxed(&is_missing, true);
    return fd;
}

bool file_cache_has(int fd, off_t at, size_t n)
{
    static ATOMIC(bool) is_missing;
    if (load_relaxed(&is_missing))
        return false;
    const struct {
        uint64_t offset, length;
    } range = {(uint64_t)at, n};
    struct {
        uint64_t cached, others[4];
    } pages = {0};
    if (SYSTEM_RAW_ONCE(CALL_CACHESTAT, fd, &range, &pages, 0) == -ENOSYS)
        store_relaxed(&is_missing, true);
    const uint64_t page_size = (uint64_t)getpagesize();
    return pages.cached > (range.offset + n - 1) / page_size - range.offset / page_size;
}
