/* Scopes that await their children on every way out, and carry the first exception back. */
#ifndef TWILL_CXX_SCOPE_HPP
#define TWILL_CXX_SCOPE_HPP

#include <atomic>
#include <exception>
#include <type_traits>
#include <utility>

#include <twill/cxx/child.hpp>
#include <twill/cxx/failure.hpp>
#include <twill/cxx/job.hpp>
#include <twill/cxx/support.h>
#include <twill/cxx/time.hpp>
#include <twill/cxx/word.hpp>
#include <twill/scope.h>
#include <twill/select.h>

namespace twill
{

/** Declare it after whatever its children use, so that it is destroyed first. Fiber only. */
class TWILL_CXX_LAYOUT_ scope
{
  public:
    explicit scope(const twill_scope_options *options = nullptr)
    {
        check(twill_scope_open(&handle_, options));
    }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

    /** Joins, and so may throw. If an exception is passing, it cancels and awaits the children. */
    ~scope() noexcept(false) // NOLINT(bugprone-exception-escape)
    {
        if (!handle_)
            return;
        if (std::uncaught_exceptions() <= exceptions_at_open_) {
            join();
            return;
        }
        cancel();
        const std::exception_ptr failure = close().second;
        if (failure && !has_thrown_.load(std::memory_order_relaxed))
            detail::report_unseen("scope", failure);
    }

    /**
     * Starts a child that calls its own copy of fn. It waits only while the scope is at its limit.
     * Once the scope is cancelled, a child gets twill::cancelled, and anyone else the cause, if
     * any.
     */
    template <typename Fn> TWILL_CXX_SPAWNS_ void spawn(Fn &&fn, deadline until = forever)
    {
        spawn(std::forward<Fn>(fn), nullptr, until);
    }

    template <typename Fn>
    TWILL_CXX_SPAWNS_ void spawn(Fn &&fn, const twill_fiber_options *options,
                                 deadline until = forever)
    {
        if (!handle_)
            detail::throw_error(-EINVAL);
        if (const int error = start(std::forward<Fn>(fn), options, until.native_handle()))
            throw_refusal(error);
    }

    /**
     * Waits for every child and closes the scope. It throws the first exception among them other
     * than twill::cancelled, or else the error of twill_scope_close. For the opener only.
     */
    void join()
    {
        if (!handle_)
            return;
        const auto [cause, failure] = close();
        if (failure || cause < 0)
            detail::throw_outcome(cause, failure);
    }

    /** Cancels the children and refuses new ones. That alone does not make join throw. */
    void cancel() const noexcept
    {
        twill_scope_cancel(handle_);
    }

    /** Do not close it through C. */
    [[nodiscard]] twill_scope *native_handle() const noexcept
    {
        return handle_;
    }

  private:
    template <typename Fn>
    TWILL_CXX_SPAWNS_ int start(Fn &&fn, const twill_fiber_options *options, twill_time until)
    {
        using function = std::decay_t<Fn>;
        if constexpr (detail::is_word_function<function>) {
            void *const word = detail::to_word<function>(std::forward<Fn>(fn));
            return twill_scope_spawn_with(handle_, detail::call_word<void, function>, word, options,
                                          until);
        } else {
            using job = detail::job<detail::child, function>;
            twill_cxx_child *const child =
                detail::child::begin<job>(job::make(std::forward<Fn>(fn)));
            const int error = twill_cxx_scope_spawn(handle_, job::run, child, options, until);
            if (error)
                child->discard(child);
            return error;
        }
    }

    /* Returns the cause, and the first exception among the children. */
    std::pair<int, std::exception_ptr> close() noexcept
    {
        void *word;
        const int cause = twill_cxx_scope_close(handle_, &word);
        handle_ = nullptr;
        return {cause, detail::take_exception(word)};
    }

    // An opener that unwound with twill::cancelled would hide why the scope was cancelled.
    [[noreturn, gnu::cold, gnu::noinline]] void throw_refusal(int error)
    {
        if (error != -ECANCELED || twill_scope_wait(handle_, TWILL_NOWAIT) == -EDEADLK)
            detail::throw_error(error);
        // The cause is read first: a child keeps its exception before it becomes the cause.
        twill_case end{};
        end.scope = handle_;
        end.op = TWILL_SCOPE_ENDS;
        const bool has_cause = twill_select(&end, 1, TWILL_NOWAIT) == 0 && end.result < 0;
        const std::exception_ptr failure = detail::copy_exception(twill_cxx_scope_word(handle_));
        if (failure)
            has_thrown_.store(true, std::memory_order_relaxed);
        detail::throw_outcome(has_cause ? end.result : error, failure);
    }

    twill_scope *handle_ = nullptr;
    int exceptions_at_open_ = std::uncaught_exceptions();
    std::atomic<bool> has_thrown_{false}; // spawn has thrown the failure
};

} // namespace twill

#endif
