/* What workers and helpers inherit, whoever starts them: signals, slack, priority, CPUs,
 * namespaces. */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/bodies.h"

struct view {
    int nice;
    int policy;
    long slack;
    cpu_set_t cpus;
    sigset_t mask;
    ino_t host_names;
    ino_t mounts;
    ino_t folder;
};

static ino_t inode_of(const char *path)
{
    struct stat status;
    CHECK_OK(stat(path, &status));
    return status.st_ino;
}

static int look(void *out)
{
    struct view *const view = out;
    view->nice = getpriority(PRIO_PROCESS, 0);
    view->policy = sched_getscheduler(0);
    view->slack = syscall(SYS_prctl, (long)PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
    CHECK_OK(sched_getaffinity(0, sizeof view->cpus, &view->cpus));
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &view->mask));
    view->host_names = inode_of("/proc/thread-self/ns/uts");
    view->mounts = inode_of("/proc/thread-self/ns/mnt");
    view->folder = inode_of(".");
    return 0;
}

static int check_view(void *arg)
{
    const struct view *const expected = arg;
    struct view own;
    (void)look(&own);
    CHECK_EQ(own.nice, expected->nice);
    CHECK_EQ(own.policy, expected->policy);
    CHECK_EQ(own.slack, expected->slack);
    CHECK(CPU_EQUAL(&own.cpus, &expected->cpus));
    for (int number = 1; number < NSIG; number++)
        CHECK_EQ(sigismember(&own.mask, number), sigismember(&expected->mask, number));
    CHECK_EQ(own.host_names, expected->host_names);
    CHECK_EQ(own.mounts, expected->mounts);
    CHECK_EQ(own.folder, expected->folder);
    return 0;
}

static int check_helper(void *view)
{
    return twill_blocking(check_view, view);
}

static int check_workers(void *view)
{
    for (unsigned worker = 0; worker < twill_runtime_workers(twill_runtime_self()); worker++) {
        CHECK_OK(twill_pin((int)worker));
        (void)check_view(view);
        twill_unpin();
    }
    return 0;
}

static void check_in_hook(unsigned worker, void *view)
{
    (void)worker;
    (void)check_view(view);
}

static void keep_to_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK_OK(sched_setaffinity(0, sizeof one, &one));
}

/* Changes to the calling thread that take no right to undo. */
static void stray(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &set, NULL));
    (void)prctl(PR_SET_TIMERSLACK, 70000UL, 0UL, 0UL, 0UL);
    CHECK_OK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}));
    keep_to_one_cpu();
}

static void on_new_thread(twill_fn fn, void *arg)
{
    struct test_thread thread;
    must_start_thread(&thread, fn, arg);
    CHECK_OK(must_join_thread(&thread));
}

static int check_workers_and_helper(void *view)
{
    return check_workers(view) + check_helper(view);
}

static int stray_and_run(void *unused)
{
    (void)unused;
    struct view view;
    stray();
    (void)look(&view);
    return twill_run(check_workers_and_helper, &view,
                     TWILL_OPTIONS(.workers = 3, .on_worker_start = check_in_hook,
                                   .on_worker_stop = check_in_hook, .hook_arg = &view));
}

static void fibers_jobs_and_hooks_run_as_the_thread_that_made_the_runtime(void)
{
    on_new_thread(stray_and_run, NULL);
}

static void lower_worker(unsigned worker, void *view)
{
    (void)worker;
    stray();
    CHECK_OK(setpriority(PRIO_PROCESS, 0, 19));
    (void)look(view);
}

static void each_runtimes_helpers_are_as_its_start_hook_left_it(void)
{
    struct view usual;
    struct view lowered;
    (void)look(&usual);
    twill_runtime *const foreground = must_start_runtime(1);
    twill_runtime *background = NULL;
    CHECK_OK(
        twill_runtime_new(&background, TWILL_OPTIONS(.workers = 1, .on_worker_start = lower_worker,
                                                     .hook_arg = &lowered)));
    for (int round = 0; round < 2; round++) {
        CHECK_OK(twill_call(background, check_helper, &lowered));
        CHECK_OK(twill_call(foreground, check_helper, &usual));
    }
    CHECK_OK(twill_runtime_free(background));
    CHECK_OK(twill_runtime_free(foreground));
}

struct trial {
    void (*change)(void);
    struct view view;
    twill_runtime *rt;
};

static int change_and_resize(void *arg)
{
    const struct trial *const trial = arg;
    trial->change();
    return twill_runtime_resize(trial->rt, 3);
}

static int change_and_check_helper(void *arg)
{
    struct trial *const trial = arg;
    CHECK_OK(twill_pin(TWILL_HERE));
    trial->change();
    return check_helper(&trial->view);
}

static void check_that_nothing_is_handed_on(void (*change)(void))
{
    struct trial trial = {.change = change, .rt = must_start_runtime(1)};
    (void)look(&trial.view);
    on_new_thread(change_and_resize, &trial);
    CHECK_OK(twill_call(trial.rt, check_workers, &trial.view));
    CHECK_OK(twill_call(trial.rt, change_and_check_helper, &trial));
    CHECK_OK(twill_runtime_free(trial.rt));
}

static void new_threads_take_nothing_from_their_starter(void)
{
    check_that_nothing_is_handed_on(stray);
}

static int try_to_leave(void *may)
{
    *(bool *)may = unshare(CLONE_NEWUTS | CLONE_NEWNS) == 0 && chroot("/") == 0 &&
                   setpriority(PRIO_PROCESS, 0, -1) == 0;
    return 0;
}

static void leave_namespaces(void)
{
    CHECK_OK(unshare(CLONE_NEWUTS | CLONE_NEWNS));
    CHECK_OK(setpriority(PRIO_PROCESS, 0, 19));
}

static void with_the_right_new_threads_regain_priority_and_namespaces(void)
{
    bool may = false;
    on_new_thread(try_to_leave, &may);
    SKIP_IF(!may, "it takes the right to change namespaces and to raise a priority");
    check_that_nothing_is_handed_on(leave_namespaces);
}

static void bind_by_hand(unsigned worker, void *view)
{
    cpu_set_t own = ((const struct view *)view)->cpus;
    unsigned rank = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &own) && rank++ % 2 != worker)
            CPU_CLR(cpu, &own);
    }
    CHECK_OK(sched_setaffinity(0, sizeof own, &own));
}

static int check_helper_once_both_workers_run(void *view)
{
    CHECK_OK(twill_blocking(do_nothing, NULL));
    CHECK_OK(twill_runtime_resize(twill_runtime_self(), 2));
    CHECK_OK(twill_pin(1));
    return check_helper(view);
}

static int bind_by_hand_and_run(void *view)
{
    return twill_run(
        check_helper_once_both_workers_run, view,
        TWILL_OPTIONS(.workers = 1, .on_worker_start = bind_by_hand, .hook_arg = view));
}

static void a_helper_has_the_cpus_of_all_the_workers(void)
{
    SKIP_IF(test_cpus() < 2, "it takes two CPUs");
    struct view view;
    (void)look(&view);
    on_new_thread(bind_by_hand_and_run, &view);
}

static int check_offspring(void *view)
{
    CHECK_OK(check_helper(view));
    twill_runtime *const inner = must_start_runtime(1);
    CHECK_OK(twill_call(inner, check_view, view));
    CHECK_OK(twill_runtime_free(inner));
    const pid_t child = fork();
    if (child == 0) {
        /* exec, so that no leak checker looks at what the fork left behind. */
        (void)check_view(view);
        execlp("true", "true", (char *)NULL);
        _exit(1);
    }
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return status;
}

static void a_bound_workers_helpers_runtimes_and_forks_have_every_cpu(void)
{
    struct view view;
    (void)look(&view);
    CHECK_OK(twill_run(check_offspring, &view, TWILL_OPTIONS(.workers = 1, .bind_workers = 1)));
}

static int sleep_around_io(void *unused)
{
    (void)unused;
    CHECK_OK(twill_sleep(TWILL_MS));
    /* From here on the worker sleeps in the poller. */
    int ends[2];
    CHECK_OK(pipe(ends));
    struct pollfd entry = {.fd = ends[0], .events = POLLIN};
    CHECK_EQ(twill_poll(&entry, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    return close(ends[0]) + close(ends[1]);
}

static int nap_on_first_worker(void *steps)
{
    CHECK_OK(twill_pin(0));
    twill_unpin();
    (void)count_one(steps);
    CHECK_OK(twill_sleep(50 * TWILL_MS));
    return count_one(steps);
}

static int wait_for_rescue(void *unused)
{
    (void)unused;
    atomic_int steps = 0;
    CHECK_OK(twill_pin(0));
    twill_fiber *const napper = must_spawn(nap_on_first_worker, &steps);
    YIELD_UNTIL(steps > 0);
    SPIN_UNTIL(steps == 2);
    return must_join(napper);
}

static int sleep_with_endless_slack(void *unused)
{
    (void)prctl(PR_SET_TIMERSLACK, (unsigned long)(3600 * TWILL_SEC), 0UL, 0UL, 0UL);
    struct view before;
    (void)look(&before);
    CHECK_OK(twill_run(sleep_around_io, unused, TWILL_OPTIONS(.workers = 1)));
    CHECK_OK(twill_run(wait_for_rescue, unused, TWILL_OPTIONS(.workers = 2)));
    return check_view(&before);
}

static void the_programs_timer_slack_delays_no_timer(void)
{
    on_new_thread(sleep_with_endless_slack, NULL);
}

static atomic_int signalled_thread;

static void note_thread(int number)
{
    (void)number;
    signalled_thread = gettid();
}

struct target {
    pthread_t thread;
    pid_t id;
};

static int identify(void *target)
{
    *(struct target *)target = (struct target){pthread_self(), gettid()};
    return 0;
}

static void a_signal_reaches_a_sleeping_worker(void)
{
    SKIP_IF(test_under_tsan(), "the tool puts off a handler until its thread wakes");
    CHECK_OK(sigaction(SIGPROF, &(struct sigaction){.sa_handler = note_thread}, NULL));
    twill_runtime *const rt = must_start_runtime(1);
    struct target target;
    CHECK_OK(twill_call(rt, identify, &target));
    CHECK_OK(pthread_kill(target.thread, SIGPROF));
    SPIN_UNTIL(signalled_thread == target.id);
    CHECK_OK(twill_call(rt, do_nothing, NULL));
    CHECK_OK(twill_runtime_free(rt));
}

int main(void)
{
    const struct test tests[] = {
        TEST(fibers_jobs_and_hooks_run_as_the_thread_that_made_the_runtime),
        TEST(each_runtimes_helpers_are_as_its_start_hook_left_it),
        TEST(new_threads_take_nothing_from_their_starter),
        TEST(with_the_right_new_threads_regain_priority_and_namespaces),
        TEST(a_helper_has_the_cpus_of_all_the_workers),
        TEST(a_bound_workers_helpers_runtimes_and_forks_have_every_cpu),
        TEST(the_programs_timer_slack_delays_no_timer),
        TEST(a_signal_reaches_a_sleeping_worker),
    };
    return RUN_TESTS(tests);
}
