/* Stretches with a deadline, against nesting, shields, scopes, jobs and real cancellation. */
#include "blocking/helpers.h"
#include "io/fixtures.h"
#include "support/bodies.h"

#define SOON twill_after(TWILL_MS)
#define PAST twill_after(-1)
#define DISTANT twill_after(3600 * TWILL_SEC)

static void a_computation_sees_the_deadline_with_no_timers_help(void)
{
    twill_deadline stretch;
    const twill_time deadline = SOON;
    twill_deadline_begin(&stretch, deadline);
    while (!twill_cancelled())
        continue;
    CHECK_GE(twill_now(), deadline);
    CHECK_EQ(twill_yield(), -ECANCELED);
    CHECK_EQ(twill_deadline_end(&stretch, 7), 7);
    CHECK(!twill_cancelled());
    CHECK_OK(twill_sleep(1));
}

static void only_a_cancellation_that_the_deadline_caused_becomes_a_timeout(void)
{
    static const twill_time past[] = {TWILL_NOWAIT, 0, -1, INT64_MIN};
    twill_deadline stretch;
    for (size_t i = 0; i < COUNT_OF(past); i++) {
        twill_deadline_begin(&stretch, past[i]);
        CHECK_EQ(twill_deadline_end(&stretch, sleep_forever(NULL)), -ETIMEDOUT);
    }
    twill_deadline_begin(&stretch, PAST);
    CHECK_EQ(twill_deadline_end(&stretch, -EIO), -EIO);
    twill_deadline_begin(&stretch, TWILL_FOREVER);
    CHECK_OK(twill_sleep(1));
    CHECK_EQ(twill_deadline_end(&stretch, -ECANCELED), -ECANCELED);
}

static void a_calls_own_earlier_deadline_is_still_a_timeout(void)
{
    twill_deadline stretch;
    twill_deadline_begin(&stretch, DISTANT);
    CHECK_EQ(twill_sem_acquire(&(twill_sem){0}, 1, SOON), -ETIMEDOUT);
    CHECK_OK(twill_sleep(TWILL_MS));
    twill_interrupt_self();
    CHECK_EQ(twill_deadline_end(&stretch, sleep_forever(NULL)), -EINTR);
}

static void the_stretch_whose_deadline_has_passed_is_the_one_that_times_out(void)
{
    twill_deadline outer;
    twill_deadline inner;
    twill_deadline_begin(&outer, DISTANT);
    twill_deadline_begin(&inner, SOON);
    CHECK_EQ(twill_deadline_end(&inner, sleep_forever(NULL)), -ETIMEDOUT);
    CHECK_OK(twill_deadline_end(&outer, twill_sleep(1)));

    twill_deadline_begin(&outer, SOON);
    twill_deadline_begin(&inner, DISTANT);
    CHECK_EQ(twill_deadline_end(&inner, sleep_forever(NULL)), -ECANCELED);
    CHECK_EQ(twill_deadline_end(&outer, -ECANCELED), -ETIMEDOUT);
}

static void a_shield_holds_off_the_stretches_around_it_and_not_those_inside(void)
{
    twill_deadline outer;
    twill_deadline cleanup;
    twill_deadline_begin(&outer, PAST);
    twill_shield();
    CHECK_OK(twill_sleep(TWILL_MS));
    twill_deadline_begin(&cleanup, DISTANT);
    CHECK_OK(twill_deadline_end(&cleanup, twill_sleep(TWILL_MS)));
    twill_deadline_begin(&cleanup, SOON);
    CHECK_EQ(twill_deadline_end(&cleanup, sleep_forever(NULL)), -ETIMEDOUT);
    twill_unshield();
    CHECK_EQ(twill_deadline_end(&outer, sleep_forever(NULL)), -ETIMEDOUT);

    /* The two need not nest. */
    twill_shield();
    twill_deadline_begin(&outer, PAST);
    twill_unshield();
    twill_shield();
    CHECK(!twill_cancelled());
    twill_unshield();
    CHECK_EQ(twill_deadline_end(&outer, sleep_forever(NULL)), -ETIMEDOUT);
}

static int clean_up_within_a_limit(void *unused)
{
    twill_deadline stretch;
    twill_deadline_begin(&stretch, DISTANT);
    CHECK_EQ(twill_deadline_end(&stretch, sleep_forever(unused)), -ECANCELED);
    twill_deadline_begin(&stretch, PAST);
    CHECK_EQ(twill_deadline_end(&stretch, sleep_forever(unused)), -ECANCELED);
    twill_shield();
    twill_deadline_begin(&stretch, SOON);
    CHECK_EQ(twill_deadline_end(&stretch, sleep_forever(unused)), -ETIMEDOUT);
    twill_unshield();
    return twill_yield();
}

static void real_cancellation_outlasts_a_stretch(void)
{
    twill_fiber *const fiber = spawn_until_waiting(clean_up_within_a_limit, NULL);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), -ECANCELED);
}

static int sleep_in_a_scope(twill_time deadline)
{
    twill_scope *scope;
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.deadline = deadline)));
    (void)twill_scope_spawn(scope, sleep_forever, NULL, TWILL_FOREVER);
    return twill_scope_close(scope);
}

static void it_binds_the_scopes_opened_inside_and_no_others(void)
{
    twill_scope *earlier;
    CHECK_OK(twill_scope_open(&earlier, NULL));
    CHECK_OK(twill_scope_spawn(earlier, sleep_forever, NULL, TWILL_FOREVER));
    twill_deadline stretch;
    twill_deadline_begin(&stretch, DISTANT);
    CHECK_EQ(twill_deadline_end(&stretch, sleep_in_a_scope(SOON)), -ETIMEDOUT);
    twill_deadline_begin(&stretch, SOON);
    CHECK_EQ(sleep_in_a_scope(DISTANT), -ECANCELED);
    twill_shield();
    twill_unshield();
    CHECK_EQ(twill_deadline_end(&stretch, sleep_in_a_scope(0)), -ETIMEDOUT);
    CHECK_EQ(twill_scope_wait(earlier, SOON), -ETIMEDOUT);
    twill_scope_cancel(earlier);
    CHECK_OK(twill_scope_close(earlier));
}

static twill_scope *open_with_a_sleeper(void)
{
    twill_scope *scope;
    CHECK_OK(twill_scope_open(&scope, NULL));
    (void)twill_scope_spawn(scope, sleep_forever, NULL, TWILL_FOREVER);
    return scope;
}

static void a_scope_follows_the_stretches_and_shields_that_end_around_it(void)
{
    twill_deadline outer;
    twill_deadline inner;
    twill_deadline_begin(&outer, SOON);
    twill_shield();
    twill_scope *scope = open_with_a_sleeper();
    CHECK_EQ(twill_scope_wait(scope, twill_after(3 * TWILL_MS)), -ETIMEDOUT);
    twill_unshield();
    CHECK_OK(twill_scope_wait(scope, TWILL_FOREVER));
    CHECK_EQ(twill_deadline_end(&outer, twill_scope_close(scope)), -ETIMEDOUT);

    twill_deadline_begin(&inner, twill_after(20 * TWILL_MS));
    scope = open_with_a_sleeper();
    const bool was_in_time = twill_deadline_end(&inner, -ECANCELED) == -ECANCELED;
    CHECK(twill_scope_wait(scope, twill_after(25 * TWILL_MS)) == -ETIMEDOUT || !was_in_time);
    twill_deadline_begin(&outer, PAST);
    CHECK_EQ(twill_deadline_end(&outer, twill_scope_close(scope)), -ETIMEDOUT);
}

static void release_job(void *semaphore)
{
    twill_sem_release(semaphore, 1);
}

static int wait_for_the_hook(void *semaphore)
{
    twill_shield();
    CHECK_OK(twill_sem_acquire(semaphore, 1, TWILL_FOREVER));
    twill_unshield();
    return twill_yield();
}

static int leave_a_stretch_open(void *unused)
{
    twill_deadline stretch;
    twill_deadline_begin(&stretch, PAST);
    return do_nothing(unused);
}

static int is_cancelled(void *unused)
{
    return twill_cancelled() + do_nothing(unused);
}

static void it_reaches_joins_calls_jobs_and_their_hooks(void)
{
    twill_deadline stretch;
    twill_deadline_begin(&stretch, SOON);
    CHECK_EQ(twill_deadline_end(&stretch, must_join(must_spawn(sleep_forever, NULL))), -ETIMEDOUT);
    twill_deadline_begin(&stretch, SOON);
    CHECK_EQ(twill_deadline_end(&stretch, twill_call(twill_runtime_self(), sleep_forever, NULL)),
             -ETIMEDOUT);
    twill_deadline_begin(&stretch, SOON);
    CHECK_EQ(twill_deadline_end(&stretch, twill_blocking(sleep_forever, NULL)), -ETIMEDOUT);
    twill_sem released = {0};
    twill_deadline_begin(&stretch, twill_after(10 * TWILL_MS));
    const int result = twill_blocking_with(wait_for_the_hook, &released,
                                           TWILL_BLOCKING_OPTIONS(.on_cancel = release_job));
    CHECK_EQ(twill_deadline_end(&stretch, result), -ETIMEDOUT);
    CHECK_OK(twill_blocking(is_cancelled, NULL));
}

static int expect_no_stretch(void *unused, int status)
{
    return status + is_cancelled(unused);
}

static int continue_out_of_a_stretch(void *io)
{
    CHECK_OK(twill_continue_when_readable(io, expect_no_stretch, NULL, TWILL_FOREVER));
    return leave_a_stretch_open(NULL);
}

static void expect_no_cancellation(void *unused)
{
    CHECK_OK(is_cancelled(unused));
}

static int set_key_and_leave_a_stretch_open(void *key)
{
    CHECK_OK(twill_key_set(*(const twill_key *)key, key));
    return leave_a_stretch_open(NULL);
}

static void one_that_is_left_open_ends_with_its_function(void)
{
    twill_key key;
    CHECK_OK(twill_key_new(&key, expect_no_cancellation));
    CHECK_OK(must_join(must_spawn(set_key_and_leave_a_stretch_open, &key)));
    CHECK_OK(must_join(must_spawn(leave_a_stretch_open, NULL)));
    CHECK_OK(must_join(must_spawn(is_cancelled, NULL)));
    CHECK_OK(twill_blocking(leave_a_stretch_open, NULL));
    CHECK_OK(twill_blocking(is_cancelled, NULL));
    const struct pair pair = unix_pair();
    CHECK_EQ(twill_write(pair.far, "x", 1, TWILL_FOREVER), 1);
    CHECK_OK(must_join(must_spawn(continue_out_of_a_stretch, pair.near)));
    close_pair(pair);
}

static int flood(void *io)
{
    static const char bytes[4096];
    while (twill_write(io, bytes, sizeof bytes, TWILL_FOREVER) == sizeof bytes)
        continue;
    return 0;
}

static void read_from_a_flood(struct pair *pair)
{
    struct test_thread peer;
    must_start_thread(&peer, flood, pair->far);
    twill_deadline stretch;
    twill_deadline_begin(&stretch, twill_after(5 * TWILL_MS));
    ssize_t count;
    while ((count = twill_read(pair->near, &(char){0}, 1, TWILL_FOREVER)) > 0)
        continue;
    CHECK_EQ(twill_deadline_end(&stretch, (int)count), -ETIMEDOUT);
    CHECK_EQ(read_a_byte(pair->near), 1);
    twill_io_abort(pair->far);
    CHECK_OK(must_join_thread(&peer));
}

static void a_read_loop_ends_though_its_peer_keeps_sending(void)
{
    for_each_stream(read_from_a_flood);
}

static void wait_on_a_silent_peer(struct pair *pair)
{
    twill_deadline stretch;
    twill_deadline_begin(&stretch, SOON);
    CHECK_EQ(twill_deadline_end(&stretch, read_a_byte(pair->near)), -ETIMEDOUT);
    (void)fill(pair->far);
    twill_deadline_begin(&stretch, SOON);
    CHECK_OK(flood(pair->far));
    CHECK_EQ(twill_deadline_end(&stretch, (int)twill_write(pair->far, "x", 1, TWILL_FOREVER)),
             -ETIMEDOUT);
}

static void it_ends_reads_and_writes_that_wait(void)
{
    for_each_stream(wait_on_a_silent_peer);
}

static int read_until_error(void *io)
{
    int count;
    while ((count = read_a_byte(io)) > 0)
        continue;
    return count;
}

static int read_in_a_job(void *io)
{
    return twill_blocking(read_until_error, io);
}

static void cancellation_ends_a_read_loop_in_a_job_and_on_an_own_thread(void)
{
    twill_io *const endless = must_adopt(open("/dev/zero", O_RDONLY));
    for (int64_t own_thread = 0; own_thread < 2; own_thread++) {
        twill_fiber *reader;
        CHECK_OK(twill_spawn_with(&reader, read_in_a_job, endless,
                                  TWILL_FIBER_OPTIONS(.own_thread = own_thread)));
        twill_cancel(reader);
        CHECK_EQ(must_join(reader), -ECANCELED);
    }
    CHECK_OK(twill_close(endless));
}

static struct {
    struct job job;
    twill_sem released;
    twill_sem discarded;
} lookup;

static void await_release(struct job *job)
{
    (void)job;
    CHECK_OK(twill_sem_acquire(&lookup.released, 1, TWILL_FOREVER));
}

static void note_discarded(struct job *job)
{
    (void)job;
    twill_sem_release(&lookup.discarded, 1);
}

/* As a name lookup is. */
static void it_ends_the_wait_for_a_job_that_can_be_abandoned(void)
{
    lookup.job = (struct job){.run = await_release, .discard = note_discarded, .lane = LANE_LOOKUP};
    twill_deadline stretch;
    twill_deadline_begin(&stretch, SOON);
    CHECK_EQ(helpers_run(&lookup.job, WAIT_UNTIL_SIGNALLED, TWILL_FOREVER), -ECANCELED);
    CHECK_OK(twill_deadline_end(&stretch, 0));
    twill_sem_release(&lookup.released, 1);
    CHECK_OK(twill_sem_acquire(&lookup.discarded, 1, TWILL_FOREVER));
}

static int time_out_after_an_hour(void *unused)
{
    twill_deadline stretch;
    const twill_time deadline = DISTANT;
    twill_deadline_begin(&stretch, deadline);
    CHECK_EQ(sleep_in_a_scope(0), -ECANCELED);
    CHECK_EQ(twill_deadline_end(&stretch, sleep_forever(unused)), -ETIMEDOUT);
    CHECK(twill_now() >= deadline && twill_now() < deadline + TWILL_SEC);
    return 0;
}

static void it_goes_by_a_simulations_clock(void)
{
    CHECK_OK(twill_explore(time_out_after_an_hour, NULL, TWILL_EXPLORE_OPTIONS(.seeds = 20)));
}

static void end_the_outer_first(void)
{
    twill_deadline stretches[2];
    twill_deadline_begin(&stretches[0], DISTANT);
    twill_deadline_begin(&stretches[1], DISTANT);
    (void)twill_deadline_end(&stretches[0], 0);
}

static void ending_out_of_order_stops_the_process(void)
{
    CHECK_ABORTS(end_the_outer_first, "innermost stretch");
}

static void wrap_in_own_thread(const struct test *test)
{
    twill_runtime *const runtime = must_start_runtime(1);
    void (*body)(void) = test->body;
    twill_fiber *fiber;
    CHECK_OK(twill_spawn_with(&fiber, test_call_body, (void *)&body,
                              TWILL_FIBER_OPTIONS(.runtime = runtime, .own_thread = 1)));
    CHECK_OK(must_join(fiber));
    CHECK_OK(twill_runtime_free(runtime));
}

#define OWN_THREAD_TEST(fn) ((struct test){#fn "/own", (fn), wrap_in_own_thread, 0})
#define EVERYWHERE(fn) TEST(fn), FIBER_TEST(fn, 1)

int main(void)
{
    const struct test tests[] = {
        TEST(ending_out_of_order_stops_the_process),
        EVERYWHERE(a_computation_sees_the_deadline_with_no_timers_help),
        EVERYWHERE(only_a_cancellation_that_the_deadline_caused_becomes_a_timeout),
        EVERYWHERE(a_calls_own_earlier_deadline_is_still_a_timeout),
        EVERYWHERE(the_stretch_whose_deadline_has_passed_is_the_one_that_times_out),
        EVERYWHERE(a_shield_holds_off_the_stretches_around_it_and_not_those_inside),
        EVERYWHERE(a_read_loop_ends_though_its_peer_keeps_sending),
        EVERYWHERE(it_ends_reads_and_writes_that_wait),
        EVERYWHERE(it_ends_the_wait_for_a_job_that_can_be_abandoned),
        FIBER_TEST(cancellation_ends_a_read_loop_in_a_job_and_on_an_own_thread, 1),
        FIBER_TEST(real_cancellation_outlasts_a_stretch, 2),
        FIBER_TEST(it_binds_the_scopes_opened_inside_and_no_others, 2),
        OWN_THREAD_TEST(it_binds_the_scopes_opened_inside_and_no_others),
        FIBER_TEST(a_scope_follows_the_stretches_and_shields_that_end_around_it, 1),
        FIBER_TEST(it_reaches_joins_calls_jobs_and_their_hooks, 1),
        OWN_THREAD_TEST(it_reaches_joins_calls_jobs_and_their_hooks),
        FIBER_TEST(one_that_is_left_open_ends_with_its_function, 1),
        TEST(it_goes_by_a_simulations_clock),
    };
    return RUN_TESTS(tests);
}
