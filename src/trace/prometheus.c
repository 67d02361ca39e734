/* Statistics in Prometheus's text format. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <twill/debug.h>

#include "inspect/text.h"

struct metric {
    const char *name; /* a counter's ends in _total */
    size_t offset;
    const char *help;
};

/* clang-format off */
#define GAUGE(field, help) {#field, offsetof(twill_stats, field), help}
#define COUNTER(field, help) {#field "_total", offsetof(twill_stats, field), help}
/* clang-format on */

static const struct metric metrics[] = {
    GAUGE(workers, "Worker threads."),
    GAUGE(fibers, "Fibers that have not ended."),
    GAUGE(fibers_waiting, "Fibers that wait for something."),
    GAUGE(fibers_in_io, "Fibers that wait for I/O."),
    GAUGE(fibers_in_blocking, "Fibers that wait for a blocking job."),
    GAUGE(fibers_queued, "Fibers in the workers' run queues."),
    GAUGE(longest_queue, "The most fibers that one worker has queued."),
    GAUGE(posts_queued, "Posts and calls that have yet to start."),
    GAUGE(stacks, "Stacks that hold memory, spare ones included."),
    GAUGE(stack_bytes, "Address space of the fibers' stacks."),
    GAUGE(stack_used_bytes, "How deep the stacks of suspended fibers are."),
    COUNTER(turns, "Times that a fiber gave up its worker."),
    COUNTER(steals, "Fibers that one worker took from another."),
    COUNTER(parks, "Times that a worker went to sleep."),
    COUNTER(wakes, "Times that another thread woke a worker."),
    COUNTER(io_polls, "Looks for I/O events."),
    COUNTER(io_events, "Readiness events."),
    COUNTER(io_submissions, "Operations submitted to io_uring or Linux AIO."),
    COUNTER(io_completions, "Operations that io_uring or Linux AIO completed."),
};

/* Writes a sample's line up to its value. `bound` is a histogram bucket's, or NULL. */
static void begin_sample(struct text *text, const char *metric, const char *name, const char *bound)
{
    text_printf(text, "twill_%s%s", metric, name || bound ? "{" : "");
    if (name) {
        text_printf(text, "runtime=");
        text_quote(text, name, QUOTE_AS_LABEL);
    }
    if (bound)
        text_printf(text, "%sle=\"%s\"", name ? "," : "", bound);
    text_printf(text, "%s ", name || bound ? "}" : "");
}

/* Fractions are made from integers, which no locale changes. */
static void add_histogram(struct text *text, const twill_stats *stats, const char *name)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < TWILL_DELAY_BUCKETS; i++) {
        char bound[32] = "+Inf";
        if (i < TWILL_DELAY_BUCKETS - 1)
            (void)snprintf(bound, sizeof bound, "%u.%06u", (1U << i) / 1000000,
                           (1U << i) % 1000000);
        count += stats->delays[i];
        begin_sample(text, "scheduling_delay_seconds_bucket", name, bound);
        text_printf(text, "%" PRIu64 "\n", count);
    }
    begin_sample(text, "scheduling_delay_seconds_sum", name, NULL);
    text_printf(text, "%" PRIu64 ".%09" PRIu64 "\n", stats->delay_sum_ns / TWILL_SEC,
                stats->delay_sum_ns % TWILL_SEC);
    begin_sample(text, "scheduling_delay_seconds_count", name, NULL);
    text_printf(text, "%" PRIu64 "\n", count);
}

/* The format wants all the samples of a metric together, under one heading. */
static void add_page(struct text *text, const twill_stats *const stats[], const char *const names[],
                     size_t n)
{
    for (const struct metric *metric = metrics; metric < metrics + ARRAY_LENGTH(metrics);
         metric++) {
        text_printf(text, "# HELP twill_%s %s\n# TYPE twill_%s %s\n", metric->name, metric->help,
                    metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
        for (size_t i = 0; i < n; i++) {
            uint64_t value;
            memcpy(&value, (const char *)stats[i] + metric->offset, sizeof value);
            begin_sample(text, metric->name, names[i], NULL);
            text_printf(text, "%" PRIu64 "\n", value);
        }
    }
    text_printf(text, "# HELP twill_scheduling_delay_seconds From being runnable to running.\n"
                      "# TYPE twill_scheduling_delay_seconds histogram\n");
    for (size_t i = 0; i < n; i++)
        add_histogram(text, stats[i], names[i]);
}

/*
 * Returns 0, -ENOMEM, or -EINVAL if two names give one label. Quoting can make different names
 * equal, and to Prometheus an empty label is the same as none.
 */
static int check_labels(const char *const names[], size_t n)
{
    struct text lines = {0};
    int error = 0;
    for (size_t i = 0; i < n && !error; i++) {
        const size_t start = lines.length;
        text_add(&lines, "\n", 1);
        text_quote(&lines, names[i] ? names[i] : "", QUOTE_AS_LABEL);
        if (lines.failed)
            error = -ENOMEM;
        else if (memmem(lines.bytes, start, lines.bytes + start, lines.length - start))
            error = -EINVAL;
    }
    text_free(&lines);
    return error;
}

ssize_t twill_stats_format_many(const twill_stats *const stats[], const char *const names[],
                                size_t n, char *text, size_t size)
{
    if ((n > 0 && (!stats || !names)) || (!text && size > 0))
        return -EINVAL;
    for (size_t i = 0; i < n; i++) {
        if (!stats[i] || stats[i]->size != sizeof *stats[i])
            return -EINVAL;
    }
    const int error = check_labels(names, n);
    if (error)
        return error;
    struct text page = {0};
    add_page(&page, stats, names, n);
    const ssize_t result = page.failed ? -ENOMEM : (ssize_t)page.length;
    if (result > 0 && size > 0)
        (void)snprintf(text, size, "%s", page.bytes);
    text_free(&page);
    return result;
}

ssize_t twill_stats_format(const twill_stats *stats, const char *name, char *text, size_t size)
{
    return twill_stats_format_many(&stats, &name, 1, text, size);
}
