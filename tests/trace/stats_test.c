#include "inspect/dumped.h"

static int read_byte(void *io)
{
    return (int)twill_read(io, &(char){0}, 1, TWILL_FOREVER);
}

static void the_figures_follow_the_fibers(void)
{
    twill_runtime *const runtime = twill_runtime_self();
    int ends[2];
    twill_io *io;
    twill_fiber *reader;
    CHECK_OK(pipe(ends));
    CHECK_OK(twill_io_adopt(&io, ends[0]));
    CHECK_OK(twill_spawn(&reader, read_byte, io));
    for (int i = 0; i < 9; i++)
        CHECK_OK(twill_spawn(NULL, sleep_for_ever, NULL));
    CHECK_OK(twill_post(runtime, sleep_for_ever, NULL, TWILL_NOWAIT));
    twill_stats stats = stats_of(runtime);
    CHECK_EQ(stats.workers, 1);
    CHECK_EQ(stats.fibers, 11);
    CHECK_EQ(stats.fibers_queued, 10);
    CHECK_EQ(stats.longest_queue, 10);
    CHECK_EQ(stats.posts_queued, 1);

    YIELD_UNTIL((stats = stats_of(runtime)).fibers_waiting == 11);
    CHECK_EQ(stats.fibers_in_io, 1);
    CHECK_GE(stats.stacks, 12);
    CHECK_EQ(stats.stack_bytes, 12 * 256 * 1024);
    CHECK(stats.stack_used_bytes > 0 && stats.stack_used_bytes < stats.stack_bytes / 8);
    CHECK_GE(stats.turns, 11);

    CHECK_EQ(write(ends[1], "", 1), 1);
    CHECK_EQ(must_join(reader), 1);
    stats = stats_of(runtime);
    CHECK_GE(stats.io_polls, 1);
    CHECK_GE(stats.io_events + stats.io_completions, 1);
    CHECK_EQ(stats.delay_sum_ns, 0);
    CHECK_OK(twill_close(io));
    close(ends[1]);
}

static void keep_a_fiber_waiting(void)
{
    CHECK_OK(twill_spawn(NULL, sleep_for_ever, NULL));
    const twill_time until = twill_after(5 * TWILL_MS);
    SPIN_UNTIL(twill_now() >= until);
    for (int i = 0; i < 100; i++)
        CHECK_OK(twill_yield());
    const twill_stats stats = stats_of(twill_runtime_self());
    uint64_t all = 0;
    uint64_t above_4_ms = 0;
    for (size_t i = 0; i < TWILL_DELAY_BUCKETS; i++) {
        all += stats.delays[i];
        above_4_ms += i > 12 ? stats.delays[i] : 0;
    }
    CHECK_EQ(all, 102);
    CHECK_GE(above_4_ms, 1);
    CHECK_GE(stats.delay_sum_ns, 5 * TWILL_MS);
}

static void every_turn_has_its_delay_counted(void)
{
    run_in_runtime(keep_a_fiber_waiting, TWILL_OPTIONS(.workers = 1, .measure_delays = 1));
}

static void the_text_is_cumulative_and_escaped(void)
{
    const twill_stats stats = {
        .size = sizeof stats, .steals = 7, .delay_sum_ns = 1000000005, .delays = {1, 2, [23] = 4}};
    char text[16384];
    const ssize_t length = twill_stats_format(&stats, NULL, text, sizeof text);
    CHECK_EQ(length, strlen(text));
    CHECK_CONTAINS(text, "# TYPE twill_steals_total counter\ntwill_steals_total 7\n");
    CHECK_CONTAINS(text, "_bucket{le=\"0.000002\"} 3\n");
    CHECK_CONTAINS(text, "_bucket{le=\"4.194304\"} 3\n");
    CHECK_CONTAINS(text,
                   "_bucket{le=\"+Inf\"} 7\ntwill_scheduling_delay_seconds_sum 1.000000005\n");

    CHECK_EQ(twill_stats_format(&stats, NULL, NULL, 0), length);
    CHECK_EQ(twill_stats_format(&stats, NULL, text, 7), length);
    CHECK_TEXT(text, "# HELP");
    CHECK_GE(twill_stats_format(&stats, "a\"\\\n\t\xc0\xaf", text, sizeof text), length);
    CHECK_CONTAINS(text,
                   "{runtime=\"a\\\"\\\\\\n\\\\u0009\xef\xbf\xbd\xef\xbf\xbd\",le=\"+Inf\"} 7\n");
}

static void several_runtimes_share_each_heading(void)
{
    const twill_stats one = {.size = sizeof one, .steals = 7, .delays = {1}};
    const twill_stats two = {.size = sizeof two, .steals = 9, .delays = {2}};
    const twill_stats *const stats[] = {&one, &two};
    const char *const names[] = {"a", "a\"} 1\n"};
    char text[16384];
    CHECK_GE(twill_stats_format(&one, NULL, text, sizeof text), 1);
    const size_t headings = count_of(text, "# ");
    const size_t samples = count_of(text, "\ntwill_");
    const ssize_t length = twill_stats_format_many(stats, names, 2, text, sizeof text);
    CHECK_EQ(length, strlen(text));
    CHECK_EQ(count_of(text, "# "), headings);
    CHECK_EQ(count_of(text, "\n"), headings + 2 * samples);
    CHECK_CONTAINS(text, "counter\ntwill_steals_total{runtime=\"a\"} 7\n"
                         "twill_steals_total{runtime=\"a\\\"} 1\\n\"} 9\n# HELP ");
    CHECK_CONTAINS(text, "_count{runtime=\"a\"} 1\ntwill_scheduling_delay_seconds_bucket{"
                         "runtime=\"a\\\"} 1\\n\",le=\"0.000001\"} 2\n");
}

static void names_that_give_one_label_are_refused(void)
{
    const twill_stats one = {.size = sizeof one};
    const twill_stats *const stats[] = {&one, &one, &one};
    const char *const clashes[][3] = {
        {"a", "b", "a"}, {"a", NULL, ""}, {"\xfe", "\xff", "a"}, {"\t", "a", "\\u0009"}};
    for (size_t i = 0; i < COUNT_OF(clashes); i++)
        CHECK_EQ(twill_stats_format_many(stats, clashes[i], 3, NULL, 0), -EINVAL);
    CHECK_GE(twill_stats_format_many(stats, (const char *[]){"ab", "a", NULL}, 3, NULL, 0), 1);
}

static void a_wrong_size_is_refused(void)
{
    CHECK_EQ(twill_runtime_stats(twill_runtime_self(), &(twill_stats){0}), -EINVAL);
    CHECK_EQ(twill_stats_format(&(twill_stats){0}, NULL, NULL, 0), -EINVAL);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(the_figures_follow_the_fibers, 1), TEST(every_turn_has_its_delay_counted),
        TEST(the_text_is_cumulative_and_escaped),     TEST(several_runtimes_share_each_heading),
        TEST(names_that_give_one_label_are_refused),  FIBER_TEST(a_wrong_size_is_refused, 1),
    };
    return RUN_TESTS(tests);
}
