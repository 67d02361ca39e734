/* The choice of backend, and what happens on a kernel that offers less. */
#include "io/reactor/poller.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "io/fixtures.h"
#include "runtime/runtime.h"

enum { EPOLL_PWAIT2 = 441, BLOCK = 4096 };

static int backend_for(int asked, const char *part_of_why)
{
    twill_runtime *rt = NULL;
    const int error = twill_runtime_new(&rt, TWILL_OPTIONS(.workers = 1, .backend = asked));
    if (error)
        return error;
    const char *why = NULL;
    const int backend = twill_runtime_backend(rt, &why);
    CHECK_CONTAINS(why, part_of_why);
    CHECK_OK(twill_runtime_free(rt));
    return backend;
}

static bool has_uring(void)
{
    return backend_for(TWILL_BACKEND_URING, "") > 0;
}

static void check_in_child(void (*body)(void), const char *on_stderr)
{
    static struct test_child child;
    test_fork(&child, body);
    CHECK_EXIT(&child, 0);
    CHECK_CONTAINS(child.err, on_stderr);
}

static void set_the_variable(void)
{
    CHECK_OK(setenv("TWILL_BACKEND", "EPoll", 1));
    CHECK_EQ(backend_for(TWILL_BACKEND_AUTO, "TWILL_BACKEND"), TWILL_BACKEND_EPOLL);
    CHECK_OK(setenv("TWILL_BACKEND", "kqueue", 1));
    CHECK_EQ(backend_for(TWILL_BACKEND_AUTO, ""), -EINVAL);
    CHECK_EQ(backend_for(TWILL_BACKEND_EPOLL, "option"), TWILL_BACKEND_EPOLL);
    CHECK_OK(setenv("TWILL_BACKEND", "", 1));
    CHECK_EQ(backend_for(TWILL_BACKEND_AUTO, "by default"), TWILL_BACKEND_EPOLL);
}

static void the_variable_chooses_in_any_case_and_a_wrong_one_is_explained(void)
{
    check_in_child(set_the_variable, "TWILL_BACKEND must be auto, epoll or uring");
}

/* Makes one system call fail in this process, as a container or an old kernel would. */
static void deny(unsigned call, unsigned error)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK_OK(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code}));
}

static uint64_t submissions(void)
{
    return io_poller_counts(&twill_runtime_self()->scheduler).submissions;
}

/* Returns whether the sockets went through a ring. */
static int use_sockets_and_a_file(void *unused)
{
    (void)unused;
    const struct pair pair = unix_pair();
    twill_fiber *const reader = spawn_until_waiting(read_a_byte, pair.near);
    const twill_time soon = twill_after(200 * TWILL_US);
    CHECK_EQ(twill_join(reader, NULL, soon), -ETIMEDOUT);
    CHECK_GE(twill_now(), soon);
    say(pair.far, "x");
    CHECK_EQ(must_join(reader), 1);
    close_pair(pair);
    const uint64_t for_sockets = submissions();
    twill_io *const file = pattern_file(100);
    CHECK_EQ(read_pattern(file), 100);
    if (fcntl(twill_io_fd(file), F_SETFL, O_DIRECT) == 0) {
        unsigned char *const block = aligned_alloc(BLOCK, BLOCK);
        CHECK_EQ(twill_pread(file, block, BLOCK, 0, TWILL_FOREVER), 100);
        check_pattern(block, 100, 0);
        free(block);
    }
    CHECK_OK(twill_close(file));
    return for_sockets > 0;
}

static int run_on(int backend)
{
    return twill_run(use_sockets_and_a_file, NULL, TWILL_OPTIONS(.workers = 1, .backend = backend));
}

static void try_each_backend(void)
{
    CHECK_OK(unsetenv("TWILL_BACKEND"));
    CHECK_EQ(run_on(TWILL_BACKEND_EPOLL), 0);
    CHECK_EQ(run_on(TWILL_BACKEND_AUTO), 0);
    CHECK_EQ(run_on(TWILL_BACKEND_URING), 1);
}

static void each_backend_serves_what_it_says(void)
{
    SKIP_IF(!has_uring(), "no io_uring");
    check_in_child(try_each_backend, "");
}

static void go_without(unsigned call)
{
    CHECK_OK(unsetenv("TWILL_BACKEND"));
    deny(call, EPERM);
    CHECK_EQ(run_on(TWILL_BACKEND_AUTO), 0);
    CHECK_EQ(run_on(TWILL_BACKEND_URING), -EPERM);
}

static void go_without_setup(void)
{
    go_without(SYS_io_uring_setup);
}

static void go_without_enter(void)
{
    go_without(SYS_io_uring_enter);
}

static void where_rings_are_forbidden_the_default_works_and_a_choice_fails_clearly(void)
{
    SKIP_IF(!has_uring() || test_under_valgrind(), "no io_uring to forbid");
    check_in_child(go_without_setup, "io_uring was asked for, but cannot start: a seccomp filter");
    check_in_child(go_without_enter, "io_uring was asked for, but cannot start: a seccomp filter");
}

static int await_a_child(void *pid)
{
    int status = 0;
    CHECK_EQ(twill_child_wait(*(pid_t *)pid, &status, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(kill(*(pid_t *)pid, SIGKILL));
    CHECK_OK(twill_child_wait(*(pid_t *)pid, &status, TWILL_FOREVER));
    return WTERMSIG(status);
}

static void go_without_newer_calls(void)
{
    deny(EPOLL_PWAIT2, ENOSYS);
    deny(SYS_pidfd_open, ENOSYS);
    deny(SYS_preadv2, ENOSYS);
    deny(SYS_io_setup, ENOSYS);
    pid_t pid = fork();
    while (pid == 0)
        pause();
    CHECK_EQ(twill_run(await_a_child, &pid, NULL), SIGKILL);
    CHECK_EQ(run_on(TWILL_BACKEND_EPOLL), 0);
}

static void an_old_kernel_is_enough(void)
{
    SKIP_IF(test_under_qemu() || test_under_valgrind(), "no seccomp");
    check_in_child(go_without_newer_calls, "");
}

static void go_with_little_locked_memory(void)
{
    /* Without its capabilities, so that the limit binds root too. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    CHECK_OK(syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){{0}}));
    /* The deepest ring takes 3 MiB. If this fails, the limit is lower already. */
    (void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){2 << 20, 2 << 20});
    const twill_options *const deep =
        TWILL_OPTIONS(.workers = 1, .backend = TWILL_BACKEND_URING, .ring_depth = 32768);
    CHECK_EQ(twill_run(use_sockets_and_a_file, NULL, deep), 1);
}

static void a_ring_shrinks_to_fit_the_limit_on_locked_memory(void)
{
    SKIP_IF(!has_uring(), "no io_uring");
    check_in_child(go_with_little_locked_memory, "");
}

static int wait_in_every_way(void *unused)
{
    (void)unused;
    int ends[2];
    CHECK_OK(pipe(ends));
    twill_io *const io = must_adopt(ends[0]);
    struct pollfd entry = {.fd = ends[0], .events = POLLIN};
    twill_case selected = {.io = io, .op = TWILL_READABLE};
    deny(SYS_epoll_ctl, ENOSPC);
    CHECK_EQ(read_a_byte(io), -ENOSPC);
    CHECK_EQ(twill_poll(&entry, 1, TWILL_FOREVER), -ENOSPC);
    CHECK_EQ(twill_select(&selected, 1, TWILL_FOREVER), 0);
    CHECK_EQ(selected.result, -ENOSPC);
    return twill_close(io);
}

static void go_without_watches(void)
{
    CHECK_OK(twill_run(wait_in_every_way, NULL, TWILL_OPTIONS(.workers = 1)));
    CHECK_OK(wait_in_every_way(NULL));
}

static void a_wait_that_cannot_be_set_up_fails_and_does_not_hang(void)
{
    SKIP_IF(test_under_qemu() || test_under_valgrind(), "no seccomp");
    check_in_child(go_without_watches, "");
}

static void a_pool_that_does_no_io_makes_no_ring(void)
{
    const int64_t before = test_open_descriptors();
    twill_runtime *const rt = must_start_runtime(32);
    /* The epoll set, its bell, and the ring that an explicit choice tries out. */
    CHECK_LE(test_open_descriptors(), before + 3);
    CHECK_EQ(io_poller_counts(&rt->scheduler).polls, 0);
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(test_open_descriptors(), before);
}

int main(void)
{
    const struct test tests[] = {
        TEST(the_variable_chooses_in_any_case_and_a_wrong_one_is_explained),
        TEST(each_backend_serves_what_it_says),
        TEST(where_rings_are_forbidden_the_default_works_and_a_choice_fails_clearly),
        TEST(an_old_kernel_is_enough),
        TEST(a_ring_shrinks_to_fit_the_limit_on_locked_memory),
        TEST(a_wait_that_cannot_be_set_up_fails_and_does_not_hang),
        TEST(a_pool_that_does_no_io_makes_no_ring),
    };
    return RUN_TESTS(tests);
}
