/* Work spreads to every worker, and however it is stolen, each fiber runs once. */
#include "support/bodies.h"

struct range {
    int64_t first;
    int64_t count;
    int64_t sum;
};

static int sum_by_halves(void *arg)
{
    struct range *range = arg;
    if (range->count == 1) {
        range->sum += range->first;
        return 0;
    }
    struct range low = {range->first, range->count / 2, 0};
    struct range high = {low.first + low.count, range->count - low.count, 0};
    twill_fiber *first = must_spawn(sum_by_halves, &low);
    twill_fiber *second = must_spawn(sum_by_halves, &high);
    CHECK_OK(must_join(first));
    CHECK_OK(must_join(second));
    range->sum += low.sum + high.sum;
    return 0;
}

static void a_fork_join_tree_counts_every_leaf_once(void)
{
    struct range range = {.first = 1, .count = (int64_t)test_scaled_fibers(300000)};
    CHECK_OK(sum_by_halves(&range));
    CHECK_EQ(range.sum, range.count * (range.count + 1) / 2);
}

static twill_waitgroup batch_ended;

static int mark(void *runs)
{
    ++*(unsigned char *)runs;
    return finish_job(&batch_ended);
}

static void an_owner_and_its_thieves_never_run_the_same_fiber(void)
{
    /* Short queues keep the owner's end within the thieves' reach. */
    struct test_rng rng = test_rng_new(0);
    unsigned char runs[2048] = {0};
    for (size_t batch = test_scaled(10000); batch > 0; batch--) {
        const size_t count = 1 + test_rng_below(&rng, batch % 64 ? 40 : COUNT_OF(runs));
        twill_waitgroup_add(&batch_ended, count);
        for (size_t i = 0; i < count; i++)
            CHECK_OK(twill_spawn(NULL, mark, &runs[i]));
        CHECK_OK(wait_for_group(&batch_ended));
        for (size_t i = 0; i < count; i++)
            CHECK_EQ(runs[i]--, 1);
    }
}

enum { WORKERS = 6 };

struct roll_call {
    atomic_uint present; /* a bit for each worker */
    twill_waitgroup over;
};

/* Holds its worker until all the others are held too. */
static int answer(void *arg)
{
    struct roll_call *roll = arg;
    atomic_fetch_or(&roll->present, 1U << twill_worker_index());
    SPIN_UNTIL(roll->present == (1U << WORKERS) - 1);
    return finish_job(&roll->over);
}

static int spawn_answers(void *roll)
{
    for (int i = 0; i < WORKERS; i++)
        CHECK_OK(twill_spawn(NULL, answer, roll));
    return 0;
}

static void a_fan_out_of_posts_or_spawns_reaches_every_worker(void)
{
    struct test_rng rng = test_rng_new(0);
    twill_runtime *rt = must_start_runtime(WORKERS);
    for (size_t round = test_scaled(100) + 1; round > 0; round--) {
        struct roll_call roll = {0};
        twill_waitgroup_add(&roll.over, WORKERS);
        if (round % 2) {
            CHECK_OK(twill_call(rt, spawn_answers, &roll));
        } else {
            for (int i = 0; i < WORKERS; i++)
                CHECK_OK(twill_post(rt, answer, &roll, TWILL_FOREVER));
        }
        CHECK_OK(wait_for_group(&roll.over));
        CHECK_OK(twill_sleep(test_rng_below(&rng, 500 * TWILL_US)));
    }
    CHECK_OK(twill_runtime_free(rt));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_fork_join_tree_counts_every_leaf_once, 1),
        FIBER_TEST(a_fork_join_tree_counts_every_leaf_once, 2),
        FIBER_TEST(a_fork_join_tree_counts_every_leaf_once, 8),
        FIBER_TEST(an_owner_and_its_thieves_never_run_the_same_fiber, 2),
        FIBER_TEST(an_owner_and_its_thieves_never_run_the_same_fiber, 8),
        TEST(a_fan_out_of_posts_or_spawns_reaches_every_worker),
    };
    return RUN_TESTS(tests);
}
