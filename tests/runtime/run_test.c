/* Starting a runtime, draining it and freeing it. */
#include <unistd.h>

#include "support/bodies.h"

static int check_worker_zero_is(void *thread)
{
    CHECK_OK(twill_pin(0));
    CHECK_EQ(gettid(), *(const pid_t *)thread);
    twill_unpin();
    return -EIO;
}

static void run_makes_the_caller_worker_zero_and_returns_the_result(void)
{
    CHECK_EQ(twill_run(check_worker_zero_is, &(pid_t){gettid()}, TWILL_OPTIONS(.workers = 3)),
             -EIO);
    CHECK(twill_runtime_self() == NULL);
    CHECK_EQ(twill_worker_index(), -EPERM);
}

static int clean_up_slowly(void *counter)
{
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    twill_shield();
    CHECK_OK(twill_sleep(TWILL_MS));
    twill_unshield();
    return twill_spawn(NULL, count_once_cancelled, counter); /* a latecomer is cancelled too */
}

static int leave_fibers_behind(void *counter)
{
    for (int i = 0; i < 50; i++) {
        CHECK_OK(twill_spawn(NULL, clean_up_slowly, counter));
        if (i == 25)
            let_others_block();
    }
    return 0;
}

static void run_and_free_cancel_and_await_what_is_left(void)
{
    for (unsigned workers = 1; workers <= 4; workers++) {
        atomic_int cleaned = 0;
        CHECK_OK(twill_run(leave_fibers_behind, &cleaned, TWILL_OPTIONS(.workers = workers)));
        CHECK_EQ(cleaned, 50);
        twill_runtime *rt = must_start_runtime(workers);
        CHECK_OK(twill_call(rt, leave_fibers_behind, &cleaned));
        CHECK_OK(twill_runtime_free(rt));
        CHECK_EQ(cleaned, 100);
    }
}

static int try_to_end_own_runtime(void *rt)
{
    CHECK(twill_runtime_self() == rt);
    CHECK_EQ(twill_runtime_free(rt), -EDEADLK);
    CHECK_EQ(twill_runtime_drain(rt, TWILL_FOREVER), -EDEADLK);
    CHECK_EQ(twill_runtime_pause(rt, TWILL_FOREVER), -EDEADLK);
    return twill_run(do_nothing, NULL, NULL);
}

static void a_fiber_cannot_wait_for_its_own_runtime(void)
{
    twill_runtime *rt = must_start_runtime(2);
    CHECK_EQ(twill_call(rt, try_to_end_own_runtime, rt), -EBUSY);
    CHECK_OK(twill_call(rt, do_nothing, NULL));
    CHECK_OK(twill_runtime_free(rt));
}

static int free_runtime(void *rt)
{
    return twill_runtime_free(rt);
}

static void a_runtime_that_run_owns_cannot_be_freed(void)
{
    struct test_thread thread;
    must_start_thread(&thread, free_runtime, twill_runtime_self());
    CHECK_EQ(must_join_thread(&thread), -EINVAL);
}

static int send_when_cancelled(void *chan)
{
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    twill_shield();
    send_int(chan, 1);
    twill_unshield();
    return 0;
}

static void a_fiber_that_frees_another_runtime_does_not_block_its_worker(void)
{
    twill_chan *chan = must_make_chan(sizeof(int), 0);
    twill_runtime *other = must_start_runtime(1);
    twill_detach(must_spawn_on(other, send_when_cancelled, chan));
    twill_fiber *receiver = must_spawn(recv_one, chan);
    CHECK_OK(twill_runtime_free(other));
    CHECK_EQ(must_join(receiver), 1);
    twill_chan_free(chan);
}

struct last_job {
    twill_chan *gate;
    atomic_int ran;
};

static int add_work_when_let_through(void *arg)
{
    struct last_job *job = arg;
    CHECK_EQ(recv_int(job->gate), 1);
    CHECK_OK(twill_spawn(NULL, count_one, &job->ran));
    CHECK_OK(twill_post(twill_runtime_self(), count_one, &job->ran, TWILL_FOREVER));
    return 0;
}

static void drain_refuses_outsiders_and_waits_without_cancelling(void)
{
    struct last_job job = {.gate = must_make_chan(sizeof(int), 1)};
    twill_runtime *rt = must_start_runtime(2);
    CHECK_OK(twill_post(rt, add_work_when_let_through, &job, TWILL_FOREVER));
    CHECK_EQ(twill_runtime_drain(rt, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(twill_post(rt, count_one, &job.ran, TWILL_FOREVER), -ESHUTDOWN);
    CHECK_EQ(twill_call(rt, count_one, &job.ran), -ESHUTDOWN);
    CHECK_EQ(twill_spawn_with(NULL, count_one, &job.ran, TWILL_FIBER_OPTIONS(.runtime = rt)),
             -ESHUTDOWN);
    send_int(job.gate, 1);
    CHECK_OK(twill_runtime_drain(rt, TWILL_FOREVER));
    CHECK_EQ(job.ran, 2);
    CHECK_OK(twill_runtime_drain(rt, TWILL_NOWAIT));
    CHECK_OK(twill_runtime_free(rt));
    twill_chan_free(job.gate);
}

static void a_runtime_may_be_freed_while_an_outside_waker_is_returning(void)
{
    for (size_t i = test_scaled(300); i > 0; i--) {
        twill_runtime *rt = must_start_runtime(1 + i % 2);
        twill_chan *chan = must_make_chan(sizeof(int), 0);
        twill_fiber *receiver = must_spawn_on(rt, recv_one, chan);
        struct test_thread waker;
        must_start_thread(&waker, send_one, chan);
        CHECK_EQ(must_join(receiver), 1);
        CHECK_OK(twill_runtime_free(rt));
        CHECK_OK(must_join_thread(&waker));
        twill_chan_free(chan);
    }
}

static void start_and_stop_twice(void)
{
    atomic_int cleaned = 0;
    twill_runtime *rt = must_start_runtime(3);
    CHECK_OK(twill_call(rt, leave_fibers_behind, &cleaned));
    CHECK_OK(twill_runtime_free(rt));
    CHECK_OK(twill_run(leave_fibers_behind, &cleaned, TWILL_OPTIONS(.workers = 3)));
}

static void a_runtime_leaves_no_thread_descriptor_or_memory_behind(void)
{
    start_and_stop_twice();
    const int64_t threads = test_threads();
    const int64_t descriptors = test_open_descriptors();
    const int64_t resident = test_resident_bytes();
    for (size_t i = test_scaled(200); i > 0; i--)
        start_and_stop_twice();
    SPIN_UNTIL(test_threads() <= threads); /* a joined thread stays in /proc for a moment */
    CHECK_EQ(test_open_descriptors(), descriptors);
    if (!test_is_slowed())
        CHECK_LE(test_resident_bytes() - resident, 5 << 20); /* malloc may take a huge page */
}

int main(void)
{
    const struct test tests[] = {
        TEST(run_makes_the_caller_worker_zero_and_returns_the_result),
        TEST(run_and_free_cancel_and_await_what_is_left),
        TEST(a_fiber_cannot_wait_for_its_own_runtime),
        FIBER_TEST(a_runtime_that_run_owns_cannot_be_freed, 1),
        FIBER_TEST(a_fiber_that_frees_another_runtime_does_not_block_its_worker, 1),
        TEST(drain_refuses_outsiders_and_waits_without_cancelling),
        FIBER_TEST(drain_refuses_outsiders_and_waits_without_cancelling, 1),
        TEST(a_runtime_may_be_freed_while_an_outside_waker_is_returning),
        TEST(a_runtime_leaves_no_thread_descriptor_or_memory_behind),
    };
    return RUN_TESTS(tests);
}
