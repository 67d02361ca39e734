/* Beside a thread that computes, lingering stops, however the waits come to their end. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "support/fibers.h"

enum { WAITS = 200 };

static _Thread_local bool shares_its_cpu;
static atomic_uint lost_slices;

static void sleep_outside_twill(int64_t ns)
{
    (void)nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

/* Takes the place of the C library's. */
int sched_yield(void)
{
    if (!shares_its_cpu)
        return (int)syscall(SYS_sched_yield);
    lost_slices++;
    sleep_outside_twill(4 * TWILL_MS);
    return 0;
}

static int nap_often(void *unused)
{
    (void)unused;
    shares_its_cpu = true;
    for (int i = 0; i < WAITS; i++)
        CHECK_OK(twill_sleep(100 * TWILL_US));
    return 0;
}

static void a_thread_whose_waits_end_by_their_deadlines_stops_lingering(void)
{
    lost_slices = 0;
    struct test_thread napper;
    must_start_thread(&napper, nap_often, NULL);
    CHECK_OK(must_join_thread(&napper));
    CHECK_LE(lost_slices, WAITS / 4);
}

static int answer_while_pinned(void *chan)
{
    CHECK_OK(twill_pin(TWILL_HERE));
    shares_its_cpu = true;
    int item;
    for (int i = 0; i < WAITS; i++)
        CHECK_OK(twill_chan_recv(chan, &item, TWILL_FOREVER));
    return 0;
}

static void a_worker_that_is_woken_for_a_pinned_fiber_stops_lingering(void)
{
    lost_slices = 0;
    twill_runtime *const rt = must_start_runtime(1);
    twill_chan *const chan = must_make_chan(sizeof(int), 0);
    twill_fiber *const pinned = must_spawn_on(rt, answer_while_pinned, chan);
    for (int i = 0; i < WAITS; i++) {
        /* Long enough that the item comes while the worker yields, and no two in one yield. */
        sleep_outside_twill(3 * TWILL_MS);
        CHECK_OK(twill_chan_send(chan, &i, TWILL_FOREVER));
    }
    CHECK_OK(must_join(pinned));
    CHECK_LE(lost_slices, WAITS / 4);
    CHECK_OK(twill_runtime_free(rt));
    twill_chan_free(chan);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_thread_whose_waits_end_by_their_deadlines_stops_lingering),
        TEST(a_worker_that_is_woken_for_a_pinned_fiber_stops_lingering),
    };
    return RUN_TESTS(tests);
}
