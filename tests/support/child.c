#include "child.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "watchdog.h"

/* The child writes to files in memory, so it never waits for a reader. */
struct launch {
    pid_t pid;
    int out;
    int err;
};

static struct launch fork_with_capture(void)
{
    struct launch launch = {.out = memfd_create("stdout", MFD_CLOEXEC),
                            .err = memfd_create("stderr", MFD_CLOEXEC)};
    CHECK(launch.out >= 0 && launch.err >= 0);
    CHECK_OK(fflush(NULL));
    launch.pid = fork();
    CHECK_GE(launch.pid, 0);
    if (launch.pid == 0) {
        CHECK_EQ(dup2(launch.out, STDOUT_FILENO), STDOUT_FILENO);
        CHECK_EQ(dup2(launch.err, STDERR_FILENO), STDERR_FILENO);
        CHECK_OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
        CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    }
    return launch;
}

static void take_text(int fd, char *text, size_t size)
{
    const ssize_t length = pread(fd, text, size - 1, 0);
    CHECK_GE(length, 0);
    text[length] = '\0';
    CHECK_OK(close(fd));
}

static void collect(struct test_child *child, struct launch launch)
{
    int status = 0;
    CHECK_EQ(waitpid(launch.pid, &status, 0), launch.pid);
    child->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    take_text(launch.out, child->out, sizeof child->out);
    take_text(launch.err, child->err, sizeof child->err);
}

void test_fork(struct test_child *child, void (*body)(void))
{
    test_watchdog_stop();
    const struct launch launch = fork_with_capture();
    test_watchdog_start();
    if (launch.pid == 0) {
        body();
        test_watchdog_stop();
        CHECK_OK(fflush(NULL));
        _exit(0);
    }
    collect(child, launch);
}

void test_exec(struct test_child *child, const char *const argv[])
{
    const union {
        const char *const *given;
        char *const *for_exec;
    } arguments = {argv};
    const struct launch launch = fork_with_capture();
    if (launch.pid == 0) {
        execvp(argv[0], arguments.for_exec);
        perror(argv[0]);
        _exit(127);
    }
    collect(child, launch);
}

void test_check_aborts(const char *file, int line, void (*body)(void), const char *message)
{
    struct test_child child;
    test_fork(&child, body);
    if (child.signal != SIGABRT || strstr(child.err, TEST_FAILURE_MARK) != NULL)
        test_fail(file, line, "expected twill to abort; exit code %d, signal %d, stderr:\n%s",
                  child.exit_code, child.signal, child.err);
    test_check_contains(file, line, child.err, message);
}

void test_check_exit(const char *file, int line, const struct test_child *child, int code)
{
    if (child->exit_code != code)
        test_fail(file, line, "expected exit code %d; exit code %d, signal %d, stderr:\n%s", code,
                  child->exit_code, child->signal, child->err);
}
