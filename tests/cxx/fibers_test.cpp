/* <twill.hpp>: fibers, scopes, loops and runtimes, and the exceptions that they carry. */
#include <array>
#include <climits>
#include <functional>
#include <memory>
#include <sys/resource.h>
#include <vector>

#include "support.hpp"

namespace
{

test_child child;

int seven()
{
    return 7;
}

void a_join_returns_the_result()
{
    bool ran = false;
    twill::spawn([&] { ran = true; }).join();
    CHECK(ran);
    CHECK(twill::spawn([&] { return ran; }).join());
    CHECK_EQ(twill::spawn(seven).join(), 7);
    auto moved = twill::spawn([text = std::make_unique<std::string>("kept"),
                               count = counted()]() mutable { return std::move(text); });
    CHECK_TEXT(moved.join()->c_str(), "kept");
    CHECK(!moved.joinable());
    CHECK_ERROR(EINVAL, moved.join());
    twill::fiber deduced([] { return -EIO; });
    twill::fiber taken(std::move(deduced));
    CHECK_EQ(taken.join(), -EIO);
}

const twill_options *keep(const twill_options *options)
{
    static twill_options kept;
    return &(kept = *options);
}

// NOLINTNEXTLINE(cert-err58-cpp)
const twill_options *const global_options = keep(TWILL_OPTIONS(.stack_size = 65536, .workers = 3));

struct converts_to_anything {
    template <typename T> operator T() const
    {
        return T{5};
    }
};

void temporaries_in_options_last_through_the_call()
{
    const auto name_of = [](const counted & /*temporary*/) { return "name"; };
    const auto use = [](const twill_fiber_options *options) {
        CHECK_EQ(counted::alive, 1);
        CHECK_EQ(options->size, sizeof *options);
        CHECK_TEXT(options->name, "name");
        CHECK(options->own_thread == 2 && options->stack_size == 0 && !options->runtime);
    };
    use(TWILL_FIBER_OPTIONS(.own_thread = 2, .name = name_of(counted()), .runtime = nullptr));
    CHECK_EQ(TWILL_OPTIONS(.workers = converts_to_anything())->workers, 5);
    CHECK(global_options->workers == 3 && global_options->stack_size == 65536);
}

void a_negative_result_is_not_an_error()
{
    for (const int value :
         {-1, -ENOMEM, -ECANCELED, -ENOTRECOVERABLE, INT_MIN, INT_MIN + 1, INT_MIN + 2, INT_MAX}) {
        CHECK_EQ(twill::spawn([value] { return value; }).join(), value);
        CHECK_EQ(twill::spawn([value, count = counted()] { return value; }).join(), value);
    }
}

void large_and_aligned_functions_and_results_are_intact()
{
    struct alignas(128) wide {
        std::array<int, 100> numbers;
    } given{};
    given.numbers.back() = 5;
    auto fiber = twill::spawn([given] {
        const volatile auto address = reinterpret_cast<std::uintptr_t>(&given);
        CHECK_EQ(address % 128, 0);
        return given;
    });
    CHECK_EQ(fiber.join().numbers.back(), 5);
}

void a_small_function_outlasts_the_making_of_its_result()
{
    struct reversed {
        explicit reversed(const std::array<long, 3> &from)
        {
            for (std::size_t i = 0; i < from.size(); i++)
                numbers.at(i) = from.at(from.size() - 1 - i);
        }
        std::array<long, 3> numbers{};
    };
    const std::array<long, 3> given{1, 2, 3};
    CHECK_EQ(twill::spawn([given] { return reversed(given); }).join().numbers.back(), 1);
    CHECK_FAILS("3", twill::spawn([given] { throw failure(std::to_string(given[2])); }).join());
}

void captures_die_with_the_fiber_and_before_the_join()
{
    auto fiber = twill::spawn([count = counted()] {});
    twill_case end{};
    end.fiber = fiber.native_handle();
    end.op = TWILL_FIBER_ENDS;
    CHECK_OK(twill_select(&end, 1, TWILL_FOREVER));
    CHECK_EQ(counted::alive, 0);
    fiber.join();
}

void each_joiner_gets_its_own_exception()
{
    std::vector<twill::fiber<int>> fibers;
    const auto fail = [](int i) -> int { throw failure(std::to_string(i)); };
    for (int i = 0; i < 200; i++) {
        if (i % 3 == 0)
            fibers.push_back(twill::spawn([i, fail, count = counted()] { return fail(i); }));
        else
            fibers.push_back(twill::spawn([i, fail] { return fail(i); }));
        if (i % 2 == 1)
            CHECK_FAILS(std::to_string(i).c_str(), fibers.back().join());
    }
    for (std::size_t i = 0; i < fibers.size(); i += 2)
        CHECK_FAILS(std::to_string(i).c_str(), fibers[i].join());
}

void an_own_thread_carries_what_an_int_cannot()
{
    const twill_fiber_options own = *TWILL_FIBER_OPTIONS(.own_thread = 1);
    CHECK_EQ(twill::spawn([] { return -5; }, &own).join(), -5);
    CHECK_FAILS("own", twill::spawn([] { throw failure("own"); }, &own).join());
    twill::scope scope;
    scope.spawn([count = counted()] { throw failure("child"); }, &own);
    CHECK_FAILS("child", scope.join());
}

void a_join_that_times_out_keeps_the_fiber()
{
    auto fiber = twill::spawn(wait_for_cancel);
    CHECK_THROWS(twill::timed_out, fiber.join(1ms));
    CHECK(fiber.joinable());
    fiber.cancel();
    CHECK_THROWS(twill::cancelled, fiber.join());
    CHECK(!fiber.joinable());
}

void a_dropped_handle_cancels_and_awaits_its_fiber()
{
    int ended = 0;
    const auto outlast_cancel = [&] {
        CHECK_THROWS(twill::cancelled, wait_for_cancel());
        const twill::shield shield;
        twill::sleep(1ms);
        ended++;
        return counted();
    };
    {
        auto fiber = twill::spawn(outlast_cancel);
        fiber = twill::spawn(outlast_cancel);
        CHECK_EQ(ended, 1);
    }
    CHECK_EQ(ended, 2);
}

void a_failed_spawn_leaks_nothing()
{
    struct uncopyable {
        uncopyable() = default;
        uncopyable(const uncopyable & /*other*/)
        {
            throw failure("copy");
        }
        void operator()() const
        {
        }
    } const function;
    CHECK_ERROR(EPERM, twill::spawn([count = counted()] {}));
    CHECK_ERROR(EPERM, twill::spawn([] {}));
    CHECK_ERROR(EPERM, twill::spawn([] { return 0L; }));
    CHECK_FAILS("copy", twill::spawn(function));
    CHECK_ERROR(EPERM, twill::scope());
}

void starve_fibers_of_stacks()
{
    constexpr std::size_t big = std::size_t{1} << 30;
    rlimit limit{};
    CHECK_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = static_cast<rlim_t>(test_mapped_bytes()) + big + big / 2;
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
    const twill_fiber_options options = *TWILL_FIBER_OPTIONS(.stack_size = big);
    const twill::channel<int> begun;
    const auto holder = twill::spawn([&] { CHECK(begun.send(0)), wait_for_cancel(); }, &options);
    CHECK(begun.recv());

    auto joined = twill::spawn([count = counted()] { FAIL("it ran"); }, &options);
    auto small = twill::spawn([] { FAIL("it ran"); }, &options);
    const auto dropped = twill::spawn([count = counted()] { FAIL("it ran"); }, &options);
    twill::scope scope;
    scope.spawn([count = counted()] { FAIL("it ran"); }, &options);
    scope.spawn([] { FAIL("it ran"); }, &options);
    scope.spawn([a = 1L, b = 2L] { FAIL("%ld", a + b); }, &options);
    scope.spawn([count = std::array<counted, 500>()] { FAIL("it ran"); }, &options);
    const auto use_scope = [](twill::scope *own) { CHECK_THROWS(twill::error, own->spawn([] {})); };
    scope.spawn([user = std::shared_ptr<twill::scope>(&scope, use_scope)] { FAIL("it ran"); },
                &options);
    CHECK_OK(twill_scope_spawn_with(
        scope.native_handle(), [](void * /*unused*/) -> int { FAIL("it ran"); }, nullptr, &options,
        TWILL_FOREVER));
    auto plain = twill::spawn([a = 1L, b = 2L]() -> long { FAIL("%ld", a + b); }, &options);
    plain.cancel();
    joined.cancel();
    small.cancel();
    scope.cancel();
    CHECK_ERROR(ENOMEM, joined.join());
    CHECK_ERROR(ENOMEM, small.join());
    CHECK_ERROR(ENOMEM, plain.join());
    CHECK_ERROR(ENOMEM, scope.join());
}

void a_fiber_that_never_runs_leaks_nothing()
{
    SKIP_IF(test_is_slowed(), "the tool needs the address space");
    test_fork(&child, [] {
        twill::run(starve_fibers_of_stacks,
                   TWILL_OPTIONS(.workers = 1, .max_spare_workers = TWILL_NO_SPARES));
        CHECK_EQ(counted::alive, 0);
    });
    CHECK_EXIT(&child, 0);
}

void drop_exceptions()
{
    (void)twill::spawn([] { throw failure("small"); });
    (void)twill::spawn([count = counted()] { throw failure("large"); });
    (void)twill::spawn(wait_for_cancel);
    CHECK_FAILS("opener", [] {
        twill::scope scope;
        scope.spawn([] { throw failure("child"); });
        throw failure("opener");
    }());
}

void an_exception_that_nobody_sees_is_reported()
{
    test_fork(&child, [] { twill::run(drop_exceptions); });
    CHECK_EXIT(&child, 0);
    CHECK_TEXT(child.err,
               "twill: a fiber was destroyed with an exception that nobody saw: small\n"
               "twill: a fiber was destroyed with an exception that nobody saw: large\n"
               "twill: a scope was destroyed with an exception that nobody saw: child\n");
}

void a_child_that_joins_its_scope_stops_the_process()
{
    const auto join_from_child = [] {
        twill::run([] {
            twill::scope scope;
            scope.spawn([&] { scope.join(); });
        });
    };
    CHECK_ABORTS(join_from_child, "by a fiber that did not open it");
}

void the_end_of_a_scope_waits_and_throws()
{
    std::atomic<int> done{0};
    {
        twill::scope scope;
        for (int i = 0; i < 10; i++)
            scope.spawn([&, count = std::make_unique<counted>()] { twill::sleep(1ms), done++; });
    }
    CHECK_EQ(done, 10);
    CHECK_FAILS("first", [] {
        twill::scope scope;
        scope.spawn(wait_for_cancel);
        scope.spawn([] {
            CHECK_THROWS(twill::cancelled, wait_for_cancel());
            throw failure("second");
        });
        scope.spawn([] { throw failure("first"); });
    }());
}

void a_failure_after_cancellation_is_still_thrown()
{
    twill::scope scope;
    scope.spawn([] {
        CHECK_THROWS(twill::cancelled, wait_for_cancel());
        throw failure("late");
    });
    scope.spawn([] { throw twill::cancelled(); });
    CHECK_FAILS("late", scope.join());
}

void a_refused_spawn_tells_the_opener_why()
{
    twill::scope failed(TWILL_SCOPE_OPTIONS(.limit = 2));
    failed.spawn([&] {
        CHECK_THROWS(twill::cancelled, wait_for_cancel());
        const twill::shield shield;
        CHECK_THROWS(twill::cancelled, failed.spawn([] {}));
    });
    failed.spawn([] { throw failure("why"); });
    CHECK_FAILS("why", failed.spawn([count = counted()] {}));
    CHECK_FAILS("why", failed.join());
    CHECK_ERROR(EINVAL, failed.spawn([] {}));

    twill::scope late(TWILL_SCOPE_OPTIONS(.deadline = twill::deadline(0s).native_handle()));
    CHECK_THROWS(twill::timed_out, late.spawn([] {}));
    CHECK_THROWS(twill::timed_out, late.join());
}

void unwinding_cancels_and_awaits_the_children()
{
    CHECK_FAILS("opener", [] {
        twill::scope scope;
        scope.spawn([count = counted()] { wait_for_cancel(); });
        throw failure("opener");
    }());
}

void a_scope_opened_during_unwinding_lets_its_children_finish()
{
    static bool finished;
    struct cleaner {
        ~cleaner() // NOLINT(bugprone-exception-escape)
        {
            twill::scope scope;
            scope.spawn([] { twill::sleep(1ms), finished = true; });
        }
    };
    CHECK_FAILS("passing", (cleaner(), throw failure("passing")));
    CHECK(finished);
}

void children_may_spawn_at_once()
{
    const std::size_t each = test_scaled(5000);
    std::atomic<std::size_t> done{0};
    twill::scope scope(TWILL_SCOPE_OPTIONS(.limit = 64));
    for (int i = 0; i < 4; i++) {
        scope.spawn([&] {
            for (std::size_t j = 0; j < each; j++)
                scope.spawn([&, count = counted()] { done++; });
        });
    }
    scope.join();
    CHECK_EQ(done, 4 * each);
}

void a_loop_visits_each_index_and_carries_an_exception()
{
    std::vector<int> visits(10000);
    twill::parallel_for(visits.size(), [&](std::size_t i) { visits[i]++; });
    twill::parallel_for(visits.size(), [&](std::size_t begin, std::size_t end) {
        while (begin < end)
            visits[begin++]++;
    });
    // NOLINTNEXTLINE(modernize-avoid-bind): its result would also accept a range
    twill::parallel_for(visits.size(),
                        std::bind([&](std::size_t i) { visits[i]++; }, std::placeholders::_1));
    CHECK(visits == std::vector<int>(visits.size(), 3));
    CHECK_FAILS("index", twill::parallel_for(100, [](std::size_t i) {
                    if (i == 0)
                        throw failure("index");
                    wait_for_cancel();
                }));
}

void a_runtime_carries_results_and_exceptions_to_a_thread()
{
    CHECK_EQ(twill::run([] { return -EINVAL; }), -EINVAL);
    CHECK_FAILS("main", twill::run([] { throw failure("main"); }));
    CHECK_ERROR(EINVAL, twill::run([] {}, TWILL_OPTIONS(.workers = TWILL_MAX_WORKERS + 1)));
    const twill::runtime runtime(TWILL_OPTIONS(.workers = 2));
    CHECK_EQ(*runtime.call([] { return std::make_unique<int>(3); }), 3);
    CHECK_FAILS("call", runtime.call([] { throw failure("call"); }));
    CHECK_EQ(twill::spawn(seven, TWILL_FIBER_OPTIONS(.runtime = runtime.native_handle())).join(),
             7);
    runtime.drain();
    CHECK_ERROR(ESHUTDOWN, runtime.call(seven));
}

// A consumer fails while producers send, sleep and are still being spawned.
void fail_a_pipeline()
{
    const twill::channel<std::unique_ptr<counted>> items(2);
    twill::scope scope(TWILL_SCOPE_OPTIONS(.limit = 3));
    scope.spawn([&] {
        for (int i = 0; i < 3; i++)
            CHECK(items.recv(1h));
        throw failure("consumer");
    });
    for (int i = 0; i < 4; i++) {
        scope.spawn([&, count = counted()] {
            CHECK(items.send(std::make_unique<counted>()));
            twill::spawn([] { twill::sleep(twill::clock::now() + 1min); }).join();
        });
    }
}

void the_real_failure_arrives_in_every_schedule()
{
    const twill_fn attempt = [](void * /*unused*/) {
        CHECK_FAILS("consumer", fail_a_pipeline());
        return counted::alive.load();
    };
    CHECK_OK(twill_explore(attempt, nullptr,
                           TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(500), .forbid_leaks = 1)));
}

} // namespace

int main()
{
    const test tests[] = {
        ON_THREAD(a_fiber_that_never_runs_leaks_nothing),
        ON_THREAD(an_exception_that_nobody_sees_is_reported),
        ON_THREAD(a_child_that_joins_its_scope_stops_the_process),
        ON_WORKERS(a_join_returns_the_result, 2),
        ON_THREAD(temporaries_in_options_last_through_the_call),
        ON_WORKERS(a_negative_result_is_not_an_error, 2),
        ON_WORKERS(large_and_aligned_functions_and_results_are_intact, 2),
        ON_WORKERS(a_small_function_outlasts_the_making_of_its_result, 2),
        ON_WORKERS(captures_die_with_the_fiber_and_before_the_join, 2),
        ON_WORKERS(each_joiner_gets_its_own_exception, 4),
        ON_WORKERS(an_own_thread_carries_what_an_int_cannot, 2),
        ON_WORKERS(a_join_that_times_out_keeps_the_fiber, 2),
        ON_WORKERS(a_dropped_handle_cancels_and_awaits_its_fiber, 2),
        ON_THREAD(a_failed_spawn_leaks_nothing),
        ON_WORKERS(the_end_of_a_scope_waits_and_throws, 4),
        ON_WORKERS(a_failure_after_cancellation_is_still_thrown, 2),
        ON_WORKERS(a_refused_spawn_tells_the_opener_why, 2),
        ON_WORKERS(unwinding_cancels_and_awaits_the_children, 2),
        ON_WORKERS(a_scope_opened_during_unwinding_lets_its_children_finish, 2),
        ON_WORKERS(children_may_spawn_at_once, 4),
        ON_WORKERS(a_loop_visits_each_index_and_carries_an_exception, 4),
        ON_THREAD(a_loop_visits_each_index_and_carries_an_exception),
        ON_THREAD(a_runtime_carries_results_and_exceptions_to_a_thread),
        ON_THREAD(the_real_failure_arrives_in_every_schedule),
    };
    return RUN_TESTS(tests);
}
