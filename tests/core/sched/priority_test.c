/* Who has which priority, and what it gets them. Time is counted in the steps of loads. */
#include "core/sched/loads.h"

static int report_priority(void *unused)
{
    (void)unused;
    CHECK_OK(twill_yield());
    return twill_priority();
}

static twill_fiber *spawn_at(int priority, twill_fn fn, void *arg)
{
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_spawn_with(&fiber, fn, arg, TWILL_FIBER_OPTIONS(.priority = priority)));
    return fiber;
}

static int expect_priority(void *expected)
{
    CHECK_EQ(twill_priority(), *(const int *)expected);
    CHECK_EQ(must_join(must_spawn(report_priority, NULL)), *(const int *)expected);
    return 0;
}

static void check_scope(int option, int expected)
{
    twill_scope *scope;
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.priority = option)));
    CHECK_OK(twill_scope_spawn(scope, expect_priority, &expected, TWILL_FOREVER));
    CHECK_OK(twill_scope_close(scope));
}

static int expect_normal(void *ran)
{
    CHECK_EQ(twill_priority(), TWILL_PRIORITY_NORMAL);
    return finish_job(ran);
}

static void children_inherit_unless_told_otherwise_and_posts_do_not(void)
{
    twill_runtime *const other = must_start_runtime(1);
    CHECK_EQ(twill_priority(), TWILL_PRIORITY_NORMAL);
    for (int own = TWILL_PRIORITY_LOW; own <= TWILL_PRIORITY_HIGH; own++) {
        CHECK_OK(twill_set_priority(own));
        CHECK_OK(expect_priority(&own));
        CHECK_EQ(must_join(must_spawn_on(other, report_priority, NULL)), own);
        CHECK_EQ(twill_call(other, report_priority, NULL), own);
        check_scope(TWILL_PRIORITY_INHERIT, own);
        for (int given = TWILL_PRIORITY_LOW; given <= TWILL_PRIORITY_HIGH; given++) {
            CHECK_OK(must_join(spawn_at(given, expect_priority, &given)));
            check_scope(given, given);
        }
        twill_waitgroup ran = {0};
        twill_waitgroup_add(&ran, 1);
        CHECK_OK(twill_post(twill_runtime_self(), expect_normal, &ran, TWILL_FOREVER));
        CHECK_OK(wait_for_group(&ran));
    }
    CHECK_OK(twill_runtime_free(other));
}

static void an_unknown_priority_is_refused_and_options_without_one_are_not(void)
{
    twill_scope *scope;
    const int unknown[] = {-1, TWILL_PRIORITY_HIGH + 1};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        CHECK_EQ(twill_set_priority(unknown[i]), -EINVAL);
        CHECK_EQ(
            twill_spawn_with(NULL, do_nothing, NULL, TWILL_FIBER_OPTIONS(.priority = unknown[i])),
            -EINVAL);
        CHECK_EQ(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.priority = unknown[i])), -EINVAL);
    }
    CHECK_EQ(twill_set_priority(TWILL_PRIORITY_INHERIT), -EINVAL);

    const twill_fiber_options old_fiber = {offsetof(twill_fiber_options, priority), .priority = 99};
    const twill_scope_options old_scope = {offsetof(twill_scope_options, priority), .priority = 99};
    CHECK_OK(twill_spawn_with(NULL, do_nothing, NULL, &old_fiber));
    CHECK_OK(twill_scope_open(&scope, &old_scope));
    CHECK_OK(twill_scope_close(scope));
}

static void a_plain_thread_is_normal_and_stays_so(void)
{
    CHECK_EQ(twill_set_priority(TWILL_PRIORITY_HIGH), -EPERM);
    CHECK_EQ(twill_priority(), TWILL_PRIORITY_NORMAL);
}

static void start_load_at(int priority, twill_fn load)
{
    const int own = twill_priority();
    CHECK_OK(twill_set_priority(priority));
    start_load(load);
    CHECK_OK(twill_set_priority(own));
}

static int64_t probe_yield(void)
{
    count_from(0);
    CHECK_OK(twill_yield());
    (void)stop_counting(NULL);
    return loads.work;
}

static void higher_work_waits_for_one_turn_of_a_lower_crowd(void)
{
    int64_t (*const probes[])(void) = {probe_timer, probe_socket, probe_wake, probe_yield};
    for (int own = TWILL_PRIORITY_NORMAL; own <= TWILL_PRIORITY_HIGH; own++) {
        CHECK_OK(twill_set_priority(own));
        begin_loads();
        start_load_at(own - 1, crowd_of_yielders);
        int prompt = 0;
        for (size_t i = 0; i < 10 * COUNT_OF(probes); i++) {
            CHECK_OK(twill_sleep(TWILL_MS));
            const int64_t work = probes[i % COUNT_OF(probes)]();
            CHECK_LE(work, 8 * LONG_STEP);
            prompt += work <= LONG_STEP;
        }
        CHECK_GE(prompt, 30);
        stop_loads();
    }
}

static int count_steps(void *steps)
{
    while (!loads.stop) {
        compute_for(20 * TWILL_US);
        ++*(atomic_int *)steps;
        CHECK_OK(twill_yield());
    }
    return 0;
}

static int count_steps_pinned(void *steps)
{
    CHECK_OK(twill_pin(TWILL_HERE));
    return count_steps(steps);
}

/* However many fibers it has. */
static void check_share(int low, int high, twill_fn counter, int least_ratio)
{
    enum { CROWD = 16, LOW_STEPS = 60 };
    atomic_int low_steps = 0;
    atomic_int high_steps = 0;
    twill_fiber *fibers[CROWD + 1];
    begin_loads();
    fibers[CROWD] = spawn_at(high, counter, &high_steps);
    for (int i = 0; i < CROWD; i++)
        fibers[i] = spawn_at(low, counter, &low_steps);
    while (low_steps < LOW_STEPS)
        CHECK_OK(twill_sleep(TWILL_MS));
    loads.stop = true;
    CHECK_GE(high_steps, least_ratio * low_steps);
    for (int i = 0; i <= CROWD; i++)
        CHECK_OK(must_join(fibers[i]));
}

static void lower_work_keeps_a_small_share(void)
{
    check_share(TWILL_PRIORITY_LOW, TWILL_PRIORITY_NORMAL, count_steps, 3);
    check_share(TWILL_PRIORITY_LOW, TWILL_PRIORITY_NORMAL, count_steps_pinned, 3);
    check_share(TWILL_PRIORITY_NORMAL, TWILL_PRIORITY_HIGH, count_steps, 2);
    check_share(TWILL_PRIORITY_LOW, TWILL_PRIORITY_HIGH, count_steps, 16);
}

struct inversion {
    twill_mutex mutex;
    atomic_bool is_held;
};

static int hold_across_yields(void *arg)
{
    struct inversion *const inversion = arg;
    twill_mutex_lock(&inversion->mutex);
    inversion->is_held = true;
    for (int i = 0; i < 3; i++)
        CHECK_OK(twill_yield());
    twill_mutex_unlock(&inversion->mutex);
    return 0;
}

static void a_low_fiber_lets_go_of_a_lock_however_busy_the_others_are(void)
{
    struct inversion inversion = {0};
    begin_loads();
    CHECK_OK(twill_set_priority(TWILL_PRIORITY_HIGH));
    start_load(play_rally);
    start_load_at(TWILL_PRIORITY_NORMAL, spawn_chains);
    twill_fiber *const holder = spawn_at(TWILL_PRIORITY_LOW, hold_across_yields, &inversion);
    YIELD_UNTIL(inversion.is_held);
    twill_mutex_lock(&inversion.mutex);
    twill_mutex_unlock(&inversion.mutex);
    CHECK_OK(must_join(holder));
    stop_loads();
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(children_inherit_unless_told_otherwise_and_posts_do_not, 1),
        FIBER_TEST(children_inherit_unless_told_otherwise_and_posts_do_not, 3),
        FIBER_TEST(an_unknown_priority_is_refused_and_options_without_one_are_not, 1),
        TEST(a_plain_thread_is_normal_and_stays_so),
        FIBER_TEST(higher_work_waits_for_one_turn_of_a_lower_crowd, 1),
        FIBER_TEST(lower_work_keeps_a_small_share, 1),
        FIBER_TEST(a_low_fiber_lets_go_of_a_lock_however_busy_the_others_are, 1),
    };
    return RUN_TESTS(tests);
}
