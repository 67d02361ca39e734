/* For tests of what a fiber may do while it holds something of its thread's. */
#ifndef TWILL_TESTS_LOCKING_H
#define TWILL_TESTS_LOCKING_H

#include <unistd.h>

#include "support/bodies.h"

#define ON_1_2_AND_4(fn) \
    TEST_WITHOUT_SPARES(fn, 1), TEST_WITHOUT_SPARES(fn, 2), TEST_WITHOUT_SPARES(fn, 4)

enum { WAYS_TO_SWITCH = 5 };

/* Gives up the worker, by twill's calls or by the C library's, and checks for the same thread. */
static inline void switch_in_place(size_t way)
{
    const pid_t thread = gettid();
    switch (way % WAYS_TO_SWITCH) {
    case 0:
        CHECK_OK(twill_yield());
        break;
    case 1:
        CHECK_OK(twill_sleep(20 * TWILL_US));
        break;
    case 2:
        CHECK_OK(usleep(20));
        break;
    case 3:
        CHECK_OK(twill_blocking(do_nothing, NULL));
        break;
    default:
        CHECK_OK(twill_call(twill_runtime_self(), do_nothing, NULL));
    }
    CHECK_EQ(gettid(), thread);
}

static inline struct timespec time_after(clockid_t clock, int64_t ns)
{
    struct timespec now;
    CHECK_OK(clock_gettime(clock, &now));
    ns += now.tv_nsec;
    return (struct timespec){now.tv_sec + ns / TWILL_SEC, ns % TWILL_SEC};
}

static inline bool has_passed(clockid_t clock, struct timespec when)
{
    const struct timespec now = time_after(clock, 0);
    return now.tv_sec != when.tv_sec ? now.tv_sec > when.tv_sec : now.tv_nsec >= when.tv_nsec;
}

static inline void await_waiting_fibers(twill_runtime *rt, uint64_t count)
{
    twill_stats stats = {.size = sizeof stats};
    YIELD_UNTIL(twill_runtime_stats(rt, &stats) == 0 && stats.fibers_waiting >= count);
}

static inline void join_each(twill_fiber *const fibers[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK_OK(must_join(fibers[i]));
}

#endif
