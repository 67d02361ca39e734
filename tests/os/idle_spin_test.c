/* When a thread gives up lingering because its yields lose it the CPU. */
#include "os/idle_spin.h"

#include "support/test.h"

#define SLICE (3 * TWILL_MS)

/* True if the thread lingered, in which case its answer was there after a step of this length. */
static bool linger_for(struct idle_spin_history *history, int64_t step, twill_time now)
{
    struct idle_spin spin = idle_spin_begin(history, now);
    spin.last_step = step;
    idle_spin_end(&spin, now + step);
    return spin.history != NULL;
}

static void a_rare_lost_slice_changes_nothing(void)
{
    struct idle_spin_history history = {0};
    for (twill_time now = TWILL_SEC; now < 2 * TWILL_SEC; now += 2 * SLICE) {
        CHECK(linger_for(&history, SLICE, now));
        for (int spins = 0; spins < 1000; spins++)
            CHECK(linger_for(&history, TWILL_US, now + SLICE));
    }
}

static void a_stopped_process_lingers_as_before(void)
{
    struct idle_spin_history history = {0};
    CHECK(linger_for(&history, TWILL_SEC, TWILL_SEC));
    CHECK(linger_for(&history, TWILL_US, 2 * TWILL_SEC));
}

static void beside_a_thread_that_computes_little_time_is_lost_and_later_forgiven(void)
{
    struct idle_spin_history history = {0};
    const twill_time end = 60 * TWILL_SEC;
    int64_t lost = 0;
    for (twill_time now = TWILL_SEC; now < end; now += SLICE)
        lost += linger_for(&history, SLICE, now) ? SLICE : 0;
    CHECK_LE(lost, end / 100);
    CHECK(linger_for(&history, SLICE, 2 * end));
    CHECK(linger_for(&history, TWILL_US, 2 * end + SLICE));
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_rare_lost_slice_changes_nothing),
        TEST(a_stopped_process_lingers_as_before),
        TEST(beside_a_thread_that_computes_little_time_is_lost_and_later_forgiven),
    };
    return RUN_TESTS(tests);
}
