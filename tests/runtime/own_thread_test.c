/* Fibers with a thread of their own, and the options of a scope's children. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/bodies.h"

#define OWN(...) TWILL_FIBER_OPTIONS(.own_thread = true, __VA_ARGS__)
#define KIB ((size_t)1024)

static twill_fiber *must_spawn_own(twill_runtime *rt, twill_fn fn, void *arg)
{
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_spawn_with(&fiber, fn, arg, OWN(.runtime = rt)));
    return fiber;
}

static int must_not_run(void *unused)
{
    (void)unused;
    FAIL("a fiber ran that was refused");
}

/* More than a small stack, which the C library would take them out of. */
static _Thread_local volatile char scratch[256 * KIB];

static int check_thread_and_stack(void *size_asked)
{
    const size_t wanted = *(const size_t *)size_asked;
    const pid_t thread = gettid();
    CHECK_NE(thread, getpid());
    CHECK_EQ(scratch[0]++, 0);
    pthread_attr_t attributes;
    void *limit;
    size_t size;
    CHECK_OK(pthread_getattr_np(pthread_self(), &attributes));
    CHECK_OK(pthread_attr_getstack(&attributes, &limit, &size));
    CHECK_OK(pthread_attr_destroy(&attributes));
    const uintptr_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)limit;
    CHECK(room < size);
    CHECK_GE(room, wanted);
    CHECK_OK(twill_yield());
    CHECK_OK(twill_sleep(100 * TWILL_US));
    CHECK_OK(twill_pin(TWILL_HERE));
    twill_unpin();
    CHECK_EQ(twill_pin(0), -EBUSY);
    CHECK_EQ(gettid(), thread);
    return 42;
}

static void it_runs_on_the_stack_of_a_fresh_thread(void)
{
    size_t sizes[] = {0, 64 * KIB, 16384 * KIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        twill_fiber *fiber;
        CHECK_OK(twill_spawn_with(&fiber, check_thread_and_stack, &sizes[i],
                                  OWN(.stack_size = sizes[i])));
        CHECK_EQ(must_join(fiber), 42);
    }
}

static int join_self_and_wait(void *handles)
{
    twill_fiber *self;
    CHECK_OK(twill_chan_recv(handles, (void *)&self, TWILL_FOREVER));
    CHECK_EQ(twill_join(self, NULL, TWILL_FOREVER), -EDEADLK);
    return twill_chan_send(handles, (void *)&self, TWILL_FOREVER) ? -1 : 7;
}

static void a_join_times_out_and_can_be_repeated(void)
{
    twill_chan *const handles = must_make_chan(sizeof(twill_fiber *), 0);
    twill_fiber *fiber = must_spawn_own(NULL, join_self_and_wait, handles);
    CHECK_EQ(twill_join(fiber, NULL, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_join(fiber, NULL, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_chan_send(handles, (void *)&fiber, TWILL_FOREVER));
    CHECK_OK(twill_chan_recv(handles, (void *)&fiber, TWILL_FOREVER));
    CHECK_EQ(must_join(fiber), 7);
    twill_chan_free(handles);
}

static int wait_for_each_signal(void *progress)
{
    CHECK_EQ(sleep_forever(NULL), -EINTR);
    CHECK(!twill_cancelled());
    twill_shield();
    count_one(progress);
    SPIN_UNTIL(*(atomic_int *)progress == 2);
    CHECK_OK(twill_sleep(100 * TWILL_US));
    twill_unshield();
    CHECK(twill_cancelled());
    return sleep_forever(NULL);
}

static void it_gets_interrupts_and_cancellation_however_early(void)
{
    struct test_rng rng = test_rng_new(0);
    for (size_t round = test_scaled(100); round > 0; round--) {
        atomic_int progress = 0;
        twill_fiber *const fiber = must_spawn_own(NULL, wait_for_each_signal, &progress);
        twill_fiber *const other = must_spawn_own(NULL, sleep_forever, NULL);
        compute_for(test_rng_below(&rng, 100) * TWILL_US);
        twill_interrupt(fiber);
        twill_cancel(other);
        SPIN_UNTIL(progress == 1);
        twill_cancel(fiber);
        progress++;
        CHECK_EQ(must_join(fiber), -ECANCELED);
        CHECK_EQ(must_join(other), -ECANCELED);
    }
}

static struct {
    twill_key key;
    pthread_key_t thread_key;
    pid_t thread;
    int steps;
    twill_sem may_end;
} ending;

static void destroy_fibers_value(void *value)
{
    CHECK(value == &ending && twill_runtime_self());
    CHECK_EQ(gettid(), ending.thread);
    CHECK_EQ(ending.steps++, 0);
}

/* It needs the only worker, which must not be blocked on this thread's end. */
static void destroy_threads_value(void *value)
{
    (void)value;
    CHECK_OK(twill_sem_acquire(&ending.may_end, 1, TWILL_FOREVER));
    CHECK_EQ(ending.steps++, 1);
}

static int set_values(void *unused)
{
    (void)unused;
    ending.thread = gettid();
    CHECK(!twill_key_get(ending.key));
    CHECK_OK(twill_key_set(ending.key, &ending));
    return pthread_setspecific(ending.thread_key, &ending);
}

static void destructors_run_on_its_thread_before_the_join_returns(void)
{
    CHECK_OK(twill_key_new(&ending.key, destroy_fibers_value));
    CHECK_OK(pthread_key_create(&ending.thread_key, destroy_threads_value));
    twill_fiber *const fiber = must_spawn_own(NULL, set_values, NULL);
    CHECK_EQ(twill_join(fiber, NULL, twill_after(10 * TWILL_MS)), -ETIMEDOUT);
    twill_sem_release(&ending.may_end, 1);
    CHECK_OK(must_join(fiber));
    CHECK_EQ(ending.steps, 2);
}

static int await_own_scope(void *scope)
{
    CHECK_EQ(twill_scope_wait(scope, TWILL_FOREVER), -EDEADLK);
    return -EPIPE;
}

static void as_a_child_it_cancels_its_scope_and_is_cancelled_by_it(void)
{
    twill_scope *scope;
    atomic_int cancelled = 0;
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.limit = 2)));
    CHECK_OK(twill_scope_spawn_with(scope, count_once_cancelled, &cancelled, OWN(), TWILL_NOWAIT));
    CHECK_OK(twill_scope_spawn_with(scope, await_own_scope, scope, OWN(), TWILL_NOWAIT));
    CHECK_OK(twill_scope_wait(scope, TWILL_FOREVER));
    CHECK_EQ(twill_scope_spawn_with(scope, must_not_run, NULL, OWN(.name = "late"), TWILL_FOREVER),
             -ECANCELED);
    CHECK_EQ(twill_scope_close(scope), -EPIPE);
    CHECK_EQ(cancelled, 1);
}

static int open_scope_until(void *deadline)
{
    twill_scope *scope;
    CHECK_OK(
        twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.deadline = *(const twill_time *)deadline)));
    for (int own_thread = 0; own_thread < 2; own_thread++) {
        const int error =
            twill_scope_spawn_with(scope, sleep_forever, NULL,
                                   TWILL_FIBER_OPTIONS(.own_thread = own_thread), TWILL_FOREVER);
        CHECK(error == 0 || error == -ECANCELED);
    }
    return twill_scope_close(scope);
}

static void a_scope_that_it_opens_ends_at_its_deadline_or_on_cancellation(void)
{
    twill_runtime *const rt = must_start_runtime(2);
    for (int round = 0; round < 5; round++) {
        twill_time deadline = twill_after(round * 2 * TWILL_MS);
        CHECK_EQ(must_join(must_spawn_own(rt, open_scope_until, &deadline)), -ETIMEDOUT);
        deadline = twill_after(3600 * TWILL_SEC);
        twill_fiber *const fiber = must_spawn_own(rt, open_scope_until, &deadline);
        CHECK_OK(twill_sleep(round * 200 * TWILL_US));
        twill_cancel(fiber);
        CHECK_EQ(must_join(fiber), -ECANCELED);
    }
    CHECK_OK(twill_runtime_free(rt));
}

static int hold_worker_0(void *progress)
{
    CHECK_OK(twill_pin(0));
    count_one(progress);
    SPIN_UNTIL(*(atomic_int *)progress == 2);
    return 0;
}

static void its_deadline_does_not_wait_for_a_stuck_worker(void)
{
    atomic_int progress = 0;
    twill_runtime *const rt = must_start_runtime(2);
    twill_fiber *const holder = must_spawn_on(rt, hold_worker_0, &progress);
    SPIN_UNTIL(progress == 1);
    twill_time deadline = twill_after(30 * TWILL_MS);
    CHECK_EQ(must_join(must_spawn_own(rt, open_scope_until, &deadline)), -ETIMEDOUT);
    progress++;
    CHECK_OK(must_join(holder));
    CHECK_OK(twill_runtime_free(rt));
}

static int give_priority(void *unused)
{
    (void)unused;
    return twill_priority();
}

static int pass_priority_on(void *unused)
{
    CHECK_EQ(twill_priority(), TWILL_PRIORITY_LOW);
    CHECK_EQ(must_join(must_spawn(give_priority, unused)), TWILL_PRIORITY_LOW);
    CHECK_OK(twill_set_priority(TWILL_PRIORITY_HIGH));
    CHECK_EQ(must_join(must_spawn_own(NULL, give_priority, NULL)), TWILL_PRIORITY_HIGH);
    return twill_call(twill_runtime_self(), give_priority, NULL);
}

static void it_has_a_priority_to_pass_on(void)
{
    twill_fiber *fiber;
    CHECK_OK(twill_spawn_with(&fiber, pass_priority_on, NULL, OWN(.priority = TWILL_PRIORITY_LOW)));
    CHECK_EQ(must_join(fiber), TWILL_PRIORITY_HIGH);
}

static int note_priority(void *out)
{
    volatile char frame[600 * KIB];
    frame[0] = 0;
    *(int *)out = twill_priority();
    return frame[0];
}

static void a_child_takes_options_before_its_scopes(void)
{
    twill_scope *scope;
    int seen[2] = {0};
    twill_runtime *const other = must_start_runtime(1);
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.priority = TWILL_PRIORITY_LOW)));
    const twill_fiber_options *const valid[] = {
        TWILL_FIBER_OPTIONS(.stack_size = 2048 * KIB, .runtime = twill_runtime_self()),
        TWILL_FIBER_OPTIONS(.stack_size = 2048 * KIB, .priority = TWILL_PRIORITY_NORMAL)};
    for (size_t i = 0; i < COUNT_OF(valid); i++)
        CHECK_OK(twill_scope_spawn_with(scope, note_priority, &seen[i], valid[i], TWILL_FOREVER));
    const twill_fiber_options *const invalid[] = {
        TWILL_FIBER_OPTIONS(.runtime = other), TWILL_FIBER_OPTIONS(.priority = 9),
        TWILL_FIBER_OPTIONS(.stack_size = SIZE_MAX), OWN(.stack_size = SIZE_MAX)};
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        CHECK_EQ(twill_scope_spawn_with(scope, must_not_run, NULL, invalid[i], TWILL_FOREVER),
                 -EINVAL);
    CHECK_EQ(twill_scope_spawn_with(NULL, must_not_run, NULL, NULL, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_scope_spawn_with(scope, NULL, NULL, NULL, TWILL_FOREVER), -EINVAL);
    CHECK_OK(twill_scope_close(scope));
    CHECK_EQ(seen[0], TWILL_PRIORITY_LOW);
    CHECK_EQ(seen[1], TWILL_PRIORITY_NORMAL);
    CHECK_OK(twill_runtime_free(other));
}

static void a_child_that_finds_no_room_leaves_no_thread(void)
{
    twill_scope *scope;
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.limit = 1)));
    CHECK_OK(twill_scope_spawn_with(scope, sleep_forever, NULL, NULL, TWILL_FOREVER));
    const int64_t threads = test_threads();
    for (int round = 0; round < 5; round++) {
        const twill_time deadline = round ? twill_after(TWILL_MS) : TWILL_NOWAIT;
        CHECK_EQ(
            twill_scope_spawn_with(scope, must_not_run, NULL, OWN(.name = "refused"), deadline),
            -ETIMEDOUT);
    }
    SPIN_UNTIL(test_threads() <= threads + test_under_tsan());
    twill_scope_cancel(scope);
    CHECK_OK(twill_scope_close(scope));
}

struct insider {
    twill_sem go;
    atomic_int ran;
};

static int start_work_in_each_way(void *arg)
{
    struct insider *const insider = arg;
    twill_runtime *const rt = twill_runtime_self();
    CHECK_OK(twill_sem_acquire(&insider->go, 1, TWILL_FOREVER));
    CHECK_OK(twill_spawn(NULL, count_one, &insider->ran));
    CHECK_OK(twill_post(rt, count_one, &insider->ran, TWILL_FOREVER));
    CHECK_OK(twill_call(rt, count_one, &insider->ran));
    twill_detach(must_spawn_own(NULL, count_one, &insider->ran));
    CHECK_EQ(twill_runtime_drain(rt, TWILL_FOREVER), -EDEADLK);
    CHECK_EQ(twill_runtime_free(rt), -EDEADLK);
    return 0;
}

static void a_drain_waits_for_it_and_takes_its_work(void)
{
    struct insider insider = {.ran = 0};
    twill_runtime *const rt = must_start_runtime(2);
    CHECK_OK(twill_spawn_with(NULL, start_work_in_each_way, &insider, OWN(.runtime = rt)));
    CHECK_EQ(twill_runtime_drain(rt, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(twill_spawn_with(NULL, must_not_run, NULL, OWN(.runtime = rt)), -ESHUTDOWN);
    twill_sem_release(&insider.go, 1);
    CHECK_OK(twill_runtime_drain(rt, TWILL_FOREVER));
    CHECK_EQ(insider.ran, 4);
    CHECK_OK(twill_runtime_free(rt));
}

/* Its successor starts after the runtime has cancelled every fiber that there was. */
static int leave_a_successor(void *cancelled)
{
    CHECK_OK(count_once_cancelled(cancelled));
    return twill_spawn_with(NULL, count_once_cancelled, cancelled, OWN());
}

static int start_and_return(void *cancelled)
{
    return twill_spawn_with(NULL, leave_a_successor, cancelled, OWN());
}

static void the_end_of_a_runtime_cancels_it_and_waits(void)
{
    for (size_t round = test_scaled(20); round > 0; round--) {
        atomic_int cancelled = 0;
        CHECK_OK(twill_run(start_and_return, &cancelled, TWILL_OPTIONS(.workers = 1)));
        CHECK_EQ(cancelled, 2);
        twill_runtime *const rt = must_start_runtime(2);
        twill_fiber *const fiber = must_spawn_own(rt, leave_a_successor, &cancelled);
        CHECK_OK(twill_runtime_free(rt));
        CHECK_EQ(cancelled, 4);
        CHECK_OK(must_join(fiber));
    }
}

static int ask_for_own_thread(void *unused)
{
    return twill_spawn_with(NULL, must_not_run, unused, OWN());
}

static void a_simulation_refuses_it(void)
{
    CHECK_EQ(twill_simulate(ask_for_own_thread, NULL, 1), -ENOTSUP);
}

static void with_no_thread_to_be_had_the_spawn_fails(void)
{
    SKIP_IF(test_is_slowed(), "the tool starts threads in its own way");
    pthread_attr_t usual;
    pthread_attr_t impossible;
    twill_scope *scope;
    CHECK_OK(pthread_getattr_default_np(&usual));
    CHECK_OK(pthread_attr_init(&impossible));
    CHECK_OK(pthread_attr_setstacksize(&impossible, (size_t)1 << 60));
    CHECK_OK(pthread_setattr_default_np(&impossible));
    CHECK_EQ(ask_for_own_thread(NULL), -EAGAIN);
    CHECK_OK(twill_scope_open(&scope, NULL));
    CHECK_EQ(twill_scope_spawn_with(scope, must_not_run, NULL, OWN(), TWILL_FOREVER), -EAGAIN);
    CHECK_OK(twill_scope_close(scope));
    /* Nor is there a helper to await this one's end. */
    twill_fiber *fiber;
    CHECK_OK(twill_spawn_with(&fiber, return_int_at, &(int){42}, OWN(.stack_size = 64 * KIB)));
    CHECK_EQ(must_join(fiber), 42);
    CHECK_OK(pthread_setattr_default_np(&usual));
    CHECK_OK(pthread_attr_destroy(&impossible));
    CHECK_OK(pthread_attr_destroy(&usual));
}

static int give_42_once_cancelled(void *unused)
{
    CHECK_EQ(sleep_forever(unused), -ECANCELED);
    return 42;
}

static void end_with_no_room_for_a_stack(void)
{
    twill_runtime *rt;
    CHECK_OK(twill_runtime_new(&rt, TWILL_OPTIONS(.workers = 1, .stack_size = KIB * KIB * KIB)));
    twill_fiber *const fiber = must_spawn_own(rt, give_42_once_cancelled, NULL);
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = (rlim_t)test_mapped_bytes() + 512 * KIB * KIB;
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), 42);
    CHECK_OK(twill_runtime_free(rt));
}

static void its_result_survives_a_want_of_stacks(void)
{
    SKIP_IF(test_is_slowed(), "the tool needs the address space");
    static struct test_child child;
    test_fork(&child, end_with_no_room_for_a_stack);
    CHECK_EXIT(&child, 0);
    CHECK_CONTAINS(child.err, "got no stack");
}

static void a_signal_that_its_thread_could_take_cannot_be_awaited(void)
{
    twill_fiber *const fiber = must_spawn_own(NULL, sleep_forever, NULL);
    sigset_t set;
    sigset_t before;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &set, &before));
    CHECK_EQ(twill_signal_wait(&set, TWILL_NOWAIT), -EINVAL);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), -ECANCELED);
    CHECK_EQ(twill_signal_wait(&set, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_OK(pthread_sigmask(SIG_SETMASK, &before, NULL));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(it_runs_on_the_stack_of_a_fresh_thread, 1),
        FIBER_TEST(a_join_times_out_and_can_be_repeated, 2),
        FIBER_TEST(it_gets_interrupts_and_cancellation_however_early, 2),
        FIBER_TEST(destructors_run_on_its_thread_before_the_join_returns, 1),
        FIBER_TEST(as_a_child_it_cancels_its_scope_and_is_cancelled_by_it, 2),
        TEST(a_scope_that_it_opens_ends_at_its_deadline_or_on_cancellation),
        TEST(its_deadline_does_not_wait_for_a_stuck_worker),
        FIBER_TEST(it_has_a_priority_to_pass_on, 1),
        FIBER_TEST(a_child_takes_options_before_its_scopes, 2),
        FIBER_TEST(a_child_that_finds_no_room_leaves_no_thread, 1),
        TEST(a_drain_waits_for_it_and_takes_its_work),
        TEST(the_end_of_a_runtime_cancels_it_and_waits),
        TEST(a_simulation_refuses_it),
        FIBER_TEST(with_no_thread_to_be_had_the_spawn_fails, 1),
        TEST(its_result_survives_a_want_of_stacks),
        FIBER_TEST(a_signal_that_its_thread_could_take_cannot_be_awaited, 1),
    };
    return RUN_TESTS(tests);
}
