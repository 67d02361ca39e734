#include "io/fixtures.h"

enum { SMALL = 64 * 1024, LARGE = 6 << 20 };

static void send_all(twill_io *to, twill_io *file, size_t size)
{
    for (size_t at = 0; at < size;) {
        const ssize_t sent = twill_sendfile(to, file, (off_t)at, SIZE_MAX, TWILL_FOREVER);
        CHECK_GE(sent, 1);
        at += (size_t)sent;
    }
    CHECK_EQ(twill_sendfile(to, file, (off_t)size, 1, TWILL_FOREVER), 0);
}

static void send_a_large_file(struct pair *pair)
{
    twill_io *const file = pattern_file(LARGE + 1);
    twill_fiber *const reader = must_spawn(read_pattern, pair->near);
    send_all(pair->far, file, LARGE + 1);
    close_end(&pair->far);
    CHECK_EQ(must_join(reader), LARGE + 1);
    CHECK_EQ(lseek(twill_io_fd(file), 0, SEEK_CUR), 0);
    CHECK_OK(twill_close(file));
}

static void a_file_arrives_whole_and_keeps_its_position(void)
{
    for_each_stream(send_a_large_file);
}

static void a_part_starts_at_its_offset(void)
{
    const struct pair pair = tcp_pair();
    twill_io *const file = pattern_file(SMALL);
    unsigned char bytes[100];
    CHECK_EQ(twill_sendfile(pair.far, file, 4090, sizeof bytes, TWILL_FOREVER), sizeof bytes);
    hear_bytes(pair.near, bytes, sizeof bytes);
    check_pattern(bytes, sizeof bytes, 4090);
    CHECK_EQ(twill_sendfile(pair.far, file, 0, 0, TWILL_FOREVER), 0);
    CHECK_EQ(twill_sendfile(pair.far, file, SMALL + 5000, 9, TWILL_FOREVER), 0);
    CHECK_EQ(twill_sendfile(pair.far, file, -1, 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_sendfile(pair.far, pair.near, 0, 1, TWILL_FOREVER), -ENOTSUP);
    CHECK_EQ(twill_sendfile(file, file, 0, 1, TWILL_FOREVER), -ENOTSUP);
    CHECK_OK(twill_close(file));
    close_pair(pair);
}

static void a_full_or_closed_sink_gives_its_error(void)
{
    struct pair pair = unix_pair();
    twill_io *const file = pattern_file(SMALL);
    (void)fill(pair.far);
    CHECK_EQ(twill_sendfile(pair.far, file, 0, SMALL, twill_after(TWILL_MS)), -ETIMEDOUT);
    close_end(&pair.near);
    CHECK_EQ(twill_sendfile(pair.far, file, 0, SMALL, TWILL_FOREVER), -EPIPE);
    CHECK_OK(twill_close(file));
    close_pair(pair);
}

/* TWILL_NOWAIT never uses a helper, so it shows what the fiber would send by itself. */
static void only_cached_pages_are_sent_on_the_spot(void)
{
    const struct pair pair = tcp_pair();
    twill_io *const file = pattern_file(LARGE);
    const int fd = twill_io_fd(file);
    unsigned char bytes[4096];
    const bool can_tell = twill_pread(file, bytes, 1, 0, TWILL_NOWAIT) == 1;
    if (can_tell) {
        CHECK_EQ(twill_sendfile(pair.far, file, 0, sizeof bytes, TWILL_NOWAIT), sizeof bytes);
        hear_bytes(pair.near, bytes, sizeof bytes);
    }
    /* A hole is never cached until it is read, and a probe reads ahead only so far. */
    const off_t hole = (off_t)1 << 30;
    CHECK_OK(ftruncate(fd, hole + LARGE));
    CHECK_LE(twill_sendfile(pair.far, file, hole, LARGE, TWILL_NOWAIT), 256 * 1024);
    CHECK_OK(twill_close(file));
    (void)twill_close(pair.far);
    (void)twill_close(pair.near);
    SKIP_IF(!can_tell, "no RWF_NOWAIT here");
}

static void a_cold_file_arrives_whole(void)
{
    struct pair pair = tcp_pair();
    twill_io *const file = pattern_file(LARGE);
    CHECK_OK(twill_fsync(file, TWILL_FOREVER));
    CHECK_OK(posix_fadvise(twill_io_fd(file), SMALL, 0, POSIX_FADV_DONTNEED));
    twill_fiber *const reader = must_spawn(read_pattern, pair.near);
    send_all(pair.far, file, LARGE);
    close_end(&pair.far);
    CHECK_EQ(must_join(reader), LARGE);
    CHECK_OK(twill_close(file));
    close_pair(pair);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_file_arrives_whole_and_keeps_its_position, 1),
        FIBER_TEST(a_file_arrives_whole_and_keeps_its_position, 4),
        FIBER_TEST(a_part_starts_at_its_offset, 1),
        TEST(a_part_starts_at_its_offset),
        FIBER_TEST(a_full_or_closed_sink_gives_its_error, 1),
        FIBER_TEST(only_cached_pages_are_sent_on_the_spot, 1),
        FIBER_TEST(a_cold_file_arrives_whole, 2),
    };
    return RUN_TESTS(tests);
}
