/* Checks of the ways in which a stream ends. */
#include <signal.h>

#include "suite.h"

static int close_handle(void *io)
{
    return twill_close(io);
}

static void last_words_arrive_after_the_close_and_then_the_end(struct stream *stream)
{
    say(stream->writer, "last words");
    close_end(&stream->writer);
    hear(stream->reader, "last words");
    expect_end(stream);
}

static void a_full_stream_arrives_after_the_close(struct stream *stream)
{
    const size_t total = fill(stream->writer);
    twill_fiber *const closer = must_spawn(close_handle, stream->writer);
    stream->writer = NULL;
    const bool needs_reader = stream->traits & CLOSE_WAITS;
    if (!needs_reader)
        CHECK_OK(must_join(closer));
    expect_sequence(stream->reader, 0, total);
    expect_end(stream);
    if (needs_reader)
        CHECK_OK(must_join(closer));
}

static int write_and_close(void *io)
{
    CHECK_EQ(write_the_sequence(io), sizeof sequence);
    return twill_close(io);
}

/* On TCP this is an end with no byte in it, and on TLS it is input that the writer never reads. */
static void a_reply_arrives_whole_when_the_request_has_been_ended(struct stream *stream)
{
    say(stream->reader, "request");
    CHECK_OK(twill_shutdown(stream->reader, SHUT_WR, TWILL_FOREVER));
    hear(stream->writer, "request");
    twill_fiber *const writer = must_spawn(write_and_close, stream->writer);
    stream->writer = NULL;
    expect_sequence(stream->reader, 0, sizeof sequence);
    expect_end(stream);
    CHECK_OK(must_join(writer));
}

static void shutdown_ends_one_direction_only(struct stream *stream)
{
    say(stream->writer, "question");
    CHECK_OK(twill_shutdown(stream->writer, SHUT_WR, TWILL_FOREVER));
    CHECK_EQ(twill_write(stream->writer, "?", 1, TWILL_FOREVER), -EPIPE);
    hear(stream->reader, "question");
    expect_end(stream);
    say(stream->reader, "answer");
    hear(stream->writer, "answer");
}

static int shut_writing(void *io)
{
    return twill_shutdown(io, SHUT_WR, TWILL_FOREVER);
}

static void shutdown_lets_a_write_under_way_finish(struct stream *stream)
{
    twill_fiber *const writer = start_waiter(stream, write_the_sequence, stream->writer);
    twill_fiber *const shutter = start_waiter(stream, shut_writing, stream->writer);
    expect_sequence(stream->reader, 0, sizeof sequence);
    expect_end(stream);
    CHECK_EQ(must_join(writer), sizeof sequence);
    CHECK_OK(must_join(shutter));
}

static void shutting_the_reading_side_ends_a_read_and_leaves_writing(struct stream *stream)
{
    twill_fiber *const reader = start_waiter(stream, read_a_byte, stream->reader);
    CHECK_OK(twill_shutdown(stream->reader, SHUT_RD, TWILL_FOREVER));
    CHECK_OK(must_join(reader));
    expect_end(stream);
    say(stream->reader, "still");
    hear(stream->writer, "still");
    CHECK_OK(twill_shutdown(stream->writer, SHUT_RD, TWILL_FOREVER));
    CHECK_OK(hear_end(stream->writer));
}

static void check_aborted(twill_io *io)
{
    CHECK_EQ(twill_read(io, &(char){0}, 1, TWILL_NOWAIT), -EBADF);
    CHECK_EQ(twill_write(io, "?", 1, TWILL_FOREVER), -EBADF);
    CHECK_EQ(shut_writing(io), -EBADF);
    CHECK_EQ(twill_io_fd(io), -EBADF);
}

static void abort_fails_current_and_later_reads(struct stream *stream)
{
    twill_fiber *const first = start_waiter(stream, read_a_byte, stream->reader);
    twill_fiber *const queued = start_waiter(stream, read_a_byte, stream->reader);
    twill_io_abort(stream->reader);
    CHECK_EQ(must_join(first), -EBADF);
    CHECK_EQ(must_join(queued), -EBADF);
    check_aborted(stream->reader);
}

static void abort_fails_current_and_later_writes(struct stream *stream)
{
    twill_fiber *const first = start_waiter(stream, write_the_sequence, stream->writer);
    twill_fiber *const queued = start_waiter(stream, write_the_sequence, stream->writer);
    twill_io_abort(stream->writer);
    const int count = must_join(first);
    CHECK(count > 0 && count < MORE_THAN_FITS);
    CHECK_EQ(must_join(queued), -EBADF);
    check_aborted(stream->writer);
}

static void what_was_written_before_an_abort_arrives(struct stream *stream)
{
    say(stream->writer, "last words");
    twill_io_abort(stream->writer);
    close_end(&stream->writer);
    hear(stream->reader, "last words");
    CHECK_LE(hear_end(stream->reader), 0);
}

static void close_drives_out_waiting_calls(struct stream *stream)
{
    twill_fiber *const reader = start_waiter(stream, read_a_byte, stream->reader);
    close_end(&stream->reader);
    CHECK_EQ(must_join(reader), -EBADF);
}

static void close_cuts_a_waiting_write_short(struct stream *stream)
{
    twill_fiber *const writer = start_waiter(stream, write_the_sequence, stream->writer);
    const int closed = twill_close(stream->writer);
    stream->writer = NULL;
    const int count = must_join(writer);
    CHECK(count > 0 && count < MORE_THAN_FITS);
    if (closed != 0)
        CHECK(closed == -ECONNABORTED && (stream->traits & CLOSE_WAITS));
    else if (stream->traits & HAS_END)
        expect_sequence(stream->reader, 0, (size_t)count);
}

static void check_broken(const struct stream *stream, ssize_t result)
{
    if (stream->traits & ENDS_IN_EIO)
        CHECK_EQ(result, -EIO);
    else if (result != -ECONNRESET)
        CHECK_EQ(result, -EPIPE);
}

static ssize_t write_until_refused(twill_io *io)
{
    ssize_t result = 1;
    while (result == 1)
        result = twill_write(io, "x", 1, TWILL_FOREVER);
    return result;
}

/* SIGPIPE would end the program, unless it had been left blocked. */
static void writing_to_a_closed_peer_fails_without_sigpipe(struct stream *stream)
{
    close_end(&stream->reader);
    check_broken(stream, write_until_refused(stream->writer));
    check_broken(stream, twill_write(stream->writer, "x", 1, TWILL_NOWAIT));
    const struct iovec vector[] = {{"a", 1}, {"b", 1}};
    check_broken(stream, twill_writev(stream->writer, vector, 2, TWILL_FOREVER));
    sigset_t blocked;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &blocked));
    CHECK(!sigismember(&blocked, SIGPIPE));
}

static void a_failed_write_leaves_what_has_arrived_to_be_read(struct stream *stream)
{
    say(stream->writer, "last words");
    close_end(&stream->writer);
    check_broken(stream, write_until_refused(stream->reader));
    hear(stream->reader, "last words");
    /* A byte may have been counted before the reset came. */
    const int closed = twill_close(stream->reader);
    stream->reader = NULL;
    CHECK(closed == 0 || (stream->traits & CLOSE_WAITS));
}

static void a_peer_that_closes_ends_a_waiting_write(struct stream *stream)
{
    twill_fiber *const writer = start_waiter(stream, write_the_sequence, stream->writer);
    close_end(&stream->reader);
    const int count = must_join(writer);
    CHECK(count > 0 && count < MORE_THAN_FITS);
    check_broken(stream, write_the_sequence(stream->writer));
}

const struct check end_checks[] = {
    ROW(last_words_arrive_after_the_close_and_then_the_end, 1, HAS_END),
    ROW(last_words_arrive_after_the_close_and_then_the_end, ON_A_THREAD, HAS_END),
    ROW(a_full_stream_arrives_after_the_close, 1, HAS_END),
    ROW(a_full_stream_arrives_after_the_close, 2, HAS_END),
    ROW(a_reply_arrives_whole_when_the_request_has_been_ended, 1, CAN_SHUT),
    ROW(shutdown_ends_one_direction_only, 1, CAN_SHUT),
    ROW(shutdown_lets_a_write_under_way_finish, 1, CAN_SHUT),
    ROW(shutting_the_reading_side_ends_a_read_and_leaves_writing, 1, CAN_SHUT),
    ROW(abort_fails_current_and_later_reads, 1, 0),
    ROW(abort_fails_current_and_later_writes, 1, 0),
    ROW(what_was_written_before_an_abort_arrives, 1, HAS_END),
    ROW(close_drives_out_waiting_calls, 1, 0),
    ROW(close_cuts_a_waiting_write_short, 1, 0),
    ROW(writing_to_a_closed_peer_fails_without_sigpipe, 1, HAS_END),
    ROW(writing_to_a_closed_peer_fails_without_sigpipe, ON_A_THREAD, HAS_END),
    ROW(a_failed_write_leaves_what_has_arrived_to_be_read, 1, LIKE_A_SOCKET),
    ROW(a_peer_that_closes_ends_a_waiting_write, 1, HAS_END),
    {0},
};
