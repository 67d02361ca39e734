/* Checks of deadlines, cancellation and interrupts, and that none of them loses anything. */
#include "suite.h"
#include "support/bodies.h"

static void a_read_of_nothing_times_out_and_not_early(struct stream *stream)
{
    char byte = 0;
    const twill_time deadline = twill_after(2 * TWILL_MS);
    errno = EDOM;
    CHECK_EQ(twill_read(stream->reader, &byte, 1, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_read(stream->reader, &byte, 1, deadline), -ETIMEDOUT);
    CHECK_GE(twill_now(), deadline);
    CHECK_EQ(errno, EDOM);
    /* A call that need not wait does not mind a deadline that has passed. */
    CHECK_EQ(twill_write(stream->writer, "x", 1, deadline), 1);
    twill_case readable = {.io = stream->reader, .op = TWILL_READABLE};
    CHECK_OK(twill_select(&readable, 1, TWILL_FOREVER));
    hear(stream->reader, "x");
}

/* The writer makes no further call until the reader has it all. */
static void a_short_count_is_exactly_what_arrives(struct stream *stream)
{
    const twill_time deadline = twill_after(2 * TWILL_MS);
    const ssize_t count = twill_write(stream->writer, sequence, sizeof sequence, deadline);
    CHECK(count > 0 && count < MORE_THAN_FITS);
    CHECK_GE(twill_now(), deadline);
    expect_sequence(stream->reader, 0, (size_t)count);
    expect_nothing(stream->reader);
    say(stream->writer, "next");
    hear(stream->reader, "next");
}

static void nowait_never_switches_and_loses_nothing(struct stream *stream)
{
    atomic_bool has_switched = false;
    twill_fiber *const witness = must_spawn(set_flag, &has_switched);
    CHECK_EQ(twill_read(stream->reader, &(char){0}, 1, TWILL_NOWAIT), -ETIMEDOUT);
    const size_t total = fill(stream->writer);
    CHECK(!has_switched || (stream->traits & IS_SIMULATED));
    CHECK_OK(must_join(witness));
    expect_sequence(stream->reader, 0, total);
    expect_nothing(stream->reader);
}

static int read_until_cancelled(void *arg)
{
    const struct stream *const stream = arg;
    CHECK_EQ(read_a_byte(stream->reader), -ECANCELED);
    CHECK_EQ(twill_write(stream->writer, "?", 1, TWILL_FOREVER), -ECANCELED);
    CHECK_EQ(twill_write(stream->writer, "ab", 2, TWILL_NOWAIT), 2);
    CHECK_EQ(read_a_byte(stream->reader), -ECANCELED);
    twill_shield();
    hear(stream->reader, "a");
    twill_unshield();
    return 0;
}

static void cancellation_ends_a_read_and_refuses_later_calls(struct stream *stream)
{
    twill_fiber *const reader = start_waiter(stream, read_until_cancelled, stream);
    twill_cancel(reader);
    CHECK_OK(must_join(reader));
    hear(stream->reader, "b");
}

struct stopped_writer {
    twill_io *io;
    size_t counted;
};

/* Returns what the write after a short one gives. */
static int write_twice(void *arg)
{
    struct stopped_writer *const self = arg;
    const int count = write_the_sequence(self->io);
    CHECK(count > 0 && count < MORE_THAN_FITS);
    self->counted = (size_t)count;
    return (int)twill_write(self->io, "?", 1, TWILL_FOREVER);
}

static void check_cut_short(struct stream *stream, void (*stop)(twill_fiber *), int error)
{
    struct stopped_writer writer = {.io = stream->writer};
    twill_fiber *const fiber = start_waiter(stream, write_twice, &writer);
    stop(fiber);
    CHECK_EQ(must_join(fiber), error);
    expect_sequence(stream->reader, 0, writer.counted);
    expect_nothing(stream->reader);
}

static void what_cuts_a_write_short_is_reported_by_the_next(struct stream *stream)
{
    check_cut_short(stream, twill_cancel, -ECANCELED);
    check_cut_short(stream, twill_interrupt, -EINTR);
}

static void an_interrupt_ends_one_read(struct stream *stream)
{
    twill_fiber *const reader = start_waiter(stream, read_a_byte, stream->reader);
    twill_interrupt(reader);
    CHECK_EQ(must_join(reader), -EINTR);
    twill_interrupt_self();
    CHECK_EQ(twill_write(stream->writer, "x", 1, TWILL_FOREVER), 1);
    CHECK_EQ(twill_read(stream->reader, NULL, 0, TWILL_FOREVER), 0);
    CHECK_EQ(sleep_forever(NULL), -EINTR);
    hear(stream->reader, "x");
    expect_nothing(stream->reader);
}

struct small_writer {
    twill_io *io;
    atomic_bool is_interrupted;
    size_t counted;
};

/* The write that is interrupted may fail, be short, or be whole. There is one -EINTR in any case.
 */
static int write_small_pieces(void *arg)
{
    enum { PIECE = 1000 };
    struct small_writer *const self = arg;
    ssize_t count = PIECE;
    while (count == PIECE && !self->is_interrupted) {
        count = twill_write(self->io, sequence + self->counted, PIECE, TWILL_FOREVER);
        self->counted += count > 0 ? (size_t)count : 0;
    }
    CHECK_EQ(count < 0 ? count : sleep_forever(NULL), -EINTR);
    return twill_sleep(TWILL_US);
}

static void an_interrupt_stays_with_its_fiber(struct stream *stream)
{
    struct small_writer writer = {.io = stream->writer};
    twill_fiber *const fiber = start_waiter(stream, write_small_pieces, &writer);
    writer.is_interrupted = true;
    twill_interrupt(fiber);
    CHECK_OK(must_join(fiber));
    expect_sequence(stream->reader, 0, writer.counted);
    say(stream->writer, "another");
    hear(stream->reader, "another");
}

struct harried {
    twill_io *io;
    size_t size;
    atomic_bool is_done;
};

/* Whether to wait at all, and for how long. */
static twill_time soon(struct test_rng *rng)
{
    const uint32_t microseconds = test_rng_below(rng, 100);
    return microseconds < 20 ? TWILL_NOWAIT : twill_after(microseconds * TWILL_US);
}

static size_t next_piece(const struct harried *self, struct test_rng *rng, size_t done)
{
    const size_t piece = 1 + test_rng_below(rng, 1U << test_rng_below(rng, 17));
    return piece < self->size - done ? piece : self->size - done;
}

static size_t bytes_in(ssize_t result)
{
    CHECK(result > 0 || result == -ETIMEDOUT || result == -EINTR);
    return result > 0 ? (size_t)result : 0;
}

static int read_impatiently(void *arg)
{
    static char bytes[1 << 16];
    struct harried *const self = arg;
    struct test_rng rng = test_rng_new(2);
    for (size_t done = 0, count = 0; done < self->size; done += count) {
        count = bytes_in(twill_read(self->io, bytes, next_piece(self, &rng, done), soon(&rng)));
        CHECK_OK(memcmp(bytes, sequence + done, count));
        /* So that the stream is sometimes full and sometimes empty. */
        if (done < self->size / 2)
            (void)twill_sleep_until(soon(&rng));
    }
    self->is_done = true;
    return 0;
}

static int write_impatiently(void *arg)
{
    const struct harried *const self = arg;
    struct test_rng rng = test_rng_new(3);
    for (size_t done = 0; done < self->size;) {
        const size_t piece = next_piece(self, &rng, done);
        done += bytes_in(twill_write(self->io, sequence + done, piece, soon(&rng)));
        if (done > self->size / 2)
            (void)twill_sleep_until(soon(&rng));
    }
    return 0;
}

static void no_byte_is_lost_when_timeouts_and_interrupts_race_with_data(struct stream *stream)
{
    const size_t size = test_is_slowed() ? sizeof sequence / 4 : sizeof sequence;
    struct harried reading = {.io = stream->reader, .size = size};
    struct harried writing = {.io = stream->writer, .size = size};
    twill_fiber *const fibers[] = {must_spawn(read_impatiently, &reading),
                                   must_spawn(write_impatiently, &writing)};
    struct test_rng rng = test_rng_new(4);
    while (!reading.is_done) {
        twill_interrupt(fibers[test_rng_below(&rng, 2)]);
        CHECK_OK(twill_sleep(test_rng_below(&rng, 200) * TWILL_US));
    }
    CHECK_OK(must_join(fibers[0]));
    CHECK_OK(must_join(fibers[1]));
    expect_nothing(stream->reader);
}

const struct check wait_checks[] = {
    ROW(a_read_of_nothing_times_out_and_not_early, 1, 0),
    ROW(a_read_of_nothing_times_out_and_not_early, ON_A_THREAD, 0),
    ROW(a_short_count_is_exactly_what_arrives, 1, 0),
    ROW(a_short_count_is_exactly_what_arrives, ON_A_THREAD, 0),
    ROW(nowait_never_switches_and_loses_nothing, 1, 0),
    ROW(cancellation_ends_a_read_and_refuses_later_calls, 1, 0),
    ROW(what_cuts_a_write_short_is_reported_by_the_next, 1, 0),
    ROW(an_interrupt_ends_one_read, 1, 0),
    ROW(an_interrupt_stays_with_its_fiber, 1, 0),
    ROW(no_byte_is_lost_when_timeouts_and_interrupts_race_with_data, 1, 0),
    ROW(no_byte_is_lost_when_timeouts_and_interrupts_race_with_data, 3, 0),
    {0},
};
