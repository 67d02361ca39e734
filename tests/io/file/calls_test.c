/* What the differential test cannot see: bad arguments, deadlines, workers, dumps and size. */
#include <dirent.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "io/fixtures.h"

static void bad_arguments_are_refused(void)
{
    struct stat status;
    twill_directory_entry *entries = NULL;
    twill_io *const file = pattern_file(1);
    CHECK_EQ(twill_fdatasync(NULL, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_fstat(file, NULL, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_flock(NULL, LOCK_EX, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_flock(file, LOCK_NB, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_preadv(file, NULL, 1, 0, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_pwritev(file, &(struct iovec){"x", 1}, 1, -1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_stat(NULL, &status, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_rename("", NULL, 0, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_link("", NULL, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_list_directory(NULL, ".", TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_list_directory(&entries, NULL, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_sync_directory(NULL, TWILL_FOREVER), -EINVAL);
    twill_io_abort(file);
    CHECK_EQ(twill_ftruncate(file, 0, TWILL_FOREVER), -EBADF);
    CHECK_OK(twill_close(file));
}

static void a_pipe_answers_as_the_system_does_and_errno_is_left_alone(void)
{
    const struct pair pair = pipe_pair();
    struct stat status;
    twill_directory_entry *entries = NULL;
    errno = EDOM;
    CHECK_OK(twill_fstat(pair.far, &status, TWILL_FOREVER));
    CHECK(S_ISFIFO(status.st_mode));
    CHECK_EQ(twill_fdatasync(pair.far, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_ftruncate(pair.far, 0, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_fallocate(pair.far, 0, 0, 1, TWILL_FOREVER), -ESPIPE);
    CHECK_EQ(twill_pwritev(pair.far, &(struct iovec){"x", 1}, 1, 0, TWILL_FOREVER), -ESPIPE);
    CHECK_GE(twill_list_directory(&entries, "/", TWILL_FOREVER), 1);
    CHECK_EQ(errno, EDOM);
    twill_directory_free(entries);
    close_pair(pair);
}

static int make_directory(void *path)
{
    return twill_mkdir(path, 0700, TWILL_FOREVER);
}

static void a_call_that_is_refused_changes_nothing(void)
{
    const struct scratch scratch = new_scratch();
    CHECK_EQ(twill_mkdir(scratch.path, 0700, TWILL_NOWAIT), -ETIMEDOUT);
    twill_fiber *const fiber = must_spawn(make_directory, (void *)scratch.path);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), -ECANCELED);
    CHECK_EQ(twill_rmdir(scratch.path, TWILL_FOREVER), -ENOENT);
    delete_scratch(&scratch);
}

static int empty_file(void *path)
{
    return twill_truncate(path, 0, twill_after(TWILL_MS));
}

/* truncate(2) waits in the kernel for as long as a lease is held. */
static void a_slow_call_holds_no_worker_shows_in_a_dump_and_runs_to_its_end(void)
{
    const struct scratch scratch = new_scratch();
    CHECK_OK(twill_replace_file(scratch.path, "text", 4, 0600, TWILL_FOREVER));
    const int fd = open(scratch.path, O_RDONLY | O_CLOEXEC);
    CHECK(signal(SIGIO, SIG_IGN) != SIG_ERR);
    if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0) {
        twill_fiber *const fiber = must_spawn(empty_file, (void *)scratch.path);
        POLL_UNTIL(fcntl(fd, F_GETLEASE) == F_UNLCK);
        char text[8192] = "";
        const int dump = memfd_create("dump", MFD_CLOEXEC);
        CHECK_OK(twill_dump(twill_runtime_self(), dump));
        CHECK_GE(pread(dump, text, sizeof text - 1, 0), 1);
        CHECK_CONTAINS(text, "waits for file");
        CHECK_OK(close(dump));
        twill_cancel(fiber);
        CHECK_OK(fcntl(fd, F_SETLEASE, F_UNLCK));
        CHECK_OK(must_join(fiber));
        CHECK_EQ(lseek(fd, 0, SEEK_END), 0);
    } else {
        test_mark_skipped("the file system has no leases");
    }
    CHECK_OK(close(fd));
    delete_scratch(&scratch);
}

/* Names rise with their numbers, and between them have every byte that a name may. */
static void name_number(char name[8], size_t number)
{
    enum { DIGITS = 254 };
    const size_t digits[] = {number / DIGITS + 1, number % DIGITS + 1};
    snprintf(name, 8, "n%c%c", (int)(digits[0] + (digits[0] >= '/')),
             (int)(digits[1] + (digits[1] >= '/')));
}

static void a_large_directory_is_listed_in_the_order_of_its_bytes(void)
{
    const size_t count = test_is_slowed() ? 2000 : 20000;
    const struct scratch scratch = new_scratch();
    const int folder = open(scratch.folder, O_RDONLY | O_CLOEXEC);
    char name[8];
    CHECK_OK(mkfifo(scratch.path, 0600));
    for (size_t i = 0; i < count; i++) {
        name_number(name, i);
        CHECK_OK(linkat(folder, "item", folder, name, 0));
    }
    CHECK_OK(unlink(scratch.path));
    twill_directory_entry *entries = NULL;
    CHECK_EQ(twill_list_directory(&entries, scratch.folder, TWILL_FOREVER), count);
    for (size_t i = 0; i < count; i++) {
        name_number(name, i);
        CHECK_TEXT(entries[i].name, name);
        CHECK_EQ(entries[i].type, DT_FIFO);
        CHECK_OK(unlinkat(folder, name, 0));
    }
    twill_directory_free(entries);
    CHECK_OK(close(folder));
    delete_scratch(&scratch);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(bad_arguments_are_refused, 1),
        TEST(a_pipe_answers_as_the_system_does_and_errno_is_left_alone),
        FIBER_TEST(a_pipe_answers_as_the_system_does_and_errno_is_left_alone, 1),
        TEST_WITHOUT_SPARES(a_call_that_is_refused_changes_nothing, 1),
        TEST_WITHOUT_SPARES(a_slow_call_holds_no_worker_shows_in_a_dump_and_runs_to_its_end, 1),
        FIBER_TEST(a_large_directory_is_listed_in_the_order_of_its_bytes, 1),
    };
    return RUN_TESTS(tests);
}
