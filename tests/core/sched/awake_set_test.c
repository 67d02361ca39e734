/* A tour of the awake_set against a walk over every index. */
#include "core/sched/awake_set.h"

#include "support/test.h"

static void check_tour(const struct awake_set *awake_set, const bool *is_awake, uint32_t size,
                       uint32_t first)
{
    struct awake_set_tour tour = awake_set_tour(awake_set, size, first);
    uint32_t index;
    for (uint32_t offset = 0; offset < size; offset++) {
        const uint32_t expected = (first + offset) % size;
        if (is_awake[expected]) {
            CHECK(awake_set_next(&tour, &index));
            CHECK_EQ(index, expected);
        }
    }
    CHECK(!awake_set_next(&tour, &index));
}

static void a_tour_meets_each_awake_worker_once_and_in_order(void)
{
    static const uint32_t sizes[] = {1, 2, 63, 64, 65, 200, TWILL_MAX_WORKERS};
    static const uint32_t strides[] = {1, 2, 7, 64, 131, TWILL_MAX_WORKERS};
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        struct awake_set awake_set = {{0}};
        bool is_awake[TWILL_MAX_WORKERS];
        for (uint32_t index = 0; index < TWILL_MAX_WORKERS; index++) {
            awake_set_add(&awake_set, index);
            if (!(is_awake[index] = (index + 1) % strides[i] == 0))
                awake_set_remove(&awake_set, index);
        }
        for (size_t j = 0; j < COUNT_OF(sizes); j++) {
            for (uint32_t first = 0; first <= sizes[j]; first++)
                check_tour(&awake_set, is_awake, sizes[j], first);
        }
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_tour_meets_each_awake_worker_once_and_in_order),
    };
    return RUN_TESTS(tests);
}
