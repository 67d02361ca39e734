/* What a dump says of fibers that have a thread of their own. */
#include "inspect/dumped.h"

#define APART __attribute__((noinline))

static twill_runtime *runtime;
static _Atomic(pid_t) thread;
static atomic_bool released;

static twill_fiber *start(twill_fn fn)
{
    twill_fiber *fiber;
    runtime = must_start_runtime(1);
    thread = 0;
    CHECK_OK(twill_spawn_with(
        &fiber, fn, NULL,
        TWILL_FIBER_OPTIONS(.runtime = runtime, .own_thread = true, .name = "loner")));
    SPIN_UNTIL(thread != 0);
    return fiber;
}

static void check_line(const char *dump, const char *state)
{
    char line[128];
    (void)snprintf(line, sizeof line, "\"loner\" %s on its own thread %d", state, (int)thread);
    CHECK_CONTAINS(dump, line);
}

static APART int doze(void *unused)
{
    thread = gettid();
    CHECK_EQ(twill_sleep_until(TWILL_FOREVER), -ECANCELED);
    return unused != NULL;
}

static void a_waiting_one_shows_its_wait_and_its_frames(void)
{
    twill_fiber *const fiber = start(doze);
    const char *dump;
    /* It spins for a moment before it sleeps, and under ThreadSanitizer has no frames till then. */
    do
        dump = dump_of(runtime);
    while (!strstr(dump, "waiting 1") || (test_under_tsan() && !strstr(dump, "twill_sleep_until")));
    check_line(dump, "sleeps");
    check_frame(dump, "    doze at own_thread_test.c:");
    CHECK(!has_backtraces() || !strstr(dump, "..."));
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_OK(must_join(fiber));
}

static APART int compute(void *unused)
{
    thread = gettid();
    while (!released)
        continue;
    return unused != NULL;
}

static void a_running_one_shows_its_frames(void)
{
    SKIP_IF(test_under_valgrind(), "a fiber that computes has no backtrace here");
    twill_fiber *const fiber = start(compute);
    const char *const dump = dump_of(runtime);
    released = true;
    CHECK_CONTAINS(dump, "running 1");
    check_line(dump, "is running");
    check_running_frame(dump, "    compute at own_thread_test.c:");
    CHECK_OK(must_join(fiber));
    CHECK_OK(twill_runtime_free(runtime));
}

static APART int dump_self(void *unused)
{
    thread = gettid();
    const char *const dump = dump_of(twill_runtime_self());
    check_line(dump, "is running");
    check_frame(dump, "    dump_self at own_thread_test.c:");
    return unused != NULL;
}

static void one_can_dump_itself(void)
{
    CHECK_OK(must_join(start(dump_self)));
    CHECK_OK(twill_runtime_free(runtime));
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_waiting_one_shows_its_wait_and_its_frames),
        TEST(a_running_one_shows_its_frames),
        TEST(one_can_dump_itself),
    };
    return RUN_TESTS(tests);
}
