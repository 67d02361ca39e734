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
#include <twill/scope.h>
#include <twill/select.h>

namespace twill
{

/** Declare it after whatever its children use, so that it is destroyed first. Fiber only. */
class scope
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
        close();
        const std::exception_ptr failure = failure_.get();
        if (failure && !has_thrown_.load(std::memory_order_relaxed))
            detail::report_unseen("scope", failure);
    }

    /**
     * Starts a child that calls its own copy of fn. It waits only while the scope is at its limit.
     * Once the scope is cancelled, a child gets twill::cancelled, and anyone else the cause, if
     * any.
     */
    template <typename Fn> void spawn(Fn &&fn, deadline until = forever)
    {
        spawn(std::forward<Fn>(fn), nullptr, until);
    }

    template <typename Fn>
    void spawn(Fn &&fn, const twill_fiber_options *options, deadline until = forever)
    {
        using job = detail::job<detail::child, std::decay_t<Fn>>;
        if (!handle_)
            detail::throw_error(-EINVAL);
        twill_cxx_child *const child =
            detail::child::begin<job>(job::make(std::forward<Fn>(fn)), failure_);
        const int result =
            twill_cxx_scope_spawn(handle_, job::run, child, options, until.native_handle());
        if (result != 0) {
            child->discard(child);
            throw_refusal(result);
        }
    }

    /**
     * Waits for every child and closes the scope. It throws the first exception among them other
     * than twill::cancelled, or else the error of twill_scope_close. For the opener only.
     */
    void join()
    {
        if (!handle_)
            return;
        const int cause = close();
        if (const std::exception_ptr failure = failure_.get())
            std::rethrow_exception(failure);
        check(cause);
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
    int close() noexcept
    {
        const int cause = twill_cxx_scope_close(handle_);
        handle_ = nullptr;
        return cause;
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
        if (const std::exception_ptr failure = failure_.get()) {
            has_thrown_.store(true, std::memory_order_relaxed);
            std::rethrow_exception(failure);
        }
        detail::throw_error(has_cause ? end.result : error);
    }

    twill_scope *handle_ = nullptr;
    int exceptions_at_open_ = std::uncaught_exceptions();
    std::atomic<bool> has_thrown_{false}; // spawn has thrown the failure
    detail::first_failure failure_;
};

} // namespace twill

#endif
