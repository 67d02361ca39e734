/* Running a callable on a runtime, and runtimes that free themselves. */
#ifndef TWILL_CXX_RUNTIME_HPP
#define TWILL_CXX_RUNTIME_HPP

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include <twill/cxx/failure.hpp>
#include <twill/cxx/owned.hpp>
#include <twill/cxx/result.hpp>
#include <twill/cxx/support.h>
#include <twill/cxx/time.hpp>
#include <twill/runtime.h>

namespace twill
{
namespace detail
{

/* Returns fn(), by way of a C call that runs a function elsewhere and waits for it. */
template <typename Fn, typename Call> TWILL_CXX_SPAWNS_ inline auto call_through(Fn &&fn, Call call)
{
    using result = result_of<Fn>;
    std::optional<std::conditional_t<std::is_void_v<result>, char, result>> value;
    std::exception_ptr failure;
    auto body = [&]() noexcept {
        try {
            if constexpr (std::is_void_v<result>)
                std::forward<Fn>(fn)();
            else
                value.emplace(std::forward<Fn>(fn)());
        } catch (...) {
            failure = std::current_exception();
        }
        return 0;
    };
    check(call([](void *arg) { return (*static_cast<decltype(body) *>(arg))(); }, &body));
    if (failure)
        std::rethrow_exception(failure);
    if constexpr (!std::is_void_v<result>)
        return std::move(*value);
}

} // namespace detail

/** Runs fn as twill_run does, and returns its result or throws its exception. */
template <typename Fn>
TWILL_CXX_SPAWNS_ inline auto run(Fn &&fn, const twill_options *options = nullptr)
{
    return detail::call_through(std::forward<Fn>(fn),
                                [options](twill_fn body, void *arg)
                                    TWILL_CXX_SPAWNS_ { return twill_run(body, arg, options); });
}

/** A runtime on threads of its own. Destruction cancels and awaits the fibers that are left. */
class runtime
{
  public:
    explicit runtime(const twill_options *options = nullptr)
        : handle_(detail::create(twill_runtime_new, options))
    {
    }

    /** Runs fn as one of its fibers, and returns its result or throws its exception. */
    template <typename Fn> TWILL_CXX_SPAWNS_ auto call(Fn &&fn) const
    {
        return detail::call_through(std::forward<Fn>(fn),
                                    [this](twill_fn body, void *arg) TWILL_CXX_SPAWNS_ {
                                        return twill_call(native_handle(), body, arg);
                                    });
    }

    /** Refuses outside work from now on, and waits for every fiber. */
    void drain(deadline until = forever) const
    {
        check(twill_runtime_drain(native_handle(), until.native_handle()));
    }

    [[nodiscard]] twill_runtime *native_handle() const noexcept
    {
        return handle_.get();
    }

  private:
    static void destroy(twill_runtime *handle) noexcept
    {
        if (twill_runtime_free(handle) != 0)
            detail::misuse("a runtime was destroyed by one of its own fibers");
    }

    detail::owned<twill_runtime, destroy> handle_;
};

} // namespace twill

#endif
