/* The examples of coordination: pipeline, hedge, executor and cxx. */
#include "shell.h"

static void pipeline_prints_every_block_in_order(void)
{
    CHECK_TEXT(shell("example pipeline 3", 0)->out, "0 1229\n10000 1033\n20000 983\n");

    /* More blocks than its window holds. There are 41538 primes below 500000. */
    const char *sum = "example pipeline 50 | { total=0 next=0; while read -r first primes; do"
                      " [ $first = $next ] || exit 1;"
                      " next=$((next + 10000)) total=$((total + primes)); done; echo $total; }";
    CHECK_TEXT(shell(sum, 0)->out, "41538\n");
}

static void pipeline_stops_a_huge_job_when_its_output_fails(void)
{
    CHECK_TEXT(shell("example pipeline 1000000000 | head -n 1", 0)->out, "0 1229\n");
    CHECK_CONTAINS(shell("example pipeline 1000000000 >/dev/full", 1)->err, "No space left");
}

static void hedge_takes_the_first_success_and_cancels_the_rest(void)
{
    CHECK_TEXT(shell("example hedge 3600000 down 1", 0)->out,
               "replica 0: Operation canceled\nreplica 1: Connection refused\nreplica 2: won\n");
}

static void hedge_fails_once_every_replica_has(void)
{
    const struct test_child *hedge = shell("example hedge down down", 1);
    CHECK_TEXT(hedge->out, "replica 0: Connection refused\nreplica 1: Connection refused\n");
    CHECK_TEXT(hedge->err, "hedge: Connection refused\n");
}

static void executor_loses_no_deposit(void)
{
    CHECK_TEXT(shell("example executor", 0)->out, "balance: 3600\n");
}

static void cxx_sums_and_carries_an_exception_to_the_parent(void)
{
    CHECK_TEXT(shell("example cxx $(seq 100)", 0)->out, "338350\n");
    CHECK_CONTAINS(shell("example cxx $(seq 50) 7x $(seq 50)", 1)->err,
                   "cxx: not a number from -32768 to 32767: 7x\n");
}

static void bad_arguments_give_the_usage(void)
{
    static const char *const commands[] = {
        "example pipeline", "example pipeline -1", "example pipeline 3x",     "example hedge",
        "example hedge ''", "example hedge 1 -1",  "example hedge $(seq 17)",
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        CHECK_CONTAINS(shell(commands[i], 2)->err, "usage");
}

int main(void)
{
    const struct test tests[] = {
        TEST(pipeline_prints_every_block_in_order),
        TEST(pipeline_stops_a_huge_job_when_its_output_fails),
        TEST(hedge_takes_the_first_success_and_cancels_the_rest),
        TEST(hedge_fails_once_every_replica_has),
        TEST(executor_loses_no_deposit),
        TEST(cxx_sums_and_carries_an_exception_to_the_parent),
        TEST(bad_arguments_give_the_usage),
    };
    return RUN_TESTS(tests);
}
