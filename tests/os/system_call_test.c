#include "arch/system_call.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/pages.h"
#include "support/test.h"

static void all_six_arguments_arrive(void)
{
    const long size = (long)page_size();
    const int fd = memfd_create("pages", MFD_CLOEXEC);
    CHECK_EQ(pwrite(fd, "x", 1, size), 1);
    const long mapped = system_call(SYS_mmap, 0, size, PROT_READ, MAP_SHARED, fd, size);
    CHECK_GE(mapped, 1);
    char byte = 0;
    /* Through the kernel, since a sanitizer has not seen the mapping made. */
    CHECK_EQ(system_call(SYS_pwrite64, fd, mapped, 1, 0, 0, 0), 1);
    CHECK_EQ(pread(fd, &byte, 1, 0), 1);
    CHECK_EQ(byte, 'x');
    CHECK_OK(system_call(SYS_munmap, mapped, size, 0, 0, 0, 0));
    CHECK_OK(close(fd));
}

static void an_error_is_returned_and_errno_left_alone(void)
{
    errno = EDOM;
    CHECK_EQ(system_call(SYS_close, -1, 0, 0, 0, 0, 0), -EBADF);
    CHECK_EQ(errno, EDOM);
}

int main(void)
{
    const struct test tests[] = {
        TEST(all_six_arguments_arrive),
        TEST(an_error_is_returned_and_errno_left_alone),
    };
    return RUN_TESTS(tests);
}
