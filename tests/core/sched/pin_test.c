/* Pinning a fiber to a worker's thread. */
#include <unistd.h>

#include "support/bodies.h"

enum { WORKERS = 3 };

static int stay_on_worker(void *arg)
{
    const int worker = *(const int *)arg;
    CHECK_OK(twill_pin(worker));
    const pid_t thread = gettid();
    for (size_t i = test_scaled(400); i > 0; i--) {
        if (i % 3 == 0)
            CHECK_OK(twill_yield());
        else if (i % 3 == 1)
            CHECK_OK(twill_sleep(10 * TWILL_US));
        else
            CHECK_OK(must_join(must_spawn(do_nothing, NULL)));
        CHECK_EQ(twill_worker_index(), worker);
        CHECK_EQ(gettid(), thread);
    }
    twill_unpin();
    return 0;
}

static void a_pinned_fiber_stays_on_its_thread_through_every_wait(void)
{
    int homes[] = {0, 0, 0, 0, 0, 1, 2, 2};
    twill_fiber *fibers[COUNT_OF(homes)];
    for (size_t i = 0; i < COUNT_OF(homes); i++)
        fibers[i] = must_spawn(stay_on_worker, &homes[i]);
    for (size_t i = 0; i < COUNT_OF(homes); i++)
        CHECK_OK(must_join(fibers[i]));
}

static int note_worker_after_a_nap(void *worker)
{
    CHECK_OK(twill_pin(1));
    CHECK_OK(twill_sleep(TWILL_MS));
    *(int *)worker = twill_worker_index();
    return 0; /* ending while pinned is allowed */
}

static void a_pinned_fiber_is_not_rescued_from_a_stuck_worker(void)
{
    int worker = -1;
    CHECK_OK(twill_pin(1));
    twill_fiber *fiber = spawn_until_blocked(note_worker_after_a_nap, &worker);
    compute_for(20 * TWILL_MS);
    CHECK_OK(must_join(fiber));
    CHECK_EQ(worker, 1);
    twill_unpin();
}

static void pins_nest_and_a_pinned_fiber_cannot_be_moved(void)
{
    CHECK_OK(twill_pin(2));
    CHECK_OK(twill_pin(TWILL_HERE));
    CHECK_OK(twill_pin(2));
    twill_unpin();
    twill_unpin();
    CHECK_EQ(twill_pin(0), -EBUSY);
    CHECK_EQ(twill_worker_index(), 2);
    twill_unpin();
    CHECK_EQ(twill_pin(WORKERS), -EINVAL);
    CHECK_EQ(twill_pin(-2), -EINVAL);
    CHECK_OK(twill_pin(0));
    CHECK_EQ(twill_worker_index(), 0);
    twill_unpin();
}

static void unpin_a_fiber(void)
{
    run_in_runtime(twill_unpin, TWILL_OPTIONS(.workers = 1));
}

static void misuse_is_refused_or_aborts(void)
{
    CHECK_EQ(twill_pin(TWILL_HERE), -EPERM);
    CHECK_EQ(twill_worker_index(), -EPERM);
    CHECK_ABORTS(unpin_a_fiber, "twill_unpin");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_pinned_fiber_stays_on_its_thread_through_every_wait, 3),
        FIBER_TEST(a_pinned_fiber_is_not_rescued_from_a_stuck_worker, 2),
        FIBER_TEST(pins_nest_and_a_pinned_fiber_cannot_be_moved, 3),
        TEST(misuse_is_refused_or_aborts),
    };
    return RUN_TESTS(tests);
}
