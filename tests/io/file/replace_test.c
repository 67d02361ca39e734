#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "io/fixtures.h"

#define ACCESS_LIST "system.posix_acl_access"

enum { SIZE = 20000 };

static int replace_with(const char *path, const char *text)
{
    return twill_replace_file(path, text, strlen(text), 0600, TWILL_FOREVER);
}

static size_t read_whole(const char *path, char *bytes, size_t room)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t count = read(fd, bytes, room);
    CHECK_GE(count, 0);
    CHECK_OK(close(fd));
    return (size_t)count;
}

static void check_contents(const char *path, const char *expected)
{
    char text[64] = "";
    (void)read_whole(path, text, sizeof text - 1);
    CHECK_TEXT(text, expected);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    CHECK_OK(lstat(path, &status));
    return status;
}

/* Here and below, delete_scratch fails if a temporary is left. */
static void a_file_keeps_its_permissions_and_its_owner(void)
{
    const struct scratch scratch = new_scratch();
    CHECK_OK(replace_with(scratch.path, "old"));
    CHECK_EQ(status_of(scratch.path).st_mode, S_IFREG | 0600);
    const bool is_given_away = chown(scratch.path, 1234, 5678) == 0;
    CHECK_OK(chmod(scratch.path, 02676));
    CHECK_OK(twill_replace_file(scratch.path, NULL, 0, 0600, TWILL_FOREVER));
    const struct stat status = status_of(scratch.path);
    CHECK_EQ(status.st_size, 0);
    CHECK_EQ(status.st_mode, S_IFREG | 02676);
    CHECK(!is_given_away || (status.st_uid == 1234 && status.st_gid == 5678));
    delete_scratch(&scratch);
}

static void a_file_keeps_its_access_control_list(void)
{
    /* A version; then a tag, permissions and an id for the owner, user 7, group, mask and others.
     */
    static const uint16_t list[] = {2,      0,      1,    6, 0xffff, 0xffff, 2,    6,
                                    7,      0,      4,    0, 0xffff, 0xffff, 0x10, 6,
                                    0xffff, 0xffff, 0x20, 0, 0xffff, 0xffff};
    const struct scratch scratch = new_scratch();
    CHECK_OK(replace_with(scratch.path, "old"));
    const bool has_list = setxattr(scratch.path, ACCESS_LIST, list, sizeof list, 0) == 0;
    CHECK_OK(replace_with(scratch.path, "new"));
    char kept[sizeof list];
    const ssize_t size = getxattr(scratch.path, ACCESS_LIST, kept, sizeof kept);
    delete_scratch(&scratch);
    SKIP_IF(!has_list, "the file system has no access control lists");
    CHECK_EQ(size, sizeof list);
    CHECK_OK(memcmp(kept, list, sizeof list));
}

static void a_link_stays_and_what_it_leads_to_is_made_or_replaced(void)
{
    const struct scratch here = new_scratch();
    const struct scratch there = new_scratch();
    CHECK_OK(symlink(there.path, here.path));
    CHECK_OK(replace_with(here.path, "made"));
    check_contents(there.path, "made");
    CHECK_OK(replace_with(here.path, "replaced"));
    check_contents(there.path, "replaced");
    CHECK(S_ISLNK(status_of(here.path).st_mode));

    CHECK_OK(unlink(there.path));
    CHECK_OK(symlink(here.path, there.path));
    CHECK_EQ(replace_with(here.path, "loop"), -ELOOP);
    delete_scratch(&here);
    delete_scratch(&there);
}

static void only_a_regular_file_is_replaced(void)
{
    const struct scratch scratch = new_scratch();
    CHECK_OK(mkfifo(scratch.path, 0600));
    CHECK_EQ(replace_with(scratch.path, "x"), -EINVAL);
    CHECK_EQ(replace_with(scratch.folder, "x"), -EISDIR);
    CHECK_EQ(replace_with("", "x"), -ENOENT);
    CHECK_EQ(replace_with(NULL, "x"), -EINVAL);
    CHECK_EQ(twill_replace_file(scratch.path, NULL, 1, 0600, TWILL_FOREVER), -EINVAL);
    delete_scratch(&scratch);
}

static void replace_beyond_a_size_limit(void)
{
    const struct scratch scratch = new_scratch();
    CHECK_OK(replace_with(scratch.path, "old"));
    CHECK(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    struct rlimit usual;
    CHECK_OK(getrlimit(RLIMIT_FSIZE, &usual));
    CHECK_OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max}));
    const int error = replace_with(scratch.path, "too long");
    CHECK_OK(setrlimit(RLIMIT_FSIZE, &usual));
    CHECK_EQ(error, -EFBIG);
    check_contents(scratch.path, "old");
    delete_scratch(&scratch);
}

static void a_failed_write_leaves_the_old_contents_and_nothing_else(void)
{
    struct test_child child;
    test_fork(&child, replace_beyond_a_size_limit);
    CHECK_EXIT(&child, 0);
}

static int replace_with_new(void *path)
{
    return replace_with(path, "new");
}

static void a_cancelled_call_has_done_all_or_nothing(void)
{
    const struct scratch scratch = new_scratch();
    struct test_rng rng = test_rng_new(0);
    for (size_t i = 0; i < test_scaled(100); i++) {
        CHECK_OK(replace_with(scratch.path, "old"));
        twill_fiber *const fiber = must_spawn(replace_with_new, (void *)scratch.path);
        CHECK_OK(twill_sleep((int64_t)test_rng_below(&rng, 2000) * TWILL_US));
        twill_cancel(fiber);
        const int error = must_join(fiber);
        CHECK(!error || error == -ECANCELED);
        check_contents(scratch.path, error ? "old" : "new");
    }
    delete_scratch(&scratch);
}

static int replace_and_look(void *path)
{
    static atomic_int letters;
    char bytes[SIZE + 1];
    for (int i = 0; i < 10; i++) {
        memset(bytes, letters++, SIZE);
        CHECK_OK(twill_replace_file(path, bytes, SIZE, 0600, TWILL_FOREVER));
        CHECK_EQ(read_whole(path, bytes, sizeof bytes), SIZE);
        CHECK_OK(memcmp(bytes, bytes + 1, SIZE - 1));
    }
    return 0;
}

static void callers_at_once_never_mix_their_contents_even_under_the_longest_name(void)
{
    const struct scratch scratch = new_scratch();
    char path[sizeof scratch.folder + NAME_MAX + 2];
    snprintf(path, sizeof path, "%s/%0*d", scratch.folder, NAME_MAX, 0);
    twill_fiber *fibers[8];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(replace_and_look, path);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(must_join(fibers[i]));
    CHECK_OK(unlink(path));
    delete_scratch(&scratch);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_failed_write_leaves_the_old_contents_and_nothing_else),
        TEST(a_file_keeps_its_permissions_and_its_owner),
        FIBER_TEST(a_file_keeps_its_access_control_list, 1),
        FIBER_TEST(a_link_stays_and_what_it_leads_to_is_made_or_replaced, 1),
        FIBER_TEST(only_a_regular_file_is_replaced, 1),
        FIBER_TEST(a_cancelled_call_has_done_all_or_nothing, 2),
        FIBER_TEST(callers_at_once_never_mix_their_contents_even_under_the_longest_name, 2),
    };
    return RUN_TESTS(tests);
}
