#include <ftw.h>
#include <sys/stat.h>

#include "io/fixtures.h"
#include "os/file_cache.h"

static void write_file(const char *path, const char *text)
{
    FILE *const file = fopen(path, "we");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void link_absolutely(const char *target, const char *name)
{
    char *const real = realpath(target, NULL);
    CHECK(real);
    CHECK_OK(symlink(real, name));
    free(real);
}

/* Files inside the root have 2 bytes, and those outside 3. */
static void make_tree(void)
{
    CHECK_OK(mkdir("root", 0700) || mkdir("root/sub", 0700) || mkdir("root2", 0700));
    write_file("root/sub/file", "in");
    write_file("root2/file", "out");
    CHECK_OK(symlink("sub/file", "root/near") || symlink("../sub", "root/sub/up") ||
             symlink("../root2", "root/away") || symlink("loop", "root/loop") ||
             symlink("root", "current"));
    link_absolutely("root/sub", "root/absolute");
    link_absolutely("root2/file", "root/absolute_away");
}

/* Returns the file's size, or an error. */
static int size_of(const char *folder, const char *path, unsigned try_cache, twill_time deadline)
{
    twill_io *file = NULL;
    struct stat status;
    const int error = twill_open_with(
        &file, path, O_RDONLY,
        TWILL_OPEN_OPTIONS(.beneath = folder, .status = &status, .try_cache = try_cache), deadline);
    CHECK_OK(twill_close(file));
    return error ? error : (int)status.st_size;
}

static void a_path_opens_only_if_it_ends_inside(void)
{
    static const struct {
        const char *path;
        int result;
    } cases[] = {
        {"sub/file", 2},
        {"sub/../sub//file", 2},
        {"near", 2},
        {"sub/up/file", 2},
        {"absolute/file", 2},
        {"away/file", -EXDEV},
        {"absolute_away", -EXDEV},
        {"../root2/file", -EXDEV},
        {"..", -EXDEV},
        {"/sub/file", -EXDEV},
        {"missing", -ENOENT},
        {"", -ENOENT},
        {"sub/file/", -ENOTDIR},
        {"loop", -ELOOP},
        {"../root/sub/file", -EXDEV},
        {"../missing", -EXDEV},
        {"sub/up/../../root/near", -EXDEV},
        {"away/../root/near", -EXDEV},
        {"absolute/../sub/../near", 2},
    };
    for (size_t i = 0; i < 4 * COUNT_OF(cases); i++) {
        test_set_detail(cases[i / 4].path);
        CHECK_EQ(size_of(i & 2 ? "current" : "root/", cases[i / 4].path, i & 1, TWILL_FOREVER),
                 cases[i / 4].result);
    }
    CHECK_EQ(size_of("", "etc/passwd", 1, TWILL_FOREVER), -ENOENT);
    twill_io *file = NULL;
    CHECK_EQ(twill_open_with(&file, "new", O_CREAT | O_WRONLY,
                             TWILL_OPEN_OPTIONS(.beneath = "root"), TWILL_FOREVER),
             -EINVAL);
}

static void a_cached_name_needs_no_helper(void)
{
    const int fd = open_resolving(AT_FDCWD, "root/sub/file", O_RDONLY, LOOKUP_IN_CACHE);
    SKIP_IF(fd < 0, "no RESOLVE_CACHED here");
    CHECK_OK(close(fd));
    const int64_t threads = test_threads();
    CHECK_EQ(size_of("root", "sub/file", 1, TWILL_NOWAIT), 2);
    CHECK_EQ(size_of(NULL, "root2/file", 1, TWILL_NOWAIT), 3);
    CHECK_EQ(test_threads(), threads);
    CHECK_EQ(size_of("root", "sub/file", 0, TWILL_NOWAIT), -ETIMEDOUT);
}

static int swap_until_told(void *is_done)
{
    while (!atomic_load((atomic_bool *)is_done))
        CHECK_OK(renameat2(AT_FDCWD, "root/sub", AT_FDCWD, "root/away", RENAME_EXCHANGE));
    return 0;
}

/* The absolute link sends each open the way that it takes without openat2. */
static void swapping_a_folder_for_a_link_never_leads_outside(void)
{
    atomic_bool is_done = false;
    struct test_thread swapper;
    must_start_thread(&swapper, swap_until_told, &is_done);
    for (size_t i = 0; i < test_scaled(20000); i++)
        CHECK_NE(size_of("root", i & 1 ? "absolute/file" : "sub/file", 1, TWILL_FOREVER), 3);
    atomic_store(&is_done, true);
    CHECK_OK(must_join_thread(&swapper));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_path_opens_only_if_it_ends_inside, 1),
        TEST(a_path_opens_only_if_it_ends_inside),
        TEST_WITHOUT_SPARES(a_cached_name_needs_no_helper, 1),
        TEST(swapping_a_folder_for_a_link_never_leads_outside),
    };
    const struct scratch scratch = new_scratch();
    CHECK_OK(chdir(scratch.folder));
    make_tree();
    const int status = RUN_TESTS(tests);
    CHECK_OK(nftw(scratch.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
    return status;
}
