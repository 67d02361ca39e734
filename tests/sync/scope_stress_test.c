/* Scopes that are very wide, very deep, or used from everywhere at once. */
#include "support/bodies.h"
#include "support/crew.h"

/* Recursion over a chain of 10,000 would overflow this. */
#define SMALL_STACKS TWILL_OPTIONS(.workers = 2, .stack_size = 65536)

struct live_count {
    atomic_size_t started;
    atomic_size_t ended;
    size_t wanted;
};

static int report_and_sleep(void *arg)
{
    struct live_count *live_count = arg;
    live_count->started++;
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    live_count->ended++;
    return 0;
}

static void cancel_a_wide_scope(void)
{
    struct live_count live_count = {.wanted = test_scaled_fibers(100000)};
    twill_scope *scope = NULL;
    CHECK_OK(twill_scope_open(&scope, NULL));
    for (size_t i = 0; i < live_count.wanted; i++)
        CHECK_OK(twill_scope_spawn(scope, report_and_sleep, &live_count, TWILL_FOREVER));
    YIELD_UNTIL(live_count.started == live_count.wanted);
    twill_scope_cancel(scope);
    CHECK_OK(twill_scope_close(scope));
    CHECK_EQ(live_count.ended, live_count.wanted);
}

static void a_hundred_thousand_children_are_cancelled(void)
{
    run_in_runtime(cancel_a_wide_scope, SMALL_STACKS);
}

static int descend(void *arg)
{
    struct live_count *live_count = arg;
    if (live_count->started + 1 == live_count->wanted)
        return report_and_sleep(live_count);
    live_count->started++;
    twill_scope *scope = NULL;
    CHECK_OK(twill_scope_open(&scope, NULL));
    CHECK_OK(twill_scope_spawn(scope, descend, live_count, TWILL_NOWAIT));
    const int result = twill_scope_close(scope);
    live_count->ended++;
    return result;
}

static void cancel_a_deep_chain(void)
{
    struct live_count live_count = {.wanted = test_scaled_fibers(10000)};
    twill_fiber *root = must_spawn(descend, &live_count);
    YIELD_UNTIL(live_count.started == live_count.wanted);
    twill_cancel(root);
    CHECK_EQ(must_join(root), -ECANCELED);
    CHECK_EQ(live_count.ended, live_count.wanted);
}

static void a_chain_ten_thousand_scopes_deep_is_cancelled(void)
{
    run_in_runtime(cancel_a_deep_chain, SMALL_STACKS);
}

enum { LIMIT = 3 };

struct shared_scope {
    twill_runtime *home;
    twill_scope *scope;
    unsigned round;
    size_t quota;
    atomic_int running;
    atomic_size_t ran;
};

static int stay_within_limit(void *arg)
{
    struct shared_scope *shared = arg;
    CHECK_LE(++shared->running, LIMIT);
    CHECK(twill_runtime_self() == shared->home);
    CHECK_OK(twill_yield());
    shared->running--;
    shared->ran++;
    return 0;
}

static bool add_child(struct actor *actor, void *arg)
{
    struct shared_scope *shared = arg;
    const twill_time deadline = actor_deadline(actor);
    if (actor_gave_up(actor, twill_scope_spawn(shared->scope, stay_within_limit, shared, deadline)))
        return true;
    return ++actor->progress < shared->quota;
}

static int run_crew(void *arg)
{
    struct shared_scope *shared = arg;
    crew_run(shared->round, add_child, shared);
    return 0;
}

static void the_limit_holds_and_each_child_runs_once_under_stress(void)
{
    for (unsigned round = 0; round < CREW_ROUNDS; round++) {
        struct shared_scope shared = {
            .home = twill_runtime_self(), .round = round, .quota = test_scaled(500)};
        CHECK_OK(twill_scope_open(&shared.scope, TWILL_SCOPE_OPTIONS(.limit = LIMIT)));
        struct test_thread leader;
        must_start_thread(&leader, run_crew, &shared);
        CHECK_OK(must_join_thread(&leader));
        CHECK_OK(twill_scope_close(shared.scope));
        CHECK_EQ(shared.ran, CREW_SIZE * shared.quota);
    }
}

/* A random tree whose leaves fail, finish or sleep until something above them is cancelled. */
struct branch {
    struct test_rng rng;
    int depth;
    struct live_count *live_count;
    bool ended;
};

static int grow(void *arg);

static int grow_children(struct branch *branch)
{
    twill_scope *scope = NULL;
    const twill_time deadline = twill_after(test_rng_below(&branch->rng, 300 * TWILL_US));
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.deadline = deadline)));
    struct branch children[3];
    size_t count = 0;
    for (; count < COUNT_OF(children); count++) {
        children[count] = (struct branch){.rng = {test_rng_next(&branch->rng)},
                                          .depth = branch->depth - 1,
                                          .live_count = branch->live_count};
        if (twill_scope_spawn(scope, grow, &children[count], TWILL_FOREVER) != 0)
            break;
        branch->live_count->started++;
    }
    if (test_rng_one_in(&branch->rng, 8))
        twill_scope_cancel(scope);
    const int result = twill_scope_close(scope);
    for (size_t i = 0; i < count; i++)
        CHECK(children[i].ended);
    return result;
}

static int grow(void *arg)
{
    struct branch *branch = arg;
    int result = 0;
    if (branch->depth > 0)
        result = grow_children(branch);
    else if (test_rng_one_in(&branch->rng, 2))
        result = test_rng_one_in(&branch->rng, 4) ? -EIO : sleep_forever(NULL);
    CHECK(result == 0 || result == -EIO || result == -ETIMEDOUT || result == -ECANCELED);
    branch->live_count->ended++;
    branch->ended = true;
    return result;
}

static void no_child_outlives_its_scope_while_errors_deadlines_and_cancels_race(void)
{
    struct live_count live_count = {0};
    for (size_t tree = test_scaled(2000); tree > 0; tree--) {
        struct branch root = {.rng = test_rng_new(tree), .depth = 3, .live_count = &live_count};
        (void)grow_children(&root);
        CHECK_EQ(live_count.started, live_count.ended);
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_hundred_thousand_children_are_cancelled),
        TEST(a_chain_ten_thousand_scopes_deep_is_cancelled),
        FIBER_TEST(the_limit_holds_and_each_child_runs_once_under_stress, 3),
        FIBER_TEST(no_child_outlives_its_scope_while_errors_deadlines_and_cancels_race, 4),
    };
    return RUN_TESTS(tests);
}
