/* What twill_options accepts and refuses. */
#include <limits.h>
#include <string.h>

#include "support/bodies.h"

/* Returns how many workers the options give, or the error. */
static int workers_from(const void *options)
{
    twill_runtime *rt = NULL;
    const int result = twill_runtime_new(&rt, options);
    CHECK_EQ(twill_run(do_nothing, NULL, options), result);
    if (result < 0) {
        CHECK(rt == NULL);
        return result;
    }
    const unsigned workers = twill_runtime_workers(rt);
    CHECK_OK(twill_runtime_free(rt));
    return (int)workers;
}

static void absurd_values_are_refused(void)
{
    CHECK_EQ(workers_from(TWILL_OPTIONS(.workers = TWILL_MAX_WORKERS + 1)), -EINVAL);
    CHECK_EQ(workers_from(TWILL_OPTIONS(.workers = UINT_MAX)), -EINVAL);
    CHECK_EQ(workers_from(TWILL_OPTIONS(.stack_size = 16 * 1024 - 1)), -EINVAL);
    CHECK_EQ(workers_from(TWILL_OPTIONS(.stack_size = (1U << 30) + 1)), -EINVAL);
    CHECK_EQ(workers_from(TWILL_OPTIONS(.stack_size = SIZE_MAX)), -EINVAL);
    CHECK_EQ(workers_from(TWILL_OPTIONS(.queue_capacity = (1U << 30) + 1)), -EINVAL);
    CHECK_EQ(workers_from(TWILL_OPTIONS(.backend = 99)), -EINVAL);
    CHECK_EQ(workers_from(TWILL_OPTIONS(.backend = -1)), -EINVAL);
}

static void values_at_the_limits_are_accepted(void)
{
    CHECK_GE(workers_from(TWILL_OPTIONS(.stack_size = 16 * 1024)), 1);
    CHECK_GE(workers_from(TWILL_OPTIONS(.queue_capacity = 1, .max_fibers = SIZE_MAX)), 1);
    CHECK_EQ(workers_from(TWILL_OPTIONS(.workers = 64)), 64);
    if (!test_is_slowed())
        CHECK_GE(workers_from(TWILL_OPTIONS(.stack_size = 1U << 30)), 1);
}

static void the_smallest_options_struct_is_accepted_and_not_read_past(void)
{
    twill_options options;
    const size_t size = offsetof(twill_options, on_worker_start);
    CHECK_EQ(size, 40);
    memset(&options, 0xFF, sizeof options);
    memset(&options, 0, size);
    options.size = size;
    options.workers = 3;
    CHECK_EQ(workers_from(&options), 3);
}

static void an_unknown_size_is_refused(void)
{
    static const size_t sizes[] = {0, 1, 39, 41, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        CHECK_EQ(workers_from(&(twill_options){.size = sizes[i]}), -EINVAL);

    struct {
        twill_options known;
        uint64_t from_a_later_release;
    } larger = {{.size = sizeof larger}, 1};
    CHECK_EQ(workers_from(&larger), -EINVAL);
}

static void the_default_worker_count_obeys_affinity(void)
{
    CHECK_LE(workers_from(NULL), test_cpus());
    cpu_set_t all;
    cpu_set_t one;
    CHECK_OK(sched_getaffinity(0, sizeof all, &all));
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK_OK(sched_setaffinity(0, sizeof one, &one));
    CHECK_EQ(workers_from(NULL), 1);
    CHECK_OK(sched_setaffinity(0, sizeof all, &all));
}

static void null_arguments_are_refused(void)
{
    CHECK_EQ(twill_run(NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(twill_runtime_new(NULL, NULL), -EINVAL);
    CHECK_EQ(twill_runtime_drain(NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_runtime_resize(NULL, 1), -EINVAL);
    CHECK_EQ(twill_runtime_pause(NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_runtime_resume(NULL), -EINVAL);
    CHECK_EQ(twill_call(NULL, do_nothing, NULL), -EINVAL);
    CHECK_EQ(twill_post(NULL, do_nothing, NULL, TWILL_NOWAIT), -EINVAL);

    twill_runtime *rt = must_start_runtime(1);
    CHECK_EQ(twill_call(rt, NULL, NULL), -EINVAL);
    CHECK_EQ(twill_post(rt, NULL, NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_OK(twill_runtime_free(rt));
}

int main(void)
{
    const struct test tests[] = {
        TEST(absurd_values_are_refused),
        TEST(values_at_the_limits_are_accepted),
        TEST(the_smallest_options_struct_is_accepted_and_not_read_past),
        TEST(an_unknown_size_is_refused),
        TEST(the_default_worker_count_obeys_affinity),
        TEST(null_arguments_are_refused),
    };
    return RUN_TESTS(tests);
}
