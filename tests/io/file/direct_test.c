/* Files with O_DIRECT. */
#include "io/fixtures.h"
#include "io/reactor/poller.h"
#include "runtime/runtime.h"

enum { BLOCK = 4096, BLOCKS = 64, SIZE = BLOCK * BLOCKS };

static unsigned char *new_block(void)
{
    unsigned char *const block = aligned_alloc(BLOCK, BLOCK);
    CHECK(block);
    return memset(block, 0, BLOCK);
}

/* A pattern file that is on its device. False if the file system has no O_DIRECT. */
static bool make_direct_file(twill_io **out)
{
    *out = pattern_file(SIZE);
    CHECK_OK(twill_fsync(*out, TWILL_FOREVER));
    if (fcntl(twill_io_fd(*out), F_SETFL, O_DIRECT) == 0)
        return true;
    CHECK_OK(twill_close(*out));
    return false;
}

static uint64_t submissions(void)
{
    return io_poller_counts(&twill_runtime_self()->scheduler).submissions;
}

static bool has_aio(void)
{
    return load_relaxed(&io_poller_of(&twill_runtime_self()->scheduler)->aio.context) != 0;
}

static void writes_and_reads_advance_the_position(void)
{
    twill_io *file = NULL;
    SKIP_IF(!make_direct_file(&file), "no O_DIRECT");
    const int fd = twill_io_fd(file);
    unsigned char *const block = new_block();
    /* The first half overwrites, and the second makes the file grow. */
    for (int i = 0; i < 2 * BLOCKS; i++)
        CHECK_EQ(twill_write(file, memset(block, i, BLOCK), BLOCK, TWILL_FOREVER), BLOCK);
    CHECK_EQ(lseek(fd, 0, SEEK_CUR), 2 * SIZE);
    CHECK_OK(lseek(fd, 0, SEEK_SET));
    for (int i = 0; i < 2 * BLOCKS; i++) {
        CHECK_EQ(twill_read(file, block, BLOCK, TWILL_FOREVER), BLOCK);
        CHECK_EQ(block[BLOCK - 1], i);
    }
    CHECK_EQ(twill_read(file, block, BLOCK, TWILL_FOREVER), 0);
    free(block);
    CHECK_OK(twill_close(file));
}

static void calls_at_an_offset_stop_and_fail_as_the_system_does(void)
{
    twill_io *file = NULL;
    SKIP_IF(!make_direct_file(&file), "no O_DIRECT");
    const int fd = twill_io_fd(file);
    unsigned char *const block = new_block();
    CHECK_EQ(twill_pwrite(file, memset(block, 1, BLOCK), BLOCK, BLOCK, TWILL_FOREVER), BLOCK);
    CHECK_EQ(twill_pwrite(file, memset(block, 2, BLOCK), BLOCK, SIZE, TWILL_FOREVER), BLOCK);
    CHECK_EQ(pread(fd, block, BLOCK, BLOCK), BLOCK);
    CHECK_EQ(block[0], 1);
    CHECK_OK(ftruncate(fd, SIZE + 5));
    CHECK_EQ(twill_pread(file, block, BLOCK, SIZE, TWILL_FOREVER), 5);
    CHECK_EQ(block[0], 2);
    CHECK_EQ(twill_pread(file, block, BLOCK, SIZE + BLOCK, TWILL_FOREVER), 0);
    const ssize_t misaligned = pread(fd, block, 3, 1) < 0 ? -errno : 3;
    CHECK_EQ(twill_pread(file, block, 3, 1, TWILL_FOREVER), misaligned);
    CHECK_EQ(twill_pread(file, block, BLOCK, 0, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_OK(lseek(fd, 0, SEEK_CUR));
    free(block);
    CHECK_OK(twill_close(file));
}

static int read_blocks(void *file)
{
    static atomic_uint streams;
    struct test_rng rng = test_rng_new(streams++);
    unsigned char *const block = new_block();
    for (int i = 0; i < 3; i++) {
        const size_t at = test_rng_below(&rng, BLOCKS) * BLOCK;
        CHECK_EQ(twill_pread(file, block, BLOCK, (off_t)at, TWILL_FOREVER), BLOCK);
        check_pattern(block, BLOCK, at);
    }
    free(block);
    return 0;
}

static void more_readers_than_the_kernel_takes_all_get_their_blocks(void)
{
    twill_io *file = NULL;
    SKIP_IF(!make_direct_file(&file), "no O_DIRECT");
    static twill_fiber *readers[1500];
    const size_t count = test_scaled(COUNT_OF(readers));
    for (size_t i = 0; i < count; i++)
        readers[i] = must_spawn(read_blocks, file);
    for (size_t i = 0; i < count; i++)
        CHECK_OK(must_join(readers[i]));
    CHECK_OK(twill_close(file));
    const struct io_counts counts = io_poller_counts(&twill_runtime_self()->scheduler);
    CHECK_EQ(counts.completions, counts.submissions);
}

static void a_flag_that_is_set_after_buffered_reads_is_noticed(void)
{
    twill_io *file = NULL;
    SKIP_IF(!make_direct_file(&file), "no O_DIRECT");
    const int fd = twill_io_fd(file);
    CHECK_OK(fcntl(fd, F_SETFL, 0));
    CHECK_OK(read_blocks(file));
    CHECK_EQ(submissions(), 0);
    CHECK_OK(fcntl(twill_io_fd(file), F_SETFL, O_DIRECT));
    CHECK_OK(read_blocks(file));
    const uint64_t at_once = submissions();

    /* Through a number that was kept, it takes a few reads. */
    CHECK_OK(fcntl(twill_io_fd(file), F_SETFL, 0));
    CHECK_OK(read_blocks(file));
    CHECK_OK(fcntl(fd, F_SETFL, O_DIRECT));
    for (int i = 0; i < 6; i++)
        CHECK_OK(read_blocks(file));
    CHECK_OK(twill_close(file));
    SKIP_IF(!has_aio(), "no asynchronous I/O");
    CHECK_EQ(at_once, 3);
    CHECK_GE(submissions(), at_once + 3);
}

struct beside_a_stuck_worker {
    twill_io *file;
    atomic_bool is_done;
};

static int read_and_tell(void *arg)
{
    struct beside_a_stuck_worker *const shared = arg;
    CHECK_OK(read_blocks(shared->file));
    shared->is_done = true;
    return 0;
}

static void a_read_that_is_queued_on_a_stuck_worker_is_made(void)
{
    struct beside_a_stuck_worker shared = {NULL, false};
    SKIP_IF(!make_direct_file(&shared.file), "no O_DIRECT");
    for (size_t round = test_scaled(20); round > 0; round--) {
        shared.is_done = false;
        twill_fiber *const reader = must_spawn(read_and_tell, &shared);
        CHECK_OK(twill_yield());
        SPIN_UNTIL(shared.is_done);
        CHECK_OK(must_join(reader));
    }
    CHECK_OK(twill_close(shared.file));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(writes_and_reads_advance_the_position, 1),
        TEST(writes_and_reads_advance_the_position),
        FIBER_TEST(calls_at_an_offset_stop_and_fail_as_the_system_does, 1),
        FIBER_TEST(more_readers_than_the_kernel_takes_all_get_their_blocks, 1),
        FIBER_TEST(more_readers_than_the_kernel_takes_all_get_their_blocks, 4),
        FIBER_TEST(a_flag_that_is_set_after_buffered_reads_is_noticed, 1),
        FIBER_TEST(a_read_that_is_queued_on_a_stuck_worker_is_made, 2),
    };
    return RUN_TESTS(tests);
}
