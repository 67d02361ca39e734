/* A job acts for its fiber, and twill_blocking_with bounds it. */
#include "blocking/helpers.h"
#include "support/bodies.h"

struct errand {
    twill_fn fn;
    twill_blocking_options options;
    twill_sem gate;
    atomic_int started;
    atomic_int hooked;
    twill_fiber *caller;
};

static twill_key key;
static atomic_int destroyed;

static void count_destruction(void *value)
{
    (void)value;
    destroyed++;
}

static void await_gate(struct errand *errand)
{
    twill_shield();
    CHECK_OK(twill_sem_acquire(&errand->gate, 1, TWILL_FOREVER));
    twill_unshield();
}

static int pass_gate(void *errand)
{
    ((struct errand *)errand)->started++;
    await_gate(errand);
    return 42;
}

static int must_not_run(void *unused)
{
    (void)unused;
    FAIL("a job ran that was not to start");
}

static int run_errand(void *arg)
{
    struct errand *const errand = arg;
    twill_blocking_options options = errand->options;
    options.size = sizeof options;
    return twill_blocking_with(errand->fn, errand, &options);
}

static void start(struct errand *errand, bool has_own_thread)
{
    CHECK_OK(twill_spawn_with(&errand->caller, run_errand, errand,
                              TWILL_FIBER_OPTIONS(.own_thread = has_own_thread)));
    YIELD_UNTIL(errand->started > 0);
}

/* As an SQLite progress handler would. */
static int poll_for_cancellation(void *request)
{
    CHECK(twill_key_get(key) == request);
    SPIN_UNTIL(twill_cancelled());
    CHECK_EQ(twill_sleep_until(TWILL_FOREVER), -ECANCELED);
    return 0;
}

static int serve_request(void *request)
{
    CHECK_OK(twill_key_set(key, request));
    return twill_blocking(poll_for_cancellation, request);
}

static int is_cancelled_or_has_key(void *unused)
{
    (void)unused;
    return twill_cancelled() || twill_key_get(key);
}

static void a_job_sees_a_scopes_deadline_and_the_next_job_does_not(void)
{
    twill_scope *scope;
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.deadline = twill_after(20 * TWILL_MS))));
    const int error = twill_scope_spawn(scope, serve_request, &scope, TWILL_FOREVER);
    CHECK(error == 0 || error == -ECANCELED);
    CHECK_EQ(twill_scope_close(scope), -ETIMEDOUT);
    CHECK_OK(twill_blocking(is_cancelled_or_has_key, NULL));
}

static int sleep_in_job(void *errand)
{
    ((struct errand *)errand)->started++;
    return sleep_forever(NULL);
}

static void cancellation_ends_a_jobs_wait_and_an_interrupt_does_not(void)
{
    struct errand errand = {.fn = sleep_in_job};
    start(&errand, false);
    twill_interrupt(errand.caller);
    CHECK_EQ(twill_join(errand.caller, NULL, twill_after(2 * TWILL_MS)), -ETIMEDOUT);
    twill_cancel(errand.caller);
    CHECK_EQ(must_join(errand.caller), -ECANCELED);
}

static int run_errand_and_sleep(void *errand)
{
    CHECK_EQ(run_errand(errand), 42);
    return sleep_forever(NULL);
}

static void count_hook(void *errand)
{
    ((struct errand *)errand)->hooked++;
}

static void an_interrupt_waits_for_the_fiber_and_runs_no_hook(void)
{
    struct errand errand = {.fn = pass_gate, .options.on_cancel = count_hook};
    twill_fiber *const caller = must_spawn(run_errand_and_sleep, &errand);
    YIELD_UNTIL(errand.started);
    twill_interrupt(caller);
    CHECK_BLOCKED(caller);
    twill_sem_release(&errand.gate, 1);
    CHECK_EQ(must_join(caller), -EINTR);
    CHECK_EQ(errand.hooked, 0);
}

static int unshield_briefly(void *unused)
{
    (void)unused;
    CHECK(!twill_cancelled());
    twill_unshield();
    return twill_cancelled();
}

static int run_jobs_once_cancelled(void *unused)
{
    CHECK_EQ(sleep_forever(unused), -ECANCELED);
    CHECK_EQ(twill_blocking(is_cancelled_or_has_key, NULL), 1);
    CHECK_EQ(twill_blocking_with(must_not_run, NULL, NULL), -ECANCELED);
    twill_shield();
    CHECK_EQ(twill_blocking_with(unshield_briefly, NULL, NULL), 1);
    CHECK(!twill_cancelled());
    twill_unshield();
    return 0;
}

static void a_job_starts_with_its_fibers_cancellation_and_shields(void)
{
    twill_fiber *const fiber = must_spawn(run_jobs_once_cancelled, NULL);
    twill_cancel(fiber);
    CHECK_OK(must_join(fiber));
}

static int set_key(void *value)
{
    return twill_key_set(key, value);
}

static int set_key_in_job(void *value)
{
    CHECK_OK(twill_blocking(set_key, value));
    CHECK(twill_key_get(key) == value);
    return destroyed;
}

static void a_value_that_a_job_sets_lasts_as_long_as_the_fiber(void)
{
    destroyed = 0;
    CHECK_OK(must_join(must_spawn(set_key_in_job, &key)));
    CHECK_EQ(destroyed, 1);
    CHECK_OK(twill_blocking(is_cancelled_or_has_key, NULL));
}

static int open_gate(void *errand)
{
    twill_sem_release(&((struct errand *)errand)->gate, 1);
    return 0;
}

/* As one that calls PQcancel must, it waits, and runs a job of its own. */
static void open_gate_slowly(void *arg)
{
    struct errand *const errand = arg;
    CHECK_EQ(errand->hooked++, 0);
    CHECK(twill_runtime_self());
    CHECK_OK(is_cancelled_or_has_key(NULL));
    CHECK_OK(twill_key_set(key, &destroyed));
    CHECK_OK(twill_sleep(100 * TWILL_US));
    CHECK_OK(
        twill_blocking_with(do_nothing, NULL, TWILL_BLOCKING_OPTIONS(.on_cancel = count_hook)));
    CHECK_OK(twill_blocking(open_gate, errand));
}

static int run_errand_with_key(void *errand)
{
    CHECK_OK(twill_key_set(key, errand));
    const int result = run_errand(errand);
    CHECK(twill_key_get(key) == errand);
    CHECK_EQ(destroyed, 1);
    CHECK(twill_cancelled());
    return result;
}

static void the_hook_runs_once_under_a_shield_and_may_wait(void)
{
    for (int own_thread = 0; own_thread < 2; own_thread++) {
        struct errand errand = {.fn = pass_gate, .options.on_cancel = open_gate_slowly};
        twill_fiber *caller;
        destroyed = 0;
        CHECK_OK(twill_spawn_with(&caller, run_errand_with_key, &errand,
                                  TWILL_FIBER_OPTIONS(.own_thread = own_thread)));
        YIELD_UNTIL(errand.started);
        twill_cancel(caller);
        twill_cancel(caller);
        CHECK_EQ(must_join(caller), 42);
        CHECK_EQ(errand.hooked, 1);
        CHECK_EQ(destroyed, 2);
    }
}

static void a_limit_keeps_further_jobs_from_starting(void)
{
    twill_sem limit = {0};
    twill_sem_release(&limit, 1);
    struct errand first = {.fn = pass_gate, .options.limit = &limit};
    start(&first, false);
    const twill_time deadlines[] = {TWILL_NOWAIT, twill_after(TWILL_MS)};
    for (size_t i = 0; i < COUNT_OF(deadlines); i++) {
        const twill_blocking_options *const options =
            TWILL_BLOCKING_OPTIONS(.limit = &limit, .start_by = deadlines[i]);
        CHECK_EQ(twill_blocking_with(must_not_run, NULL, options), -ETIMEDOUT);
    }
    struct errand refused = {.fn = must_not_run,
                             .options = {.limit = &limit, .on_cancel = count_hook}};
    twill_fiber *const cancelled = spawn_until_blocked(run_errand, &refused);
    twill_fiber *const interrupted = spawn_until_blocked(run_errand, &refused);
    struct errand second = {.fn = pass_gate, .options.limit = &limit};
    second.caller = spawn_until_blocked(run_errand, &second);
    twill_cancel(cancelled);
    twill_interrupt(interrupted);
    CHECK_EQ(must_join(cancelled), -ECANCELED);
    CHECK_EQ(must_join(interrupted), -EINTR);
    CHECK_EQ(refused.hooked + second.started, 0);
    CHECK_OK(twill_blocking(open_gate, &first));
    CHECK_OK(open_gate(&second));
    CHECK_EQ(must_join(first.caller) + must_join(second.caller), 84);
    CHECK_EQ(drain_permits(&limit), 1);
}

static int outlast(void *deadline)
{
    CHECK_OK(twill_sleep_until(*(const twill_time *)deadline + TWILL_MS));
    return 42;
}

static void the_deadline_is_only_for_a_start_that_has_to_wait(void)
{
    twill_time start_by = twill_now();
    CHECK_EQ(twill_blocking_with(outlast, &start_by, TWILL_BLOCKING_OPTIONS(.start_by = start_by)),
             42);
    CHECK_OK(
        twill_blocking_with(do_nothing, NULL, TWILL_BLOCKING_OPTIONS(.start_by = TWILL_NOWAIT)));
    CHECK_EQ(twill_blocking_with(NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(twill_blocking_with(must_not_run, NULL, &(twill_blocking_options){.size = 1}),
             -EINVAL);
}

static void a_job_that_waits_for_a_helper_can_be_withdrawn(void)
{
    SKIP_IF(test_is_slowed(), "the tool is slow to start so many threads");
    static twill_fiber *callers[MAX_HELPERS];
    struct errand errand = {.fn = pass_gate};
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        callers[i] = must_spawn(run_errand, &errand);
    YIELD_UNTIL(errand.started == MAX_HELPERS);
    twill_sem limit = {0};
    twill_sem_release(&limit, 1);
    struct errand queued = {.fn = must_not_run,
                            .options = {.limit = &limit, .on_cancel = count_hook}};
    twill_fiber *const cancelled = spawn_until_blocked(run_errand, &queued);
    twill_cancel(cancelled);
    CHECK_EQ(must_join(cancelled), -ECANCELED);
    queued.options.start_by = twill_after(TWILL_MS);
    CHECK_EQ(run_errand(&queued), -ETIMEDOUT);
    CHECK_EQ(queued.hooked, 0);
    CHECK_EQ(drain_permits(&limit), 1);
    twill_sem_release(&errand.gate, MAX_HELPERS);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        CHECK_EQ(must_join(callers[i]), 42);
}

static void open_gate_at_once(void *errand)
{
    count_hook(errand);
    CHECK_OK(open_gate(errand));
}

/* The hook is the job's only way out, so a cancellation that is lost at any point hangs. */
static void a_cancellation_at_any_moment_withdraws_the_job_or_runs_its_hook(void)
{
    struct test_rng rng = test_rng_new(0);
    for (size_t round = test_scaled(1000); round > 0; round--) {
        struct errand errand = {.fn = pass_gate, .options.on_cancel = open_gate_at_once};
        twill_fiber *const caller = must_spawn(run_errand, &errand);
        if (!test_rng_one_in(&rng, 8))
            CHECK_OK(twill_yield());
        compute_for(test_rng_below(&rng, 30) * TWILL_US);
        twill_cancel(caller);
        const int result = must_join(caller);
        CHECK_EQ(result, errand.started ? 42 : -ECANCELED);
        CHECK_EQ(errand.hooked, errand.started);
    }
}

int main(void)
{
    CHECK_OK(twill_key_new(&key, count_destruction));
    const struct test tests[] = {
        FIBER_TEST(a_job_sees_a_scopes_deadline_and_the_next_job_does_not, 2),
        FIBER_TEST(cancellation_ends_a_jobs_wait_and_an_interrupt_does_not, 2),
        FIBER_TEST(an_interrupt_waits_for_the_fiber_and_runs_no_hook, 1),
        FIBER_TEST(a_job_starts_with_its_fibers_cancellation_and_shields, 1),
        FIBER_TEST(a_value_that_a_job_sets_lasts_as_long_as_the_fiber, 1),
        FIBER_TEST(the_hook_runs_once_under_a_shield_and_may_wait, 1),
        FIBER_TEST(the_hook_runs_once_under_a_shield_and_may_wait, 2),
        FIBER_TEST(a_limit_keeps_further_jobs_from_starting, 1),
        FIBER_TEST(the_deadline_is_only_for_a_start_that_has_to_wait, 1),
        TEST(the_deadline_is_only_for_a_start_that_has_to_wait),
        FIBER_TEST(a_job_that_waits_for_a_helper_can_be_withdrawn, 1),
        FIBER_TEST(a_cancellation_at_any_moment_withdraws_the_job_or_runs_its_hook, 1),
        FIBER_TEST(a_cancellation_at_any_moment_withdraws_the_job_or_runs_its_hook, 2),
    };
    return RUN_TESTS(tests);
}
