/* The deque on one thread, against a plain array. Its races are in tests/models. */
#include "lockfree/deque.h"

#include "support/test.h"

enum { SMALL_ORDER = 3, LARGE_ORDER = 8 };

struct fixture {
    struct deque deque;
    alignas(32) deque_slot small[1 << SMALL_ORDER];
    alignas(32) deque_slot large[1 << LARGE_ORDER];
};

static void *item(uintptr_t number)
{
    return (void *)number;
}

static void begin_at(struct fixture *fixture, uint32_t index, bool is_large)
{
    fixture->deque = (struct deque){.top = index, .bottom = index, .peak = index};
    deque_set_buffer(&fixture->deque, is_large ? fixture->large : fixture->small,
                     is_large ? LARGE_ORDER : SMALL_ORDER);
}

static void push_range(struct deque *deque, uintptr_t first, uintptr_t last)
{
    for (uintptr_t number = first; number <= last; number++)
        CHECK(deque_push(deque, item(number)));
}

static void an_empty_deque_gives_nothing(void)
{
    struct fixture fixture;
    void *loot[DEQUE_BATCH];
    begin_at(&fixture, 0, false);
    CHECK(!deque_pop(&fixture.deque));
    CHECK(!deque_shift(&fixture.deque));
    CHECK_EQ(deque_steal(&fixture.deque, loot, DEQUE_BATCH), 0);
    CHECK_EQ(deque_length(&fixture.deque), 0);
}

static void a_steal_takes_the_older_half_up_to_a_batch(void)
{
    for (uint32_t length = 1; length <= 3 * DEQUE_BATCH; length++) {
        struct fixture fixture;
        void *loot[DEQUE_BATCH];
        begin_at(&fixture, UINT32_MAX - 5, true);
        push_range(&fixture.deque, 1, length);
        const uint32_t count = deque_steal(&fixture.deque, loot, DEQUE_BATCH);
        CHECK_EQ(count, MIN((length + 1) / 2, DEQUE_BATCH));
        for (uint32_t i = 0; i < count; i++)
            CHECK(loot[i] == item(i + 1));
        CHECK_EQ(deque_length(&fixture.deque), length - count);
    }
}

static void a_full_deque_refuses_a_push_until_it_grows(void)
{
    struct fixture fixture;
    begin_at(&fixture, UINT32_MAX - 2, false);
    push_range(&fixture.deque, 1, 8);
    CHECK(!deque_push(&fixture.deque, item(9)));
    deque_set_buffer(&fixture.deque, fixture.large, LARGE_ORDER);
    push_range(&fixture.deque, 9, 256);
    CHECK(!deque_push(&fixture.deque, item(257)));
    for (uintptr_t number = 1; number <= 256; number++)
        CHECK(deque_shift(&fixture.deque) == item(number));
}

static void only_a_pop_within_a_thiefs_reach_changes_top(void)
{
    struct fixture fixture;
    begin_at(&fixture, 0, true);
    push_range(&fixture.deque, 1, 4 * DEQUE_BATCH);
    for (uintptr_t number = 4 * DEQUE_BATCH; number > DEQUE_BATCH; number--)
        CHECK(deque_pop(&fixture.deque) == item(number));
    CHECK_EQ(load_relaxed(&fixture.deque.top), 0);
    CHECK(deque_pop(&fixture.deque) == item(DEQUE_BATCH));
    CHECK_EQ(load_relaxed(&fixture.deque.top), DEQUE_TAG);
}

static void any_sequence_matches_an_array(void)
{
    enum { STEPS = 50000 };
    static void *expected[STEPS];
    size_t top = 0;
    size_t bottom = 0;
    struct test_rng rng = test_rng_new(0);
    struct fixture fixture;
    begin_at(&fixture, UINT32_MAX - 1000, true);
    for (uintptr_t step = 1; step <= STEPS; step++) {
        const uint32_t choice = test_rng_below(&rng, 100);
        if (choice < 60) {
            CHECK_EQ(deque_push(&fixture.deque, item(step)), bottom - top < 1 << LARGE_ORDER);
            if (bottom - top < 1 << LARGE_ORDER)
                expected[bottom++] = item(step);
        } else if (choice < 85) {
            CHECK(deque_pop(&fixture.deque) == (top < bottom ? expected[--bottom] : NULL));
        } else if (choice < 99) {
            CHECK(deque_shift(&fixture.deque) == (top < bottom ? expected[top++] : NULL));
        } else {
            void *loot[DEQUE_BATCH];
            const uint32_t count = deque_steal(&fixture.deque, loot, DEQUE_BATCH);
            for (uint32_t i = 0; i < count; i++)
                CHECK(loot[i] == expected[top++]);
        }
        CHECK_EQ(deque_length(&fixture.deque), bottom - top);
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(an_empty_deque_gives_nothing),
        TEST(a_steal_takes_the_older_half_up_to_a_batch),
        TEST(a_full_deque_refuses_a_push_until_it_grows),
        TEST(only_a_pop_within_a_thiefs_reach_changes_top),
        TEST(any_sequence_matches_an_array),
    };
    return RUN_TESTS(tests);
}
