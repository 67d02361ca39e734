/* Stacks: their size, their guard, and what a switch preserves. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/bodies.h"

enum { KIB = 1024, MIB = 1024 * KIB };

/* Uses about this many bytes of stack, and switches at the bottom. */
__attribute__((noinline)) static int use_stack(size_t bytes)
{
    volatile char frame[KIB];
    frame[bytes % KIB] = 1;
    const int below = bytes > KIB ? use_stack(bytes - KIB) : twill_yield();
    return below + frame[bytes % KIB] - 1;
}

static int use_half_of(void *size)
{
    return use_stack(*(const size_t *)size / 2);
}

static void fibers_of_different_sizes_each_get_the_stack_they_asked_for(void)
{
    size_t sizes[] = {16 * KIB, 4 * MIB, 100000, 16 * KIB, 1 * MIB};
    for (int lap = 0; lap < 3; lap++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            twill_fiber *fiber = NULL;
            CHECK_OK(twill_spawn_with(&fiber, use_half_of, &sizes[i],
                                      TWILL_FIBER_OPTIONS(.stack_size = sizes[i])));
            CHECK_OK(must_join(fiber));
        }
    }
}

static void the_runtimes_stack_size_is_the_default_for_its_fibers(void)
{
    CHECK_OK(twill_run(use_half_of, &(size_t){256 * KIB}, NULL));
    CHECK_OK(twill_run(use_half_of, &(size_t){4 * MIB}, TWILL_OPTIONS(.stack_size = 4 * MIB)));
}

static int overflow_by_recursion(void *unused)
{
    (void)unused;
    return use_stack(SIZE_MAX);
}

static int overflow_by_one_large_frame(void *arg)
{
    volatile char frame[2 * MIB];
    const size_t near_the_far_end = (uintptr_t)arg % KIB; /* so the frame cannot be shrunk */
    frame[near_the_far_end] = 1;
    return frame[near_the_far_end];
}

static int crash_on_a_bad_pointer(void *pointer)
{
    return *(volatile int *)pointer;
}

static twill_fn doomed;
static const char *doomed_name;

static void run_doomed_fiber(void)
{
    twill_runtime *rt = must_start_runtime(2);
    char *name = strdup(doomed_name);
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_runtime_pause(rt, TWILL_FOREVER));
    CHECK_OK(
        twill_spawn_with(&fiber, doomed, (void *)64,
                         TWILL_FIBER_OPTIONS(.name = name, .stack_size = 64 * KIB, .runtime = rt)));
    memset(name, '?', strlen(name)); /* the fiber has a copy */
    free(name);
    CHECK_OK(twill_runtime_resume(rt));
    (void)must_join(fiber);
}

static void doom(struct test_child *child, twill_fn fn, const char *name)
{
    doomed = fn;
    doomed_name = name;
    test_fork(child, run_doomed_fiber);
    CHECK_NE(child->exit_code, 0);
}

static void an_overflow_stops_the_process_and_names_the_fiber_and_the_option(void)
{
    const char *name =
        "a 100%s greedy r\u00e9cursion, with a name longer than a cache line is wide";
    const twill_fn ways[] = {overflow_by_recursion, overflow_by_one_large_frame};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct test_child child;
        doom(&child, ways[i], name);
        CHECK_CONTAINS(child.err, "overflow");
        CHECK_CONTAINS(child.err, name);
        CHECK_CONTAINS(child.err, "stack_size");
    }
}

static void another_crash_is_not_taken_for_an_overflow(void)
{
    struct test_child child;
    doom(&child, crash_on_a_bad_pointer, "clumsy");
    CHECK(strstr(child.err, "stack_size") == NULL);
    CHECK(child.signal == SIGSEGV || test_is_slowed());
}

static int keep_values_across_switches(void *arg)
{
    const volatile int *seed = arg;
    const double a = *seed * 0.5;
    const double b = *seed * 0.25;
    const long double c = *seed * 2.0L;
    const int64_t d = (int64_t)*seed << 32;
    for (int i = 0; i < 200; i++)
        CHECK_OK(twill_yield());
    CHECK(a == *seed * 0.5 && b == *seed * 0.25 && c == *seed * 2.0L && d >> 32 == *seed);

    /* Formatting a double crashes on a stack that is not aligned. */
    char text[32];
    (void)snprintf(text, sizeof text, "%.1f", a / *seed);
    CHECK_TEXT(text, "0.5");
    return 0;
}

static void registers_survive_a_switch_and_the_stack_is_aligned(void)
{
    int seeds[] = {1, 2, 3, 4, 5, 6};
    twill_fiber *fibers[COUNT_OF(seeds)];
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        fibers[i] = must_spawn(keep_values_across_switches, &seeds[i]);
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        CHECK_OK(must_join(fibers[i]));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(fibers_of_different_sizes_each_get_the_stack_they_asked_for, 2),
        TEST(the_runtimes_stack_size_is_the_default_for_its_fibers),
        TEST(an_overflow_stops_the_process_and_names_the_fiber_and_the_option),
        TEST(another_crash_is_not_taken_for_an_overflow),
        FIBER_TEST(registers_survive_a_switch_and_the_stack_is_aligned, 1),
        FIBER_TEST(registers_survive_a_switch_and_the_stack_is_aligned, 3),
    };
    return RUN_TESTS(tests);
}
