/* Collects what twill logs, for tests of its reports. */
#ifndef TWILL_TESTS_LOGGED_H
#define TWILL_TESTS_LOGGED_H

#include <stdio.h>
#include <string.h>

#include <twill.h>

#include "support/test.h"

static char logged[1 << 16];
static atomic_uint reports;

static inline void keep_report(const char *text, void *unused)
{
    (void)unused;
    const size_t length = strlen(logged);
    (void)snprintf(logged + length, sizeof logged - length, "%s\n", text);
    reports++;
}

static inline void start_logging(void)
{
    twill_set_log_hook(keep_report, NULL);
    logged[0] = '\0';
    reports = 0;
}

static inline size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* Backtraces need libdw, which a cross build does not have for its target. */
static inline bool has_backtraces(void)
{
    return !test_under_qemu();
}

static inline void check_frame(const char *text, const char *frame)
{
    if (has_backtraces())
        CHECK_CONTAINS(text, frame);
}

/* Under ThreadSanitizer, twill sends no signal to a worker that is on a CPU. */
static inline void check_running_frame(const char *text, const char *frame)
{
    if (!test_under_tsan())
        check_frame(text, frame);
}

#endif
