/* The report on all of a runtime's running fibers. */
#include <glob.h>
#include <semaphore.h>

#include "inspect/dumped.h"
#include "inspect/stall.h"
#include "runtime/runtime.h"

#define APART __attribute__((noinline))

static sem_t released;
static atomic_uint stuck;

/* Each depth is another stack. */
static APART int block_at_depth(void *depth) /* NOLINT(misc-no-recursion) */
{
    stuck += !depth;
    const volatile int result =
        depth ? block_at_depth((void *)((uintptr_t)depth - 1)) : sem_wait(&released);
    return result;
}

/* One that has yet to fall asleep in its call has another stack than the rest. */
static size_t count_awake_workers(void)
{
    glob_t files;
    size_t count = 0;
    CHECK_OK(glob("/proc/self/task/*/stat", 0, NULL, &files));
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char line[64] = "";
        FILE *const file = fopen(files.gl_pathv[i], "re");
        if (!file)
            continue;
        count += fgets(line, sizeof line, file) && strstr(line, "(twill-") && !strstr(line, ") S ");
        (void)fclose(file);
    }
    globfree(&files);
    return count;
}

static void report_all(twill_runtime *runtime, const char *headline)
{
    struct parker has_read = {0};
    stall_report_all(&runtime->scheduler, headline, &has_read);
    CHECK(parker_park(&has_read, TWILL_FOREVER));
    SPIN_UNTIL(reports > 0);
}

/* Reports on a runtime with one sleeping fiber, once every worker is stuck. */
static void report_on(unsigned workers, unsigned depths)
{
    twill_runtime *const runtime = must_start_runtime(workers);
    start_logging();
    stuck = 0;
    CHECK_OK(sem_init(&released, 0, 0));
    CHECK_OK(twill_post(runtime, sleep_for_ever, NULL, TWILL_FOREVER));
    SPIN_UNTIL(stats_of(runtime).fibers_waiting == 1);
    for (uintptr_t i = 0; i < workers; i++)
        CHECK_OK(twill_post(runtime, block_at_depth, (void *)(i % depths), TWILL_FOREVER));
    SPIN_UNTIL(stuck == workers && count_awake_workers() == 0);
    report_all(runtime, "100% are stuck");
    for (unsigned i = 0; i < workers; i++)
        CHECK_OK(sem_post(&released));
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_EQ(reports, 1);
    CHECK(strstr(logged, "100% are stuck\n") == logged);
    CHECK_EQ(count_of(logged, "sleep_for_ever") + count_of(logged, " sleeps"), 0);
}

static void running_fibers_with_equal_stacks_form_a_group(void)
{
    report_on(3, 1);
    CHECK_CONTAINS(logged, "\n3 fibers with the same stack:\n");
    CHECK_EQ(count_of(logged, " is running on worker "), 3);
    check_frame(logged, "    block_at_depth at stall_test.c:");
}

static void hundreds_of_workers_give_a_bounded_report(void)
{
    report_on(test_is_slowed() ? 50 : 300, 50);
    CHECK_LE(strlen(logged), 24 * 1024);
    check_frame(logged, " more with other stacks\n");
}

static void an_idle_runtime_gives_the_headline_alone(void)
{
    twill_runtime *const runtime = must_start_runtime(1);
    start_logging();
    report_all(runtime, "all is well");
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_EQ(strcmp(logged, "all is well\n"), 0);
}

int main(void)
{
    const struct test tests[] = {
        TEST(running_fibers_with_equal_stacks_form_a_group),
        TEST(hundreds_of_workers_give_a_bounded_report),
        TEST(an_idle_runtime_gives_the_headline_alone),
    };
    return RUN_TESTS(tests);
}
