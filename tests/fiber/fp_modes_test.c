/* Floating-point modes follow their fiber. Registers are read here without twill's help. */
#include <fpu_control.h>

#include "support/bodies.h"

#if defined(__x86_64__)
#include <xmmintrin.h>

/* MXCSR is in the low half, and the x87 control word in the high. */
enum { UPWARD = 0x08004000, FLUSH = 0x8040, OTHER = 0x01000000 /* x87 precision */ };
enum { TRAP_ON_ZERO_DIVISOR = 0x00040200, STICKY_FLAGS = 0x3f };

static uint32_t modes_now(void)
{
    fpu_control_t x87;
    _FPU_GETCW(x87);
    return (_mm_getcsr() & ~(uint32_t)STICKY_FLAGS) | (uint32_t)x87 << 16;
}

static void set_modes(uint32_t modes)
{
    const fpu_control_t x87 = (fpu_control_t)(modes >> 16);
    __asm__ volatile("fnclex");
    _FPU_SETCW(x87);
    _mm_setcsr(modes & 0xffff);
}
#else
enum { UPWARD = 1 << 22, FLUSH = 1 << 24, OTHER = 1 << 25 /* default NaN */ };
enum { TRAP_ON_ZERO_DIVISOR = 1 << 9 };

static uint32_t modes_now(void)
{
    fpu_control_t fpcr;
    _FPU_GETCW(fpcr);
    return fpcr;
}

static void set_modes(uint32_t modes)
{
    _FPU_SETCW((uint64_t)modes);
}
#endif

#define NEEDS_REAL_MODES() SKIP_IF(test_under_valgrind(), "Valgrind ignores most modes")

static uint32_t usual;

/* Modes are given as the bits that differ from the usual. */
static void use(uint32_t change)
{
    set_modes(usual ^ change);
}

static int change_in_use(void *unused)
{
    (void)unused;
    return (int)(modes_now() ^ usual);
}

static int keep_modes(void *arg)
{
    const uint32_t change = *(const uint32_t *)arg;
    const int workers = (int)twill_runtime_workers(twill_runtime_self());
    CHECK_EQ(change_in_use(NULL), 0);
    use(change);
    for (int round = 0; round < 12; round++) {
        CHECK_OK(twill_yield());
        CHECK_EQ(change_in_use(NULL), change);
        CHECK_OK(twill_pin(round % workers));
        twill_unpin();
        CHECK_EQ(change_in_use(NULL), change);
        CHECK_OK(twill_sleep(TWILL_US));
        CHECK_EQ(change_in_use(NULL), change);
    }
    return 0;
}

static void each_fiber_keeps_its_modes_across_waits(void)
{
    NEEDS_REAL_MODES();
    uint32_t changes[] = {0, UPWARD, FLUSH, 0, OTHER, UPWARD | FLUSH | OTHER};
    twill_fiber *fibers[COUNT_OF(changes)];
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        fibers[i] = must_spawn(keep_modes, &changes[i]);
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        CHECK_OK(must_join(fibers[i]));
}

static void simulated_fibers_keep_their_modes(void)
{
    void (*body)(void) = each_fiber_keeps_its_modes_across_waits;
    CHECK_OK(twill_simulate(test_call_body, (void *)&body, 1));
    CHECK_EQ(change_in_use(NULL), 0);
}

static int leave_modes_set(void *unused)
{
    const int found = change_in_use(unused);
    use(UPWARD | FLUSH);
    return found;
}

static void a_fiber_inherits_neither_from_its_parent_nor_from_the_last_on_its_stack(void)
{
    NEEDS_REAL_MODES();
    twill_fiber *fibers[100];
    use(OTHER);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(leave_modes_set, NULL);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_EQ(must_join(fibers[i]), 0);
    CHECK_EQ(change_in_use(NULL), OTHER);
}

static void destroy_with_other_modes(void *found)
{
    CHECK_OK(twill_yield());
    *(int *)found = change_in_use(NULL);
    use(FLUSH);
}

static int set_key_and_modes(void *found)
{
    twill_key key;
    CHECK_OK(twill_key_new(&key, destroy_with_other_modes));
    use(UPWARD);
    return twill_key_set(key, found);
}

static void a_key_destructor_has_its_fibers_modes_and_leaks_none(void)
{
    NEEDS_REAL_MODES();
    int found = 0;
    CHECK_OK(must_join(must_spawn(set_key_and_modes, &found)));
    CHECK_EQ(found, UPWARD);
    CHECK_EQ(change_in_use(NULL), 0);
}

static void a_job_has_its_callers_modes_and_leaks_none(void)
{
    NEEDS_REAL_MODES();
    for (int round = 0; round < 10; round++) {
        const uint32_t change = round % 2 ? OTHER : 0;
        use(change);
        CHECK_EQ(twill_blocking(leave_modes_set, NULL), change);
        CHECK_EQ(change_in_use(NULL), change);
    }
}

static void add_flush(unsigned worker, void *unused)
{
    (void)worker;
    CHECK_EQ(change_in_use(unused), UPWARD);
    use(UPWARD | FLUSH);
}

static void check_defaults(unsigned worker, void *unused)
{
    (void)worker;
    CHECK_EQ(change_in_use(unused), UPWARD | FLUSH);
}

static void grow_with_other_modes(void)
{
    CHECK_EQ(change_in_use(NULL), UPWARD | FLUSH);
    use(OTHER);
    CHECK_OK(twill_runtime_resize(twill_runtime_self(), 3));
    for (int worker = 2; worker >= 0; worker--) {
        CHECK_OK(twill_pin(worker));
        CHECK_EQ(must_join(must_spawn(leave_modes_set, NULL)), UPWARD | FLUSH);
        twill_unpin();
    }
}

static void fibers_start_with_what_the_creator_and_the_hook_set(void)
{
    NEEDS_REAL_MODES();
    use(UPWARD);
    run_in_runtime(grow_with_other_modes, TWILL_OPTIONS(.workers = 1, .on_worker_start = add_flush,
                                                        .on_worker_stop = check_defaults));
    CHECK_EQ(change_in_use(NULL), UPWARD);
    use(0);
}

static int divide_by_zero(void *unused)
{
    (void)unused;
    volatile long double wide = 0;
    volatile double narrow = 0;
    wide = 1 / wide;
    narrow = 1 / narrow;
    return 0;
}

static void a_trap_fires_for_no_other_fibers_arithmetic(void)
{
    NEEDS_REAL_MODES();
    volatile long double one = 1;
    use(TRAP_ON_ZERO_DIVISOR);
    CHECK_OK(must_join(must_spawn(divide_by_zero, NULL)));
    CHECK(one + one > 1);
}

int main(void)
{
    usual = modes_now();
    const struct test tests[] = {
        FIBER_TEST(each_fiber_keeps_its_modes_across_waits, 1),
        FIBER_TEST(each_fiber_keeps_its_modes_across_waits, 3),
        TEST(simulated_fibers_keep_their_modes),
        FIBER_TEST(a_fiber_inherits_neither_from_its_parent_nor_from_the_last_on_its_stack, 1),
        FIBER_TEST(a_key_destructor_has_its_fibers_modes_and_leaks_none, 1),
        FIBER_TEST(a_job_has_its_callers_modes_and_leaks_none, 1),
        TEST(fibers_start_with_what_the_creator_and_the_hook_set),
        FIBER_TEST(a_trap_fires_for_no_other_fibers_arithmetic, 1),
    };
    return RUN_TESTS(tests);
}
