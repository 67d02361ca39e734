/* Fibers whose stacks cannot be mapped. Each test runs in a child, since it lowers a limit. */
#include <sys/resource.h>

#include "support/bodies.h"

#define MIB ((size_t)1 << 20)
/* So large that the C library's own mappings make no difference to how many fit. */
#define BIG (1024 * MIB)

static void leave_room(size_t bytes)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = (rlim_t)test_mapped_bytes() + bytes;
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
}

static void run_in_child(const struct test *test)
{
    static struct test_child child;
    SKIP_IF(test_is_slowed(), "the tool needs the address space");
    test_fork(&child, test->body);
    CHECK_EXIT(&child, 0);
    if (test->parameter)
        CHECK_CONTAINS(child.err, "its function is never called");
}

#define CHILD_TEST(fn, drops) \
    ((struct test){.name = #fn, .body = (fn), .wrapper = run_in_child, .parameter = (drops)})

static int must_not_run(void *unused)
{
    (void)unused;
    FAIL("a fiber ran that can have no stack");
}

static int spawn_big(twill_runtime *rt, twill_fiber **out, twill_fn fn, void *arg)
{
    return twill_spawn_with(out, fn, arg,
                            TWILL_FIBER_OPTIONS(.runtime = rt, .stack_size = BIG, .name = "big"));
}

static void a_stack_that_can_never_fit_is_refused_at_once(void)
{
    twill_runtime *rt = must_start_runtime(2);
    leave_room(BIG / 2);
    CHECK_EQ(spawn_big(rt, NULL, must_not_run, NULL), -ENOMEM);
    CHECK_OK(twill_call(rt, do_nothing, NULL));
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(twill_runtime_new(&rt, TWILL_OPTIONS(.stack_size = BIG)), -ENOMEM);
}

static void a_stack_that_fits_once_serves_fiber_after_fiber(void)
{
    twill_runtime *const rt = must_start_runtime(2);
    leave_room(BIG + BIG / 2);
    for (int round = 0; round < 20; round++) {
        twill_fiber *fiber;
        CHECK_OK(spawn_big(rt, &fiber, do_nothing, NULL));
        CHECK_OK(must_join(fiber));
    }
    CHECK_OK(twill_runtime_free(rt));
}

/* On one worker: gives the only big stack to *holder, and returns a fiber that waits for it. */
static twill_fiber *starve_a_big_one(twill_fiber **holder, twill_fn fn, void *arg)
{
    twill_fiber *waiter;
    leave_room(BIG + BIG / 2);
    CHECK_OK(spawn_big(NULL, holder, sleep_forever, NULL));
    let_others_block();
    CHECK_OK(spawn_big(NULL, &waiter, fn, arg));
    CHECK_BLOCKED(waiter);
    CHECK_EQ(spawn_big(NULL, NULL, must_not_run, NULL), -ENOMEM);
    return waiter;
}

static void start_others_beside_a_waiter(void)
{
    twill_fiber *holder;
    twill_scope *scope;
    atomic_int ran = 0;
    twill_fiber *const waiter = starve_a_big_one(&holder, count_one, &ran);
    CHECK_OK(must_join(must_spawn(count_one, &ran)));
    CHECK_OK(twill_call(twill_runtime_self(), count_one, &ran));
    CHECK_OK(twill_scope_open(&scope, NULL));
    CHECK_OK(twill_scope_spawn(scope, count_one, &ran, TWILL_FOREVER));
    CHECK_OK(twill_scope_close(scope));
    CHECK_OK(twill_post(twill_runtime_self(), count_one, &ran, TWILL_FOREVER));
    YIELD_UNTIL(ran == 4);
    twill_cancel(holder);
    CHECK_EQ(must_join(holder), -ECANCELED);
    CHECK_OK(must_join(waiter));
    CHECK_EQ(ran, 5);
}

static void a_fiber_that_waits_for_a_stack_holds_up_no_other_size(void)
{
    run_in_runtime(start_others_beside_a_waiter, TWILL_OPTIONS(.workers = 1));
}

static void cancel_the_waiter(void)
{
    twill_fiber *holder;
    twill_fiber *const waiter = starve_a_big_one(&holder, must_not_run, NULL);
    twill_cancel(waiter);
    CHECK_EQ(must_join(waiter), -ENOMEM);
    twill_detach(holder);
}

static void cancelling_ends_a_fiber_that_gets_no_stack(void)
{
    run_in_runtime(cancel_the_waiter, TWILL_OPTIONS(.workers = 1));
}

static int leave_a_waiter_behind(void *ran)
{
    twill_fiber *holder;
    twill_detach(starve_a_big_one(&holder, count_one, ran));
    twill_detach(holder);
    return 0;
}

static void a_cancelled_fiber_still_runs_if_a_stack_comes_free(void)
{
    atomic_int ran = 0;
    CHECK_OK(twill_run(leave_a_waiter_behind, &ran, TWILL_OPTIONS(.workers = 1)));
    CHECK_EQ(ran, 1);
}

static void close_a_cancelled_scope(void)
{
    twill_scope *scope;
    leave_room(BIG / 2);
    CHECK_OK(twill_scope_open(&scope, NULL));
    CHECK_OK(twill_scope_spawn(scope, must_not_run, NULL, TWILL_FOREVER));
    for (int i = 0; i < 10; i++) {
        /* Spawns fail once the other worker has stolen a child, and found no stack for it. */
        const int error = twill_scope_spawn(scope, must_not_run, NULL, TWILL_FOREVER);
        CHECK(error == 0 || error == -ENOMEM);
    }
    twill_scope_cancel(scope);
    CHECK_EQ(twill_scope_close(scope), -ENOMEM);
}

static void a_scope_reports_children_that_never_ran(void)
{
    run_in_runtime(close_a_cancelled_scope, TWILL_OPTIONS(.workers = 2, .stack_size = BIG));
}

static void freeing_ends_a_runtime_that_has_no_stack_at_all(void)
{
    twill_runtime *rt;
    CHECK_OK(twill_runtime_new(&rt, TWILL_OPTIONS(.workers = 2, .stack_size = BIG)));
    leave_room(BIG / 2);
    twill_fiber *const fiber = must_spawn_on(rt, must_not_run, NULL);
    for (int i = 0; i < 10000; i++)
        CHECK_OK(twill_post(rt, must_not_run, NULL, TWILL_FOREVER));
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(must_join(fiber), -ENOMEM);
}

static int must_not_continue(void *unused, int status)
{
    (void)status;
    return must_not_run(unused);
}

static int give_up_the_stack(void *io)
{
    return twill_continue_when_readable(io, must_not_continue, NULL, twill_after(3600 * TWILL_SEC));
}

static int give_status(void *unused, int status)
{
    (void)unused;
    return status;
}

static void cancel_one_whose_stack_was_taken(void)
{
    int ends[2];
    twill_io *io;
    twill_fiber *idle;
    twill_fiber *holder;
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK_OK(twill_io_adopt(&io, ends[0]));
    leave_room(BIG + BIG / 2);
    CHECK_OK(spawn_big(NULL, &idle, give_up_the_stack, io));
    let_others_block();
    CHECK_OK(spawn_big(NULL, &holder, sleep_forever, NULL));
    let_others_block();
    twill_cancel(idle);
    CHECK_EQ(must_join(idle), -ENOMEM);
    /* It has left the handle to the next. */
    CHECK_OK(twill_spawn_when_readable(&idle, io, give_status, NULL, twill_after(TWILL_MS)));
    CHECK_EQ(must_join(idle), -ETIMEDOUT);
    CHECK_OK(twill_close(io));
    twill_detach(holder);
}

static void cancelling_ends_a_continuation_that_gets_no_stack(void)
{
    run_in_runtime(cancel_one_whose_stack_was_taken, TWILL_OPTIONS(.workers = 1));
}

int main(void)
{
    const struct test tests[] = {
        CHILD_TEST(a_stack_that_can_never_fit_is_refused_at_once, false),
        CHILD_TEST(a_stack_that_fits_once_serves_fiber_after_fiber, false),
        CHILD_TEST(a_fiber_that_waits_for_a_stack_holds_up_no_other_size, false),
        CHILD_TEST(cancelling_ends_a_fiber_that_gets_no_stack, true),
        CHILD_TEST(cancelling_ends_a_continuation_that_gets_no_stack, true),
        CHILD_TEST(a_cancelled_fiber_still_runs_if_a_stack_comes_free, false),
        CHILD_TEST(a_scope_reports_children_that_never_ran, true),
        CHILD_TEST(freeing_ends_a_runtime_that_has_no_stack_at_all, true),
    };
    return RUN_TESTS(tests);
}
