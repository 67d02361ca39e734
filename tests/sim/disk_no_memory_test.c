/* The simulated disk when the real heap runs out. The linker sends memory_alloc here. */
#include "disk_rig.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void *__real_memory_alloc(size_t size);
void *__wrap_memory_alloc(size_t size);

static unsigned countdown; /* to the one that fails; 0 if none is to */

void *__wrap_memory_alloc(size_t size)
{
    return countdown > 0 && --countdown == 0 ? NULL : __real_memory_alloc(size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int use_disk(void)
{
    twill_io *file;
    int error = twill_open(&file, "file", O_RDWR | O_CREAT | O_APPEND, 0644, TWILL_FOREVER);
    if (error)
        return error;
    CHECK_EQ(write_bytes(file, 1, 3 * SECTOR, 0), 3 * SECTOR);
    CHECK_OK(twill_fsync(file, TWILL_FOREVER));
    CHECK_OK(twill_ftruncate(file, 700, TWILL_FOREVER));
    CHECK_OK(twill_close(file));
    if (!(error = twill_mkdir("folder", 0755, TWILL_FOREVER)))
        error = twill_link("file", "folder/link", TWILL_FOREVER);
    return error ? error : twill_rename("folder", "tmp/folder", 0, TWILL_FOREVER);
}

static int run_short(void *failing)
{
    countdown = *(const unsigned *)failing;
    return use_disk();
}

static void any_failed_allocation_is_reported_and_leaks_nothing(void)
{
    unsigned failing = 1;
    for (; countdown == 0; failing++) {
        const int result = twill_simulate(run_short, &failing, 1);
        CHECK_EQ(result, countdown == 0 ? -ENOMEM : 0);
    }
    countdown = 0;
    CHECK_GE(failing, 20);
}

int main(void)
{
    const struct test tests[] = {TEST(any_failed_allocation_is_reported_and_leaks_nothing)};
    return RUN_TESTS(tests);
}
