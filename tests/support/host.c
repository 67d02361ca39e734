#include "host.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "check.h"

/* Each is defined only if its sanitizer's run-time library is linked in. */
extern void asan_entry(void) __asm__("__asan_init") __attribute__((weak));
extern void tsan_entry(void) __asm__("__tsan_init") __attribute__((weak));

bool test_under_asan(void)
{
    return asan_entry != NULL;
}

bool test_under_tsan(void)
{
    return tsan_entry != NULL;
}

bool test_under_valgrind(void)
{
    const char *preload = getenv("LD_PRELOAD");
    return preload != NULL && strstr(preload, "vgpreload") != NULL;
}

bool test_under_qemu(void)
{
    /* Linux answers this; qemu-user refuses it, to keep a guest's filters off the emulator. */
    const int saved = errno;
    const bool refused = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) < 0;
    errno = saved;
    return refused;
}

bool test_is_slowed(void)
{
    return test_under_asan() || test_under_tsan() || test_under_valgrind() || test_under_qemu();
}

static size_t slowdown(void)
{
    if (test_under_valgrind())
        return 100;
    if (test_under_tsan())
        return 20;
    return test_is_slowed() ? 5 : 1;
}

size_t test_scaled(size_t iterations)
{
    const size_t scaled = iterations * test_setting("TWILL_TEST_SCALE", 100) / (100 * slowdown());
    return scaled > 0 ? scaled : 1;
}

size_t test_scaled_fibers(size_t fibers)
{
    size_t most = SIZE_MAX;
    if (test_under_tsan() || test_under_valgrind())
        most = 300;
    else if (test_is_slowed())
        most = 3000;
    else if (!test_has_guard_regions())
        most = 20000; /* each guard costs two of the default 65530 mappings */
    return fibers < most ? fibers : most;
}

bool test_has_guard_regions(void)
{
    enum { GUARD_INSTALL = 102 }; /* MADV_GUARD_INSTALL, which older headers lack */
    const size_t size = (size_t)sysconf(_SC_PAGESIZE);
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);

    /* An emulator may accept the advice and ignore it, so see whether the page can be read. */
    int ends[2];
    CHECK_OK(pipe(ends));
    const bool guarded = madvise(page, size, GUARD_INSTALL) == 0 && write(ends[1], page, 1) < 0;
    CHECK_OK(close(ends[0]));
    CHECK_OK(close(ends[1]));
    CHECK_OK(munmap(page, size));
    return guarded;
}

unsigned test_cpus(void)
{
    cpu_set_t allowed;
    CHECK_OK(sched_getaffinity(0, sizeof allowed, &allowed));
    return (unsigned)CPU_COUNT(&allowed);
}

uint64_t test_setting(const char *variable, uint64_t fallback)
{
    const char *text = getenv(variable);
    if (text == NULL || *text == '\0')
        return fallback;
    char *end = NULL;
    const uint64_t value = strtoull(text, &end, 0);
    if (*end != '\0')
        FAIL("%s must be a number, not \"%s\"", variable, text);
    return value;
}
