#include "fixtures.h"
#include "io/stream/stream.h"
#include "support/bodies.h"

static int await_input(void *io)
{
    return twill_await_input(io, TWILL_FOREVER);
}

static void wait_and_take_nothing(struct pair pair)
{
    CHECK_EQ(twill_await_input(pair.near, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_await_input(pair.near, twill_after(TWILL_MS)), -ETIMEDOUT);
    twill_fiber *const waiter = spawn_until_waiting(await_input, pair.near);
    say(pair.far, "abc");
    CHECK_OK(must_join(waiter));
    /* Completion wins over an interrupt, as it does in a read. */
    twill_interrupt_self();
    CHECK_OK(await_input(pair.near));
    char text[8];
    CHECK_EQ(twill_read(pair.near, text, sizeof text, TWILL_FOREVER), 3);
    CHECK_EQ(await_input(pair.near), -EINTR);
    /* A message of fixed size fills its buffer, and says nothing of the next. */
    say(pair.far, "12345678");
    CHECK_EQ(twill_read(pair.near, text, sizeof text, TWILL_FOREVER), sizeof text);
    CHECK_EQ(twill_await_input(pair.near, twill_after(TWILL_MS)), -ETIMEDOUT);
    close_end(&pair.far);
    CHECK_OK(await_input(pair.near));
    CHECK_EQ(read_a_byte(pair.near), 0);
    close_pair(pair);
}

static void it_waits_for_input_and_leaves_it(void)
{
    wait_and_take_nothing(tcp_pair());
    wait_and_take_nothing(used_tcp_pair());
    wait_and_take_nothing(unix_pair());
}

static void it_never_waits_where_a_read_would_fail(void)
{
    const struct server server = must_listen("127.0.0.1:0");
    CHECK_EQ(await_input(server.listener), read_a_byte(server.listener));
    CHECK_OK(twill_close(server.listener));
    const struct pair pipe = pipe_pair();
    CHECK_OK(await_input(pipe.far));
    close_pair(pipe);
    CHECK_EQ(await_input(NULL), -EINVAL);
}

static int echo_lines(void *stream)
{
    char *line;
    while (twill_stream_read_line(stream, &line, 100, TWILL_FOREVER) >= 0) {
        CHECK_OK(twill_stream_printf(stream, TWILL_FOREVER, "%s\n", line));
        CHECK_OK(twill_stream_flush(stream, TWILL_FOREVER));
    }
    return 0;
}

static bool has_buffers(const twill_stream *stream)
{
    return stream->input.bytes || stream->output.bytes;
}

static void wait_in_a_stream(struct pair pair)
{
    twill_stream *stream;
    CHECK_OK(twill_stream_new(&stream, pair.near));
    twill_fiber *const fiber = spawn_until_blocked(echo_lines, stream);
    for (int i = 0; i < 3; i++) {
        CHECK(!has_buffers(stream));
        say(pair.far, "one\ntw");
        hear(pair.far, "one\n");
        say(pair.far, "o\n");
        hear(pair.far, "two\n");
        let_others_block();
    }
    /* A read that fills the buffer, and then nothing. */
    static char lines[STREAM_BUFFER_SIZE];
    memset(lines, '\n', sizeof lines);
    CHECK_EQ(twill_write(pair.far, lines, sizeof lines, TWILL_NOWAIT), sizeof lines);
    for (size_t heard = 0; heard < sizeof lines; heard++)
        hear(pair.far, "\n");
    let_others_block();
    CHECK(!has_buffers(stream));
    twill_cancel(fiber);
    CHECK_OK(must_join(fiber));

    /* Between the functions of a fiber that waits with no stack. */
    char *line;
    const char *held;
    say(pair.far, "three\n");
    CHECK_EQ(twill_stream_read_line(stream, &line, 100, TWILL_FOREVER), 5);
    CHECK_EQ(twill_stream_peek(stream, &held, 0, TWILL_NOWAIT), 0);
    CHECK(!has_buffers(stream));
    CHECK_EQ(twill_stream_read_line(stream, &line, 100, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK(!has_buffers(stream));
    twill_stream_free(stream);
    close_pair(pair);
}

static void an_idle_stream_has_no_buffers(void)
{
    wait_in_a_stream(tcp_pair());
    wait_in_a_stream(unix_pair());
}

/* Each call here stands for the second step of one that was under way at the close. */
static void a_close_between_two_steps_of_a_streams_call_ends_it(void)
{
    const struct pair pair = tcp_pair();
    twill_stream *closed;
    twill_stream *open;
    CHECK_OK(twill_stream_new(&closed, pair.near));
    CHECK_OK(twill_stream_new(&open, pair.far));
    CHECK_OK(twill_close(pair.near));
    CHECK_EQ(twill_stream_read(closed, &(char){0}, 1, TWILL_FOREVER), -EBADF);
    CHECK_EQ(twill_stream_read(closed, &(char){0}, 1, TWILL_NOWAIT), -EBADF);
    CHECK_EQ(twill_stream_copy(open, closed, 1, TWILL_FOREVER), -EBADF);
    CHECK_EQ(twill_stream_copy(closed, open, 1, TWILL_FOREVER), -EBADF);
    CHECK_OK(twill_stream_write(closed, "a", 1, TWILL_FOREVER));
    CHECK_EQ(twill_stream_flush(closed, TWILL_FOREVER), -EBADF);
    twill_stream_free(closed);
    twill_stream_free(open);
    CHECK_OK(twill_close(pair.far));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(it_waits_for_input_and_leaves_it, 2),
        FIBER_TEST(it_never_waits_where_a_read_would_fail, 1),
        FIBER_TEST(an_idle_stream_has_no_buffers, 1),
        FIBER_TEST(a_close_between_two_steps_of_a_streams_call_ends_it, 1),
    };
    return RUN_TESTS(tests);
}
