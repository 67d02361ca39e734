#include "os/pages.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/test.h"

/* A raw call, so that no sanitizer reads the byte on the kernel's behalf. */
static bool is_readable(const char *byte)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    const bool wrote = syscall(SYS_write, ends[1], byte, 1) == 1;
    CHECK_OK(close(ends[0]) || close(ends[1]));
    return wrote;
}

static void an_aligned_mapping_keeps_nothing_but_itself(void)
{
    for (size_t size = page_size(); size <= (size_t)1 << 22; size *= 4) {
        char *start = pages_map_aligned(size);
        CHECK(start != NULL);
        CHECK_EQ((uintptr_t)start % size, 0);
        CHECK_EQ(start[0] | start[size - 1], 0);
        CHECK(pages_unmap(start, size));
        if (test_is_slowed())
            continue;
        const int64_t before = test_mapped_bytes();
        start = pages_map_aligned(size);
        CHECK_EQ(test_mapped_bytes() - before, size);
        CHECK(pages_unmap(start, size));
    }
}

static void released_and_renewed_pages_read_as_zero(void)
{
    const size_t page = page_size();
    char *start = pages_map(3 * page);
    memset(start, 1, 3 * page);
    CHECK(pages_release(start, page));
    CHECK(pages_renew(start + 2 * page, page));
    CHECK_EQ(start[page - 1], 0);
    CHECK_EQ(start[page] + start[2 * page - 1], 2);
    CHECK_EQ(start[2 * page], 0);
    CHECK(pages_unmap(start, 3 * page));
}

static void a_guard_covers_its_range_and_outlasts_a_release(void)
{
    const size_t page = page_size();
    char *start = pages_map(4 * page);
    CHECK(pages_guard(start + page, 2 * page));
    CHECK_EQ(pages_guards_cost_mappings(), !test_has_guard_regions());
    CHECK(pages_release(start, 4 * page));
    CHECK(is_readable(start + page - 1) && is_readable(start + 3 * page));
    CHECK(!is_readable(start + page) && !is_readable(start + 3 * page - 1));
    CHECK(pages_unmap(start, 4 * page));
}

static void a_failure_leaves_errno_alone(void)
{
    errno = EDOM;
    CHECK(pages_map((size_t)1 << 62) == NULL);
    CHECK(pages_map_aligned((size_t)1 << 61) == NULL);
    CHECK_EQ(errno, EDOM);
}

int main(void)
{
    const struct test tests[] = {
        TEST(an_aligned_mapping_keeps_nothing_but_itself),
        TEST(released_and_renewed_pages_read_as_zero),
        TEST(a_guard_covers_its_range_and_outlasts_a_release),
        TEST(a_failure_leaves_errno_alone),
    };
    return RUN_TESTS(tests);
}
