/* The workers' threads: hooks, binding to CPUs, and signals. */
#include <signal.h>
#include <unistd.h>

#include "support/bodies.h"

enum { WORKERS = 5 };

/* Each entry is touched only by its worker's thread, until the runtime is gone. */
struct diary {
    pid_t thread;
    int starts;
    int visits;
    int stops;
};

static void note_start(unsigned worker, void *diaries)
{
    CHECK(worker < WORKERS && twill_runtime_self() == NULL);
    struct diary *diary = (struct diary *)diaries + worker;
    diary->thread = gettid();
    diary->starts++;
}

static void note_stop(unsigned worker, void *diaries)
{
    struct diary *diary = (struct diary *)diaries + worker;
    CHECK_EQ(diary->thread, gettid());
    CHECK_EQ(diary->visits, 1);
    diary->stops++;
}

static int note_visits(void *diaries)
{
    for (int worker = 0; worker < WORKERS; worker++) {
        struct diary *diary = (struct diary *)diaries + worker;
        CHECK_OK(twill_pin(worker));
        CHECK_EQ(diary->thread, gettid());
        diary->visits++;
        twill_unpin();
    }
    return 0;
}

static int call_in_new_runtime(twill_fn fn, void *arg, const twill_options *options)
{
    twill_runtime *rt = NULL;
    CHECK_OK(twill_runtime_new(&rt, options));
    const int result = twill_call(rt, fn, arg);
    CHECK_OK(twill_runtime_free(rt));
    return result;
}

static void hooks_run_once_on_each_workers_thread_around_its_fibers(void)
{
    for (int borrowed = 0; borrowed <= 1; borrowed++) {
        struct diary diaries[WORKERS] = {0};
        const twill_options *options =
            TWILL_OPTIONS(.workers = WORKERS, .on_worker_start = note_start,
                          .on_worker_stop = note_stop, .hook_arg = diaries);
        CHECK_OK((borrowed ? twill_run : call_in_new_runtime)(note_visits, diaries, options));
        for (int worker = 0; worker < WORKERS; worker++)
            CHECK(diaries[worker].starts == 1 && diaries[worker].stops == 1);
    }
}

static size_t next_cpu(const cpu_set_t *allowed, size_t cpu)
{
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, allowed));
    return cpu;
}

static int check_bindings(void *allowed)
{
    /* The later workers are started from a thread that is bound already. */
    CHECK_OK(twill_runtime_resize(twill_runtime_self(), WORKERS));
    size_t cpu = CPU_SETSIZE - 1;
    for (int worker = 0; worker < WORKERS; worker++) {
        cpu_set_t own;
        cpu = next_cpu(allowed, cpu);
        CHECK_OK(twill_pin(worker));
        CHECK_OK(sched_getaffinity(0, sizeof own, &own));
        CHECK(CPU_COUNT(&own) == 1 && CPU_ISSET(cpu, &own));
        twill_unpin();
    }
    return 0;
}

static void bound_workers_go_round_the_allowed_cpus_and_the_caller_is_set_free(void)
{
    cpu_set_t allowed;
    CHECK_OK(sched_getaffinity(0, sizeof allowed, &allowed));
    const twill_options *options = TWILL_OPTIONS(.workers = 2, .bind_workers = 1);
    CHECK_OK(call_in_new_runtime(check_bindings, &allowed, options));
    CHECK_OK(twill_run(check_bindings, &allowed, options));
    CHECK_EQ(test_cpus(), CPU_COUNT(&allowed));
}

static void ignore_signal(int signal)
{
    (void)signal;
}

static int sleep_through_signals(void *done)
{
    const twill_time when = twill_after(20 * TWILL_MS);
    CHECK_OK(twill_sleep_until(when));
    CHECK_GE(twill_now(), when);
    return set_flag(done);
}

static int run_and_sleep_through_signals(void *done)
{
    return twill_run(sleep_through_signals, done, TWILL_OPTIONS(.workers = 1));
}

static void a_signal_handler_does_not_cut_a_wait_short(void)
{
    CHECK_OK(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = ignore_signal}, NULL));
    const twill_fn sleepers[] = {sleep_through_signals, run_and_sleep_through_signals};
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        atomic_bool done = false;
        struct test_thread thread;
        must_start_thread(&thread, sleepers[i], &done);
        while (!done) {
            (void)pthread_kill(thread.id, SIGUSR2);
            CHECK_OK(twill_sleep(200 * TWILL_US));
        }
        CHECK_OK(must_join_thread(&thread));
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(hooks_run_once_on_each_workers_thread_around_its_fibers),
        TEST(bound_workers_go_round_the_allowed_cpus_and_the_caller_is_set_free),
        TEST(a_signal_handler_does_not_cut_a_wait_short),
    };
    return RUN_TESTS(tests);
}
