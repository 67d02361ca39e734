/* raft --explore. The mutation suite plants bugs that the first test has to find. */
#include <stdio.h>

#include "examples/shell.h"

static void explore(size_t seeds, const char *options)
{
    char command[128];
    (void)snprintf(command, sizeof command, "example raft --explore %zu %s", seeds, options);
    CHECK_TEXT(shell(command, 0)->out, "every seed passed\n");
}

static void the_cluster_is_safe_and_recovers_under_faults(void)
{
    explore(test_scaled(2000), "");
}

/* In one process, so that a sanitizer sees what the crashes leak. */
static void each_seed_runs_the_same_way_twice(void)
{
    explore(test_scaled(100), "--first-seed 2000 --processes 1 --check-determinism");
}

int main(void)
{
    const struct test tests[] = {
        TEST(the_cluster_is_safe_and_recovers_under_faults),
        TEST(each_seed_runs_the_same_way_twice),
    };
    return RUN_TESTS(tests);
}
