/* A fiber that is caught in code without a usable unwind table still shows its callers. */
#include <alloca.h>

#include "inspect/dumped.h"

#define APART __attribute__((noinline))

enum { SPINNING = 1 };

typedef void routine(atomic_int *state);
routine spin_as_a_stub, spin_with_a_frame_pointer, spin_above_old_frames, spin_with_a_wrong_table,
    spin_with_an_expression;

static atomic_int state;
static routine *chosen;
/* Adding to it after a call keeps that from becoming a tail call. */
static volatile int calls;

static APART void old_inner(void)
{
    calls++;
}

static APART void old_middle(void)
{
    old_inner();
    calls++;
}

static APART void old_outer(void)
{
    old_middle();
    calls++;
}

/* Leaves return addresses of finished calls where that routine keeps its uninitialized frame. */
#define CALL_CHOSEN()                          \
    do {                                       \
        if (chosen == spin_above_old_frames) { \
            old_outer();                       \
            spin_above_old_frames(&state);     \
        } else {                               \
            chosen(&state);                    \
        }                                      \
        calls++;                               \
    } while (0)

static APART void plain_caller(void)
{
    CALL_CHOSEN();
}

static APART void framed_caller(void)
{
    /* This forces a frame pointer. */
    char *volatile room = alloca(16 + (size_t)calls % 2);
    room[0] = 0;
    CALL_CHOSEN();
}

static APART int outermost(void *is_framed)
{
    if (is_framed)
        framed_caller();
    else
        plain_caller();
    calls++;
    return 0;
}

static void check_callers(routine *spin)
{
    SKIP_IF(!has_backtraces() || test_under_tsan(), "a fiber that computes has no backtrace here");
    chosen = spin;
    for (uintptr_t is_framed = 0; is_framed < 2; is_framed++) {
        twill_runtime *const runtime = must_start_runtime(1);
        state = 0;
        CHECK_OK(twill_post(runtime, outermost, (void *)is_framed, TWILL_FOREVER));
        SPIN_UNTIL(state == SPINNING);
        const char *const text = dump_of(runtime);
        state = 0;
        CHECK_OK(twill_runtime_free(runtime));
        CHECK_CONTAINS(text, is_framed ? "\n    framed_caller at " : "\n    plain_caller at ");
        CHECK_CONTAINS(text, "\n    outermost at ");
        /* Those two, the routine and the spawn site. */
        if (count_of(text, "\n    ") != 4)
            FAIL("the backtrace has other frames:\n%s", text);
    }
}

static void a_stub_has_its_callers(void)
{
    check_callers(spin_as_a_stub);
}

static void a_routine_with_a_frame_pointer_has_its_callers(void)
{
    check_callers(spin_with_a_frame_pointer);
}

static void finished_calls_are_not_taken_for_callers(void)
{
    check_callers(spin_above_old_frames);
}

static void a_routine_with_a_wrong_table_has_its_callers(void)
{
    check_callers(spin_with_a_wrong_table);
}

static void a_table_may_hold_an_expression(void)
{
    check_callers(spin_with_an_expression);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_stub_has_its_callers),
        TEST(a_routine_with_a_frame_pointer_has_its_callers),
        TEST(finished_calls_are_not_taken_for_callers),
        TEST(a_routine_with_a_wrong_table_has_its_callers),
        TEST(a_table_may_hold_an_expression),
    };
    return RUN_TESTS(tests);
}
