/* Onces and the guards of statics, with initializers that wait. */
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <threads.h>
#include <unistd.h>
#include <vector>

#include <twill.h>

extern "C" {
#define _Noreturn __attribute__((noreturn))
#include "support/test.h"
}

namespace
{

enum { CALLERS = 8 };

struct Failure {
};

/* What the initializers of one test have done. */
struct {
    std::atomic<int> attempts;
    std::atomic<int> inside;
    std::atomic<int> arrived;
    int failures; /* still to come */
    int value;
} run;

void wait_in_each_way()
{
    const pid_t thread = gettid();
    CHECK_OK(twill_yield());
    CHECK_OK(twill_sleep(200 * TWILL_US));
    CHECK_EQ(gettid(), thread);
    CHECK_OK(usleep(200));
    CHECK_EQ(gettid(), thread);
}

void initialize()
{
    CHECK_EQ(run.inside++, 0);
    run.attempts++;
    while (run.arrived < CALLERS)
        wait_in_each_way();
    wait_in_each_way();
    run.inside--;
    if (run.failures-- > 0)
        throw Failure();
    run.value = 42;
}

int call_until_done(void *call)
{
    run.arrived++;
    for (;;) {
        try {
            (*static_cast<void (**)()>(call))();
            break;
        } catch (const Failure &) {
            CHECK_OK(twill_yield());
        }
    }
    CHECK_EQ(run.value, 42);
    return 0;
}

void *call_on_thread(void *call)
{
    CHECK_OK(call_until_done(call));
    return nullptr;
}

void run_fibers(twill_fn fn, void *arg, size_t count)
{
    std::vector<twill_fiber *> fibers(count);
    for (twill_fiber *&fiber : fibers)
        CHECK_OK(twill_spawn(&fiber, fn, arg));
    for (twill_fiber *fiber : fibers)
        CHECK_OK(twill_join(fiber, nullptr, TWILL_FOREVER));
}

/* The callers are fibers, and one thread that comes once a fiber is in the initializer. */
void race_to_call(void (*call)(), int failures)
{
    run.attempts = run.arrived = 0;
    run.failures = failures;
    run.value = 0;
    twill_fiber *first;
    CHECK_OK(twill_spawn(&first, call_until_done, &call));
    while (run.attempts == 0)
        CHECK_OK(twill_yield());
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, nullptr, call_on_thread, &call));
    run_fibers(call_until_done, &call, CALLERS - 2);
    CHECK_OK(twill_join(first, nullptr, TWILL_FOREVER));
    CHECK_OK(pthread_join(thread, nullptr));
    CHECK_EQ(run.attempts, failures + 1);
}

#define SKIP_UNDER_TSAN() \
    SKIP_IF(test_under_tsan(), "it has a once and guards of its own, which block the thread")

/* Each instance of these has statics of its own. */
template <unsigned> void pthread_once_runs_once()
{
    SKIP_UNDER_TSAN();
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    race_to_call([] { CHECK_OK(pthread_once(&once, initialize)); }, 0);
}

template <unsigned> void c11_call_once_runs_once()
{
    static ::once_flag once = ONCE_FLAG_INIT;
    race_to_call([] { ::call_once(&once, initialize); }, 0);
}

template <unsigned> void std_call_once_runs_each_callers_own_function_after_a_throw()
{
    SKIP_UNDER_TSAN();
    static std::once_flag once;
    race_to_call(
        [] {
            const pid_t thread = gettid();
            const int *const own_errno = &errno;
            bool was_mine = false;
            std::call_once(once, [&] {
                CHECK(gettid() == thread && &errno == own_errno);
                was_mine = true;
                initialize();
            });
            CHECK(!was_mine || run.attempts == 4);
        },
        3);
}

template <unsigned> void a_static_is_made_once_though_attempts_throw()
{
    SKIP_UNDER_TSAN();
    race_to_call(
        [] {
            static const int made = (initialize(), run.value);
            CHECK_EQ(made, 42);
        },
        2);
}

std::recursive_mutex mutex;

struct LocksWhileUnwinding {
    ~LocksWhileUnwinding()
    {
        const std::lock_guard<std::recursive_mutex> guard(mutex);
        CHECK_EQ(run.inside++, 0);
        wait_in_each_way();
        CHECK_EQ(std::uncaught_exceptions(), 1);
        run.inside--;
    }
};

int throw_and_lock(void * /*unused*/)
{
    try {
        const LocksWhileUnwinding unwinder;
        throw Failure();
    } catch (const Failure &) {
        const std::exception_ptr own = std::current_exception();
        const std::lock_guard<std::recursive_mutex> guard(mutex);
        wait_in_each_way();
        CHECK(std::current_exception() == own);
    }
    CHECK(!std::current_exception());
    return 0;
}

template <unsigned> void exceptions_follow_a_holder()
{
    run_fibers(throw_and_lock, nullptr, CALLERS);
}

int meet(void *arrived)
{
    static std::mutex guard;
    static std::condition_variable changed;
    std::unique_lock<std::mutex> lock(guard);
    int &count = *static_cast<int *>(arrived);
    count++;
    changed.notify_all();
    changed.wait(lock, [&] { return count == CALLERS; });
    return 0;
}

template <unsigned> void a_std_condition_variable_suspends_only_the_fiber()
{
    int arrived = 0;
    run_fibers(meet, &arrived, CALLERS);
    CHECK_EQ(arrived, CALLERS);
}

int call_body(void *test)
{
    static_cast<const struct test *>(test)->body();
    return 0;
}

void in_runtime(const struct test *test)
{
    twill_options options = {};
    options.size = sizeof options;
    options.workers = test->parameter;
    options.max_spare_workers = TWILL_NO_SPARES;
    CHECK_OK(twill_run(call_body, const_cast<struct test *>(test), &options));
}

} // namespace

/* clang-format off */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): fn names a template */
#define ON(fn, workers) {#fn "/" #workers, fn<workers>, in_runtime, workers}
/* clang-format on */
#define ON_1_2_AND_4(fn) ON(fn, 1), ON(fn, 2), ON(fn, 4)

int main()
{
    const struct test tests[] = {
        ON_1_2_AND_4(pthread_once_runs_once),
        ON_1_2_AND_4(c11_call_once_runs_once),
        ON_1_2_AND_4(std_call_once_runs_each_callers_own_function_after_a_throw),
        ON_1_2_AND_4(a_static_is_made_once_though_attempts_throw),
        ON_1_2_AND_4(exceptions_follow_a_holder),
        ON_1_2_AND_4(a_std_condition_variable_suspends_only_the_fiber),
    };
    return RUN_TESTS(tests);
}
