/* Child processes of a program that uses twill. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/bodies.h"

static const char *const list_descriptors[] = {"ls", "/proc/self/fd", NULL};

static int list_from_fiber(void *child)
{
    CHECK_OK(twill_sleep(TWILL_MS)); /* so that whatever a sleeping worker needs is open */
    test_exec(child, list_descriptors);
    return 0;
}

static void exec_from_a_fiber_inherits_no_descriptor_of_the_runtime(void)
{
    static struct test_child before;
    static struct test_child during;
    test_exec(&before, list_descriptors);
    CHECK_OK(twill_run(list_from_fiber, &during, TWILL_OPTIONS(.workers = 3)));
    CHECK_EXIT(&during, 0);
    CHECK_TEXT(during.out, before.out);
}

static void system_works_from_a_fiber(void)
{
    const int status = system("exit 7"); /* NOLINT(cert-env33-c): it is what is under test */
    CHECK(WIFEXITED(status));
    CHECK_EQ(WEXITSTATUS(status), 7);
}

static int use_a_little_of_everything(void *unused)
{
    twill_chan *chan = must_make_chan(sizeof(int), 0);
    twill_fiber *fibers[50];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(recv_one, chan);
    CHECK_OK(twill_sleep(100 * TWILL_US));
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        send_int(chan, 1);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_EQ(must_join(fibers[i]), 1);
    twill_chan_free(chan);
    return do_nothing(unused);
}

static int churn(void *stop)
{
    while (!*(atomic_bool *)stop)
        CHECK_OK(use_a_little_of_everything(NULL));
    return 0;
}

static int fork_and_start_a_runtime(void *unused)
{
    const pid_t pid = fork();
    CHECK_GE(pid, 0);
    if (pid == 0) {
        alarm(100); /* the watchdog's thread is not in this process */
        twill_runtime *rt = must_start_runtime(2);
        CHECK_OK(twill_call(rt, use_a_little_of_everything, unused));
        CHECK_OK(twill_runtime_free(rt));
        CHECK_OK(twill_run(use_a_little_of_everything, unused, TWILL_OPTIONS(.workers = 2)));
        _exit(0);
    }
    int status = 0;
    CHECK_EQ(waitpid(pid, &status, 0), pid);
    return status;
}

static void the_child_of_a_fork_can_start_a_runtime_of_its_own(void)
{
    SKIP_IF(test_is_slowed(), "the tool does not support new threads after a threaded fork");
    atomic_bool stop = false;
    twill_runtime *rt = must_start_runtime(3);
    for (int i = 0; i < 3; i++)
        twill_detach(must_spawn_on(rt, churn, &stop));
    for (int i = 0; i < 15; i++) {
        test_set_detail("forked from a thread");
        CHECK_OK(fork_and_start_a_runtime(NULL));
        test_set_detail("forked from a fiber");
        CHECK_OK(twill_call(rt, fork_and_start_a_runtime, NULL));
    }
    stop = true;
    CHECK_OK(twill_runtime_drain(rt, TWILL_FOREVER));
    CHECK_OK(twill_runtime_free(rt));
}

int main(void)
{
    const struct test tests[] = {
        TEST(exec_from_a_fiber_inherits_no_descriptor_of_the_runtime),
        FIBER_TEST(system_works_from_a_fiber, 2),
        TEST(the_child_of_a_fork_can_start_a_runtime_of_its_own),
    };
    return RUN_TESTS(tests);
}
