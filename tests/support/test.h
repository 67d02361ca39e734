/*
 * The one header that a test program needs.
 *
 *     static void a_full_channel_refuses_an_item(void) { ... CHECK_EQ(result, -ETIMEDOUT); }
 *
 *     int main(void)
 *     {
 *         const struct test tests[] = {TEST(a_full_channel_refuses_an_item), ...};
 *         return RUN_TESTS(tests);
 *     }
 *
 * Each test runs under cmocka, with a watchdog. Tests that use a runtime include "support/fibers.h"
 * instead, which adds FIBER_TEST. These variables steer a run:
 *
 *     TWILL_TEST_FILTER   run only the tests whose names match this shell pattern
 *     TWILL_TEST_SEED     repeat the random choices of an earlier run
 *     TWILL_TEST_SCALE    do this percentage of the usual iterations
 *     TWILL_TEST_TIMEOUT  seconds before the watchdog fails a test; 0 turns it off, for a debugger
 */
#ifndef TWILL_TESTS_TEST_H
#define TWILL_TESTS_TEST_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "check.h"
#include "child.h"
#include "host.h"
#include "rng.h"
#include "usage.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct test {
    const char *name;
    void (*body)(void);
    void (*wrapper)(const struct test *test); /* calls body in some setting; NULL for none */
    unsigned parameter;                       /* for the wrapper */
};

/* A test that runs on the main thread, outside any runtime. */
#define TEST(fn) ((struct test){.name = #fn, .body = (fn)})

/* Runs an array of tests, and returns the program's exit status. */
#define RUN_TESTS(tests) test_run_all(__FILE__, tests, COUNT_OF(tests))

/* Returns from a test's body, and reports the test as skipped. It is safe in a fiber. */
#define SKIP_IF(condition, reason)     \
    do {                               \
        if (condition) {               \
            test_mark_skipped(reason); \
            return;                    \
        }                              \
    } while (0)

int test_run_all(const char *group, const struct test *tests, size_t n);
void test_mark_skipped(const char *reason);

/* Names the case that a table-driven test has reached, for the message if it fails. */
void test_set_detail(const char *detail);

/* These return the name of the running test, and its detail or "". */
const char *test_name(void);
const char *test_detail(void);

#endif
