/* A simulated disk's settings and faults, and what a real disk cannot be compared for. */
#include <stdalign.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "disk_rig.h"

#define SET_DISK(...) CHECK_OK(twill_disk_set(twill_host_self(), TWILL_DISK_OPTIONS(__VA_ARGS__)))

#define LARGEST ((INT64_C(1) << 44) - PAGE)

/* The body runs on a host, which closes what it leaves open. */
#define HOST_TEST(fn) ((struct test){.name = #fn, .body = (fn), .wrapper = on_a_host})

static int run_body(void *test)
{
    ((const struct test *)test)->body();
    return 0;
}

static int start_host(void *test)
{
    twill_host *host;
    CHECK_OK(twill_host_start(&host, "db", run_body, test, NULL));
    CHECK_OK(twill_host_wait(host, NULL, TWILL_FOREVER));
    CHECK_EQ(size_of("file"), -ENOENT);
    return 0;
}

static void on_a_host(const struct test *test)
{
    CHECK_OK(twill_explore(start_host, (void *)test, SEEDS(12)));
}

static void it_starts_with_only_tmp_and_keeps_the_hosts_time(void)
{
    twill_directory_entry *entries;
    CHECK_EQ(twill_list_directory(&entries, "..", TWILL_FOREVER), 1);
    CHECK_EQ(strcmp(entries[0].name, "tmp"), 0);
    twill_host_set_clock_skew(twill_host_self(), -1000 * TWILL_SEC);
    const int64_t before = twill_wall_time();
    struct stat status;
    CHECK_OK(twill_fstat(must_create("file", 0), &status, TWILL_FOREVER));
    const int64_t modified = status.st_mtim.tv_sec * TWILL_SEC + status.st_mtim.tv_nsec;
    CHECK(before < modified && modified < twill_wall_time());
}

static void a_huge_sparse_file_takes_only_the_pages_written(void)
{
    twill_io *const file = must_create("file", 0);
    struct stat status;
    CHECK_EQ(write_bytes(file, 5, 3, LARGEST - 2), 2);
    CHECK_EQ(byte_at(file, LARGEST - 1), 5);
    CHECK_EQ(byte_at(file, INT64_C(1) << 40), 0);
    CHECK_OK(twill_fstat(file, &status, TWILL_FOREVER));
    CHECK_EQ(status.st_blocks, PAGE / SECTOR);
    CHECK_EQ(twill_write(must_create("file", O_APPEND), "x", 1, TWILL_FOREVER), -EFBIG);
    CHECK_OK(twill_fallocate(file, 0, 0, INT64_C(1) << 39, TWILL_FOREVER));
    CHECK_EQ(twill_fallocate(file, 0, 0, INT64_C(1) << 41, TWILL_FOREVER), -ENOSPC);
    CHECK_OK(twill_ftruncate(file, 1, TWILL_FOREVER));
}

static void a_file_cannot_grow_beyond_the_limit_of_ext4(void)
{
    twill_io *const file = must_create("file", 0);
    CHECK_EQ(write_bytes(file, 1, 1, INT64_C(1) << 50), -EFBIG);
    CHECK_EQ(twill_ftruncate(file, LARGEST + 1, TWILL_FOREVER), -EFBIG);
    CHECK_EQ(twill_truncate("file", LARGEST + 1, TWILL_FOREVER), -EFBIG);
    CHECK_EQ(twill_fallocate(file, 0, LARGEST, 1, TWILL_FOREVER), -EFBIG);
    CHECK_EQ(size_of("file"), 0);
    CHECK_OK(twill_ftruncate(file, LARGEST, TWILL_FOREVER));
}

static void a_file_is_not_a_socket(void)
{
    twill_io *const file = must_create("file", 0);
    twill_io *none;
    char text[TWILL_ADDRESS_SIZE];
    CHECK_EQ(twill_accept(file, &none, TWILL_FOREVER), -ENOTSOCK);
    CHECK_EQ(twill_shutdown(file, SHUT_RD, TWILL_FOREVER), -ENOTSOCK);
    CHECK_EQ(twill_io_local_address(file, text, sizeof text), -ENOTSOCK);
    CHECK_EQ(twill_io_peer_address(file, text, sizeof text), -ENOTSOCK);
    CHECK_EQ(twill_recv_from(file, text, 1, NULL, TWILL_FOREVER), -ENOTSOCK);
    CHECK_EQ(twill_send_to(file, "x", 1, "127.0.0.1:9", TWILL_FOREVER), -ENOTSOCK);
    CHECK_EQ(twill_send_to(file, "x", 1, "db:9", TWILL_FOREVER), -ENOTSOCK);
}

static void direct_calls_must_be_aligned(void)
{
    static alignas(PAGE) char bytes[2 * PAGE];
    twill_io *const file = must_create("file", O_DIRECT);
    CHECK_EQ(twill_pwrite(file, bytes, PAGE, SECTOR, TWILL_FOREVER), PAGE);
    CHECK_EQ(twill_pwrite(file, bytes + 8, PAGE, 0, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_pwrite(file, bytes, PAGE - 1, 0, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_pread(file, bytes, SECTOR, 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_pread(file, bytes, sizeof bytes, 0, TWILL_FOREVER), PAGE + SECTOR);
}

static void a_path_cannot_leave_its_folder(void)
{
    const twill_open_options *const options = TWILL_OPEN_OPTIONS(.beneath = "/tmp");
    twill_io *io;
    must_create("file", 0);
    CHECK_OK(twill_mkdir("tmp/d", 0755, TWILL_FOREVER));
    CHECK_OK(twill_open_with(&io, "d/../d", O_RDONLY, options, TWILL_FOREVER));
    CHECK_EQ(twill_open_with(&io, "d/../../file", O_RDONLY, options, TWILL_FOREVER), -EXDEV);
    CHECK_EQ(twill_open_with(&io, "../tmp", O_RDONLY, options, TWILL_FOREVER), -EXDEV);
    CHECK_EQ(twill_open_with(&io, "file", O_RDONLY, options, TWILL_FOREVER), -ENOENT);
    CHECK_OK(twill_open_with(&io, "../file", O_RDONLY, TWILL_OPEN_OPTIONS(.beneath = "/"),
                             TWILL_FOREVER));
}

static void a_full_disk_cuts_writes_short_until_space_is_freed(void)
{
    SET_DISK(.capacity = 3 * PAGE);
    twill_io *const file = must_create("file", 0);
    twill_io *const other = must_create("other", 0);
    CHECK_EQ(write_bytes(file, 1, 4 * PAGE, 100), 3 * PAGE - 100);
    CHECK_EQ(write_bytes(file, 1, 1, 3 * PAGE), -ENOSPC);
    CHECK_EQ(write_bytes(file, 2, 3 * PAGE, 0), 3 * PAGE);
    CHECK_OK(twill_fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1, 2 * PAGE,
                             TWILL_FOREVER));
    CHECK_EQ(write_bytes(other, 1, 2 * PAGE, 0), PAGE);
    CHECK_OK(twill_unlink("file", TWILL_FOREVER));
    CHECK_EQ(write_bytes(other, 1, 1, PAGE), -ENOSPC);
    CHECK_OK(twill_close(file));
    CHECK_EQ(write_bytes(other, 1, 4 * PAGE, 0), 3 * PAGE);
}

static void space_that_is_reserved_never_runs_out(void)
{
    twill_io *const file = must_create("file", 0);
    CHECK_OK(twill_fallocate(file, FALLOC_FL_KEEP_SIZE, 0, PAGE, TWILL_FOREVER));
    SET_DISK(.no_space_percent = 100);
    CHECK_EQ(write_bytes(file, 1, PAGE, 0), PAGE);
    CHECK_EQ(write_bytes(file, 1, 1, PAGE), -ENOSPC);
    CHECK_EQ(twill_mkdir("folder", 0755, TWILL_FOREVER), -ENOSPC);
    CHECK_EQ(size_of("folder"), -ENOENT);
}

static void a_failed_write_may_have_written_a_part(void)
{
    twill_io *const file = must_create("file", 0);
    SET_DISK(.write_error_percent = 100, .read_error_percent = 100);
    for (int i = 0; i < 4; i++)
        CHECK_EQ(write_bytes(file, 1, PAGE, 0), -EIO);
    CHECK(size_of("file") > 0 && size_of("file") < PAGE);
    CHECK_EQ(twill_read(file, &(char){0}, 1, TWILL_FOREVER), -EIO);
    CHECK_OK(twill_disk_set(twill_host_self(), NULL));
    CHECK_EQ(byte_at(file, 0), 1);
}

static void a_call_takes_its_latency_and_changes_nothing_if_it_times_out(void)
{
    twill_io *const file = must_create("file", O_APPEND);
    SET_DISK(.latency = TWILL_SEC);
    const twill_time start = twill_now();
    CHECK_OK(twill_fsync(file, TWILL_FOREVER));
    CHECK(twill_now() >= start + TWILL_SEC && twill_now() < start + 2 * TWILL_SEC);
    off_t written = 0;
    for (int i = 0; i < 40; i++) {
        const ssize_t result = twill_write(file, "x", 1, twill_after(TWILL_MS));
        CHECK(result == 1 || result == -ETIMEDOUT);
        written += result == 1;
    }
    CHECK(written > 0 && written < 40);
    CHECK_EQ(size_of("file"), written);
    twill_io_abort(file);
    CHECK_EQ(twill_fsync(file, TWILL_FOREVER), -EBADF);
}

static void a_call_whose_deadline_has_passed_may_still_be_made(void)
{
    twill_io *const file = must_create("file", O_APPEND);
    int made = 0;
    off_t written = 0;
    for (int i = 0; i < 60; i++) {
        const int error = twill_mkdir("folder", 0755, twill_after(-5));
        CHECK(error == 0 || error == -ETIMEDOUT);
        CHECK_EQ(twill_rmdir("folder", TWILL_FOREVER), error ? -ENOENT : 0);
        made += !error;
        written += twill_write(file, "x", 1, twill_after(-5)) == 1;
        CHECK_EQ(twill_mkdir("folder", 0755, TWILL_NOWAIT), -ETIMEDOUT);
    }
    CHECK(made > 0 && made < 60 && written > 0 && written < 60);
    CHECK_EQ(size_of("file"), written);
}

enum { RECORD = 2 * PAGE + 100, RECORDS = 100 };

static int write_records(void *flags)
{
    twill_io *const file = must_open("file", O_WRONLY | *(const int *)flags);
    for (int i = 0; i < RECORDS; i++) {
        char bytes[RECORD];
        memset(bytes, 1 + (int)draw(255), sizeof bytes);
        const struct iovec parts[] = {{bytes, 7}, {NULL, 0}, {bytes + 7, RECORD - 7}};
        CHECK_EQ(twill_pwritev(file, parts, 3, 0, TWILL_FOREVER), RECORD);
    }
    return 0;
}

static bool is_torn(twill_io *file, off_t at)
{
    char bytes[RECORD];
    CHECK_EQ(twill_pread(file, bytes, RECORD, at, TWILL_FOREVER), RECORD);
    return memcmp(bytes, bytes + 1, RECORD - 1) != 0;
}

static void a_read_beside_a_write_may_be_torn(void)
{
    twill_io *const file = must_create("file", 0);
    CHECK_EQ(write_bytes(file, 0, RECORD, 0), RECORD);
    twill_fiber *const writer = must_spawn(write_records, &(int){0});
    unsigned torn = 0;
    for (int i = 0; i < RECORDS; i++)
        torn += is_torn(file, 0);
    CHECK_OK(must_join(writer));
    CHECK(torn > 0 && torn < RECORDS / 2);
    CHECK(!is_torn(file, 0));
}

static void long_appends_do_not_interleave(void)
{
    twill_io *const file = must_create("file", 0);
    twill_fiber *const writer = must_spawn(write_records, &(int){O_APPEND});
    CHECK_OK(write_records(&(int){O_APPEND}) || must_join(writer));
    CHECK_EQ(size_of("file"), 2 * RECORDS * RECORD);
    for (off_t i = 0; i < (off_t)2 * RECORDS; i++)
        CHECK(!is_torn(file, i * RECORD));
}

static void a_truncation_never_comes_in_the_middle_of_a_write(void)
{
    twill_io *const file = must_create("file", 0);
    twill_fiber *const writer = must_spawn(write_records, &(int){0});
    for (int i = 0; i < RECORDS; i++) {
        CHECK_OK(twill_truncate("file", 0, TWILL_FOREVER));
        CHECK_NE(byte_at(file, 0), 0);
    }
    CHECK_OK(must_join(writer));
}

static void bad_settings_are_refused(void)
{
    twill_host *const self = twill_host_self();
    CHECK_EQ(twill_disk_set(NULL, NULL), -EINVAL);
    CHECK_EQ(twill_disk_set(self, TWILL_DISK_OPTIONS(.latency = -1)), -EINVAL);
    CHECK_EQ(twill_disk_set(self, TWILL_DISK_OPTIONS(.sync_error_percent = 101)), -EINVAL);
}

struct failed_sync {
    int64_t pause; /* before it is read again */
    unsigned olds;
};

static void fail_a_sync(void *unused)
{
    (void)unused;
    twill_io *const file = must_create("file", 0);
    twill_io *const other = must_create("file", O_SYNC);
    CHECK_OK(twill_flock(file, LOCK_EX, TWILL_FOREVER));
    CHECK_EQ(write_bytes(other, 1, SECTOR, 0), SECTOR);
    CHECK_EQ(write_bytes(file, 2, SECTOR, 0), SECTOR);
    SET_DISK(.sync_error_percent = 100);
    CHECK_EQ(twill_fsync(file, TWILL_FOREVER), -EIO);
    SET_DISK(.sync_error_percent = 0);
    CHECK_EQ(write_bytes(file, 3, 1, SECTOR), 1);
    CHECK_OK(twill_fsync(file, TWILL_FOREVER));
    CHECK_OK(twill_fsync(must_open("file", O_RDONLY), TWILL_FOREVER));
    CHECK_EQ(twill_fdatasync(other, TWILL_FOREVER), -EIO);
    CHECK_OK(twill_fdatasync(other, TWILL_FOREVER));
    CHECK_EQ(byte_at(file, 0), 2);
}

static void read_after_failed_sync(void *arg)
{
    struct failed_sync *const trial = arg;
    twill_io *const file = must_open("file", O_RDONLY);
    CHECK_OK(twill_flock(file, LOCK_EX | LOCK_NB, TWILL_FOREVER));
    CHECK_OK(twill_sleep(trial->pause));
    trial->olds += byte_at(file, 0) == 1;
    CHECK_EQ(byte_at(file, SECTOR), 3);
}

/* Of 40 runs. */
static unsigned count_olds(int crash, int64_t pause)
{
    struct failed_sync trial = {.pause = pause};
    explore_story((struct story){fail_a_sync, read_after_failed_sync, &trial, .crash = crash}, 40);
    return trial.olds;
}

static void what_a_failed_sync_drops_lasts_only_in_the_cache(void)
{
    CHECK_EQ(count_olds(TWILL_CRASH_PROCESS, 0), 0);
    CHECK_GE(count_olds(TWILL_CRASH_PROCESS, 33 * TWILL_SEC), 28);
    CHECK_GE(count_olds(TWILL_CRASH_MACHINE, 0), 28);
}

static int leave_open(void *out)
{
    *(twill_io **)out = must_create("file", 0);
    return 0;
}

static int hang_with_a_file(void *unused)
{
    (void)unused;
    CHECK_EQ(write_bytes(must_create("file", 0), 1, PAGE, 0), PAGE);
    return twill_sleep_until(TWILL_FOREVER);
}

static void a_run_may_end_with_files_open(void)
{
    twill_io *file;
    CHECK_EQ(twill_disk_set(NULL, NULL), -ENOTSUP);
    CHECK_OK(twill_simulate(leave_open, &file, 1));
    CHECK_EQ(write_bytes(file, 1, 1, 0), -EBADF);
    CHECK_OK(twill_close(file));
    CHECK_EQ(twill_simulate(hang_with_a_file, NULL, 1), -EDEADLK);
}

int main(void)
{
    const struct test tests[] = {
        HOST_TEST(it_starts_with_only_tmp_and_keeps_the_hosts_time),
        HOST_TEST(a_huge_sparse_file_takes_only_the_pages_written),
        HOST_TEST(a_file_cannot_grow_beyond_the_limit_of_ext4),
        HOST_TEST(a_file_is_not_a_socket),
        HOST_TEST(direct_calls_must_be_aligned),
        HOST_TEST(a_path_cannot_leave_its_folder),
        HOST_TEST(a_full_disk_cuts_writes_short_until_space_is_freed),
        HOST_TEST(space_that_is_reserved_never_runs_out),
        HOST_TEST(a_failed_write_may_have_written_a_part),
        HOST_TEST(a_call_takes_its_latency_and_changes_nothing_if_it_times_out),
        HOST_TEST(a_call_whose_deadline_has_passed_may_still_be_made),
        HOST_TEST(a_read_beside_a_write_may_be_torn),
        HOST_TEST(long_appends_do_not_interleave),
        HOST_TEST(a_truncation_never_comes_in_the_middle_of_a_write),
        HOST_TEST(bad_settings_are_refused),
        TEST(what_a_failed_sync_drops_lasts_only_in_the_cache),
        TEST(a_run_may_end_with_files_open),
    };
    return RUN_TESTS(tests);
}
