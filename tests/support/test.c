#include "test.h"

#include <fnmatch.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "watchdog.h"

static const char *running = "(outside any test)";
static const char *_Atomic running_detail = "";
static const char *skip_reason;

const char *test_name(void)
{
    return running;
}

const char *test_detail(void)
{
    return running_detail;
}

void test_set_detail(const char *detail)
{
    running_detail = detail;
}

void test_mark_skipped(const char *reason)
{
    skip_reason = reason;
}

/* cmocka answers a crash with a longjmp, which is unsound from a fiber or another thread. */
static const int crash_signals[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
static struct sigaction crash_actions[COUNT_OF(crash_signals)];

static void save_crash_actions(void)
{
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
        CHECK_EQ(sigaction(crash_signals[i], NULL, &crash_actions[i]), 0);
}

static void restore_crash_actions(void)
{
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
        CHECK_EQ(sigaction(crash_signals[i], &crash_actions[i], NULL), 0);
}

static void run_one(void **state)
{
    const struct test *test = *state;
    running = test->name;
    running_detail = "";
    skip_reason = NULL;

    restore_crash_actions();
    test_watchdog_start();
    if (test->wrapper != NULL)
        test->wrapper(test);
    else
        test->body();
    test_watchdog_stop();
    save_crash_actions();

    if (skip_reason != NULL) {
        print_message("skipped: %s\n", skip_reason);
        skip();
    }
}

int test_run_all(const char *group, const struct test *tests, size_t n)
{
    CHECK_EQ(setvbuf(stdout, NULL, _IOLBF, 0), 0);
    save_crash_actions();

    const char *filter = getenv("TWILL_TEST_FILTER");
    struct test copies[n];
    struct CMUnitTest chosen[n];
    size_t count = 0;
    for (size_t i = 0; i < n; i++) {
        if (filter != NULL && fnmatch(filter, tests[i].name, 0) != 0)
            continue;
        copies[i] = tests[i];
        chosen[count++] = (struct CMUnitTest){
            .name = tests[i].name, .test_func = run_one, .initial_state = &copies[i]};
    }
    return _cmocka_run_group_tests(group, chosen, count, NULL, NULL) == 0 ? 0 : 1;
}
