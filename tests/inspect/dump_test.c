#include <signal.h>
#include <sys/prctl.h>

#include "inspect/dumped.h"

#define NAMED(text) TWILL_FIBER_OPTIONS(.name = (text))
#define APART __attribute__((noinline))

static twill_mutex gate;
static atomic_bool released;
static atomic_uint stuck;
static int pipe_ends[2];

static APART int queue_at_gate(void *unused)
{
    /* A result that no compiler can know keeps the callers' frames from becoming tail calls. */
    const volatile int result = unused != NULL;
    CHECK_EQ(twill_mutex_lock_until(&gate, TWILL_FOREVER), -ECANCELED);
    return result;
}

static APART int come_from_the_left(void)
{
    return queue_at_gate(NULL) * 3;
}

static APART int come_from_the_right(void)
{
    return queue_at_gate(NULL) * 5;
}

static int come(void *from_the_left)
{
    CHECK_OK(from_the_left ? come_from_the_left() : come_from_the_right());
    return 0;
}

static void a_crowd_is_grouped_by_its_stacks(void)
{
    const size_t half = test_scaled_fibers(100000) / 2;
    twill_mutex_lock(&gate);
    for (size_t i = 0; i < 2 * half; i++)
        CHECK_OK(twill_spawn(NULL, come, (void *)(i % 2)));
    while (stats_of(twill_runtime_self()).fibers_waiting < 2 * half)
        CHECK_OK(twill_sleep(50 * TWILL_MS));
    const char *const text = dump_of(twill_runtime_self());
    if (count_of(text, "\n") > 80)
        FAIL("the dump is too long:\n%s", text);
    char heading[64];
    (void)snprintf(heading, sizeof heading, "\n%zu fibers with the same stack:\n", half);
    CHECK(!has_backtraces() || count_of(text, heading) == 2);
    check_frame(text, "waits to lock mutex gate, for ");
    check_frame(text, "    come_from_the_left at dump_test.c:");
    check_frame(text, "    come_from_the_right at dump_test.c:");
    check_frame(text, "    come was spawned by a_crowd_is_grouped_by_its_stacks at dump_test.c:");
    /* twill is linked in statically, and the waiting fibers show none of its own frames. */
    const char *const waiting = strstr(text, "fibers with the same stack");
    CHECK(!has_backtraces() || count_of(waiting, " at ") == count_of(waiting, " at dump_test.c:"));
    check_running_frame(text, "    a_crowd_is_grouped_by_its_stacks at dump_test.c:");
}

static int choose(void *chan)
{
    twill_case cases[] = {{.chan = chan, .op = TWILL_RECV, .item = &(int){0}}};
    CHECK_EQ(twill_select(cases, 1, TWILL_FOREVER), 0);
    return 0;
}

static APART int read_pipe(void *unused)
{
    char byte;
    stuck++;
    /* Looking at it must not interrupt it. */
    CHECK_EQ(poll(&(struct pollfd){.fd = pipe_ends[0], .events = POLLIN}, 1, -1), 1);
    CHECK_EQ(read(pipe_ends[0], &byte, 1), 1);
    return unused != NULL;
}

static int run_job(void *unused)
{
    return twill_blocking(read_pipe, unused);
}

static void open_pipe(void)
{
    stuck = 0;
    released = false;
    CHECK_OK(pipe(pipe_ends));
}

static void release(void)
{
    released = true;
    CHECK_EQ(write(pipe_ends[1], "", 1), 1);
}

static void close_pipe(void)
{
    close(pipe_ends[0]);
    close(pipe_ends[1]);
}

static void each_fiber_says_what_it_waits_for(void)
{
    twill_chan *chan;
    twill_fiber *chooser;
    twill_fiber *job;
    open_pipe();
    CHECK_OK(twill_chan_new(&chan, sizeof(int), 0));
    CHECK_OK(twill_spawn_with(&chooser, choose, chan, NAMED("%s\n\x1b[2J\xff\xe2\x80\xa8")));
    CHECK_OK(twill_spawn(&job, run_job, NULL));
    YIELD_UNTIL(stats_of(twill_runtime_self()).fibers_waiting == 2);
    CHECK_OK(twill_spawn_with(NULL, sleep_for_ever, NULL, NAMED("late")));
    const char *const text = dump_of(twill_runtime_self());
    char wait[128];
    (void)snprintf(wait, sizeof wait, "waits in a select to receive from %p, for ", (void *)chan);
    CHECK_CONTAINS(text, wait);
    CHECK_CONTAINS(text, "fibers 4 (running 1, waiting 2, ready 1)");
    CHECK_CONTAINS(text, "\"%s\\n\\u001b[2J\xef\xbf\xbd\\u2028\"");
    CHECK_CONTAINS(text, "\"late\" has yet to start");
    check_frame(text, "waits for blocking job read_pipe");
    release();
    CHECK_OK(twill_chan_close(chan));
    CHECK_OK(must_join(chooser));
    CHECK_OK(must_join(job));
    twill_chan_free(chan);
    close_pipe();
}

static APART int listen_within_an_hour(void *subscriber)
{
    twill_deadline stretch;
    twill_deadline_begin(&stretch, twill_after(3600 * TWILL_SEC));
    return twill_deadline_end(&stretch,
                              twill_subscriber_recv(subscriber, &(int){0}, TWILL_FOREVER));
}

static APART int watch_ends(void *cases)
{
    return twill_select(cases, 2, TWILL_FOREVER);
}

static void names_deadlines_broadcasts_and_ends_show(void)
{
    twill_broadcast *broadcast;
    twill_subscriber *subscriber;
    twill_scope *scope;
    char name[] = "listener";
    CHECK_OK(twill_broadcast_new(&broadcast, sizeof(int), 1));
    CHECK_OK(twill_subscribe(&subscriber, broadcast, 0));
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.name = name)));
    name[0] = '?';
    CHECK_OK(twill_scope_spawn(scope, listen_within_an_hour, subscriber, TWILL_FOREVER));
    CHECK_OK(twill_scope_spawn_with(scope, sleep_for_ever, NULL, NAMED("its own"), TWILL_FOREVER));
    twill_case cases[] = {{.scope = scope, .op = TWILL_SCOPE_ENDS},
                          {.fiber = must_spawn(sleep_for_ever, NULL), .op = TWILL_FIBER_ENDS}};
    twill_fiber *const watcher = must_spawn(watch_ends, cases);
    YIELD_UNTIL(stats_of(twill_runtime_self()).fibers_waiting == 4);
    const char *const text = dump_of(twill_runtime_self());
    CHECK_CONTAINS(text, "\"listener\" (deadline in ");
    CHECK_CONTAINS(text, ") waits for a broadcast to subscriber ");
    CHECK_CONTAINS(text, "\"its own\" sleeps");
    CHECK_CONTAINS(text, " see the end of scope 0x");
    CHECK_CONTAINS(text, " see the end of fiber 4");
    twill_scope_cancel(scope);
    CHECK_OK(must_join(watcher));
    CHECK_OK(twill_scope_close(scope));
    twill_detach(cases[1].fiber);
    twill_unsubscribe(subscriber);
    twill_broadcast_free(broadcast);
}

static APART int spin(void *unused)
{
    stuck++;
    while (!released) {
    }
    return unused != NULL;
}

static void stuck_workers_show_where_they_are(void)
{
    twill_runtime *runtime;
    open_pipe();
    CHECK_OK(twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = 2)));
    CHECK_OK(twill_post(runtime, spin, NULL, TWILL_FOREVER));
    CHECK_OK(twill_post(runtime, read_pipe, NULL, TWILL_FOREVER));
    YIELD_UNTIL(stuck == 2);
    const char *const text = dump_of(runtime);
    CHECK_EQ(count_of(text, "is running on worker"), 2);
    check_running_frame(text, "    spin at dump_test.c:");
    check_running_frame(text, "    read_pipe at dump_test.c:");
    release();
    CHECK_OK(twill_runtime_free(runtime));
    close_pipe();
}

static APART int read_the_clock(void *unused)
{
    stuck++;
    while (!released)
        CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0}));
    return unused != NULL;
}

static APART int dump_self(void *unused)
{
    const volatile int result = unused != NULL;
    check_frame(dump_of(twill_runtime_self()), "    dump_self at dump_test.c:");
    return result;
}

static void dump_without_privilege(void)
{
    /* Root may read anything. Others lose the same files of /proc by the second call. */
    CHECK(geteuid() != 0 || setuid(65534) == 0 || errno == EINVAL);
    CHECK_OK(prctl(PR_SET_DUMPABLE, 0));
    twill_runtime *const runtime = must_start_runtime(3);
    open_pipe();
    twill_mutex_lock(&gate);
    CHECK_OK(twill_post(runtime, come, NULL, TWILL_FOREVER));
    CHECK_OK(twill_post(runtime, read_the_clock, NULL, TWILL_FOREVER));
    CHECK_OK(twill_post(runtime, read_pipe, NULL, TWILL_FOREVER));
    YIELD_UNTIL(stuck == 2 && stats_of(runtime).fibers_waiting == 1);
    const char *const text = dump_of(runtime);
    check_frame(text, "    come_from_the_right at dump_test.c:");
    /* Most likely it was caught in the vDSO. */
    check_running_frame(text, "    read_the_clock at dump_test.c:");
    CHECK_OK(twill_call(runtime, dump_self, NULL));
    release();
    CHECK_OK(twill_runtime_free(runtime));
}

static void a_process_that_is_not_dumpable_has_backtraces_and_wakes_no_sleeper(void)
{
    struct test_child child;
    test_fork(&child, dump_without_privilege);
    CHECK_EXIT(&child, 0);
}

/* Most of its time goes on entering and leaving a call that any signal would make fail. */
static int poll_briefly(void *unused)
{
    struct pollfd nothing[256];
    for (size_t i = 0; i < COUNT_OF(nothing); i++)
        nothing[i] = (struct pollfd){.fd = pipe_ends[0], .events = POLLIN};
    stuck++;
    while (!released)
        CHECK_GE(poll(nothing, COUNT_OF(nothing), 0), 0);
    return unused != NULL;
}

static void dumps_and_stall_reports_interrupt_no_system_call(void)
{
    SKIP_IF(test_under_valgrind(), "Valgrind holds signals back until a system call");
    twill_runtime *runtime;
    open_pipe();
    start_logging();
    CHECK_OK(twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = 1, .stall_after = TWILL_MS)));
    CHECK_OK(twill_post(runtime, poll_briefly, NULL, TWILL_FOREVER));
    YIELD_UNTIL(stuck == 1 && reports > 0);
    for (int i = 0; i < 3; i++)
        check_running_frame(dump_of(runtime), "    poll_briefly at dump_test.c:");
    release();
    CHECK_OK(twill_runtime_free(runtime));
    close_pipe();
}

static int nap(void *unused)
{
    (void)twill_sleep(10 * TWILL_US);
    return unused != NULL;
}

static int churn(void *unused)
{
    while (!released) {
        twill_fiber *fiber;
        CHECK_OK(twill_spawn_with(&fiber, nap, unused, NAMED("brief")));
        CHECK_OK(must_join(fiber));
    }
    return 0;
}

static void fibers_may_come_and_go_during_a_dump(void)
{
    twill_runtime *runtime;
    released = false;
    CHECK_OK(twill_runtime_new(&runtime,
                               TWILL_OPTIONS(.workers = 2, .max_spare_workers = TWILL_NO_SPARES)));
    for (int i = 0; i < 20; i++)
        CHECK_OK(twill_post(runtime, churn, NULL, TWILL_FOREVER));
    for (int i = 0; i < 8; i++)
        CHECK_CONTAINS(dump_of(runtime), "workers 2, fibers ");
    released = true;
    CHECK_OK(twill_runtime_free(runtime));
}

static void a_stall_is_reported_once(void)
{
    twill_runtime *runtime;
    released = false;
    start_logging();
    CHECK_OK(
        twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = 1, .stall_after = 20 * TWILL_MS)));
    CHECK_OK(twill_sleep(60 * TWILL_MS));
    CHECK_EQ(reports, 0);
    CHECK_OK(
        twill_spawn_with(NULL, spin, NULL, TWILL_FIBER_OPTIONS(.name = "hog", .runtime = runtime)));
    YIELD_UNTIL(reports > 0);
    CHECK_OK(twill_sleep(100 * TWILL_MS));
    released = true;
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_EQ(reports, 1);
    CHECK_CONTAINS(logged, "\"hog\" has held worker 0 for ");
    check_running_frame(logged, "    spin at dump_test.c:");
}

static void a_failed_write_is_returned(void)
{
    open_pipe();
    close(pipe_ends[0]);
    CHECK_EQ(twill_dump(twill_runtime_self(), pipe_ends[1]), -EPIPE);
    close(pipe_ends[1]);
    CHECK_EQ(twill_dump(twill_runtime_self(), -1), -EBADF);
    CHECK_EQ(twill_dump(NULL, STDERR_FILENO), -EINVAL);
}

static void a_signal_dumps_every_runtime(void)
{
    twill_runtime *runtimes[2];
    open_pipe();
    CHECK_EQ(twill_dump_on_signal(SIGKILL, pipe_ends[1]), -EINVAL);
    CHECK_EQ(twill_dump_on_signal(SIGSEGV, pipe_ends[1]), -EINVAL);
    CHECK_EQ(twill_dump_on_signal(SIGUSR1, -1), -EBADF);
    CHECK_OK(twill_dump_on_signal(SIGUSR1, pipe_ends[1]));
    CHECK_EQ(twill_dump_on_signal(SIGUSR2, pipe_ends[1]), -EBUSY);
    for (size_t i = 0; i < 2; i++)
        CHECK_OK(twill_runtime_new(&runtimes[i], TWILL_OPTIONS(.workers = 1)));
    CHECK_OK(raise(SIGUSR1));
    char text[4096] = "";
    CHECK_GE(read(pipe_ends[0], text, sizeof text - 1), 1);
    CHECK_EQ(count_of(text, "twill runtime "), 2);
    for (size_t i = 0; i < 2; i++)
        CHECK_OK(twill_runtime_free(runtimes[i]));
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_process_that_is_not_dumpable_has_backtraces_and_wakes_no_sleeper),
        FIBER_TEST(a_crowd_is_grouped_by_its_stacks, 2),
        FIBER_TEST(each_fiber_says_what_it_waits_for, 1),
        FIBER_TEST(names_deadlines_broadcasts_and_ends_show, 1),
        TEST(stuck_workers_show_where_they_are),
        TEST(dumps_and_stall_reports_interrupt_no_system_call),
        TEST(fibers_may_come_and_go_during_a_dump),
        TEST(a_stall_is_reported_once),
        FIBER_TEST(a_failed_write_is_returned, 1),
        TEST(a_signal_dumps_every_runtime),
    };
    return RUN_TESTS(tests);
}
