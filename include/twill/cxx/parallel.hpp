/* A parallel loop over a callable. */
#ifndef TWILL_CXX_PARALLEL_HPP
#define TWILL_CXX_PARALLEL_HPP

#include <cstddef>
#include <exception>
#include <type_traits>

#include <twill/cxx/failure.hpp>
#include <twill/cxx/support.h>
#include <twill/parallel.h>

namespace twill
{

/**
 * Calls fn(i) for each i below n, or fn(begin, end) for ranges that cover them, on every worker.
 * The first exception stops the loop, and is thrown once the calls under way have ended.
 */
template <typename Fn>
TWILL_CXX_SPAWNS_ inline void parallel_for(std::size_t n, const Fn &fn,
                                           const twill_parallel_options *options = nullptr)
{
    // Asked first, since some callables, such as std::bind's, ignore a second argument.
    constexpr bool takes_index = std::is_invocable_v<const Fn &, std::size_t>;
    static_assert(takes_index || std::is_invocable_v<const Fn &, std::size_t, std::size_t>,
                  "many fibers call it at once, so fn(i) or fn(begin, end) may not be mutable");
    detail::first_failure failure;
    auto body = [&](std::size_t begin, std::size_t end) {
        return failure.run([&fn, begin, end] {
            if constexpr (takes_index) {
                for (std::size_t i = begin; i < end; i++)
                    fn(i);
            } else {
                fn(begin, end);
            }
        });
    };
    const twill_range_fn run_range = [](void *arg, std::size_t begin, std::size_t end) {
        return (*static_cast<decltype(body) *>(arg))(begin, end);
    };
    const int result = twill_parallel_for(n, run_range, &body, options);
    if (const std::exception_ptr first = failure.get())
        std::rethrow_exception(first);
    check(result);
}

} // namespace twill

#endif
