#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "io/fixtures.h"

enum { FILE_SIZE = 4 << 20, PIECE = 10000 };

static void forget_cached_pages(twill_io *file, off_t from)
{
    CHECK_OK(twill_fsync(file, TWILL_FOREVER));
    CHECK_OK(posix_fadvise(twill_io_fd(file), from, 0, POSIX_FADV_DONTNEED));
}

static void a_file_is_written_and_read_at_its_position(void)
{
    const struct scratch scratch = new_scratch();
    twill_io *file = NULL;
    CHECK_EQ(twill_open(&file, scratch.path, O_RDONLY, 0, TWILL_FOREVER), -ENOENT);
    CHECK_OK(twill_open(&file, scratch.path, O_WRONLY | O_CREAT | O_EXCL, 0600, TWILL_FOREVER));
    CHECK_EQ(fcntl(twill_io_fd(file), F_GETFD), FD_CLOEXEC);
    say(file, "one ");
    CHECK_EQ(twill_writev(file, (struct iovec[]){{"two", 3}, {" 3", 2}}, 2, TWILL_FOREVER), 5);
    CHECK_EQ(twill_pwrite(file, "O", 1, 0, TWILL_FOREVER), 1);
    say(file, "!");
    CHECK_EQ(read_a_byte(file), -EBADF);
    CHECK_OK(twill_close(file));

    CHECK_OK(twill_open(&file, scratch.path, O_RDONLY, 0, twill_after(60 * TWILL_SEC)));
    forget_cached_pages(file, 0);
    char text[32] = "";
    hear(file, "One ");
    CHECK_EQ(twill_pread(file, text, sizeof text, 1, TWILL_FOREVER), 9);
    CHECK_EQ(twill_pread(file, text, 1, 10, TWILL_FOREVER), 0);
    CHECK_EQ(twill_pread(file, text, 1, -1, TWILL_FOREVER), -EINVAL);
    hear(file, "two 3!");
    CHECK_EQ(read_a_byte(file), 0);
    CHECK_OK(twill_close(file));
    delete_scratch(&scratch);
}

static void a_read_that_is_partly_cached_is_not_cut_short(void)
{
    twill_io *const file = pattern_file(FILE_SIZE);
    unsigned char *const bytes = malloc(FILE_SIZE);
    forget_cached_pages(file, FILE_SIZE / 2);
    CHECK_EQ(twill_pread(file, bytes, FILE_SIZE, 0, TWILL_FOREVER), FILE_SIZE);
    check_pattern(bytes, FILE_SIZE, 0);
    free(bytes);
    CHECK_OK(twill_close(file));
}

static int read_at_random(void *file)
{
    static atomic_uint streams;
    struct test_rng rng = test_rng_new(streams++);
    unsigned char bytes[PIECE];
    for (int i = 0; i < 10; i++) {
        const size_t at = test_rng_below(&rng, FILE_SIZE - PIECE);
        CHECK_EQ(twill_pread(file, bytes, PIECE, (off_t)at, TWILL_FOREVER), PIECE);
        check_pattern(bytes, PIECE, at);
    }
    return 0;
}

static void many_fibers_read_one_cold_file_at_once(void)
{
    twill_io *const file = pattern_file(FILE_SIZE);
    forget_cached_pages(file, 0);
    twill_fiber *readers[50];
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        readers[i] = must_spawn(read_at_random, file);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        CHECK_OK(must_join(readers[i]));
    CHECK_OK(twill_close(file));
}

static int append_until_cancelled(void *file)
{
    int total = 0;
    ssize_t count;
    while ((count = twill_write(file, "0123456789", 10, TWILL_FOREVER)) > 0)
        total += (int)count;
    CHECK_EQ(count, -ECANCELED);
    return total;
}

static void a_cancelled_writer_has_been_told_of_every_byte_in_the_file(void)
{
    for (size_t round = test_scaled(100); round > 0; round--) {
        twill_io *const file = must_adopt(memfd_create("appended", MFD_CLOEXEC));
        twill_fiber *const writer = must_spawn(append_until_cancelled, file);
        struct stat status;
        YIELD_UNTIL(fstat(twill_io_fd(file), &status) == 0 && status.st_size > 0);
        twill_cancel(writer);
        const int total = must_join(writer);
        CHECK_EQ(lseek(twill_io_fd(file), 0, SEEK_END), total);
        CHECK_OK(twill_close(file));
    }
}

static int sync_file(void *file)
{
    return twill_fsync(file, TWILL_FOREVER);
}

/* This fiber can only see the other one waiting if the one worker was left free. */
static void a_file_operation_leaves_the_worker_free_and_close_waits_for_it(void)
{
    twill_io *const file = pattern_file(FILE_SIZE);
    twill_fiber *const syncer = must_spawn(sync_file, file);
    YIELD_UNTIL(load_relaxed(&syncer->wait_object) == file);
    CHECK_OK(twill_close(file));
    const int result = must_join(syncer);
    CHECK(result == 0 || result == -EBADF);
}

static int read_from_fifo(void *fifo)
{
    hear(fifo, "late");
    return read_a_byte(fifo);
}

static void a_fifo_opens_at_once_and_its_reader_waits_for_a_writer(void)
{
    const struct scratch scratch = new_scratch();
    CHECK_OK(mkfifo(scratch.path, 0600));
    struct pair pair;
    CHECK_EQ(twill_open(&pair.far, scratch.path, O_WRONLY, 0, TWILL_FOREVER), -ENXIO);
    CHECK_OK(twill_open(&pair.near, scratch.path, O_RDONLY, 0, TWILL_FOREVER));
    twill_fiber *const reader = spawn_until_waiting(read_from_fifo, pair.near);
    CHECK_OK(twill_open(&pair.far, scratch.path, O_WRONLY, 0, TWILL_FOREVER));
    say(pair.far, "late");
    close_end(&pair.far);
    CHECK_OK(must_join(reader));
    close_pair(pair);
    delete_scratch(&scratch);
}

static int open_to_write(void *path)
{
    twill_io *io = NULL;
    const int error = twill_open(&io, path, O_WRONLY, 0, TWILL_FOREVER);
    return error ? error : twill_close(io);
}

static void open_waits_for_a_lease_to_be_given_up(void)
{
    struct scratch scratch = new_scratch();
    const int holder = open(scratch.path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK(signal(SIGIO, SIG_IGN) != SIG_ERR);
    const bool has_lease = fcntl(holder, F_SETLEASE, F_RDLCK) == 0;
    twill_fiber *const opener = must_spawn(open_to_write, scratch.path);
    YIELD_UNTIL(!has_lease || fcntl(holder, F_GETLEASE) == F_UNLCK);
    CHECK_OK(close(holder));
    CHECK_OK(must_join(opener));
    delete_scratch(&scratch);
    SKIP_IF(!has_lease, "no leases here");
}

static void devices_and_folders_answer_as_the_system_does(void)
{
    twill_io *io = NULL;
    CHECK_OK(twill_open(&io, "/dev/null", O_RDWR, 0, TWILL_FOREVER));
    say(io, "gone");
    CHECK_EQ(twill_pwrite(io, "x", 1, 7, TWILL_FOREVER), 1);
    CHECK_EQ(read_a_byte(io), 0);
    CHECK_OK(twill_close(io));
    CHECK_OK(twill_open(&io, "/dev/full", O_WRONLY, 0, TWILL_FOREVER));
    CHECK_EQ(twill_write(io, "x", 1, TWILL_FOREVER), -ENOSPC);
    CHECK_OK(twill_close(io));
    CHECK_OK(twill_open(&io, "/", O_RDONLY, 0, TWILL_FOREVER));
    CHECK_EQ(read_a_byte(io), -EISDIR);
    CHECK_OK(twill_close(io));
    CHECK_OK(twill_open(&io, "/proc/self/status", O_RDONLY, 0, TWILL_FOREVER));
    hear(io, "Name:");
    CHECK_OK(twill_close(io));
}

static void an_open_that_is_given_up_leaks_no_descriptor(void)
{
    const int64_t before = test_open_descriptors();
    for (size_t round = test_scaled(200); round > 0; round--) {
        twill_io *io = NULL;
        const int error = twill_open(&io, "/dev/null", O_RDONLY, 0, twill_after(0));
        CHECK(error == -ETIMEDOUT || (!error && twill_close(io) == 0));
    }
    while (test_open_descriptors() != before)
        CHECK_OK(twill_sleep(TWILL_MS));
}

/* Which of the two happens depends on the file system. */
static void a_write_that_must_not_wait_writes_all_or_nothing(void)
{
    twill_io *const file = pattern_file(1);
    const unsigned char changed = (unsigned char)~pattern_at(0);
    const ssize_t result = twill_pwrite(file, &changed, 1, 0, TWILL_NOWAIT);
    CHECK(result == 1 || result == -ETIMEDOUT);
    unsigned char found = 0;
    CHECK_EQ(twill_pread(file, &found, 1, 0, TWILL_FOREVER), 1);
    CHECK_EQ(found, result == 1 ? changed : pattern_at(0));
    CHECK_OK(twill_close(file));
}

static void set_size_limit(rlim_t bytes)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_FSIZE, &limit));
    limit.rlim_cur = bytes;
    CHECK_OK(setrlimit(RLIMIT_FSIZE, &limit));
}

static void write_up_to_a_limit(void)
{
    enum { LIMIT = 3 * PIECE, SIZE = 5 * PIECE };
    twill_io *const file = pattern_file(0);
    unsigned char *const bytes = new_pattern(SIZE);
    set_size_limit(LIMIT);
    /* A second try would raise SIGXFSZ, which ends the process. */
    CHECK_EQ(twill_write(file, bytes, SIZE, TWILL_FOREVER), LIMIT);
    CHECK(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    CHECK_EQ(twill_write(file, bytes + LIMIT, 1, TWILL_FOREVER), -EFBIG);
    set_size_limit(LIMIT + PIECE);
    CHECK_EQ(twill_write(file, bytes + LIMIT, SIZE - LIMIT, TWILL_FOREVER), PIECE);
    /* No error is left over once there is room again. */
    set_size_limit(SIZE);
    CHECK_EQ(twill_write(file, bytes + LIMIT + PIECE, PIECE, TWILL_FOREVER), PIECE);
    CHECK_OK(lseek(twill_io_fd(file), 0, SEEK_SET));
    CHECK_EQ(read_pattern(file), SIZE);
    free(bytes);
    CHECK_OK(twill_close(file));
}

static void run_up_to_a_limit(void)
{
    run_in_runtime(write_up_to_a_limit, NULL);
}

static void a_write_that_runs_out_of_room_is_short_and_the_next_goes_on_from_there(void)
{
    static struct test_child child;
    test_fork(&child, run_up_to_a_limit);
    CHECK_EXIT(&child, 0);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_write_that_runs_out_of_room_is_short_and_the_next_goes_on_from_there),
        FIBER_TEST(an_open_that_is_given_up_leaks_no_descriptor, 1),
        FIBER_TEST(a_file_is_written_and_read_at_its_position, 1),
        TEST(a_file_is_written_and_read_at_its_position),
        FIBER_TEST(a_read_that_is_partly_cached_is_not_cut_short, 1),
        FIBER_TEST(many_fibers_read_one_cold_file_at_once, 2),
        FIBER_TEST(a_cancelled_writer_has_been_told_of_every_byte_in_the_file, 1),
        FIBER_TEST(a_file_operation_leaves_the_worker_free_and_close_waits_for_it, 1),
        FIBER_TEST(a_fifo_opens_at_once_and_its_reader_waits_for_a_writer, 2),
        FIBER_TEST(open_waits_for_a_lease_to_be_given_up, 1),
        FIBER_TEST(devices_and_folders_answer_as_the_system_does, 1),
        FIBER_TEST(a_write_that_must_not_wait_writes_all_or_nothing, 1),
    };
    return RUN_TESTS(tests);
}
