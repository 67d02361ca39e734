/* examples/count, on trees made for each test in a scratch directory. */
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "shell.h"

static void in_scratch_directory(const struct test *test)
{
    char path[] = "/tmp/twill-count-XXXXXX";
    CHECK(mkdtemp(path) != NULL);
    CHECK_OK(chdir(path));
    test->body();
    shell("chmod -R u+rwx . && rm -rf -- \"$(pwd -P)\"", 0);
    CHECK_OK(chdir("/"));
}

#define TREE_TEST(fn) ((struct test){.name = #fn, .body = (fn), .wrapper = in_scratch_directory})

static void totals_equal_those_of_wc(void)
{
    shell("mkdir -p a/b/c empty && : >a/nothing && printf 'no newline' >a/b/open &&"
          "printf 'dos\\r\\nold mac\\r' >a/b/c/returns && printf '\\0\\n\\377\\n' >binary &&"
          "seq 200000 >large && for i in $(seq 600); do echo $i >a/$i; done",
          0);
    char expected[128];
    const char *wc = "printf '%d lines, %d bytes' $(find . -type f -exec cat {} + | wc -l -c)";
    (void)snprintf(expected, sizeof expected, "%.64s, 605 files\n", shell(wc, 0)->out);
    CHECK_TEXT(shell("example count .", 0)->out, expected);
    CHECK_TEXT(shell("example count empty", 0)->out, "0 lines, 0 bytes, 0 files\n");
    CHECK_TEXT(shell("example count binary a/b/", 0)->out, "3 lines, 27 bytes, 3 files\n");
}

static void odd_names_are_counted(void)
{
    shell("for name in 'a b' -n '%s%n' '*' .hidden \"$(printf 'two\\nlines')\""
          " \"$(printf '\\377\\376')\" \"$(printf '%0255d' 0)\"; do echo x >\"./$name\"; done",
          0);
    CHECK_TEXT(shell("example count .", 0)->out, "8 lines, 16 bytes, 8 files\n");
}

static void links_and_fifos_in_a_tree_are_passed_over(void)
{
    shell("mkdir tree && cd tree && echo x >file && mkfifo fifo && ln -s . loop &&"
          "ln -s self self && ln -s file alias && ln -s missing dangling && ln -s tree ../named",
          0);
    CHECK_TEXT(shell("example count tree", 0)->out, "1 lines, 2 bytes, 1 files\n");
    CHECK_TEXT(shell("example count named", 0)->out, "1 lines, 2 bytes, 1 files\n");
    CHECK_CONTAINS(shell("example count tree/fifo", 1)->err, "tree/fifo: not a regular file");
    CHECK_CONTAINS(shell("example count tree/self", 1)->err, "tree/self: ");
}

static void what_cannot_be_read_is_named_and_the_rest_is_counted(void)
{
    /* Without these, programs that root starts obey permissions too. */
    SKIP_IF(geteuid() == 0 && (prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) != 0 ||
                               prctl(PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH, 0, 0, 0) != 0),
            "root cannot give up its right to read everything");
    shell("mkdir shut && echo x | tee open shut/inside \"$(printf 'se\\ncret')\" && chmod 0 s*", 0);
    const struct test_child *count = shell("example count . missing", 1);
    CHECK_TEXT(count->out, "1 lines, 2 bytes, 1 files\n");
    CHECK_CONTAINS(count->err, "count: ./se\\012cret: Permission denied\n");
    CHECK_CONTAINS(count->err, "count: ./shut: Permission denied\n");
    CHECK_CONTAINS(count->err, "count: missing: No such file or directory\n");
}

static void bad_usage_and_a_failed_write_are_reported(void)
{
    CHECK_CONTAINS(shell("example count", 2)->err, "usage");
    CHECK_CONTAINS(shell("example count ''", 1)->err, "No such file");
    CHECK_CONTAINS(shell("example count . >/dev/full", 1)->err, "No space left");
}

int main(void)
{
    const struct test tests[] = {
        TREE_TEST(totals_equal_those_of_wc),
        TREE_TEST(odd_names_are_counted),
        TREE_TEST(links_and_fifos_in_a_tree_are_passed_over),
        TREE_TEST(what_cannot_be_read_is_named_and_the_rest_is_counted),
        TREE_TEST(bad_usage_and_a_failed_write_are_reported),
    };
    return RUN_TESTS(tests);
}
