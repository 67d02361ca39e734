#include <limits.h>
#include <pty.h>

#include "fixtures.h"

enum { LARGE = 16 << 20 };

static void bytes_arrive_in_order_and_then_the_end_on(struct pair *pair)
{
    const size_t size = test_scaled(LARGE);
    unsigned char *const bytes = new_pattern(size);
    twill_fiber *const reader = must_spawn(read_pattern, pair->near);
    CHECK_EQ(twill_write(pair->far, bytes, size, TWILL_FOREVER), size);
    close_end(&pair->far);
    CHECK_EQ(must_join(reader), size);
    free(bytes);
}

static void bytes_arrive_in_order_and_then_the_end(void)
{
    for_each_stream(bytes_arrive_in_order_and_then_the_end_on);
}

static int read_words_to_the_end(void *io)
{
    char text[64] = "";
    CHECK_EQ(twill_read(io, text, 3, TWILL_FOREVER), 3);
    CHECK_EQ(twill_read(io, text + 3, 32, TWILL_FOREVER), 7);
    CHECK_TEXT(text, "last words");
    return (int)twill_read(io, text, sizeof text, TWILL_FOREVER);
}

/* Neither call below switches, so on one worker the reader gets a single event for both. */
static void data_and_hang_up_together_on(struct pair *pair)
{
    twill_fiber *const reader = spawn_until_waiting(read_words_to_the_end, pair->near);
    CHECK_EQ(twill_write(pair->far, "last words", 10, TWILL_NOWAIT), 10);
    close_end(&pair->far);
    CHECK_OK(must_join(reader));
}

static void data_that_comes_with_a_hang_up_is_all_read_and_then_the_end(void)
{
    for_each_stream(data_and_hang_up_together_on);
}

static int read_round_the_mark(void *io)
{
    hear(io, "beforeafter");
    return 0;
}

static void a_read_cut_short_by_urgent_data_is_not_taken_for_the_last(void)
{
    const struct pair pair = tcp_pair();
    twill_fiber *const reader = spawn_until_waiting(read_round_the_mark, pair.near);
    const int fd = twill_io_fd(pair.far);
    CHECK_EQ(send(fd, "before!", 7, MSG_OOB), 7);
    CHECK_EQ(send(fd, "after", 5, 0), 5);
    CHECK_OK(must_join(reader));
    close_pair(pair);
}

static void the_urgent_mark_is_passed_after_its_byte_has_been_taken(void)
{
    const struct pair pair = tcp_pair();
    char byte;
    CHECK_EQ(twill_read(pair.near, &byte, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(send(twill_io_fd(pair.far), "before!", 7, MSG_OOB), 7);
    CHECK_EQ(send(twill_io_fd(pair.far), "after", 5, 0), 5);
    CHECK_EQ(poll(&(struct pollfd){.fd = twill_io_fd(pair.near), .events = POLLPRI}, 1, -1), 1);
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
    CHECK_EQ(twill_recvmsg(pair.near, &message, MSG_OOB, TWILL_NOWAIT), 1);
    CHECK_OK(twill_sleep(TWILL_MS));
    hear(pair.near, "beforeafter");
    close_pair(pair);
}

static void an_end_that_an_earlier_handle_was_told_of_is_still_found(void)
{
    struct pair pair = tcp_pair();
    char text[16];
    CHECK_EQ(twill_read(pair.near, text, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    const int number = twill_io_fd(pair.near);
    const int copy = dup(number);
    say(pair.far, "abc");
    close_end(&pair.far);
    CHECK_OK(twill_sleep(TWILL_MS));
    close_end(&pair.near);
    pair.near = must_adopt(dup2(copy, number));
    CHECK_EQ(twill_read(pair.near, text, sizeof text, TWILL_FOREVER), 3);
    CHECK_EQ(twill_read(pair.near, text, sizeof text, TWILL_FOREVER), 0);
    CHECK_OK(close(copy));
    close_pair(pair);
}

static void empty_buffers_on(struct pair *pair)
{
    char first[2];
    char second[4] = "";
    const struct iovec out[] = {{NULL, 0}, {"ab", 2}, {"", 0}, {"cde", 3}, {NULL, 0}};
    const struct iovec in[] = {{NULL, 0}, {first, 0}, {first, 2}, {NULL, 0}, {second, 3}};
    CHECK_EQ(twill_writev(pair->far, out, 5, TWILL_FOREVER), 5);
    CHECK_EQ(twill_readv(pair->near, in, 5, TWILL_FOREVER), 5);
    CHECK(memcmp(first, "ab", 2) == 0);
    CHECK_TEXT(second, "cde");
    CHECK_EQ(twill_readv(pair->near, in, 2, TWILL_FOREVER), 0);
    CHECK_EQ(twill_write(pair->far, NULL, 0, TWILL_FOREVER), 0);
}

static void a_vector_may_begin_with_an_empty_buffer(void)
{
    for_each_stream(empty_buffers_on);
}

static void a_long_vector_on(struct pair *pair)
{
    static struct iovec vector[IOV_MAX];
    unsigned char *const bytes = new_pattern(LARGE);
    struct test_rng rng = test_rng_new(0);
    size_t size = 0;
    for (size_t i = 0; i < IOV_MAX; i++) {
        vector[i] = (struct iovec){bytes + size, test_rng_below(&rng, LARGE / IOV_MAX)};
        size += vector[i].iov_len;
    }
    twill_fiber *const reader = must_spawn(read_pattern, pair->near);
    CHECK_EQ(twill_writev(pair->far, vector, IOV_MAX, TWILL_FOREVER), size);
    close_end(&pair->far);
    CHECK_EQ(must_join(reader), size);
    free(bytes);
}

static void a_vector_goes_on_from_the_middle_of_a_buffer(void)
{
    for_each_stream(a_long_vector_on);
}

enum { WRITERS = 8, BLOCK = 300000 };

static int write_own_block(void *io)
{
    static atomic_int last_mark;
    char *const block = malloc(BLOCK);
    CHECK(block);
    memset(block, ++last_mark, BLOCK);
    CHECK_EQ(twill_write(io, block, BLOCK, TWILL_FOREVER), BLOCK);
    free(block);
    return 0;
}

static void whole_blocks_on(struct pair *pair)
{
    static char block[BLOCK];
    twill_fiber *writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        writers[i] = must_spawn(write_own_block, pair->far);
    for (size_t i = 0; i < WRITERS; i++) {
        hear_bytes(pair->near, block, BLOCK);
        CHECK(memcmp(block, block + 1, BLOCK - 1) == 0);
    }
    for (size_t i = 0; i < WRITERS; i++)
        CHECK_OK(must_join(writers[i]));
}

static void writes_do_not_interleave(void)
{
    for_each_stream(whole_blocks_on);
}

static void shared_reads_on(struct pair *pair)
{
    twill_fiber *readers[10];
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        readers[i] = spawn_until_waiting(read_a_byte, pair->near);
    say(pair->far, "0123456789");
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        CHECK_EQ(must_join(readers[i]), 1);
}

static void several_readers_share_what_one_event_brings(void)
{
    for_each_stream(shared_reads_on);
}

static void check_broken(ssize_t result)
{
    CHECK(result == -EPIPE || result == -ECONNRESET);
}

static void writes_to_nobody_on(struct pair *pair)
{
    close_end(&pair->near);
    ssize_t result;
    while ((result = twill_write(pair->far, "x", 1, TWILL_FOREVER)) == 1) {
    }
    check_broken(result);
    struct iovec vector[] = {{"a", 1}, {"b", 1}};
    check_broken(twill_write(pair->far, "x", 1, TWILL_NOWAIT));
    check_broken(twill_writev(pair->far, vector, 2, TWILL_FOREVER));
    const struct msghdr message = {.msg_iov = vector, .msg_iovlen = 2};
    if ((result = twill_sendmsg(pair->far, &message, 0, TWILL_FOREVER)) != -ENOTSOCK)
        check_broken(result);

    const struct pair source = pipe_pair();
    twill_io *const file = pattern_file(100);
    say(source.far, "x");
    check_broken(twill_transfer(pair->far, source.near, 1, TWILL_FOREVER));
    check_broken(twill_transfer(pair->far, file, 1, TWILL_FOREVER));
    close_pair(source);
    CHECK_OK(twill_close(file));
}

static void no_kind_of_write_to_a_closed_peer_raises_sigpipe(void)
{
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    for_each_stream(writes_to_nobody_on);
    sigset_t set;
    CHECK_OK(sigpending(&set));
    CHECK(!sigismember(&set, SIGPIPE));
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &set));
    CHECK(!sigismember(&set, SIGPIPE));
}

static void shutdown_ends_one_direction_only(void)
{
    const struct pair pair = tcp_pair();
    say(pair.far, "question");
    CHECK_OK(twill_shutdown(pair.far, SHUT_WR, TWILL_FOREVER));
    hear(pair.near, "question");
    CHECK_EQ(read_a_byte(pair.near), 0);
    say(pair.near, "answer");
    hear(pair.far, "answer");
    CHECK_EQ(twill_shutdown(pair.far, 17, TWILL_FOREVER), -EINVAL);
    close_pair(pair);
}

static int read_two_lines(void *terminal)
{
    char line[64];
    CHECK_EQ(twill_read(terminal, line, sizeof line, TWILL_FOREVER), 4);
    CHECK_EQ(twill_read(terminal, line, sizeof line, TWILL_FOREVER), 7);
    return 0;
}

static void a_terminal_gives_each_of_the_lines_that_came_together(void)
{
    int keyboard;
    int terminal;
    SKIP_IF(openpty(&keyboard, &terminal, NULL, NULL, NULL) != 0, "no pseudo-terminals");
    const struct pair pair = {must_adopt(terminal), must_adopt(keyboard)};
    twill_fiber *const reader = spawn_until_waiting(read_two_lines, pair.near);
    say(pair.far, "one\nsecond\n");
    CHECK_OK(must_join(reader));
    close_pair(pair);
}

static void errno_on(struct pair *pair)
{
    char byte;
    errno = EDOM;
    CHECK_EQ(twill_read(pair->near, &byte, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    (void)fill(pair->far);
    twill_io *none = NULL;
    CHECK_EQ(twill_io_adopt(&none, -1), -EBADF);
    CHECK_EQ(twill_open(&none, "/no/such/file", O_RDONLY, 0, TWILL_FOREVER), -ENOENT);
    CHECK_EQ(twill_connect(&none, "unix:/no/such/file", TWILL_FOREVER), -ENOENT);
    CHECK_EQ(errno, EDOM);
}

static void errno_is_left_alone(void)
{
    for_each_stream(errno_on);
}

static void bad_arguments_are_refused(void)
{
    const struct pair pair = pipe_pair();
    char byte;
    twill_io *none = NULL;
    const struct iovec too_much[] = {{&byte, SSIZE_MAX}, {&byte, 1}};
    CHECK_EQ(twill_read(NULL, &byte, 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_read(pair.near, NULL, 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_writev(pair.far, too_much, 2, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_writev(pair.far, too_much, -1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_writev(pair.far, too_much, IOV_MAX + 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_pread(pair.near, &byte, 1, 0, TWILL_FOREVER), -ESPIPE);
    CHECK_EQ(twill_fsync(pair.far, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_accept(pair.near, &none, TWILL_FOREVER), -ENOTSOCK);
    CHECK_EQ(twill_write(pair.near, "x", 1, TWILL_FOREVER), -EBADF);
    CHECK_OK(twill_close(NULL));
    close_pair(pair);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(bytes_arrive_in_order_and_then_the_end, 1),
        FIBER_TEST(bytes_arrive_in_order_and_then_the_end, 4),
        FIBER_TEST(data_that_comes_with_a_hang_up_is_all_read_and_then_the_end, 1),
        FIBER_TEST(a_read_cut_short_by_urgent_data_is_not_taken_for_the_last, 1),
        FIBER_TEST(the_urgent_mark_is_passed_after_its_byte_has_been_taken, 1),
        FIBER_TEST(an_end_that_an_earlier_handle_was_told_of_is_still_found, 1),
        FIBER_TEST(a_vector_may_begin_with_an_empty_buffer, 1),
        TEST(a_vector_may_begin_with_an_empty_buffer),
        FIBER_TEST(a_vector_goes_on_from_the_middle_of_a_buffer, 2),
        FIBER_TEST(writes_do_not_interleave, 4),
        FIBER_TEST(several_readers_share_what_one_event_brings, 2),
        FIBER_TEST(no_kind_of_write_to_a_closed_peer_raises_sigpipe, 1),
        TEST(no_kind_of_write_to_a_closed_peer_raises_sigpipe),
        FIBER_TEST(shutdown_ends_one_direction_only, 1),
        FIBER_TEST(a_terminal_gives_each_of_the_lines_that_came_together, 1),
        FIBER_TEST(errno_is_left_alone, 2),
        TEST(errno_is_left_alone),
        FIBER_TEST(bad_arguments_are_refused, 1),
    };
    return RUN_TESTS(tests);
}
