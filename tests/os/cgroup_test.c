/* The CPU quota, read from made-up trees in a scratch folder, which is the working directory. */
#include "os/cgroup.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/test.h"

#define NO_LIMIT UINT_MAX
#define ROOT_MOUNT "21 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
#define V2_MOUNT "30 21 0:26 / v2 rw,nosuid shared:4 master:2 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNT "31 21 0:27 / v1 rw - cgroup cgroup rw,cpu,cpuacct\n"

static void put(const char *path, const char *text)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char folder[256];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        CHECK(mkdir(folder, 0700) == 0 || errno == EEXIST);
    }
    FILE *file = fopen(path, "we");
    CHECK(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

static unsigned limit_for(const char *membership, const char *mounts)
{
    put("membership", membership);
    put("mounts", mounts);
    errno = EDOM;
    const unsigned limit = cgroup_cpu_limit("membership", "mounts");
    CHECK_EQ(errno, EDOM);
    return limit;
}

static void a_quota_is_rounded_up_and_a_malformed_one_is_none(void)
{
    static const struct {
        const char *text;
        unsigned limit;
    } cases[] = {
        {"200000 100000\n", 2},
        {"200001 100000\n", 3},
        {"1000 100000\n", 1},
        {"300000 100000", 3},
        {"300000 100000\r\n", 3},
        {"max 100000\n", NO_LIMIT},
        {"", NO_LIMIT},
        {"200000\n", NO_LIMIT},
        {"200000 0\n", NO_LIMIT},
        {"0 100000\n", NO_LIMIT},
        {"-1 100000\n", NO_LIMIT},
        {"200000 -5\n", NO_LIMIT},
        {"2.5 1\n", NO_LIMIT},
        {"4294967296 1\n", NO_LIMIT},
        {"99999999999999999999999 1\n", NO_LIMIT},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_set_detail(cases[i].text);
        put("v2/job/cpu.max", cases[i].text);
        CHECK_EQ(limit_for("0::/job\n", ROOT_MOUNT V2_MOUNT), cases[i].limit);
    }
}

static void the_tightest_of_a_group_and_its_ancestors_counts(void)
{
    put("v2/a/b/c/cpu.max", "max 100000\n");
    put("v2/a/b/cpu.max", "800000 100000\n");
    put("v2/a/cpu.max", "300000 100000\n");
    put("v2/a/sibling/cpu.max", "100000 100000\n");
    put("cpu.max", "100000 100000\n");
    CHECK_EQ(limit_for("0::/a/b/c\n", V2_MOUNT), 3);
    put("v2/cpu.max", "200000 100000\n");
    CHECK_EQ(limit_for("0::/a/b/c\n", V2_MOUNT), 2);
    CHECK_EQ(limit_for("0::/\n", V2_MOUNT), 2);
    CHECK_EQ(limit_for("0::/a/sibling\n", V2_MOUNT), 1);
}

static void v1_has_the_quota_under_the_cpu_controller_alone(void)
{
    put("v1/pod/box/cpu.cfs_quota_us", "-1\n");
    put("v1/pod/box/cpu.cfs_period_us", "100000\n");
    put("v1/pod/cpu.cfs_quota_us", "125000\n");
    put("v1/pod/cpu.cfs_period_us", "50000\n");
    put("v1/other/cpu.cfs_quota_us", "1000\n");
    put("v1/other/cpu.cfs_period_us", "100000\n");
    const char *const groups =
        "5:cpuset:/other\n4:cpuacct,cpu:/pod/box\n1:name=x:/other\n0::/other\n";
    CHECK_EQ(limit_for(groups, V2_MOUNT V1_MOUNT), 3);
    CHECK_EQ(limit_for(groups, "31 21 0:27 / v1 rw - cgroup cpu rw,cpuset,cpuacct\n"), NO_LIMIT);
    CHECK_OK(unlink("v1/pod/cpu.cfs_period_us"));
    CHECK_EQ(limit_for(groups, V1_MOUNT), NO_LIMIT);
}

static void a_container_sees_its_own_group_at_the_top(void)
{
    const char *const mount = "30 21 0:26 /docker/abc v2 ro - cgroup2 cgroup rw\n";
    put("v2/cpu.max", "400000 100000\n");
    put("v2/inner/cpu.max", "200000 100000\n");
    CHECK_EQ(limit_for("0::/docker/abc\n", mount), 4);
    CHECK_EQ(limit_for("0::/docker/abc/inner\n", mount), 2);
    CHECK_EQ(limit_for("0::/docker/abcdef\n", mount), NO_LIMIT);
    CHECK_EQ(limit_for("0::/docker\n", mount), NO_LIMIT);
}

static void paths_may_hold_escapes_and_colons(void)
{
    put("my - cg\\s/a:b c/cpu.max", "500000 100000\n");
    CHECK_EQ(limit_for("0::/the top/a:b c\n",
                       "30 21 0:26 /the\\040top my\\040-\\040cg\\134s rw - cgroup2 none rw\n"),
             5);
}

static void malformed_lines_are_passed_over(void)
{
    put("v2/job/cpu.max", "200000 100000\n");
    const char *const junk =
        "\n - \n1 2 - cgroup2\n1 2 3 / - cgroup2 x rw\n1 2 3 / v2\\04 rw - cgroup2 x rw\n\\";
    CHECK_EQ(limit_for("0::/job\n", junk), NO_LIMIT);
    CHECK_EQ(limit_for("\n0\n0:\n:::\n", V2_MOUNT), NO_LIMIT);
    CHECK_EQ(limit_for("\njunk\n0:\n0::/job", "junk\n\n - \n" V2_MOUNT), 2);
    CHECK_EQ(limit_for("", ""), NO_LIMIT);
    CHECK_EQ(cgroup_cpu_limit("absent", "mounts"), NO_LIMIT);
    CHECK_EQ(cgroup_cpu_limit("membership", "absent"), NO_LIMIT);
    CHECK_EQ(cgroup_cpu_limit("v2", "v2"), NO_LIMIT);
}

static void a_very_long_mount_line_hides_no_later_one(void)
{
    static char mounts[100000];
    snprintf(mounts, sizeof mounts, "1 1 0:1 / / rw - overlay overlay lowerdir=%090000d\n" V2_MOUNT,
             0);
    put("v2/job/cpu.max", "200000 100000\n");
    CHECK_EQ(limit_for("0::/job\n", mounts), 2);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void in_scratch_folder(const struct test *test)
{
    char folder[] = P_tmpdir "/twill-cgroup-XXXXXX";
    CHECK(mkdtemp(folder) != NULL && chdir(folder) == 0);
    test->body();
    CHECK(chdir("/") == 0 && nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

#define TREE_TEST(fn) ((struct test){.name = #fn, .body = (fn), .wrapper = in_scratch_folder})

int main(void)
{
    const struct test tests[] = {
        TREE_TEST(a_quota_is_rounded_up_and_a_malformed_one_is_none),
        TREE_TEST(the_tightest_of_a_group_and_its_ancestors_counts),
        TREE_TEST(v1_has_the_quota_under_the_cpu_controller_alone),
        TREE_TEST(a_container_sees_its_own_group_at_the_top),
        TREE_TEST(paths_may_hold_escapes_and_colons),
        TREE_TEST(malformed_lines_are_passed_over),
        TREE_TEST(a_very_long_mount_line_hides_no_later_one),
    };
    return RUN_TESTS(tests);
}
