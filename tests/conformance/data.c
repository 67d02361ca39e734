/* Checks of the bytes themselves: order, vectors, locking and readiness. */
#include <limits.h>

#include "suite.h"

static size_t lesser(size_t a, size_t b)
{
    return a < b ? a : b;
}

static int write_in_pieces(void *io)
{
    struct test_rng rng = test_rng_new(0);
    for (size_t sent = 0, n = 0; sent < sizeof sequence; sent += n) {
        const uint32_t longest = 1U << test_rng_below(&rng, 18);
        n = lesser(1 + test_rng_below(&rng, longest), sizeof sequence - sent);
        CHECK_EQ(twill_write(io, sequence + sent, n, TWILL_FOREVER), n);
    }
    return 0;
}

static int read_the_sequence(void *io)
{
    expect_sequence(io, 0, sizeof sequence);
    return 0;
}

static void bytes_arrive_in_order(struct stream *stream)
{
    twill_fiber *const writer = must_spawn(write_in_pieces, stream->writer);
    read_the_sequence(stream->reader);
    CHECK_OK(must_join(writer));
    expect_nothing(stream->reader);
}

static void plain_threads_stream_too(struct stream *stream)
{
    struct test_thread writer;
    must_start_thread(&writer, write_in_pieces, stream->writer);
    read_the_sequence(stream->reader);
    CHECK_OK(must_join_thread(&writer));
}

static void both_ways_are_busy_at_once(struct stream *stream)
{
    twill_fiber *const fibers[] = {
        must_spawn(write_in_pieces, stream->writer), must_spawn(read_the_sequence, stream->reader),
        must_spawn(write_in_pieces, stream->reader), must_spawn(read_the_sequence, stream->writer)};
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(must_join(fibers[i]));
}

static int write_longest_vector(void *io)
{
    static struct iovec vector[IOV_MAX];
    struct test_rng rng = test_rng_new(1);
    size_t size = 0;
    for (size_t i = 0; i < IOV_MAX; i++) {
        const size_t length = i % 3 ? test_rng_below(&rng, sizeof sequence / IOV_MAX) : 0;
        vector[i] =
            (struct iovec){sequence + size, i + 1 < IOV_MAX ? length : MORE_THAN_FITS - size};
        size += vector[i].iov_len;
    }
    return (int)twill_writev(io, vector, IOV_MAX, TWILL_FOREVER);
}

static void vectors_are_gathered_and_scattered_in_order(struct stream *stream)
{
    twill_fiber *const writer = must_spawn(write_longest_vector, stream->writer);
    char bytes[5000];
    for (size_t total = 0; total < sizeof sequence;) {
        const size_t cut = total % sizeof bytes;
        const struct iovec vector[] = {
            {NULL, 0}, {bytes, cut}, {bytes, 0}, {bytes + cut, sizeof bytes - cut}, {NULL, 0}};
        const ssize_t count = twill_readv(stream->reader, vector, COUNT_OF(vector), TWILL_FOREVER);
        CHECK_GE(count, 1);
        CHECK_LE(count, lesser(sizeof bytes, sizeof sequence - total));
        CHECK_OK(memcmp(bytes, sequence + total, (size_t)count));
        total += (size_t)count;
    }
    CHECK_EQ(must_join(writer), sizeof sequence);
}

static void a_length_of_zero_moves_nothing_and_is_no_end(struct stream *stream)
{
    const struct iovec empty[] = {{NULL, 0}, {sequence, 0}};
    CHECK_EQ(twill_read(stream->reader, NULL, 0, TWILL_FOREVER), 0);
    CHECK_EQ(twill_write(stream->writer, NULL, 0, TWILL_FOREVER), 0);
    CHECK_EQ(twill_writev(stream->writer, empty, 2, TWILL_FOREVER), 0);
    CHECK_EQ(twill_writev(stream->writer, NULL, 0, TWILL_FOREVER), 0);
    expect_nothing(stream->reader);
    const size_t total = fill(stream->writer);
    CHECK_EQ(twill_write(stream->writer, sequence, 0, TWILL_FOREVER), 0);
    CHECK_EQ(twill_readv(stream->reader, empty, 2, TWILL_FOREVER), 0);
    expect_sequence(stream->reader, 0, total);
}

enum { WRITERS = 4 };

static void writes_do_not_interleave(struct stream *stream)
{
    twill_fiber *writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        writers[i] = must_spawn(write_the_sequence, stream->writer);
    for (size_t i = 0; i < WRITERS; i++)
        read_the_sequence(stream->reader);
    for (size_t i = 0; i < WRITERS; i++)
        CHECK_EQ(must_join(writers[i]), sizeof sequence);
}

static void several_readers_are_each_served(struct stream *stream)
{
    twill_fiber *readers[5];
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        readers[i] = start_waiter(stream, read_a_byte, stream->reader);
    say(stream->writer, "12345");
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        CHECK_EQ(must_join(readers[i]), 1);
}

static int select_one(twill_io *io, int op, twill_time deadline)
{
    twill_case one = {.io = io, .op = op};
    const int chosen = twill_select(&one, 1, deadline);
    return chosen < 0 ? chosen : one.result;
}

static int await_readable(void *io)
{
    return select_one(io, TWILL_READABLE, TWILL_FOREVER);
}

static void select_sees_bytes_for_as_long_as_there_are_any(struct stream *stream)
{
    CHECK_OK(select_one(stream->writer, TWILL_WRITABLE, TWILL_NOWAIT));
    expect_nothing(stream->reader);
    twill_fiber *const selector = start_waiter(stream, await_readable, stream->reader);
    say(stream->writer, "ab");
    CHECK_OK(must_join(selector));
    hear(stream->reader, "a");
    CHECK_OK(await_readable(stream->reader));
    hear(stream->reader, "b");
    CHECK_EQ(select_one(stream->reader, TWILL_READABLE, TWILL_NOWAIT), -ETIMEDOUT);
}

static int write_when_selected(void *io)
{
    for (size_t sent = 0; sent < sizeof sequence;) {
        CHECK_OK(select_one(io, TWILL_WRITABLE, TWILL_FOREVER));
        const ssize_t count =
            twill_write(io, sequence + sent, sizeof sequence - sent, TWILL_NOWAIT);
        CHECK(count > 0 || count == -ETIMEDOUT);
        sent += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static void select_and_nowait_alone_carry_a_stream(struct stream *stream)
{
    twill_fiber *const writer = must_spawn(write_when_selected, stream->writer);
    char bytes[3000];
    for (size_t total = 0; total < sizeof sequence;) {
        CHECK_OK(await_readable(stream->reader));
        const ssize_t count = twill_read(stream->reader, bytes, sizeof bytes, TWILL_NOWAIT);
        if (count == -ETIMEDOUT)
            continue;
        CHECK_GE(count, 1);
        CHECK_OK(memcmp(bytes, sequence + total, (size_t)count));
        total += (size_t)count;
    }
    CHECK_OK(must_join(writer));
}

static void select_sees_the_end(struct stream *stream)
{
    expect_nothing(stream->reader);
    twill_fiber *const selector = start_waiter(stream, await_readable, stream->reader);
    close_end(&stream->writer);
    CHECK_OK(must_join(selector));
    expect_end(stream);
    CHECK_OK(await_readable(stream->reader));
}

static void select_sees_an_abort(struct stream *stream)
{
    expect_nothing(stream->reader);
    twill_fiber *const selector = start_waiter(stream, await_readable, stream->reader);
    twill_io_abort(stream->reader);
    CHECK_EQ(must_join(selector), -EBADF);
}

const struct check data_checks[] = {
    ROW(bytes_arrive_in_order, 1, 0),
    ROW(plain_threads_stream_too, ON_A_THREAD, 0),
    ROW(both_ways_are_busy_at_once, 1, IS_DUPLEX),
    ROW(both_ways_are_busy_at_once, 4, IS_DUPLEX),
    ROW(vectors_are_gathered_and_scattered_in_order, 1, 0),
    ROW(a_length_of_zero_moves_nothing_and_is_no_end, 1, 0),
    ROW(a_length_of_zero_moves_nothing_and_is_no_end, ON_A_THREAD, 0),
    ROW(writes_do_not_interleave, 1, 0),
    ROW(writes_do_not_interleave, 3, 0),
    ROW(several_readers_are_each_served, 1, 0),
    ROW(select_sees_bytes_for_as_long_as_there_are_any, 1, 0),
    ROW(select_and_nowait_alone_carry_a_stream, 1, 0),
    ROW(select_and_nowait_alone_carry_a_stream, 2, 0),
    ROW(select_sees_the_end, 1, HAS_END),
    ROW(select_sees_an_abort, 1, 0),
    {0},
};
