#include <dlfcn.h>

#include "inspect/dumped.h"

/* To twill, this is a machine without libdw. */
void *dlopen(const char *file, int mode)
{
    (void)file;
    (void)mode;
    return NULL;
}

static void a_dump_still_says_who_waits_for_what(void)
{
    CHECK_OK(twill_spawn_with(NULL, sleep_for_ever, NULL, TWILL_FIBER_OPTIONS(.name = "idler")));
    YIELD_UNTIL(stats_of(twill_runtime_self()).fibers_waiting == 1);
    const char *const text = dump_of(twill_runtime_self());
    CHECK_CONTAINS(text, "\"idler\" sleeps, for ");
    CHECK_CONTAINS(text, "inspect_no_libdw_test+0x");
    CHECK_CONTAINS(text, "Backtraces need libdw");
}

int main(void)
{
    const struct test tests[] = {FIBER_TEST(a_dump_still_says_who_waits_for_what, 1)};
    return RUN_TESTS(tests);
}
