/* The sanitizers still find real bugs inside fibers. The other tests show they invent none. */
#include "core/sched/visit.h"
#include "core/sched/worker.h"
#include "support/bodies.h"

static twill_fn faulty;
static int shared_count;

static int write_past_a_local_after_a_switch(void *unused)
{
    char buffer[16];
    char *volatile end = buffer + sizeof buffer;
    CHECK_OK(twill_sleep(TWILL_MS));
    *end = 1;
    return do_nothing(unused);
}

/* The relaxed count brings the two fibers together without ordering them. */
static int count_without_a_lock(void *arrived)
{
    shared_count++;
    atomic_fetch_add_explicit((atomic_int *)arrived, 1, memory_order_relaxed);
    SPIN_UNTIL(atomic_load_explicit((atomic_int *)arrived, memory_order_relaxed) == 2);
    return shared_count;
}

static void spawn_two_faulty_fibers(void)
{
    atomic_int arrived = 0;
    twill_fiber *first = must_spawn(faulty, &arrived);
    twill_fiber *second = must_spawn(faulty, &arrived);
    (void)must_join(first);
    (void)must_join(second);
}

static void run_faulty_fibers(void)
{
    run_in_runtime(spawn_two_faulty_fibers, TWILL_OPTIONS(.workers = 2));
}

static void check_report(twill_fn fn, const char *finding, const char *function)
{
    struct test_child child;
    faulty = fn;
    test_fork(&child, run_faulty_fibers);
    CHECK_CONTAINS(child.err, finding);
    CHECK_CONTAINS(child.err, function);
}

static void asan_finds_a_write_past_a_buffer_on_a_fibers_stack(void)
{
    SKIP_IF(!test_under_asan(), "not built with AddressSanitizer");
    check_report(write_past_a_local_after_a_switch, "stack-buffer-overflow", "write_past_a_local");
}

static void tsan_finds_a_race_between_fibers(void)
{
    SKIP_IF(!test_under_tsan(), "not built with ThreadSanitizer");
    check_report(count_without_a_lock, "data race", "count_without_a_lock");
}

/* In every build, so that the sanitizers check what a release runs. */
static void fibers_take_the_fast_paths(void)
{
    CHECK(fast_worker() != NULL);
    CHECK_OK(twill_yield());
    CHECK(!this_worker()->observed && visit_is_direct(&this_worker()->queue));
}

int main(void)
{
    const struct test tests[] = {
        TEST(asan_finds_a_write_past_a_buffer_on_a_fibers_stack),
        FIBER_TEST(fibers_take_the_fast_paths, 1),
        TEST(tsan_finds_a_race_between_fibers),
    };
    return RUN_TESTS(tests);
}
