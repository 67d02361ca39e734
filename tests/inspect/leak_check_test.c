#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#include "support/test.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer's own name. */
__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);

enum { PAGE = 4096, BLOCK = 16, LAST_BLOCK_IN_A_PAGE = PAGE - BLOCK, MAX_BLOCKS = 1024 };

/*
 * Older sanitizers misread a library's thread-locals that are allocated 16 bytes into a page, and
 * the leak check then crashes. This puts libdw's there, so it needs the option that docs/faults.md
 * gives and ctest sets.
 */
static void the_leak_check_survives_libdw(void)
{
    SKIP_IF(!__lsan_do_recoverable_leak_check, "it needs LeakSanitizer");
    void *const library = dlopen("libdw.so.1", RTLD_NOW);
    SKIP_IF(!library, "it needs libdw");
    int (*const read_a_thread_local)(void) = (int (*)(void))dlsym(library, "dwfl_errno");
    CHECK(read_a_thread_local);

    static void *blocks[MAX_BLOCKS];
    size_t count = 0;
    do {
        CHECK(count < MAX_BLOCKS);
        blocks[count] = malloc(BLOCK);
    } while ((uintptr_t)blocks[count++] % PAGE != LAST_BLOCK_IN_A_PAGE);
    CHECK_EQ(read_a_thread_local(), 0);

    CHECK_EQ(__lsan_do_recoverable_leak_check(), 0);
    while (count > 0)
        free(blocks[--count]);
}

int main(void)
{
    const struct test tests[] = {TEST(the_leak_check_survives_libdw)};
    return RUN_TESTS(tests);
}
