#include "suite.h"

#include <signal.h>
#include <stdio.h>

#include <twill/simulate.h>

#include "support/bodies.h"

enum { MAX_TESTS = 1024, SEEDS = 2 };

struct run {
    const struct kind *kind;
    const struct check *check;
    char name[160];
};

static struct run runs[MAX_TESTS];
char sequence[MORE_THAN_FITS];

size_t fill(twill_io *io)
{
    for (size_t total = 0;;) {
        CHECK(total < sizeof sequence);
        const ssize_t count =
            twill_write(io, sequence + total, sizeof sequence - total, TWILL_NOWAIT);
        if (count == -ETIMEDOUT)
            return total;
        CHECK_GE(count, 1);
        total += (size_t)count;
    }
}

void expect_sequence(twill_io *io, size_t from, size_t to)
{
    char bytes[10000];
    while (from < to) {
        const size_t most = to - from < sizeof bytes ? to - from : sizeof bytes;
        const ssize_t count = twill_read(io, bytes, most, TWILL_FOREVER);
        CHECK_GE(count, 1);
        CHECK_LE(count, most);
        CHECK_OK(memcmp(bytes, sequence + from, (size_t)count));
        from += (size_t)count;
    }
}

void expect_nothing(twill_io *io)
{
    CHECK_EQ(twill_read(io, &(char){0}, 1, twill_after(5 * TWILL_MS)), -ETIMEDOUT);
}

void expect_end(const struct stream *stream)
{
    for (int again = 0; again < 2; again++)
        CHECK_EQ(hear_end(stream->reader), stream->traits & ENDS_IN_EIO ? -EIO : 0);
}

void close_end(twill_io **end)
{
    CHECK_OK(twill_close(*end));
    *end = NULL;
}

twill_fiber *start_waiter(const struct stream *stream, twill_fn fn, void *arg)
{
    twill_fiber *const fiber = spawn_until_blocked(fn, arg);
    /* Virtual time passes only when no fiber can run. */
    if (stream->traits & IS_SIMULATED)
        CHECK_OK(twill_sleep(100 * TWILL_MS));
    CHECK_EQ(twill_join(fiber, NULL, TWILL_NOWAIT), -ETIMEDOUT);
    return fiber;
}

int read_a_byte(void *io)
{
    return hear_end(io);
}

int write_the_sequence(void *io)
{
    return (int)twill_write(io, sequence, sizeof sequence, TWILL_FOREVER);
}

static int open_check_and_close(void *arg)
{
    const struct run *const run = arg;
    struct stream stream = run->kind->open();
    if (!stream.reader) {
        test_mark_skipped("this host has no such stream");
        return 0;
    }
    stream.traits = run->kind->traits;
    run->check->body(&stream);
    CHECK_OK(twill_close(stream.reader));
    /* The check may have left bytes unread. */
    const int closed = twill_close(stream.writer);
    CHECK(closed == 0 || (stream.traits & CLOSE_WAITS));
    return 0;
}

static void simulate(struct run *run)
{
    struct test_rng rng = test_rng_new(0);
    const uint64_t first_seed = test_rng_below(&rng, UINT32_MAX);
    CHECK_OK(twill_explore(
        open_check_and_close, run,
        TWILL_EXPLORE_OPTIONS(.first_seed = first_seed, .seeds = test_scaled(SEEDS))));
}

static void run_in_its_setting(const struct test *test)
{
    struct run *const run = &runs[test->parameter];
    const unsigned workers = run->check->workers;
    if (run->kind->traits & IS_SIMULATED)
        simulate(run);
    else if (workers == ON_A_THREAD)
        CHECK_OK(open_check_and_close(run));
    else
        CHECK_OK(twill_run(open_check_and_close, run, TWILL_OPTIONS(.workers = workers)));
}

static bool applies(const struct check *check, const struct kind *kind)
{
    return (check->needs & ~kind->traits) == 0 &&
           (check->workers == 1 || !(kind->traits & IS_SIMULATED));
}

/* Returns the new number of runs. */
static size_t add_runs(size_t count, const struct kind *kind, const struct check *table)
{
    for (const struct check *check = table; check->body; check++) {
        if (!applies(check, kind))
            continue;
        CHECK(count < MAX_TESTS);
        struct run *const run = &runs[count++];
        *run = (struct run){.kind = kind, .check = check};
        snprintf(run->name, sizeof run->name, "%s/%s", kind->name, check->name);
    }
    return count;
}

int suite_run(const struct kind *kinds, size_t count)
{
    static const struct check *const tables[] = {data_checks, wait_checks, end_checks};
    static struct test tests[MAX_TESTS];
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    fill_with_sequence(sequence, sizeof sequence, 0);
    size_t total = 0;
    for (size_t kind = 0; kind < count; kind++) {
        for (size_t table = 0; table < COUNT_OF(tables); table++)
            total = add_runs(total, &kinds[kind], tables[table]);
    }
    for (unsigned i = 0; i < total; i++)
        tests[i] = (struct test){runs[i].name, .wrapper = run_in_its_setting, .parameter = i};
    return test_run_all("conformance", tests, total);
}
