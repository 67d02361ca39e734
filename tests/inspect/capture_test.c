/* Catches a busy fiber again and again: in stubs, prologues, the vDSO and a sanitizer's code. */
#include <poll.h>
#include <stdlib.h>

#include "inspect/dumped.h"
#include "inspect/report.h"
#include "runtime/runtime.h"

#define APART __attribute__((noinline))

static atomic_bool started;
static atomic_bool released;

static void read_the_clock(void)
{
    CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0}));
}

static void enter_the_kernel(void)
{
    CHECK_OK(poll(&(struct pollfd){.fd = -1}, 1, 0));
}

static void use_the_c_library(void)
{
    char *volatile const copy = strdup("some text");
    CHECK(copy && strlen(copy) > 0);
    free(copy);
}

static APART int repeat(void *step)
{
    started = true;
    while (!released)
        (*(void (*volatile *)(void))step)();
    return 0;
}

static void catch_in(void (*step)(void))
{
    SKIP_IF(!has_backtraces() || test_under_tsan() || test_under_valgrind(),
            "a fiber that computes has no backtrace here");
    twill_runtime *const runtime = must_start_runtime(1);
    started = released = false;
    CHECK_OK(twill_post(runtime, repeat, (void *)&step, TWILL_FOREVER));
    SPIN_UNTIL(started);
    /* One unwinder serves them all, since a dump spends most of its time on loading tables. */
    struct report report = {.unwinder = unwinder_new()};
    CHECK(report.unwinder);
    for (size_t left = test_scaled(100); left > 0; left--) {
        struct snapshots taken = {0};
        snapshots_list(&taken, &runtime->scheduler, NULL);
        snapshots_add_backtraces(&taken, &runtime->scheduler, report.unwinder);
        CHECK_EQ(taken.count, 1);
        report_add_stack(&report, taken.items);
        CHECK_CONTAINS(report.text.bytes, "    repeat at capture_test.c:");
        CHECK(taken.items->backtrace && taken.items->backtrace->is_complete);
        text_free(&report.text);
        snapshots_free(&taken);
    }
    report_end(&report);
    released = true;
    CHECK_OK(twill_runtime_free(runtime));
}

static void a_fiber_that_reads_the_clock_always_shows_its_function(void)
{
    catch_in(read_the_clock);
}

static void a_fiber_that_makes_system_calls_always_shows_its_function(void)
{
    catch_in(enter_the_kernel);
}

static void a_fiber_in_the_c_library_always_shows_its_function(void)
{
    catch_in(use_the_c_library);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_fiber_that_reads_the_clock_always_shows_its_function),
        TEST(a_fiber_that_makes_system_calls_always_shows_its_function),
        TEST(a_fiber_in_the_c_library_always_shows_its_function),
    };
    return RUN_TESTS(tests);
}
