/*
 * Tests that run in a runtime, and calls that fail the test instead of returning an error. It is
 * all inline, so that tests of the lower layers link without the runtime.
 */
#ifndef TWILL_TESTS_FIBERS_H
#define TWILL_TESTS_FIBERS_H

#include <pthread.h>
#include <sched.h>

#include <twill.h>

#include "test.h"

/* A test whose body is the main fiber of a fresh runtime with this many workers. */
#define FIBER_TEST(fn, workers)                     \
    ((struct test){.name = #fn "/" #workers,        \
                   .body = (fn),                    \
                   .wrapper = test_wrap_in_runtime, \
                   .parameter = (workers)})

/* The same, for a test that a spare worker would pass in place of the code that it is about. */
#define TEST_WITHOUT_SPARES(fn, workers)                \
    ((struct test){.name = #fn "/" #workers,            \
                   .body = (fn),                        \
                   .wrapper = test_wrap_without_spares, \
                   .parameter = (workers)})

static inline int test_call_body(void *body)
{
    (*(void (**)(void))body)();
    return 0;
}

/* Runs body as the main fiber of a fresh runtime. */
static inline void run_in_runtime(void (*body)(void), const twill_options *options)
{
    CHECK_OK(twill_run(test_call_body, (void *)&body, options));
}

static inline void test_wrap_in_runtime(const struct test *test)
{
    run_in_runtime(test->body, TWILL_OPTIONS(.workers = test->parameter));
}

static inline void test_wrap_without_spares(const struct test *test)
{
    run_in_runtime(test->body,
                   TWILL_OPTIONS(.workers = test->parameter, .max_spare_workers = TWILL_NO_SPARES));
}

static inline twill_runtime *must_start_runtime(unsigned workers)
{
    twill_runtime *rt = NULL;
    CHECK_OK(twill_runtime_new(&rt, TWILL_OPTIONS(.workers = workers)));
    return rt;
}

static inline twill_fiber *must_spawn(twill_fn fn, void *arg)
{
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_spawn(&fiber, fn, arg));
    return fiber;
}

static inline twill_fiber *must_spawn_on(twill_runtime *rt, twill_fn fn, void *arg)
{
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_spawn_with(&fiber, fn, arg, TWILL_FIBER_OPTIONS(.runtime = rt)));
    return fiber;
}

/* Returns the fiber's result. */
static inline int must_join(twill_fiber *fiber)
{
    int result = 0;
    CHECK_OK(twill_join(fiber, &result, TWILL_FOREVER));
    return result;
}

static inline twill_chan *must_make_chan(size_t item_size, size_t capacity)
{
    twill_chan *chan = NULL;
    CHECK_OK(twill_chan_new(&chan, item_size, capacity));
    return chan;
}

/* A plain thread that runs the same kind of function as a fiber. */
struct test_thread {
    pthread_t id;
    twill_fn fn;
    void *arg;
    int result;
};

static inline void *test_thread_main(void *arg)
{
    struct test_thread *thread = arg;
    thread->result = thread->fn(thread->arg);
    return NULL;
}

static inline void must_start_thread(struct test_thread *thread, twill_fn fn, void *arg)
{
    thread->fn = fn;
    thread->arg = arg;
    CHECK_OK(pthread_create(&thread->id, NULL, test_thread_main, thread));
}

/* Returns the thread's result. */
static inline int must_join_thread(struct test_thread *thread)
{
    CHECK_OK(pthread_join(thread->id, NULL));
    return thread->result;
}

/* Waits for a condition without ever entering twill: in a fiber, this keeps the worker busy. */
#define SPIN_UNTIL(condition) \
    while (!(condition))      \
    sched_yield()

/* Waits for a condition while other fibers run. It also works on a plain thread. */
#define YIELD_UNTIL(condition) \
    while (!(condition))       \
    (void)twill_yield(), sched_yield()

#endif
