/* The clock, and sleeps of every length. How close a sleep comes is for the benchmarks to show. */
#include <time.h>

#include "support/bodies.h"

static void now_is_the_monotonic_clock(void)
{
    struct timespec time;
    const twill_time before = twill_now();
    CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &time));
    CHECK_LE(before, time.tv_sec * TWILL_SEC + time.tv_nsec);
    CHECK_GE(twill_now(), time.tv_sec * TWILL_SEC + time.tv_nsec);
}

static void after_saturates_and_a_negative_span_has_expired(void)
{
    CHECK_EQ(twill_after(INT64_MAX), TWILL_FOREVER);
    CHECK_EQ(twill_after(INT64_MAX - 1), TWILL_FOREVER);
    const int64_t spans[] = {0, -1, -twill_now(), INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        const twill_time deadline = twill_after(spans[i]);
        CHECK_LE(deadline, twill_now());
        CHECK_NE(deadline, 0); /* which options take for "none" */
    }
}

static void a_sleep_never_ends_early(void)
{
    static const int64_t spans[] = {INT64_MIN, -1, 0, 1, 999, 50 * TWILL_US, 1500 * TWILL_US};
    for (int lap = 0; lap < 10; lap++) {
        for (size_t i = 0; i < COUNT_OF(spans); i++) {
            const twill_time start = twill_now();
            CHECK_OK(twill_sleep(spans[i]));
            CHECK_GE(twill_now() - start, spans[i]);
        }
    }
    CHECK_OK(twill_sleep_until(INT64_MIN));
    CHECK_OK(twill_sleep_until(TWILL_NOWAIT));
}

static int sleep_for(void *ns)
{
    return twill_sleep(*(const int64_t *)ns);
}

static int sleep_until(void *arg)
{
    const twill_time when = *(const twill_time *)arg;
    const int result = twill_sleep_until(when);
    CHECK(result != 0 || twill_now() >= when);
    return result;
}

static void distant_timers_neither_fire_nor_delay_near_ones(void)
{
    int64_t far[] = {INT64_MAX, INT64_MAX - 1, INT64_MAX / 2, twill_after(3600 * TWILL_SEC)};
    for (size_t i = 0; i < 2 * COUNT_OF(far); i++) {
        twill_fiber *sleeper = spawn_until_blocked(i % 2 ? sleep_for : sleep_until, &far[i / 2]);
        CHECK_OK(twill_sleep(TWILL_MS));
        twill_interrupt(sleeper);
        CHECK_EQ(must_join(sleeper), -EINTR);
    }
}

static void thousands_of_timers_fire_while_others_are_withdrawn(void)
{
    static twill_time deadlines[10000];
    static twill_fiber *sleepers[COUNT_OF(deadlines)];
    struct test_rng rng = test_rng_new(0);
    const size_t count = test_scaled_fibers(COUNT_OF(deadlines));
    for (size_t i = 0; i < count; i++) {
        const int64_t span = test_rng_below(&rng, 50 * TWILL_MS);
        deadlines[i] = twill_after(i % 3 == 0 ? span + 3600 * TWILL_SEC : span);
        sleepers[i] = must_spawn(sleep_until, &deadlines[i]);
    }
    CHECK_OK(twill_sleep(10 * TWILL_MS));
    for (size_t i = 0; i < count; i++) {
        if (i % 3 != 2)
            twill_cancel(sleepers[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const int result = must_join(sleepers[i]);
        CHECK(result == 0 ? i % 3 != 0 : result == -ECANCELED && i % 3 != 2);
    }
}

static int answer_each_item(void *chan)
{
    int result = 0;
    while ((result = twill_chan_recv(chan, &(int){0}, twill_after(3600 * TWILL_SEC))) == 0)
        continue;
    return result;
}

static void timers_of_waits_that_ended_early_do_not_pile_up(void)
{
    SKIP_IF(test_is_slowed(), "resident memory is not the program's own");
    twill_chan *chan = must_make_chan(sizeof(int), 0);
    twill_fiber *receiver = spawn_until_blocked(answer_each_item, chan);
    const int64_t before = test_resident_bytes();
    for (int i = 0; i < 1000000; i++)
        CHECK_OK(twill_chan_send(chan, &i, twill_after(3600 * TWILL_SEC)));
    CHECK_LE(test_resident_bytes() - before, 1 << 20);
    CHECK_OK(twill_chan_close(chan));
    CHECK_EQ(must_join(receiver), -EPIPE);
    twill_chan_free(chan);
}

static int send_soon(void *chan)
{
    CHECK_OK(twill_yield());
    return send_one(chan);
}

static int send_after_a_nap(void *chan)
{
    CHECK_OK(twill_sleep(30 * TWILL_MS));
    return send_one(chan);
}

/* A wait that an item ends leaves its timer on the wheel. */
static void leave_a_timer(twill_chan *chan, int64_t span)
{
    twill_fiber *const sender = must_spawn(send_soon, chan);
    const int result = twill_chan_recv(chan, &(int){0}, twill_after(span));
    if (result == -ETIMEDOUT)
        CHECK_EQ(recv_int(chan), 1);
    else
        CHECK_OK(result);
    CHECK_OK(must_join(sender));
}

static int wait_after_a_timer_was_left(void *capacity)
{
    /* The last of each is far enough ahead for a wait to take its fast path. */
    const int64_t left[] = {5 * TWILL_MS, 3600 * TWILL_SEC, 105 * TWILL_MS};
    const int64_t spans[] = {TWILL_MS, 10 * TWILL_MS, 120 * TWILL_MS};
    twill_chan *const chan = must_make_chan(sizeof(int), *(const size_t *)capacity);
    for (size_t i = 0; i < COUNT_OF(left) * COUNT_OF(spans); i++) {
        leave_a_timer(chan, left[i / COUNT_OF(spans)]);
        const twill_time deadline = twill_after(spans[i % COUNT_OF(spans)]);
        CHECK_EQ(twill_chan_recv(chan, &(int){0}, deadline), -ETIMEDOUT);
        CHECK_GE(twill_now(), deadline);
    }
    /* The timer comes up during a wait with no deadline, and lapses. */
    leave_a_timer(chan, 5 * TWILL_MS);
    twill_fiber *const sender = must_spawn(send_after_a_nap, chan);
    CHECK_EQ(recv_int(chan), 1);
    CHECK_OK(must_join(sender));
    CHECK_EQ(twill_chan_recv(chan, &(int){0}, twill_after(5 * TWILL_MS)), -ETIMEDOUT);
    leave_a_timer(chan, 5 * TWILL_MS);
    twill_chan_free(chan);
    return 0;
}

static void each_wait_has_its_own_deadline_whatever_the_last_one_left(void)
{
    size_t capacities[] = {0, 1};
    twill_fiber *fibers[16];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(wait_after_a_timer_was_left, &capacities[i % 2]);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(must_join(fibers[i]));
    /* The next fibers on those stacks hear nothing of the last timers. */
    twill_time until = twill_after(20 * TWILL_MS);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(sleep_until, &until);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(must_join(fibers[i]));
}

int main(void)
{
    const struct test tests[] = {
        TEST(now_is_the_monotonic_clock),
        TEST(after_saturates_and_a_negative_span_has_expired),
        TEST(a_sleep_never_ends_early),
        FIBER_TEST(a_sleep_never_ends_early, 1),
        FIBER_TEST(a_sleep_never_ends_early, 3),
        FIBER_TEST(distant_timers_neither_fire_nor_delay_near_ones, 1),
        FIBER_TEST(distant_timers_neither_fire_nor_delay_near_ones, 3),
        FIBER_TEST(thousands_of_timers_fire_while_others_are_withdrawn, 1),
        FIBER_TEST(thousands_of_timers_fire_while_others_are_withdrawn, 4),
        FIBER_TEST(each_wait_has_its_own_deadline_whatever_the_last_one_left, 1),
        FIBER_TEST(each_wait_has_its_own_deadline_whatever_the_last_one_left, 3),
        FIBER_TEST(timers_of_waits_that_ended_early_do_not_pile_up, 1),
    };
    return RUN_TESTS(tests);
}
