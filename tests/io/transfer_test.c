#include "fixtures.h"

enum { SIZE = 8 << 20 };

static int write_pattern_and_close(void *io)
{
    const size_t size = test_scaled(SIZE);
    unsigned char *const bytes = new_pattern(size);
    CHECK_EQ(twill_write(io, bytes, size, TWILL_FOREVER), size);
    free(bytes);
    return twill_close(io);
}

static void relay(struct pair *sink, twill_io *from)
{
    twill_fiber *const reader = must_spawn(read_pattern, sink->near);
    struct test_rng rng = test_rng_new(0);
    size_t total = 0;
    for (ssize_t count = 1; count != 0;) {
        const size_t most = 1 + test_rng_below(&rng, 200000);
        count = twill_transfer(sink->far, from, most, twill_after(50 * TWILL_US));
        CHECK(count == -ETIMEDOUT || (count >= 0 && (size_t)count <= most));
        total += count > 0 ? (size_t)count : 0;
    }
    close_end(&sink->far);
    CHECK_EQ(total, test_scaled(SIZE));
    CHECK_EQ(must_join(reader), total);
}

static void relay_a_stream(struct pair *source)
{
    struct pair sink = tcp_pair();
    twill_fiber *const writer = must_spawn(write_pattern_and_close, source->far);
    source->far = NULL;
    relay(&sink, source->near);
    CHECK_OK(must_join(writer));
    close_pair(sink);
}

static void every_byte_of_a_stream_gets_through_despite_timeouts(void)
{
    for_each_stream(relay_a_stream);
}

static void relay_a_file(struct pair *sink)
{
    twill_io *const file = pattern_file(test_scaled(SIZE));
    relay(sink, file);
    CHECK_OK(twill_close(file));
}

static void every_byte_of_a_file_gets_through_despite_timeouts(void)
{
    for_each_stream(relay_a_file);
}

static void what_the_sink_did_not_take_is_still_there_to_read(void)
{
    const struct pair source = tcp_pair();
    const struct pair sink = unix_pair();
    (void)fill(sink.far);
    say(source.far, "first ");
    twill_case readable = {.io = source.near, .op = TWILL_READABLE};
    CHECK_EQ(twill_select(&readable, 1, TWILL_FOREVER), 0);
    CHECK_EQ(twill_transfer(sink.far, source.near, 100, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(twill_select(&readable, 1, TWILL_NOWAIT), 0);
    say(source.far, "second");
    hear(source.near, "first second");
    close_pair(source);
    close_pair(sink);
}

static int transfer_some(void *ends)
{
    const struct pair *const pair = ends;
    return (int)twill_transfer(pair->far, pair->near, 100, TWILL_FOREVER);
}

static void an_idle_transfer_holds_no_pipe_and_ends_when_the_sink_is_closed(void)
{
    struct pair source = pipe_pair();
    struct pair sink = pipe_pair();
    const int64_t before = test_open_descriptors();
    twill_fiber *const mover =
        spawn_until_waiting(transfer_some, &(struct pair){source.near, sink.far});
    CHECK_EQ(test_open_descriptors(), before);
    close_end(&sink.far);
    CHECK_EQ(must_join(mover), -EBADF);
    close_pair(source);
    close_pair(sink);
}

static int write_a_byte(void *io)
{
    return (int)twill_write(io, "x", 1, TWILL_FOREVER);
}

static void a_transfer_that_waits_for_the_lock_on_one_handle_ends_when_the_other_closes(void)
{
    struct pair source = pipe_pair();
    struct pair sink = pipe_pair();
    (void)fill(sink.far);
    twill_fiber *const writer = spawn_until_waiting(write_a_byte, sink.far);
    say(source.far, "x");
    twill_fiber *const mover =
        spawn_until_waiting(transfer_some, &(struct pair){source.near, sink.far});
    close_end(&source.near);
    CHECK_EQ(must_join(mover), -EBADF);
    close_pair(sink);
    CHECK_LE(must_join(writer), -1);
    close_pair(source);
}

static void a_transfer_gets_the_lock_after_a_reader(void)
{
    const struct pair source = pipe_pair();
    const struct pair sink = pipe_pair();
    twill_fiber *const reader = spawn_until_waiting(read_a_byte, source.near);
    twill_fiber *const mover =
        spawn_until_waiting(transfer_some, &(struct pair){source.near, sink.far});
    say(source.far, "abc");
    CHECK_EQ(must_join(reader), 1);
    CHECK_EQ(must_join(mover), 2);
    close_pair(source);
    close_pair(sink);
}

static void what_cannot_be_spliced_is_left_for_read_and_write(void)
{
    const struct pair source = tcp_pair();
    const struct pair sink = pipe_pair();
    twill_io *const file = pattern_file(1);
    say(source.far, "kept");
    CHECK_EQ(twill_transfer(file, source.near, 4, TWILL_FOREVER), -ENOTSUP);
    hear(source.near, "kept");

    CHECK_EQ(send(twill_io_fd(source.far), "!", 1, MSG_OOB), 1);
    say(source.far, "past the mark");
    CHECK_EQ(twill_transfer(sink.far, source.near, 100, TWILL_FOREVER), -ENOTSUP);
    hear(source.near, "past the mark");
    CHECK_OK(twill_close(file));
    close_pair(source);
    close_pair(sink);
}

static void recvmsg_delivers_what_a_transfer_left_behind(void)
{
    const struct pair source = tcp_pair();
    const struct pair sink = unix_pair();
    (void)fill(sink.far);
    say(source.far, "kept");
    CHECK_EQ(twill_select(&(twill_case){.io = source.near, .op = TWILL_READABLE}, 1, TWILL_FOREVER),
             0);
    CHECK_EQ(twill_transfer(sink.far, source.near, 100, twill_after(TWILL_MS)), -ETIMEDOUT);
    char text[8] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){text, sizeof text - 1}, .msg_iovlen = 1};
    CHECK_EQ(twill_recvmsg(source.near, &message, MSG_PEEK, TWILL_FOREVER), -EBUSY);
    CHECK_EQ(twill_recvmsg(source.near, &message, 0, TWILL_FOREVER), 4);
    CHECK_TEXT(text, "kept");
    close_pair(source);
    close_pair(sink);
}

static void a_transfer_that_is_refused_moves_nothing(void)
{
    const struct pair source = tcp_pair();
    const struct pair sink = unix_pair();
    say(source.far, "kept");
    CHECK_EQ(twill_transfer(NULL, source.near, 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_transfer(sink.far, source.near, 0, TWILL_FOREVER), 0);
    twill_io_abort(sink.far);
    CHECK_EQ(twill_transfer(sink.far, source.near, 4, TWILL_FOREVER), -EBADF);
    CHECK_EQ(twill_transfer(source.near, sink.far, 4, TWILL_FOREVER), -EBADF);
    hear(source.near, "kept");
    close_pair(source);
    close_pair(sink);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(every_byte_of_a_stream_gets_through_despite_timeouts, 2),
        FIBER_TEST(every_byte_of_a_file_gets_through_despite_timeouts, 2),
        FIBER_TEST(what_the_sink_did_not_take_is_still_there_to_read, 1),
        FIBER_TEST(an_idle_transfer_holds_no_pipe_and_ends_when_the_sink_is_closed, 1),
        FIBER_TEST(a_transfer_that_waits_for_the_lock_on_one_handle_ends_when_the_other_closes, 1),
        FIBER_TEST(a_transfer_gets_the_lock_after_a_reader, 1),
        FIBER_TEST(what_cannot_be_spliced_is_left_for_read_and_write, 1),
        FIBER_TEST(recvmsg_delivers_what_a_transfer_left_behind, 1),
        FIBER_TEST(a_transfer_that_is_refused_moves_nothing, 1),
    };
    return RUN_TESTS(tests);
}
