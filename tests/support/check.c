#include "check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "test.h"

void test_fail(const char *file, int line, const char *format, ...)
{
    /* Not fprintf: on an unbuffered stream it needs more stack than a small fiber has. */
    char message[2048];
    (void)snprintf(message, sizeof message, TEST_FAILURE_MARK " in %s %s\n%s:%d: ", test_name(),
                   test_detail(), file, line);
    const size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    (void)fputs(message, stderr);
    (void)fputs("\n", stderr);
    abort();
}

static const char *as_error(int64_t value)
{
    return value < 0 && value > -4096 ? strerror((int)-value) : "";
}

void test_fail_relation(const char *file, int line, const char *text, int64_t a, int64_t b)
{
    test_fail(file, line, "%s\n   left: %" PRId64 " %s\n  right: %" PRId64 " %s", text, a,
              as_error(a), b, as_error(b));
}

void test_check_text(const char *file, int line, const char *text, const char *expected)
{
    if (strcmp(text, expected) != 0)
        test_fail(file, line, "expected \"%s\", got \"%s\"", expected, text);
}

void test_check_contains(const char *file, int line, const char *text, const char *part)
{
    if (strstr(text, part) == NULL)
        test_fail(file, line, "expected \"%s\" within \"%s\"", part, text);
}
