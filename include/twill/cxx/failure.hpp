/* Internal: how an exception gets past the C code between two fibers. */
#ifndef TWILL_CXX_FAILURE_HPP
#define TWILL_CXX_FAILURE_HPP

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>

#include <twill/cxx/error.hpp>
#include <twill/cxx/locks.hpp>

namespace twill::detail
{

/* What C sees as the result of a function that threw anything but twill::cancelled. */
inline constexpr int threw = -ENOTRECOVERABLE;

/* The first exception among several fibers. Later ones are usually its consequences. */
class first_failure
{
  public:
    /* Returns 0, -ECANCELED or `threw`. Cancellation is not kept, so it never hides a failure. */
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
            return threw;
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
