#include "os/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/atomic.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* The same on every architecture, and missing from older headers. The second is from Linux 6.14. */
enum { SYSCALL_PROCESS_MADVISE = 440, OWN_THREAD_PIDFD = -10000 };

enum guard_kind { GUARD_UNKNOWN, GUARD_BY_ADVICE, GUARD_BY_MPROTECT };

static ATOMIC(int) guard_kind;
static ATOMIC(bool) lacks_batched_advice;

size_t page_size(void)
{
    return (size_t)getpagesize();
}

static void *map_at(void *place, size_t size)
{
    const int saved = errno;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    void *const start =
        mmap(place, size, PROT_READ | PROT_WRITE, flags | (place ? MAP_FIXED : 0), -1, 0);
    /* One huge page would make every stack in it resident. MAP_STACK says so from Linux 6.7. */
    if (start != MAP_FAILED)
        (void)madvise(start, size, MADV_NOHUGEPAGE);
    errno = saved;
    return start == MAP_FAILED ? NULL : start;
}

void *pages_map(size_t size)
{
    return map_at(NULL, size);
}

bool pages_renew(void *start, size_t size)
{
    return map_at(start, size) != NULL;
}

void *pages_map_aligned(size_t size)
{
    char *const wide = pages_map(2 * size);
    if (!wide)
        return NULL;
    /* Mappings are placed downwards, so the upper part is the one that joins its neighbour. */
    const size_t above = (uintptr_t)wide % size;
    char *const start = wide + size - above;
    (void)pages_unmap(wide, size - above);
    if (above)
        (void)pages_unmap(start + size, above);
    return start;
}

bool pages_unmap(void *start, size_t size)
{
    const int saved = errno;
    const bool unmapped = munmap(start, size) == 0;
    errno = saved;
    if (!unmapped)
        (void)pages_release(start, size);
    return unmapped;
}

bool pages_release(void *start, size_t size)
{
    const int saved = errno;
    const bool released = madvise(start, size, MADV_DONTNEED) == 0;
    errno = saved;
    return released;
}

/* qemu-user accepts the advice and ignores it, so have the kernel read from the guard. */
static enum guard_kind probe_advised_guard(const void *guard)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return GUARD_UNKNOWN;
    /* A raw call, so that no sanitizer reads the guard on the kernel's behalf. */
    const bool wrote = syscall(SYS_write, ends[1], guard, sizeof(char)) == 1;
    const bool faulted = !wrote && errno == EFAULT;
    close(ends[0]);
    close(ends[1]);
    if (faulted)
        return GUARD_BY_ADVICE;
    return wrote ? GUARD_BY_MPROTECT : GUARD_UNKNOWN;
}

static bool guard_by_advice(void *start, size_t size)
{
    int kind = load_relaxed(&guard_kind);
    if (kind == GUARD_BY_MPROTECT)
        return false;
    /* Besides on old kernels, the advice is refused in locked memory. */
    const bool advised = madvise(start, size, MADV_GUARD_INSTALL) == 0;
    if (kind == GUARD_UNKNOWN && (advised || errno == EINVAL)) {
        kind = (int)(advised ? probe_advised_guard(start) : GUARD_BY_MPROTECT);
        store_relaxed(&guard_kind, kind);
    }
    return advised && kind == GUARD_BY_ADVICE;
}

bool pages_guard(void *start, size_t size)
{
    const int saved = errno;
    const bool guarded = guard_by_advice(start, size) || mprotect(start, size, PROT_NONE) == 0;
    errno = saved;
    return guarded;
}

/* One system call for ranges of one size. Returns how many have taken the advice. */
static size_t advise_each(const struct iovec *ranges, size_t count, int advice)
{
    /* No kernel or emulator that lacks advised guards has this call for them. */
    if (count < 2 || load_relaxed(&guard_kind) != GUARD_BY_ADVICE ||
        load_relaxed(&lacks_batched_advice))
        return 0;
    const int saved = errno;
    const long bytes =
        syscall(SYSCALL_PROCESS_MADVISE, OWN_THREAD_PIDFD, ranges, count, advice, 0U);
    if (bytes < 0 && (errno == EBADF || errno == ENOSYS || errno == EPERM))
        store_relaxed(&lacks_batched_advice, true);
    errno = saved;
    return bytes > 0 ? (size_t)bytes / ranges->iov_len : 0;
}

size_t pages_guard_each(const struct iovec *ranges, size_t count)
{
    size_t done = advise_each(ranges, count, MADV_GUARD_INSTALL);
    while (done < count && pages_guard(ranges[done].iov_base, ranges[done].iov_len))
        done++;
    return done;
}

void pages_populate_each(const struct iovec *ranges, size_t count)
{
    (void)advise_each(ranges, count, MADV_POPULATE_WRITE);
}

bool pages_guards_cost_mappings(void)
{
    return load_relaxed(&guard_kind) == GUARD_BY_MPROTECT;
}
