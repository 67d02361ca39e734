/* Fibers that run a callable, and give its result or its exception to the joiner. */
#ifndef TWILL_CXX_FIBER_HPP
#define TWILL_CXX_FIBER_HPP

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <twill/cxx/closure.hpp>
#include <twill/cxx/failure.hpp>
#include <twill/cxx/pool.hpp>
#include <twill/cxx/time.hpp>
#include <twill/fiber.h>

namespace twill
{
namespace detail
{

/*
 * What a fiber shares with its handle, which owns it. The fiber's C result says what is alive:
 * 0 the value, `threw` the failure, -ENOMEM the function (it never ran), and -ECANCELED nothing.
 */
template <typename T> class task : public pooled<task<T>>
{
  public:
    template <typename Fn, typename From>
    task(std::in_place_type_t<Fn> type, From &&fn) : function_(type, std::forward<From>(fn))
    {
    }
    ~task() // the union would delete a default one
    {
    }

    template <typename Fn> static int run(void *arg) noexcept
    {
        task &self = *static_cast<task *>(arg);
        const int result = run_caught(
            [&self] {
                if constexpr (std::is_void_v<T>)
                    self.function_.template call<Fn>();
                else
                    ::new (std::addressof(self.value_)) T(self.function_.template call<Fn>());
            },
            [&self](const std::exception_ptr &failure) { ::new (&self.failure_) auto(failure); });
        self.function_.template destroy<Fn>();
        return result;
    }

    /* The rest each free the task. */

    T finish(int result)
    {
        if (result != 0)
            finish_by_throwing(result);
        const auto end = [](task *self) { self->discard(0); };
        const std::unique_ptr<task, decltype(end)> owner(this, end);
        if constexpr (!std::is_void_v<T>)
            return std::move(value_);
    }

    /* Returns the exception, if there is one. */
    std::exception_ptr discard(int result) noexcept
    {
        const std::unique_ptr<task> owner(this);
        if (result == 0) {
            std::destroy_at(std::addressof(value_));
        } else if (result == -ENOMEM) {
            function_.destroy_unrun();
        } else if (result == threw) {
            std::exception_ptr failure = std::move(failure_);
            std::destroy_at(&failure_);
            return failure;
        }
        return nullptr;
    }

    [[noreturn, gnu::cold, gnu::noinline]] void finish_refused(int error)
    {
        discard(-ENOMEM);
        throw_error(error);
    }

  private:
    [[noreturn, gnu::cold, gnu::noinline]] void finish_by_throwing(int result)
    {
        if (const std::exception_ptr failure = discard(result))
            std::rethrow_exception(failure);
        throw_error(result);
    }

    union {
        std::conditional_t<std::is_void_v<T>, char, T> value_;
        std::exception_ptr failure_;
    };
    closure function_;
};

} // namespace detail

/** Owns a fiber whose function returns T. Unless it is joined, destruction cancels and awaits it.
 */
template <typename T = void> class [[nodiscard]] fiber
{
  public:
    fiber() noexcept = default;

    /** Starts a fiber that calls its own copy of fn, and destroys that before it ends. */
    template <typename Fn, typename = std::invoke_result_t<std::decay_t<Fn>>>
    explicit fiber(Fn &&fn, const twill_fiber_options *options = nullptr)
    {
        using function = std::decay_t<Fn>;
        auto *const task = new detail::task<T>(std::in_place_type<function>, std::forward<Fn>(fn));
        const twill_fn run = detail::task<T>::template run<function>;
        twill_fiber *handle; // not the member, so that a temporary can stay in registers
        const int result = options ? twill_spawn_with(&handle, run, task, options)
                                   : twill_spawn(&handle, run, task);
        if (result != 0)
            task->finish_refused(result);
        handle_ = handle;
        task_ = task;
    }

    fiber(fiber &&other) noexcept
        : handle_(std::exchange(other.handle_, nullptr)), task_(other.task_)
    {
    }

    fiber &operator=(fiber &&other) noexcept
    {
        fiber old(std::move(other));
        std::swap(handle_, old.handle_);
        std::swap(task_, old.task_);
        return *this;
    }

    ~fiber()
    {
        if (handle_)
            stop(handle_, task_);
    }

    /**
     * Waits for the fiber, and returns its result or throws its exception. Cancelling the caller
     * cancels the fiber. If the deadline passes, this throws timed_out and the fiber stays
     * joinable.
     */
    T join(deadline until = forever)
    {
        int result;
        check(twill_join(handle_, &result, until.native_handle()));
        handle_ = nullptr;
        return task_->finish(result);
    }

    void cancel() const noexcept
    {
        twill_cancel(handle_);
    }

    [[nodiscard]] bool joinable() const noexcept
    {
        return handle_ != nullptr;
    }

    /** Do not join or detach it through C. */
    [[nodiscard]] twill_fiber *native_handle() const noexcept
    {
        return handle_;
    }

  private:
    [[gnu::cold, gnu::noinline]] static void stop(twill_fiber *handle,
                                                  detail::task<T> *task) noexcept
    {
        int result = 0;
        twill_cancel(handle);
        if (twill_join(handle, &result, TWILL_FOREVER) != 0)
            detail::misuse("a fiber's handle was destroyed by that fiber, or during a join");
        if (const std::exception_ptr failure = task->discard(result))
            detail::report_unseen("fiber", failure);
    }

    twill_fiber *handle_ = nullptr;
    detail::task<T> *task_ = nullptr; // it means nothing without a handle
};

/** Starts fn as a fiber whose type follows from fn's result. */
template <typename Fn> auto spawn(Fn &&fn, const twill_fiber_options *options = nullptr)
{
    return fiber<detail::result_of<std::decay_t<Fn>>>(std::forward<Fn>(fn), options);
}

} // namespace twill

#endif
