/* The thread that polls for plain threads. */
#include "io/reactor/epoll/poll_thread.h"

#include "support/fibers.h"

static int acquire(void *set)
{
    return poll_thread_acquire(set);
}

static int acquire_in_the_background(void *set)
{
    CHECK_OK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}));
    return poll_thread_acquire(set);
}

static void only_threads_of_one_priority_share_a_poll_thread(void)
{
    const twill_fn clients[] = {acquire_in_the_background, acquire, acquire};
    struct event_set *sets[COUNT_OF(clients)];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        struct test_thread thread;
        must_start_thread(&thread, clients[i], (void *)&sets[i]);
        CHECK_OK(must_join_thread(&thread));
    }
    CHECK(sets[0] != sets[1] && sets[1] == sets[2]);
    const int64_t threads = test_threads();
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        poll_thread_release(sets[i]);
    while (test_threads() > threads - 2)
        CHECK_OK(twill_sleep(10 * TWILL_MS));
}

int main(void)
{
    const struct test tests[] = {TEST(only_threads_of_one_priority_share_a_poll_thread)};
    return RUN_TESTS(tests);
}
