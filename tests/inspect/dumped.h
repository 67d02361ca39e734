/* Takes dumps, for tests of what they say. */
#ifndef TWILL_TESTS_DUMPED_H
#define TWILL_TESTS_DUMPED_H

#include <sys/mman.h>
#include <unistd.h>

#include "inspect/logged.h"
#include "support/fibers.h"

static inline const char *dump_of(twill_runtime *runtime)
{
    static char text[1 << 16];
    const int fd = memfd_create("dump", MFD_CLOEXEC);
    CHECK_OK(twill_dump(runtime, fd));
    const ssize_t length = pread(fd, text, sizeof text - 1, 0);
    CHECK_GE(length, 1);
    text[length] = '\0';
    close(fd);
    return text;
}

static inline twill_stats stats_of(twill_runtime *runtime)
{
    twill_stats stats = {.size = sizeof stats};
    CHECK_OK(twill_runtime_stats(runtime, &stats));
    return stats;
}

static inline int sleep_for_ever(void *unused)
{
    (void)unused;
    CHECK_EQ(twill_sleep(TWILL_FOREVER), -ECANCELED);
    return 0;
}

#endif
