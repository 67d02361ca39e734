/* A tour of the roster against a walk over every index. */
#include "sched/roster.h"

#include "support/test.h"

static void check_tour(const struct roster *roster, const bool *is_awake, uint32_t size,
                       uint32_t first)
{
    struct roster_tour tour = roster_tour(roster, size, first);
    uint32_t index;
    for (uint32_t offset = 0; offset < size; offset++) {
        const uint32_t expected = (first + offset) % size;
        if (is_awake[expected]) {
            CHECK(roster_next(&tour, &index));
            CHECK_EQ(index, expected);
        }
    }
    CHECK(!roster_next(&tour, &index));
}

static void a_tour_meets_each_awake_worker_once_and_in_order(void)
{
    static const uint32_t sizes[] = {1, 2, 63, 64, 65, 200, TWILL_MAX_WORKERS};
    static const uint32_t strides[] = {1, 2, 7, 64, 131, TWILL_MAX_WORKERS};
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        struct roster roster = {{0}};
        bool is_awake[TWILL_MAX_WORKERS];
        for (uint32_t index = 0; index < TWILL_MAX_WORKERS; index++) {
            roster_add(&roster, index);
            if (!(is_awake[index] = (index + 1) % strides[i] == 0))
                roster_remove(&roster, index);
        }
        for (size_t j = 0; j < COUNT_OF(sizes); j++) {
            for (uint32_t first = 0; first <= sizes[j]; first++)
                check_tour(&roster, is_awake, sizes[j], first);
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
