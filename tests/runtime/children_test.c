/* A child that has asked to die with its parent thread lives as long as the process does. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "blocking/helpers.h"
#include "support/bodies.h"

struct child {
    pid_t pid;
    pid_t parent_thread;
    int line; /* it echoes what it hears here */
};

static void check_alive(const struct child *child)
{
    char byte = '?';
    CHECK_EQ(send(child->line, &byte, 1, MSG_NOSIGNAL), 1);
    CHECK_EQ(recv(child->line, &byte, 1, 0), 1);
}

static int start_child(void *out)
{
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    const pid_t pid = fork();
    CHECK_GE(pid, 0);
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) == 0 &&
            dup2(ends[1], STDIN_FILENO) >= 0 && dup2(ends[1], STDOUT_FILENO) >= 0)
            execlp("cat", "cat", (char *)NULL);
        _exit(1);
    }
    CHECK_OK(close(ends[1]));
    *(struct child *)out = (struct child){pid, gettid(), ends[0]};
    check_alive(out);
    return 0;
}

static bool parent_is_there(const struct child *child)
{
    return tgkill(getpid(), child->parent_thread, 0) == 0;
}

/* Its parent thread goes when it ends, and leaves its status for the program. */
static void check_that_it_ends_by_itself(const struct child *child)
{
    check_alive(child);
    CHECK(parent_is_there(child));
    CHECK_OK(shutdown(child->line, SHUT_WR));
    SPIN_UNTIL(!parent_is_there(child));
    CHECK_OK(close(child->line));
    int status = -1;
    CHECK_EQ(waitpid(child->pid, &status, 0), child->pid);
    CHECK_OK(status);
}

static int start_child_in_job(void *child)
{
    return twill_blocking(start_child, child);
}

static void a_child_outlives_its_helpers_idle_time(void)
{
    struct child child;
    CHECK_OK(start_child_in_job(&child));
    while (helpers_count(this_worker()->scheduler) > 0)
        CHECK_OK(twill_sleep(50 * TWILL_MS));
    check_that_it_ends_by_itself(&child);
}

static void children_outlive_the_runtime(void)
{
    struct child of_worker;
    struct child of_helper;
    twill_runtime *const rt = must_start_runtime(1);
    CHECK_OK(twill_call(rt, start_child, &of_worker));
    CHECK_OK(twill_call(rt, start_child_in_job, &of_helper));
    CHECK_OK(twill_runtime_free(rt));
    check_that_it_ends_by_itself(&of_worker);
    check_that_it_ends_by_itself(&of_helper);
}

static void count_stop(unsigned worker, void *stops)
{
    (void)worker;
    (void)count_one(stops);
}

static int start_child_on_second_worker(void *child)
{
    CHECK_OK(twill_pin(1));
    return start_child(child);
}

static void a_child_outlives_its_worker_and_does_not_keep_the_index(void)
{
    atomic_int stops = 0;
    twill_runtime *rt = NULL;
    CHECK_OK(twill_runtime_new(
        &rt, TWILL_OPTIONS(.workers = 1, .on_worker_stop = count_stop, .hook_arg = &stops)));
    struct child children[2];
    for (int i = 0; i < 2; i++) {
        CHECK_OK(twill_runtime_resize(rt, 2));
        CHECK_OK(twill_call(rt, start_child_on_second_worker, &children[i]));
        CHECK_OK(twill_runtime_resize(rt, 1));
        SPIN_UNTIL(stops == i + 1);
    }
    for (int i = 0; i < 2; i++)
        check_that_it_ends_by_itself(&children[i]);
    CHECK_OK(twill_runtime_free(rt));
}

int main(void)
{
    const struct test tests[] = {
        TEST(children_outlive_the_runtime),
        TEST(a_child_outlives_its_worker_and_does_not_keep_the_index),
        FIBER_TEST(a_child_outlives_its_helpers_idle_time, 1),
    };
    return RUN_TESTS(tests);
}
