/* Internal: how an exception gets past the C code between two fibers. */
#ifndef TWILL_CXX_FAILURE_HPP
#define TWILL_CXX_FAILURE_HPP

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <mutex>
#include <utility>

#include <twill/cxx/error.hpp>
#include <twill/cxx/locks.hpp>
#include <twill/cxx/support.h>

namespace twill::detail
{

/* In the C++ ABI for Linux it is a counted pointer, which may be moved as bytes. */
static_assert(sizeof(std::exception_ptr) == sizeof(void *));

/* Takes over the count that a word holds. A null word gives none. */
inline std::exception_ptr take_exception(void *word) noexcept
{
    std::exception_ptr failure;
    std::memcpy(static_cast<void *>(&failure), static_cast<void *>(&word), sizeof word);
    return failure;
}

inline void *give_up_exception(std::exception_ptr &&failure) noexcept
{
    void *word;
    std::memcpy(static_cast<void *>(&word), static_cast<void *>(&failure), sizeof word);
    std::memset(static_cast<void *>(&failure), 0, sizeof word);
    return word;
}

inline std::exception_ptr copy_exception(void *word) noexcept
{
    std::exception_ptr borrowed = take_exception(word);
    std::exception_ptr copy = borrowed;
    give_up_exception(std::move(borrowed));
    return copy;
}

[[gnu::cold, gnu::noinline]] inline void leave_current_exception() noexcept
{
    void *const word = give_up_exception(std::current_exception());
    if (!twill_cxx_leave(word))
        take_exception(word);
}

/* Returns body's result, or TWILL_CXX_THREW. For twill::cancelled the word is null, so that in a
 * scope it hides no failure. */
template <typename Body> int run_leaving_exception(Body body) noexcept
{
    try {
        return body();
    } catch (const cancelled &) {
        (void)twill_cxx_leave(nullptr);
    } catch (...) {
        leave_current_exception();
    }
    return TWILL_CXX_THREW;
}

/* For a negative C result, and the exception that came with it, if any. */
[[noreturn, gnu::cold, gnu::noinline]] inline void throw_outcome(int result,
                                                                 const std::exception_ptr &failure)
{
    if (failure)
        std::rethrow_exception(failure);
    throw_error(result == TWILL_CXX_THREW ? -ECANCELED : result);
}

/* The first exception among several fibers. Later ones are usually its consequences. */
class first_failure
{
  public:
    /* Returns 0, -ECANCELED or TWILL_CXX_THREW. Cancellation is not kept, so it never hides a
     * failure. */
    template <typename Body> int run(Body body) noexcept
    {
        try {
            body();
            return 0;
        } catch (const cancelled &) {
            return -ECANCELED;
        } catch (...) {
            const std::lock_guard<mutex> lock(mutex_);
            if (!first_)
                first_ = std::current_exception();
            return TWILL_CXX_THREW;
        }
    }

    std::exception_ptr get() noexcept
    {
        const std::lock_guard<mutex> lock(mutex_);
        return first_;
    }

  private:
    mutex mutex_;
    std::exception_ptr first_;
};

/* For a destructor that has an exception and cannot throw it. */
[[gnu::cold]] inline void report_unseen(const char *owner,
                                        const std::exception_ptr &failure) noexcept
{
    const char *const format = "twill: a %s was destroyed with an exception that nobody saw: %s\n";
    try {
        std::rethrow_exception(failure);
    } catch (const std::exception &exception) {
        std::fprintf(stderr, format, owner, exception.what());
    } catch (...) {
        std::fprintf(stderr, format, owner, "not a std::exception");
    }
}

[[noreturn, gnu::cold]] inline void misuse(const char *message) noexcept
{
    std::fprintf(stderr, "twill: %s\n", message);
    std::abort();
}

} // namespace twill::detail

#endif
