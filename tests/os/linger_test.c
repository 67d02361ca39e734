/* When a thread gives up lingering because its yields lose it the CPU. */
#include "os/linger.h"

#include "support/test.h"

#define SLICE (3 * TWILL_MS)

static bool would_linger(struct linger_habit *habit, twill_time now)
{
    return linger_begin(habit, now).habit != NULL;
}

static void a_rare_lost_slice_changes_nothing(void)
{
    struct linger_habit habit = {0};
    for (twill_time now = TWILL_SEC; now < 2 * TWILL_SEC; now += 2 * SLICE) {
        linger_note_loss(&habit, SLICE, now);
        for (int spins = 0; spins < 1000; spins++) {
            struct lingering linger = linger_begin(&habit, now);
            CHECK(linger.habit != NULL);
            linger_end(&linger);
        }
    }
}

static void beside_a_thread_that_computes_little_time_is_lost(void)
{
    struct linger_habit habit = {0};
    const twill_time end = 60 * TWILL_SEC;
    int64_t lost = 0;
    for (twill_time now = TWILL_SEC; now < end; now += SLICE) {
        if (would_linger(&habit, now)) {
            linger_note_loss(&habit, SLICE, now + SLICE);
            lost += SLICE;
        }
    }
    CHECK_LE(lost, end / 100);
    CHECK(would_linger(&habit, end + TWILL_SEC));
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_rare_lost_slice_changes_nothing),
        TEST(beside_a_thread_that_computes_little_time_is_lost),
    };
    return RUN_TESTS(tests);
}
