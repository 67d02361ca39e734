/* Signals, children and forks. */
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "io/fixtures.h"

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static int await_usr1(void *unused)
{
    (void)unused;
    const sigset_t set = set_of(SIGUSR1);
    return twill_signal_wait(&set, TWILL_FOREVER);
}

static void each_signal_goes_to_one_waiter(void)
{
    twill_fiber *const first = spawn_until_waiting(await_usr1, NULL);
    CHECK_OK(kill(getpid(), SIGUSR1));
    CHECK_EQ(must_join(first), SIGUSR1);

    const sigset_t set = set_of(SIGUSR1);
    CHECK_EQ(twill_signal_wait(&set, twill_after(TWILL_MS)), -ETIMEDOUT);
    twill_fiber *const cancelled = spawn_until_waiting(await_usr1, NULL);
    twill_cancel(cancelled);
    CHECK_EQ(must_join(cancelled), -ECANCELED);
    CHECK_OK(kill(getpid(), SIGUSR1));
    CHECK_EQ(twill_signal_wait(&set, TWILL_NOWAIT), SIGUSR1);
}

static int select_usr1_until(twill_time deadline)
{
    const sigset_t set = set_of(SIGUSR1);
    twill_case only = {.signals = &set, .op = TWILL_SIGNAL};
    const int error = twill_select(&only, 1, deadline);
    return error ? error : only.result;
}

static int select_usr1(void *unused)
{
    (void)unused;
    return select_usr1_until(twill_after(3600 * TWILL_SEC));
}

static void a_select_takes_a_signal_only_when_it_chooses_that_case(void)
{
    twill_fiber *const waiter = spawn_until_waiting(select_usr1, NULL);
    CHECK_OK(kill(getpid(), SIGUSR1));
    CHECK_EQ(must_join(waiter), SIGUSR1);
    const int64_t descriptors = test_open_descriptors();
    CHECK_EQ(select_usr1_until(twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(test_open_descriptors(), descriptors);

    sigset_t set = set_of(SIGUSR1);
    twill_case cases[] = {{.signals = &set, .op = TWILL_SIGNAL},
                          {.chan = must_make_chan(1, 1), .op = TWILL_SEND, .item = &(char){0}}};
    for (int round = 0; round < 20; round++) {
        CHECK_OK(kill(getpid(), SIGUSR1));
        const int chosen = twill_select(cases, 2, TWILL_FOREVER);
        CHECK_EQ(twill_signal_wait(&set, TWILL_NOWAIT), chosen ? SIGUSR1 : -ETIMEDOUT);
        CHECK_EQ(twill_chan_recv(cases[1].chan, &(char){0}, TWILL_NOWAIT), chosen ? 0 : -ETIMEDOUT);
    }
    twill_chan_free(cases[1].chan);
    set = set_of(SIGUSR2);
    CHECK_OK(twill_select(cases, 1, TWILL_FOREVER));
    CHECK_EQ(cases[0].result, -EINVAL);
}

static int await_hangup(void *unused)
{
    (void)unused;
    const sigset_t set = set_of(SIGHUP);
    return twill_signal_wait(&set, TWILL_FOREVER);
}

static void signals_come_with_no_descriptor_free_and_anothers_signal_costs_no_spin(void)
{
    CHECK_EQ(select_usr1_until(twill_after(TWILL_MS)), -ETIMEDOUT);
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(kill(getpid(), SIGUSR1));
    /* Not 0, which poll(2) would hold its count of descriptors to. */
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
    twill_fiber *const waiter = spawn_until_waiting(await_hangup, NULL);
    CHECK_OK(twill_sleep(5 * TWILL_MS));
    CHECK_LE(waiter->verdict.serial / VERDICT_SERIAL_STEP, 10);
    CHECK_OK(kill(getpid(), SIGHUP));
    CHECK_EQ(must_join(waiter), SIGHUP);
    CHECK_EQ(select_usr1(NULL), SIGUSR1);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
}

static void a_simulation_gets_no_signal(void)
{
    CHECK_OK(kill(getpid(), SIGUSR1));
    CHECK_EQ(twill_simulate(select_usr1, NULL, 1), -ETIMEDOUT);
    CHECK_EQ(select_usr1(NULL), SIGUSR1);
}

static void a_signal_that_the_program_has_not_blocked_is_refused_on_any_worker(void)
{
    sigset_t set = set_of(SIGUSR2);
    for (int worker = 0; worker < 2; worker++) {
        CHECK_OK(twill_pin(worker));
        CHECK_EQ(twill_signal_wait(&set, TWILL_NOWAIT), -EINVAL);
        twill_unpin();
    }
    sigemptyset(&set);
    CHECK_EQ(twill_signal_wait(&set, TWILL_NOWAIT), -EINVAL);
}

static int block_and_look(void *unused)
{
    (void)unused;
    const sigset_t set = set_of(SIGUSR2);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &set, NULL));
    return twill_signal_wait(&set, TWILL_NOWAIT);
}

static int block_too_late(void *unused)
{
    twill_runtime *const rt = must_start_runtime(1);
    CHECK_EQ(twill_call(rt, block_and_look, unused), -EINVAL);
    CHECK_EQ(block_and_look(unused), -EINVAL);
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(block_and_look(unused), -ETIMEDOUT);
    return 0;
}

static void a_signal_that_a_runtime_could_take_is_refused(void)
{
    struct test_thread thread;
    must_start_thread(&thread, block_too_late, NULL);
    CHECK_OK(must_join_thread(&thread));
}

static int blocks_usr2(void *unused)
{
    (void)unused;
    sigset_t mask;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
    return sigismember(&mask, SIGUSR2);
}

static void the_only_worker_may_block_a_signal_late_and_other_threads_follow(void)
{
    CHECK_EQ(twill_blocking(blocks_usr2, NULL), 0);
    CHECK_EQ(block_and_look(NULL), -ETIMEDOUT);
    CHECK_EQ(twill_blocking(blocks_usr2, NULL), 1);
    const sigset_t set = set_of(SIGUSR2);
    CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &set, NULL));
    CHECK_OK(twill_runtime_resize(twill_runtime_self(), 2));
    CHECK_OK(twill_pin(1));
    CHECK_EQ(blocks_usr2(NULL), 1);
}

static int spin_until_set(void *flag)
{
    SPIN_UNTIL(*(atomic_bool *)flag);
    return 0;
}

static int run_job_until_set(void *flag)
{
    return twill_blocking(spin_until_set, flag);
}

static void a_signal_that_a_job_under_way_could_take_is_refused(void)
{
    atomic_bool is_over = false;
    twill_fiber *const job = spawn_until_waiting(run_job_until_set, &is_over);
    CHECK_EQ(block_and_look(NULL), -EINVAL);
    is_over = true;
    CHECK_OK(must_join(job));
    const sigset_t set = set_of(SIGUSR2);
    CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &set, NULL));
}

static void a_child_is_reaped_once_and_only_when_it_has_ended(void)
{
    struct pair input = unix_pair();
    CHECK_OK(fcntl(twill_io_fd(input.near), F_SETFL, 0));
    posix_spawn_file_actions_t actions;
    CHECK_OK(posix_spawn_file_actions_init(&actions));
    CHECK_OK(posix_spawn_file_actions_adddup2(&actions, twill_io_fd(input.near), STDIN_FILENO));
    pid_t pid;
    char *argv[] = {"sh", "-c", "read line; exit 7", NULL};
    CHECK_OK(posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ));
    CHECK_OK(posix_spawn_file_actions_destroy(&actions));

    int status = 0;
    CHECK_EQ(twill_child_wait(pid, &status, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_child_wait(pid, &status, twill_after(TWILL_MS)), -ETIMEDOUT);
    close_pair(input);
    CHECK_OK(twill_child_wait(pid, &status, TWILL_FOREVER));
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
    CHECK_EQ(twill_child_wait(pid, NULL, TWILL_FOREVER), -ECHILD);
    CHECK_EQ(twill_child_wait(-1, NULL, TWILL_FOREVER), -EINVAL);
}

static int descriptors_after_exec(void)
{
    /* NOLINTNEXTLINE(cert-env33-c) */
    const int status = system("set -- /proc/self/fd/*; exit $#");
    CHECK(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int count_with_io_under_way(void *unused)
{
    (void)unused;
    const struct pair pair = tcp_pair();
    twill_io *const file = pattern_file(1);
    twill_fiber *const reader = spawn_until_waiting(read_a_byte, pair.near);
    twill_fiber *const signalled = spawn_until_waiting(await_usr1, NULL);
    const int count = descriptors_after_exec();
    twill_cancel(signalled);
    CHECK_EQ(must_join(signalled), -ECANCELED);
    say(pair.far, "x");
    CHECK_EQ(must_join(reader), 1);
    close_pair(pair);
    CHECK_OK(twill_close(file));
    return count;
}

static void a_program_run_from_a_fiber_inherits_no_descriptor(void)
{
    const int usual = descriptors_after_exec();
    CHECK_EQ(twill_run(count_with_io_under_way, NULL, TWILL_OPTIONS(.workers = 2)), usual);
}

static int answer_in_the_child(void *inherited)
{
    CHECK_OK(twill_close(pattern_file(1)));
    say(inherited, "?");
    hear(inherited, "!");
    say(inherited, "done");
    return 0;
}

static void the_child_of_a_fork_does_io_on_a_runtime_of_its_own(void)
{
    SKIP_IF(test_is_slowed(), "these tools cannot start threads after a threaded fork");
    const struct pair pair = tcp_pair();
    const struct pair other = tcp_pair();
    char byte;
    /* So that the handle is in the parent's epoll set, and there is an idle helper. */
    CHECK_EQ(twill_read(pair.near, &byte, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_close(pattern_file(1)));
    twill_fiber *const bystander = spawn_until_waiting(read_a_byte, other.near);
    const pid_t pid = fork();
    if (pid == 0)
        _exit(twill_run(answer_in_the_child, pair.near, TWILL_OPTIONS(.workers = 2)) != 0);
    hear(pair.far, "?");
    say(pair.far, "!");
    hear(pair.far, "done");
    int status = -1;
    CHECK_OK(twill_child_wait(pid, &status, TWILL_FOREVER));
    CHECK_OK(status);
    say(other.far, "x");
    CHECK_EQ(must_join(bystander), 1);
    close_pair(pair);
    close_pair(other);
}

/* Before main, so that no thread of the test's own is without it. */
__attribute__((constructor)) static void block_usr1_and_hup(void)
{
    sigset_t set = set_of(SIGUSR1);
    sigaddset(&set, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_program_run_from_a_fiber_inherits_no_descriptor),
        FIBER_TEST(each_signal_goes_to_one_waiter, 1),
        FIBER_TEST(each_signal_goes_to_one_waiter, 3),
        FIBER_TEST(a_select_takes_a_signal_only_when_it_chooses_that_case, 1),
        FIBER_TEST(signals_come_with_no_descriptor_free_and_anothers_signal_costs_no_spin, 1),
        TEST(a_simulation_gets_no_signal),
        FIBER_TEST(a_signal_that_the_program_has_not_blocked_is_refused_on_any_worker, 2),
        TEST(a_signal_that_a_runtime_could_take_is_refused),
        FIBER_TEST(a_signal_that_a_job_under_way_could_take_is_refused, 1),
        FIBER_TEST(the_only_worker_may_block_a_signal_late_and_other_threads_follow, 1),
        FIBER_TEST(a_child_is_reaped_once_and_only_when_it_has_ended, 1),
        TEST(a_child_is_reaped_once_and_only_when_it_has_ended),
        FIBER_TEST(the_child_of_a_fork_does_io_on_a_runtime_of_its_own, 2),
    };
    return RUN_TESTS(tests);
}
