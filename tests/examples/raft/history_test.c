/* The linearizability checker, on histories with known verdicts and against a search. */
#include "raft/history.h"

#include "support/test.h"

/* clang-format off */
#define PUT(value, start, end) {true, 0, value, start, end}
#define GET(value, start, end) {false, 0, value, start, end}
/* clang-format on */

enum { LONGEST = 7 };

struct example {
    const char *name;
    struct operation history[LONGEST];
};

static const struct operation *check(const struct example *example)
{
    size_t count = 0;
    while (example->history[count].start)
        count++;
    test_set_detail(example->name);
    return history_check(example->history, count);
}

static void histories_that_one_copy_could_show_pass(void)
{
    static const struct example examples[] = {
        {"empty", {{0}}},
        {"in turn", {GET(0, 1, 2), PUT(1, 3, 4), GET(1, 5, 6)}},
        {"old and new during a put", {PUT(1, 1, 6), GET(0, 2, 3), GET(1, 4, 5)}},
        {"the put that began first wins", {PUT(1, 1, 4), PUT(2, 2, 3), GET(1, 5, 6)}},
        {"an unknown put never lands", {PUT(1, 1, UNKNOWN), GET(0, 2, 3)}},
        {"an unknown put lands late", {PUT(1, 1, UNKNOWN), PUT(2, 2, 3), GET(1, 4, 5)}},
        {"an unknown get", {PUT(1, 1, 2), GET(9, 3, UNKNOWN)}},
        {"another key", {PUT(1, 1, 2), {false, 1, 0, 3, 4}}},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        CHECK(!check(&examples[i]));
}

static void other_histories_fail_at_their_last_get(void)
{
    static const struct example examples[] = {
        {"a lost put", {PUT(1, 1, 2), GET(0, 3, 4)}},
        {"a stale get", {PUT(1, 1, 2), PUT(2, 3, 4), GET(1, 5, 6)}},
        {"a value that nobody put", {GET(9, 1, 2)}},
        {"a value from the future", {PUT(1, 3, 4), GET(1, 1, 2)}},
        {"new and then old", {PUT(1, 1, 6), GET(1, 2, 3), GET(0, 4, 5)}},
        {"an unknown put lands twice",
         {PUT(1, 1, UNKNOWN), GET(1, 2, 3), PUT(2, 4, 5), GET(1, 6, 7)}},
        {"another key's value", {PUT(1, 1, 2), {false, 1, 1, 3, 4}}},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const struct operation *const wrong = check(&examples[i]);
        CHECK(wrong && !wrong->is_put && !wrong[1].start);
    }
}

/* The definition itself: tries every order of the operations in the set `left`. */
static bool has_an_order(const struct operation *history, unsigned left, uint64_t value)
{
    uint64_t first_end = UNKNOWN;
    for (unsigned i = 0; i < LONGEST; i++) {
        if ((left >> i & 1) && history[i].end < first_end)
            first_end = history[i].end;
    }
    bool is_found = first_end == UNKNOWN;
    for (unsigned i = 0; i < LONGEST && !is_found; i++) {
        const struct operation *const next = &history[i];
        is_found = (left >> i & 1) && next->start <= first_end &&
                   (next->is_put || next->value == value) &&
                   has_an_order(history, left & ~(1U << i), next->value);
    }
    return is_found;
}

static void the_verdict_is_that_of_trying_every_order(void)
{
    struct test_rng rng = test_rng_new(0);
    size_t passes = 0;
    const size_t rounds = 1000 + test_scaled(200000);
    for (size_t round = 0; round < rounds; round++) {
        struct operation history[LONGEST];
        const uint32_t puts = 1 + test_rng_below(&rng, LONGEST - 1);
        for (uint32_t i = 0; i < LONGEST; i++) {
            const uint64_t start = 1 + test_rng_below(&rng, 20);
            history[i] = (struct operation){
                .is_put = i < puts,
                .value = i < puts ? i + 1 : test_rng_below(&rng, puts + 1),
                .start = start,
                .end = test_rng_one_in(&rng, 5) ? UNKNOWN : start + test_rng_below(&rng, 12)};
        }
        const bool is_linearizable = has_an_order(history, (1U << LONGEST) - 1, 0);
        CHECK_EQ(!history_check(history, LONGEST), is_linearizable);
        passes += is_linearizable;
    }
    CHECK_GE(passes, rounds / 10);
    CHECK_LE(passes, rounds - rounds / 10);
}

int main(void)
{
    const struct test tests[] = {
        TEST(histories_that_one_copy_could_show_pass),
        TEST(other_histories_fail_at_their_last_get),
        TEST(the_verdict_is_that_of_trying_every_order),
    };
    return RUN_TESTS(tests);
}
