/* A program's handler must see the same with twill's in front of it as without. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/fibers.h"

static int chosen_signal;
static struct sigaction chosen_action;
static void (*provoke)(void);
static void (*use_twill)(void);

static atomic_int calls;
static char *closed_page;

static void note(const char *text)
{
    CHECK_EQ(write(STDOUT_FILENO, text, strlen(text)), strlen(text));
}

static void on_signal(int signal_number)
{
    sigset_t mask;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
    note(sigismember(&mask, signal_number) ? "deferred " : "open ");
    note(sigismember(&mask, SIGUSR2) ? "masked\n" : "unmasked\n");
    if (++calls == 3)
        _exit(3);
}

static void on_signal_with_info(int signal_number, siginfo_t *info, void *context)
{
    CHECK(context && info->si_signo == signal_number);
    note(info->si_code > 0 && info->si_addr == closed_page ? "fault " : "sent ");
    on_signal(signal_number);
}

static int do_nothing(void *unused)
{
    return unused != NULL;
}

static void use_nothing(void)
{
}

static void run_a_runtime(void)
{
    CHECK_OK(twill_run(do_nothing, NULL, TWILL_OPTIONS(.workers = 1)));
}

/* This puts two of twill's handlers in front of SIGSEGV's. */
static void explore(void)
{
    run_a_runtime();
    CHECK_OK(twill_explore(do_nothing, NULL, TWILL_EXPLORE_OPTIONS(.seeds = 1)));
}

static int compute(void *stage)
{
    atomic_store((atomic_int *)stage, 1);
    SPIN_UNTIL(atomic_load((atomic_int *)stage) == 2);
    return 0;
}

static void dump_a_busy_worker(void)
{
    twill_runtime *const runtime = must_start_runtime(1);
    atomic_int stage = 0;
    CHECK_OK(twill_post(runtime, compute, &stage, TWILL_FOREVER));
    YIELD_UNTIL(stage == 1);
    CHECK_OK(twill_dump(runtime, STDERR_FILENO));
    stage = 2;
    CHECK_OK(twill_runtime_free(runtime));
}

static void raise_twice(void)
{
    CHECK_OK(raise(chosen_signal));
    note("survived\n");
    CHECK_OK(raise(chosen_signal));
}

static void touch_a_closed_page(void)
{
    closed_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *(volatile char *)closed_page = 1;
}

static bool main_thread_sleeps(void)
{
    char line[256] = "";
    FILE *const file = fopen("/proc/self/stat", "re");
    CHECK(file && fgets(line, sizeof line, file));
    CHECK_OK(fclose(file));
    return strstr(line, ") S ") != NULL;
}

struct reader {
    pthread_t thread;
    int ends[2];
    atomic_bool is_ready;
};

static int interrupt_reader(void *arg)
{
    const struct reader *const reader = arg;
    SPIN_UNTIL(reader->is_ready && main_thread_sleeps());
    CHECK_OK(pthread_kill(reader->thread, chosen_signal));
    SPIN_UNTIL(calls == 1);
    CHECK_EQ(write(reader->ends[1], "", 1), 1);
    return 0;
}

static void interrupt_a_read(void)
{
    struct reader reader = {.thread = pthread_self()};
    struct test_thread thread;
    CHECK_OK(pipe(reader.ends));
    must_start_thread(&thread, interrupt_reader, &reader);
    reader.is_ready = true;
    note(read(reader.ends[0], &(char){0}, 1) == 1 ? "restarted\n" : "interrupted\n");
    CHECK_OK(must_join_thread(&thread));
}

static void play(void)
{
    CHECK_OK(sigaction(chosen_signal, &chosen_action, NULL));
    use_twill();
    provoke();
}

static void compare(int signal_number, void (*use)(void), void (*provocation)(void))
{
    static char detail[64];
    (void)snprintf(detail, sizeof detail, "signal %d, flags %#x", signal_number,
                   (unsigned)chosen_action.sa_flags);
    test_set_detail(detail);
    chosen_signal = signal_number;
    provoke = provocation;
    struct test_child alone;
    struct test_child chained;
    use_twill = use_nothing;
    test_fork(&alone, play);
    CHECK(!strstr(alone.err, TEST_FAILURE_MARK));
    use_twill = use;
    test_fork(&chained, play);
    CHECK_TEXT(chained.out, alone.out);
    CHECK_EQ(chained.signal, alone.signal);
    CHECK_EXIT(&chained, alone.exit_code);
}

static void choose_handler(unsigned flags)
{
    chosen_action = (struct sigaction){.sa_handler = on_signal, .sa_flags = (int)flags};
    if (flags & SA_SIGINFO) {
        chosen_action.sa_sigaction = on_signal_with_info;
        sigaddset(&chosen_action.sa_mask, SIGUSR2);
    }
}

static void a_handler_is_called_as_its_flags_and_mask_ask(void)
{
    SKIP_IF(test_under_tsan() || test_under_valgrind(), "the tool delivers signals in its own way");
    const unsigned flags[] = {0, SA_RESETHAND, SA_NODEFER | SA_SIGINFO,
                              SA_RESETHAND | SA_NODEFER | SA_SIGINFO};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        choose_handler(flags[i]);
        compare(SIGSEGV, run_a_runtime, touch_a_closed_page);
        compare(SIGSEGV, run_a_runtime, raise_twice);
        compare(SIGSEGV, explore, touch_a_closed_page);
        compare(SIGABRT, explore, raise_twice);
        compare(SIGSYS, dump_a_busy_worker, raise_twice);
    }
}

static void a_system_call_restarts_only_if_the_handler_asks(void)
{
    SKIP_IF(test_is_slowed(), "the tool may sleep where the test does not");
    for (unsigned restarts = 0; restarts < 2; restarts++) {
        choose_handler(restarts ? SA_RESTART : 0);
        compare(SIGSEGV, run_a_runtime, interrupt_a_read);
        compare(SIGBUS, explore, interrupt_a_read);
    }
}

static void the_default_action_and_ignoring_are_kept(void)
{
    SKIP_IF(test_under_tsan() || test_under_valgrind(), "the tool delivers signals in its own way");
    for (unsigned ignores = 0; ignores < 2; ignores++) {
        chosen_action = (struct sigaction){.sa_handler = ignores ? SIG_IGN : SIG_DFL};
        compare(SIGSEGV, run_a_runtime, touch_a_closed_page);
        compare(SIGSEGV, explore, raise_twice);
    }
}

static int overflow(void *depth)
{
    volatile char frame[1024];
    frame[0] = 0;
    return (uintptr_t)depth == UINTPTR_MAX ? 0 : overflow((char *)depth + 1) + frame[0];
}

static void overflow_after_the_one_shot(void)
{
    choose_handler(SA_RESETHAND);
    CHECK_OK(sigaction(SIGSEGV, &chosen_action, NULL));
    run_a_runtime();
    CHECK_OK(raise(SIGSEGV));
    CHECK_EQ(calls, 1);
    (void)twill_run(overflow, &calls, TWILL_OPTIONS(.workers = 1));
}

static void an_overflow_is_reported_after_a_one_shot_handler_has_run(void)
{
    SKIP_IF(test_under_tsan(), "ThreadSanitizer has a stack of its own to overflow");
    CHECK_ABORTS(overflow_after_the_one_shot, "stack overflow in fiber");
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_handler_is_called_as_its_flags_and_mask_ask),
        TEST(a_system_call_restarts_only_if_the_handler_asks),
        TEST(the_default_action_and_ignoring_are_kept),
        TEST(an_overflow_is_reported_after_a_one_shot_handler_has_run),
    };
    return RUN_TESTS(tests);
}
