/* Where calls go straight to the C library, and how signals meet those that do not. */
#include <setjmp.h>
#include <sys/select.h>

#include <twill/simulate.h>

#include "asleep.h"
#include "scene.h"
#include "support/bodies.h"

static int quiet[2]; /* a pair of sockets on which nothing comes */

/* It waits in several ways. On a cancelled fiber, any that twill took up would give ECANCELED. */
static int wait_in_vain(void *unused)
{
    (void)unused;
    const int saved = errno;
    CHECK_OK(usleep(100));
    CHECK_OK(poll(&(struct pollfd){.fd = quiet[0], .events = POLLIN}, 1, 1));
    CHECK_EQ(read(quiet[0], &(char){0}, 1), -1);
    CHECK_EQ(errno, EAGAIN);
    errno = saved;
    return 0;
}

static void check_that_twill_has_the_calls(void)
{
    CHECK_NE(sleep(30), 0);
    CHECK_EQ(errno, ECANCELED);
}

static int call_when_cancelled(void *body)
{
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    check_that_twill_has_the_calls();
    test_call_body(body);
    check_that_twill_has_the_calls();
    return 0;
}

static void run_cancelled(void (*body)(void))
{
    twill_fiber *const fiber = must_spawn(call_when_cancelled, (void *)&body);
    twill_cancel(fiber);
    CHECK_OK(must_join(fiber));
}

static void run_thread(void)
{
    struct test_thread thread;
    must_start_thread(&thread, wait_in_vain, NULL);
    CHECK_OK(must_join_thread(&thread));
}

static void a_plain_thread_passes_through(void)
{
    run_cancelled(run_thread);
}

static void run_job(void)
{
    CHECK_OK(twill_blocking(wait_in_vain, NULL));
}

static void a_job_passes_through(void)
{
    run_cancelled(run_job);
}

static volatile sig_atomic_t handled;
static sigjmp_buf way_out;

static void handle(int number)
{
    (void)number;
    handled = wait_in_vain(NULL) == 0;
}

static void restore_mask_and_handle(int number)
{
    sigset_t more;
    sigset_t before;
    CHECK_OK(sigemptyset(&more));
    CHECK_OK(sigaddset(&more, SIGUSR2));
    CHECK_OK(sigprocmask(SIG_BLOCK, &more, &before));
    CHECK_OK(sigprocmask(SIG_SETMASK, &before, NULL));
    handle(number);
    CHECK_OK(pthread_sigmask(SIG_SETMASK, &before, NULL));
    handle(number);
}

static void handle_and_jump(int number)
{
    handle(number);
    siglongjmp(way_out, 1);
}

static void install(void (*handler)(int), int flags)
{
    CHECK_OK(
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
}

static void take_signal(void)
{
    handled = false;
    if (sigsetjmp(way_out, 1) == 0)
        CHECK_OK(raise(SIGUSR1));
    CHECK(handled);
}

static void a_handler_passes_through_however_it_was_installed(void)
{
    static const int flags[] = {0, SA_NODEFER, SA_RESTART | SA_ONSTACK, (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        install(handle, flags[i]);
        run_cancelled(take_signal);
    }
    sighandler_t (*const installers[])(int, sighandler_t) = {signal, sysv_signal};
    /* ThreadSanitizer does not know of the second. */
    for (size_t i = 0; i < (test_under_tsan() ? 1 : COUNT_OF(installers)); i++) {
        CHECK(installers[i](SIGUSR1, handle) != SIG_ERR);
        run_cancelled(take_signal);
    }
}

static void a_handler_passes_through_after_it_restores_its_mask(void)
{
    install(restore_mask_and_handle, 0);
    run_cancelled(take_signal);
}

static void siglongjmp_out_of_a_handler_ends_the_passing_through(void)
{
    install(handle_and_jump, 0);
    run_cancelled(take_signal);
}

static int signal_thread(void *thread)
{
    return pthread_kill(*(const pthread_t *)thread, SIGUSR1);
}

static void take_signal_from_another_thread(void)
{
    struct test_thread sender;
    handled = false;
    must_start_thread(&sender, signal_thread, &(pthread_t){pthread_self()});
    CHECK_OK(must_join_thread(&sender));
    SPIN_UNTIL(handled);
}

/* ThreadSanitizer runs such a handler later, by itself. */
static void a_handler_of_another_threads_signal_passes_through(void)
{
    install(handle, 0);
    run_cancelled(take_signal_from_another_thread);
}

static void the_program_reads_back_the_mask_that_it_gave(void)
{
    SKIP_IF(test_under_tsan(), "ThreadSanitizer keeps the actions");
    struct sigaction action = {.sa_handler = handle};
    CHECK_OK(sigaddset(&action.sa_mask, SIGUSR2));
    CHECK_OK(sigaction(SIGUSR1, &action, NULL));
    struct sigaction found;
    CHECK_OK(sigaction(SIGUSR1, NULL, &found));
    CHECK_OK(memcmp(&found.sa_mask, &action.sa_mask, sizeof(uint64_t)));
}

static void wait_in_hook(const char *text, void *count)
{
    (void)text;
    (void)wait_in_vain(NULL);
    (void)count_one(count);
}

static void cause_a_report(void)
{
    twill_runtime *runtime = NULL;
    CHECK_OK(setenv("TWILL_BACKEND", "none", true));
    CHECK_EQ(twill_runtime_new(&runtime, NULL), -EINVAL);
    CHECK_OK(unsetenv("TWILL_BACKEND"));
}

static void the_log_hook_passes_through(void)
{
    atomic_int reports = 0;
    twill_set_log_hook(wait_in_hook, &reports);
    run_cancelled(cause_a_report);
    twill_set_log_hook(NULL, NULL);
    CHECK_EQ(atomic_load(&reports), 1);
}

static int wait_in_simulation(void *unused)
{
    const twill_time before = twill_now();
    CHECK_OK(usleep(2000));
    CHECK_LE(twill_now() - before, TWILL_MS);
    return wait_in_vain(unused);
}

static void a_simulation_passes_through_and_its_clock_stands(void)
{
    CHECK_OK(twill_simulate(wait_in_simulation, NULL, test_seed()));
}

static void await_child(pid_t child)
{
    int status = -1;
    twill_shield();
    CHECK_EQ(waitpid(child, &status, 0), child);
    twill_unshield();
    CHECK_EQ(status, 0);
}

static void run_forked(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(wait_in_vain(NULL));
    await_child(child);
}

static void a_forked_child_passes_through(void)
{
    run_cancelled(run_forked);
}

static void run_vforked(void)
{
    const pid_t child = vfork(); /* NOLINT(*vfork*,*Vfork*) */
    if (child == 0)
        _exit(wait_in_vain(NULL)); /* NOLINT(*Vfork*): programs do make calls there */
    await_child(child);
}

static void the_child_of_a_vfork_passes_through(void)
{
    run_cancelled(run_vforked);
}

static atomic_int signals_seen;

static void count_signal(int number)
{
    (void)number;
    atomic_fetch_add(&signals_seen, 1);
}

static int wait_under_empty_mask(void *way)
{
    static const sigset_t none;
    const int result = *(const int *)way == 0 ? ppoll(NULL, 0, NULL, &none)
                                              : pselect(0, NULL, NULL, NULL, NULL, &none);
    return result < 0 ? -errno : result;
}

static void take_signals_under_masks(void)
{
    for (int way = 0; way < 2; way++) {
        atomic_store(&signals_seen, 0);
        twill_fiber *const fiber = spawn_until_blocked(wait_under_empty_mask, &way);
        SPIN_UNTIL(others_are_asleep());
        CHECK_OK(kill(getpid(), SIGUSR1));
        CHECK_EQ(must_join(fiber), -EINTR);
        CHECK_EQ(atomic_load(&signals_seen), 1);

        /* This one is pending for the worker's thread alone. */
        CHECK_OK(raise(SIGUSR1));
        CHECK_EQ(atomic_load(&signals_seen), 1);
        CHECK_EQ(wait_under_empty_mask(&way), -EINTR);
        CHECK_EQ(atomic_load(&signals_seen), 2);
    }
}

static void a_mask_lets_a_blocked_signal_in_for_the_wait(void)
{
    SKIP_IF(test_under_tsan(), "ThreadSanitizer puts off a helper's handlers");
    sigset_t blocked;
    CHECK_OK(sigemptyset(&blocked));
    CHECK_OK(sigaddset(&blocked, SIGUSR1));
    install(count_signal, 0);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &blocked, NULL));
    run_in_runtime(take_signals_under_masks,
                   TWILL_OPTIONS(.workers = 1, .max_spare_workers = TWILL_NO_SPARES));
    CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &blocked, NULL));
}

static int wait_under_full_mask(void *unused)
{
    (void)unused;
    sigset_t all;
    CHECK_OK(sigfillset(&all));
    return ppoll(NULL, 0, NULL, &all) < 0 ? -errno : 0;
}

static void a_full_mask_does_not_keep_cancellation_out(void)
{
    twill_fiber *const fiber = spawn_until_blocked(wait_under_full_mask, NULL);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), -ECANCELED);
}

/* A helper makes this write, and has not blocked the signal. */
static void sigpipe_goes_to_the_callers_thread(void)
{
    int ends[2];
    open_fifo(ends);
    CHECK_EQ(write(ends[1], "x", 1), 1);
    CHECK_OK(close(ends[0]));
    sigset_t sigpipe;
    CHECK_OK(sigemptyset(&sigpipe));
    CHECK_OK(sigaddset(&sigpipe, SIGPIPE));
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &sigpipe, NULL));
    CHECK_EQ(write(ends[1], "x", 1), -1);
    CHECK_EQ(errno, EPIPE);
    CHECK_EQ(sigtimedwait(&sigpipe, NULL, &(struct timespec){0}), SIGPIPE);
    CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL));
    CHECK_OK(close(ends[1]));
}

int main(void)
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, quiet));
    set_timeouts(quiet[0], (struct timeval){0, 2000});
    const struct test tests[] = {
        TEST_WITHOUT_SPARES(a_plain_thread_passes_through, 1),
        TEST_WITHOUT_SPARES(a_job_passes_through, 1),
        TEST_WITHOUT_SPARES(a_handler_passes_through_however_it_was_installed, 1),
        TEST_WITHOUT_SPARES(a_handler_passes_through_after_it_restores_its_mask, 1),
        TEST_WITHOUT_SPARES(siglongjmp_out_of_a_handler_ends_the_passing_through, 1),
        TEST_WITHOUT_SPARES(a_handler_of_another_threads_signal_passes_through, 1),
        TEST(the_program_reads_back_the_mask_that_it_gave),
        TEST_WITHOUT_SPARES(the_log_hook_passes_through, 1),
        TEST(a_simulation_passes_through_and_its_clock_stands),
        TEST_WITHOUT_SPARES(a_forked_child_passes_through, 1),
        TEST_WITHOUT_SPARES(the_child_of_a_vfork_passes_through, 1),
        TEST(a_mask_lets_a_blocked_signal_in_for_the_wait),
        TEST_WITHOUT_SPARES(a_full_mask_does_not_keep_cancellation_out, 1),
        TEST_WITHOUT_SPARES(sigpipe_goes_to_the_callers_thread, 1),
    };
    return RUN_TESTS(tests);
}
