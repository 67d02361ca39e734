/* What a parked fiber costs, and that the memory goes back afterwards. */
#include <unistd.h>

#include "support/bodies.h"

struct crowd {
    twill_waitgroup parked;
    twill_waitgroup gate;
    twill_waitgroup ended;
};

static int park(void *arg)
{
    struct crowd *crowd = arg;
    twill_waitgroup_done(&crowd->parked);
    CHECK_OK(wait_for_group(&crowd->gate));
    return finish_job(&crowd->ended);
}

static int use_64_kib_and_park(void *crowd)
{
    volatile char frame[65536];
    for (size_t i = 0; i < sizeof frame; i += 1024)
        frame[i] = 0;
    return park(crowd) + frame[0];
}

/* Parks that many fibers at once, lets them end, and returns the memory that they held. */
static int64_t spike(size_t fibers, twill_fn fn)
{
    struct crowd crowd = {0};
    twill_waitgroup_add(&crowd.parked, fibers);
    twill_waitgroup_add(&crowd.gate, 1);
    twill_waitgroup_add(&crowd.ended, fibers);
    const int64_t before = test_resident_bytes();
    for (size_t i = 0; i < fibers; i++)
        CHECK_OK(twill_spawn(NULL, fn, &crowd));
    CHECK_OK(wait_for_group(&crowd.parked));
    const int64_t held = test_resident_bytes() - before;
    twill_waitgroup_done(&crowd.gate);
    CHECK_OK(wait_for_group(&crowd.ended));
    return held;
}

/* Memory may go back a little after the last fiber ends; the watchdog bounds the wait. */
static void await_resident_below(int64_t bytes)
{
    test_set_detail("waiting for the memory to go back");
    while (test_resident_bytes() > bytes)
        CHECK_OK(twill_sleep(10 * TWILL_MS));
}

static void a_spike_of_deep_stacks_goes_back_to_the_system(void)
{
    SKIP_IF(test_is_slowed(), "resident memory is not the program's own");
    const int64_t before = test_resident_bytes();
    for (int lap = 0; lap < 2; lap++) {
        const int64_t held = spike(5000, use_64_kib_and_park);
        CHECK_GE(held, 4000 * 65536);
        await_resident_below(before + held / 8);
    }
}

static void a_million_fibers_park_at_a_page_and_512_bytes_each(void)
{
    SKIP_IF(test_is_slowed(), "resident memory is not the program's own");
    SKIP_IF(!test_has_guard_regions(), "the kernel has no guard regions (Linux 6.13)");
    const int64_t fibers = 1000000;
    const int64_t page = sysconf(_SC_PAGESIZE);
    SKIP_IF(sysconf(_SC_PHYS_PAGES) < 2 * fibers, "the machine has too little memory");

    const int64_t before = test_resident_bytes();
    const int64_t held = spike((size_t)fibers, park);
    CHECK_LE(held / fibers, page + 512);
    await_resident_below(before + held / 50);
}

static void fibers_that_end_on_other_workers_do_not_pile_up(void)
{
    SKIP_IF(test_is_slowed(), "resident memory is not the program's own");
    enum { BATCH = 500 };
    twill_runtime *rt = must_start_runtime(3);
    int64_t warm = 0;
    for (int batch = 0; batch < 1000; batch++) {
        twill_fiber *fibers[BATCH];
        for (int i = 0; i < BATCH; i++)
            fibers[i] = must_spawn_on(rt, do_nothing, NULL);
        for (int i = 0; i < BATCH; i++)
            CHECK_OK(must_join(fibers[i]));
        if (batch == 10)
            warm = test_resident_bytes();
    }
    CHECK_LE(test_resident_bytes() - warm, 8 << 20);
    CHECK_OK(twill_runtime_free(rt));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_spike_of_deep_stacks_goes_back_to_the_system, 2),
        FIBER_TEST(a_million_fibers_park_at_a_page_and_512_bytes_each, 2),
        TEST(fibers_that_end_on_other_workers_do_not_pile_up),
    };
    return RUN_TESTS(tests);
}
