#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/bodies.h"
#include "support/dialogue.h"

#define LARGE ((size_t)3 << 20)

/* A handle in memory that moves a few bytes at a time, and times out on every other call. */
struct drip {
    const char *input;
    size_t size;
    size_t step;
    unsigned calls;
    size_t written;
    twill_io *io;
    twill_stream *stream;
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static ssize_t drip_read(void *state, void *buf, size_t n, twill_time deadline)
{
    (void)deadline;
    struct drip *drip = state;
    if (drip->calls++ % 2 == 0)
        return -ETIMEDOUT;
    n = least(n, least(drip->step, drip->size));
    memcpy(buf, drip->input, n);
    drip->input += n;
    drip->size -= n;
    return (ssize_t)n;
}

/* What is written must be the input. */
static ssize_t drip_write(void *state, const void *buf, size_t n, twill_time deadline)
{
    (void)deadline;
    struct drip *drip = state;
    if (drip->calls++ % 3 != 0)
        return -ETIMEDOUT;
    n = least(n, drip->step);
    CHECK_LE(drip->written + n, drip->size);
    CHECK_OK(memcmp(buf, drip->input + drip->written, n));
    drip->written += n;
    return (ssize_t)n;
}

static twill_stream *drip_open(struct drip *drip, const char *input, size_t size, size_t step)
{
    static const twill_io_ops ops = {.size = sizeof ops, .read = drip_read, .write = drip_write};
    *drip = (struct drip){.input = input, .size = size, .step = step};
    CHECK_OK(twill_io_new(&drip->io, &ops, drip, NULL));
    CHECK_OK(twill_stream_new(&drip->stream, drip->io));
    return drip->stream;
}

static void drip_close(struct drip *drip)
{
    twill_stream_free(drip->stream);
    CHECK_OK(twill_close(drip->io));
}

#define PERSIST(result, call) while (((result) = (call)) == -ETIMEDOUT)

static char *large_sequence(void)
{
    char *bytes = malloc(LARGE);
    CHECK(bytes);
    fill_with_sequence(bytes, LARGE, 0);
    return bytes;
}

/* Writes the records of `input` between brackets, and then "!" if one was too long. */
static void check_records(const char *input, const char *delimiter, size_t limit,
                          const char *expected)
{
    test_set_detail(input);
    for (size_t step = 1; step <= strlen(input) + 1; step++) {
        struct drip drip;
        twill_stream *stream = drip_open(&drip, input, strlen(input), step);
        char seen[256] = "";
        ssize_t n = 0;
        while (n >= 0 || n == -ETIMEDOUT) {
            const char *data = NULL;
            char *line = NULL;
            n = delimiter ? twill_stream_read_until(stream, &data, delimiter, strlen(delimiter),
                                                    limit, TWILL_NOWAIT)
                          : twill_stream_read_line(stream, &line, limit, TWILL_NOWAIT);
            CHECK(!line || strlen(line) == (size_t)n);
            if (n >= 0)
                sprintf(strchr(seen, 0), "[%.*s]", (int)n, delimiter ? data : line);
        }
        CHECK(n == -ENODATA || n == -EMSGSIZE);
        sprintf(strchr(seen, 0), "%s", n == -EMSGSIZE ? "!" : "");
        CHECK_TEXT(seen, expected);
        drip_close(&drip);
    }
}

static void lines_are_the_same_however_the_bytes_arrive(void)
{
    check_records("", NULL, 9, "");
    check_records("a\nb\r\n\n\r\nlast", NULL, 9, "[a][b][][][last]");
    check_records("a\rb\r\r\nc\r", NULL, 9, "[a\rb\r][c\r]");
    check_records("abc\nabc\r\nabc", NULL, 3, "[abc][abc][abc]");
    check_records("abc\nabcd\n", NULL, 3, "[abc]!");
    check_records("abcd", NULL, 3, "!");
    check_records("abc\r", NULL, 3, "!");
    check_records("\n\r\nx\n", NULL, 0, "[][]!");
    check_records("a\nb\n", NULL, SIZE_MAX, "[a][b]");
}

static void records_are_the_same_however_the_bytes_arrive(void)
{
    check_records("a,,b", ",", 9, "[a,][,][b]");
    check_records("h\r\n\r\r\n\r\nrest", "\r\n\r\n", 9, "[h\r\n\r\r\n\r\n][rest]");
    check_records("aaabaab", "aab", 1, "[aaab][aab]");
    check_records("xy--xyz--", "--", 2, "[xy--]!");
}

static void a_line_past_the_limit_is_refused_at_once_and_kept(void)
{
    twill_io *near = NULL;
    twill_io *far = NULL;
    twill_stream *stream = NULL;
    make_linked_handles(&near, &far);
    CHECK_OK(twill_stream_new(&stream, near));
    char *line = NULL;
    say(far, "12;345");
    CHECK_EQ(twill_stream_read_line(stream, &line, 5, TWILL_FOREVER), -EMSGSIZE);
    CHECK_EQ(twill_stream_read_line(stream, &line, 9, twill_after(TWILL_MS)), -ETIMEDOUT);
    const char *data = NULL;
    CHECK_EQ(twill_stream_read_until(stream, &data, ";", 1, 9, TWILL_FOREVER), 3);
    CHECK_EQ(twill_write(far, "\0z\n", 3, TWILL_FOREVER), 3);
    CHECK_EQ(twill_stream_read_line(stream, &line, 9, TWILL_FOREVER), 5);
    CHECK_OK(memcmp(line, "345\0z", 6));
    twill_stream_free(stream);
    CHECK_OK(twill_close(near));
    CHECK_OK(twill_close(far));
}

/* With a search that started over after each timeout, this would take minutes. */
static void a_long_line_in_tiny_pieces_costs_no_more_than_its_length(void)
{
    const size_t size = test_scaled((size_t)32 << 20);
    char *input = memset(malloc(size), 'x', size);
    struct drip drip;
    twill_stream *stream = drip_open(&drip, input, size, 128);
    char *line = NULL;
    ssize_t n = 0;
    PERSIST(n, twill_stream_read_line(stream, &line, SIZE_MAX, TWILL_NOWAIT));
    CHECK_EQ(n, size);
    CHECK_EQ(strlen(line), size);
    drip_close(&drip);
    free(input);
}

static void reads_of_every_kind_lose_nothing_to_timeouts(void)
{
    char *input = large_sequence();
    static char bytes[70000];
    struct test_rng rng = test_rng_new(0);
    struct drip drip;
    twill_stream *stream = drip_open(&drip, input, LARGE, 5000);
    size_t at = 0;
    while (LARGE - at > sizeof bytes) {
        const size_t n = 1 + test_rng_below(&rng, test_rng_one_in(&rng, 8) ? sizeof bytes : 99);
        const char *data = bytes;
        ssize_t got = 0;
        if (test_rng_one_in(&rng, 3)) {
            got = twill_stream_read(stream, bytes, n, TWILL_NOWAIT);
        } else if (test_rng_one_in(&rng, 2)) {
            got = twill_stream_read_exactly(stream, bytes, n, TWILL_NOWAIT);
            got = got < 0 ? got : (ssize_t)n;
        } else if ((got = twill_stream_peek(stream, &data, n, TWILL_NOWAIT)) > 0) {
            CHECK_GE(got, n);
            CHECK_OK(twill_stream_skip(stream, n));
            got = (ssize_t)n;
        }
        if (got == -ETIMEDOUT)
            continue;
        CHECK_GE(got, 1);
        CHECK_OK(memcmp(data, input + at, (size_t)got));
        at += (size_t)got;
    }
    int result = 0;
    PERSIST(result, twill_stream_read_exactly(stream, input, LARGE - at + 1, TWILL_NOWAIT));
    CHECK_EQ(result, -ENODATA);
    CHECK_OK(twill_stream_read_exactly(stream, bytes, LARGE - at, TWILL_NOWAIT));
    CHECK_OK(memcmp(bytes, input + at, LARGE - at));
    drip_close(&drip);
    free(input);
}

static void writes_of_every_kind_go_out_once_despite_timeouts(void)
{
    char *text = large_sequence();
    for (size_t i = 0; i < LARGE; i++)
        text[i] = (char)(text[i] ? text[i] : '%');
    struct test_rng rng = test_rng_new(0);
    struct drip drip;
    twill_stream *stream = drip_open(&drip, text, LARGE, 5000);
    int result = 0;
    for (size_t at = 0; at < LARGE;) {
        const size_t n =
            least(LARGE - at, test_rng_below(&rng, test_rng_one_in(&rng, 8) ? 70000 : 999));
        PERSIST(result, test_rng_one_in(&rng, 2)
                            ? twill_stream_write(stream, text + at, n, TWILL_NOWAIT)
                            : twill_stream_printf(stream, TWILL_NOWAIT, "%.*s", (int)n, text + at));
        CHECK_OK(result);
        at += n;
        CHECK_LE(at - drip.written, 70000);
    }
    PERSIST(result, twill_stream_flush(stream, TWILL_NOWAIT));
    CHECK_OK(result);
    CHECK_EQ(drip.written, LARGE);
    drip_close(&drip);
    free(text);
}

static void a_copy_through_memory_loses_nothing_to_timeouts(void)
{
    char *bytes = large_sequence();
    struct drip from;
    struct drip to;
    drip_open(&from, bytes, LARGE, 7000);
    drip_open(&to, bytes, LARGE, 3000);
    size_t total = 0;
    for (ssize_t moved = 1; moved != 0; total += (size_t)moved) {
        PERSIST(moved, twill_stream_copy(to.stream, from.stream, 2000, TWILL_NOWAIT));
        CHECK(moved >= 0 && moved <= 2000);
    }
    CHECK_EQ(total, LARGE);
    CHECK_EQ(to.written, LARGE);
    drip_close(&from);
    drip_close(&to);
    free(bytes);
}

/* Some bytes wait in each stream's buffer, and must keep their places. */
static void check_copy_from(twill_io *source)
{
    twill_io *near = NULL;
    twill_io *far = NULL;
    make_linked_handles(&near, &far);
    twill_stream *from = NULL;
    twill_stream *to = NULL;
    CHECK_OK(twill_stream_new(&from, source));
    CHECK_OK(twill_stream_new(&to, near));
    char head[10];
    CHECK_OK(twill_stream_read_exactly(from, head, sizeof head, TWILL_FOREVER));
    CHECK_OK(twill_stream_write(to, head, sizeof head, TWILL_FOREVER));
    twill_fiber *reader = must_spawn(hear_sequence, far);
    for (ssize_t moved = 1; moved != 0;) {
        PERSIST(moved, twill_stream_copy(to, from, SIZE_MAX, twill_after(20 * TWILL_US)));
        CHECK_GE(moved, 0);
    }
    CHECK_OK(twill_close(near));
    CHECK_EQ(must_join(reader), LARGE);
    twill_stream_free(from);
    twill_stream_free(to);
    CHECK_OK(twill_close(far));
    CHECK_OK(twill_close(source));
}

static int send_large(void *io)
{
    say_sequence(io, LARGE);
    return twill_close(io);
}

static void a_copy_from_a_socket_keeps_buffered_bytes_in_order(void)
{
    twill_io *source = NULL;
    twill_io *feed = NULL;
    make_linked_handles(&source, &feed);
    twill_fiber *writer = must_spawn(send_large, feed);
    check_copy_from(source);
    CHECK_OK(must_join(writer));
}

static void a_copy_from_a_file_keeps_buffered_bytes_in_order(void)
{
    char *bytes = large_sequence();
    const int fd = memfd_create("source", MFD_CLOEXEC);
    CHECK_EQ(pwrite(fd, bytes, LARGE, 0), LARGE);
    free(bytes);
    twill_io *source = NULL;
    CHECK_OK(twill_io_adopt(&source, fd));
    check_copy_from(source);
}

static int use_while_cancelled(void *stream)
{
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    char *line = NULL;
    CHECK_EQ(twill_stream_read_line(stream, &line, 9, TWILL_FOREVER), -ECANCELED);
    CHECK_EQ(twill_stream_write(stream, "x", 1, TWILL_FOREVER), -ECANCELED);
    return (int)twill_stream_read_line(stream, &line, 9, TWILL_NOWAIT);
}

static void cancellation_and_bad_arguments_take_nothing(void)
{
    struct drip drip;
    twill_stream *stream = drip_open(&drip, "one\n", 4, 4);
    const char *data = NULL;
    ssize_t held = 0;
    PERSIST(held, twill_stream_peek(stream, &data, 1, TWILL_NOWAIT));
    CHECK_EQ(held, 4);
    CHECK_EQ(twill_stream_skip(stream, 5), -EINVAL);
    CHECK_EQ(twill_stream_read_until(stream, &data, "", 0, 9, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_stream_read_until(stream, &data, "", TWILL_MAX_DELIMITER + 1, 9, TWILL_NOWAIT),
             -EINVAL);
    CHECK_EQ(twill_stream_read_line(stream, NULL, 9, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_stream_copy(stream, NULL, 1, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_stream_flush(NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_stream_write(stream, "", SIZE_MAX, TWILL_NOWAIT), -ENOMEM);
    twill_fiber *fiber = must_spawn(use_while_cancelled, stream);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), 3);
    CHECK_OK(twill_stream_flush(stream, TWILL_NOWAIT));
    CHECK_EQ(drip.written, 0);
    drip_close(&drip);
}

int main(void)
{
    const struct test tests[] = {
        TEST(lines_are_the_same_however_the_bytes_arrive),
        TEST(records_are_the_same_however_the_bytes_arrive),
        FIBER_TEST(a_line_past_the_limit_is_refused_at_once_and_kept, 1),
        TEST(a_long_line_in_tiny_pieces_costs_no_more_than_its_length),
        TEST(reads_of_every_kind_lose_nothing_to_timeouts),
        TEST(writes_of_every_kind_go_out_once_despite_timeouts),
        TEST(a_copy_through_memory_loses_nothing_to_timeouts),
        FIBER_TEST(a_copy_from_a_socket_keeps_buffered_bytes_in_order, 2),
        FIBER_TEST(a_copy_from_a_file_keeps_buffered_bytes_in_order, 2),
        FIBER_TEST(cancellation_and_bad_arguments_take_nothing, 1),
    };
    return RUN_TESTS(tests);
}
