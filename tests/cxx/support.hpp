/* What the C++ tests share. */
#ifndef TWILL_TESTS_CXX_SUPPORT_HPP
#define TWILL_TESTS_CXX_SUPPORT_HPP

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <string>

#include <twill.hpp>

extern "C" {
#define _Noreturn __attribute__((noreturn))
#include "support/test.h"
}

using namespace std::chrono_literals;

/* Counts the objects that are alive. Every test has to end with none. */
struct counted {
    static inline std::atomic<int> alive;

    counted() noexcept
    {
        alive++;
    }
    counted(const counted & /*other*/) noexcept : counted()
    {
    }
    counted &operator=(const counted &) = default;
    ~counted()
    {
        alive--;
    }
};

struct failure : std::runtime_error {
    using std::runtime_error::runtime_error;
    counted count;
};

/* Returns the exception of that type which `body` has to throw. */
template <typename Exception, typename Body>
Exception thrown_by(const char *file, int line, Body body)
{
    try {
        body();
    } catch (const Exception &exception) {
        return exception;
    } catch (const std::exception &other) {
        test_fail(file, line, "it threw something else: %s", other.what());
    }
    test_fail(file, line, "it threw nothing");
}

#define THROWN(type, ...) thrown_by<type>(__FILE__, __LINE__, [&] { (void)(__VA_ARGS__); })
#define CHECK_THROWS(type, ...) (void)THROWN(type, __VA_ARGS__)
#define CHECK_FAILS(text, ...) CHECK_TEXT(THROWN(failure, __VA_ARGS__).what(), text)
#define CHECK_ERROR(number, ...) CHECK_EQ(THROWN(twill::error, __VA_ARGS__).code().value(), number)

inline void wait_for_cancel()
{
    twill::sleep(twill::forever);
}

inline void run_and_count(const test *test)
{
    if (test->parameter == 0)
        test->body();
    else
        twill::run(test->body, TWILL_OPTIONS(.workers = test->parameter));
    CHECK_EQ(counted::alive, 0);
}

/* A test that runs as the main fiber of a fresh runtime, and one that runs outside any. */
#define ON_WORKERS(fn, workers) (test{#fn "/" #workers, fn, run_and_count, workers})
#define ON_THREAD(fn) (test{#fn, fn, run_and_count, 0})

#endif
