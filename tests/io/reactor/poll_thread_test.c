/* The thread that polls for plain threads. */
#include "io/reactor/epoll/poll_thread.h"

#include "support/fibers.h"

static int engage(void *set)
{
    return stand_in_engage(set);
}

static int engage_in_the_background(void *set)
{
    CHECK_OK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}));
    return stand_in_engage(set);
}

static void only_threads_of_one_priority_share_a_stand_in(void)
{
    const twill_fn clients[] = {engage_in_the_background, engage, engage};
    struct event_set *sets[COUNT_OF(clients)];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        struct test_thread thread;
        must_start_thread(&thread, clients[i], (void *)&sets[i]);
        CHECK_OK(must_join_thread(&thread));
    }
    CHECK(sets[0] != sets[1] && sets[1] == sets[2]);
    const int64_t threads = test_threads();
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        stand_in_release(sets[i]);
    while (test_threads() > threads - 2)
        CHECK_OK(twill_sleep(10 * TWILL_MS));
}

int main(void)
{
    const struct test tests[] = {TEST(only_threads_of_one_priority_share_a_stand_in)};
    return RUN_TESTS(tests);
}
