/* Fibers that run a callable, and give its result or its exception to the joiner. */
#ifndef TWILL_CXX_FIBER_HPP
#define TWILL_CXX_FIBER_HPP

#include <cstdint>
#include <exception>
#include <type_traits>
#include <utility>

#include <twill/cxx/failure.hpp>
#include <twill/cxx/job.hpp>
#include <twill/cxx/task.hpp>
#include <twill/cxx/time.hpp>
#include <twill/cxx/tracked.hpp>
#include <twill/cxx/word.hpp>
#include <twill/fiber.h>

namespace twill
{

/** Owns a fiber whose function returns T. Unless it is joined, destruction cancels and awaits it.
 */
template <typename T = void> class [[nodiscard]] fiber
{
  public:
    fiber() noexcept = default;

    /** Starts a fiber that calls its own copy of fn, and destroys that before it ends. */
    template <typename Fn, typename = std::enable_if_t<std::is_invocable_v<std::decay_t<Fn>>>>
    explicit fiber(Fn &&fn, const twill_fiber_options *options = nullptr)
    {
        using function = std::decay_t<Fn>;
        if constexpr (detail::is_word_result<T> && detail::is_word_function<function>) {
            void *const word = detail::to_word<function>(std::forward<Fn>(fn));
            check(start(detail::run_word<T, function>, word, options));
            outcome_ = reinterpret_cast<std::uintptr_t>(&detail::shared_lockers) + lockers_mark;
        } else if constexpr (detail::is_small_function<function>) {
            auto *const task = new small_task(std::in_place, std::forward<Fn>(fn));
            start_task(small_task::template run<function>, task, options);
            outcome_ = reinterpret_cast<std::uintptr_t>(task) + small_mark;
        } else {
            using job = detail::job<detail::task<T>, function>;
            auto *const task = new job(std::in_place, std::forward<Fn>(fn));
            start_task(job::run, task, options);
            outcome_ = reinterpret_cast<std::uintptr_t>(static_cast<detail::task<T> *>(task));
        }
    }

    fiber(fiber &&other) noexcept
        : handle_(std::exchange(other.handle_, nullptr)), outcome_(other.outcome_)
    {
    }

    fiber &operator=(fiber &&other) noexcept
    {
        fiber old(std::move(other));
        std::swap(handle_, old.handle_);
        std::swap(outcome_, old.outcome_);
        return *this;
    }

    ~fiber()
    {
        if (handle_)
            stop(handle_, outcome_);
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
        if constexpr (detail::is_word_result<T>) {
            if (outcome_ & lockers_mark)
                return static_cast<T>(result >= 0 ? result : lockers_at(outcome_)->finish(result));
        }
        if (__builtin_expect((outcome_ & small_mark) != 0, 1))
            return small_task_at(outcome_)->finish(result);
        return task_at(outcome_)->finish(result);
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
    using small_task = detail::small_task<T>;

    static constexpr std::uintptr_t lockers_mark = 1;
    static constexpr std::uintptr_t small_mark = 2;

    static detail::lockers *lockers_at(std::uintptr_t outcome) noexcept
    {
        return reinterpret_cast<detail::lockers *>(outcome - lockers_mark);
    }

    static small_task *small_task_at(std::uintptr_t outcome) noexcept
    {
        return reinterpret_cast<small_task *>(outcome - small_mark);
    }

    static detail::task<T> *task_at(std::uintptr_t outcome) noexcept
    {
        return reinterpret_cast<detail::task<T> *>(outcome);
    }

    int start(twill_fn fn, void *arg, const twill_fiber_options *options) noexcept
    {
        twill_fiber *handle; // not the member, so that a temporary can stay in registers
        const int error =
            options ? twill_spawn_with(&handle, fn, arg, options) : twill_spawn(&handle, fn, arg);
        if (error == 0)
            handle_ = handle;
        return error;
    }

    template <typename Task>
    void start_task(twill_fn fn, Task *task, const twill_fiber_options *options)
    {
        if (const int error = start(fn, task, options))
            task->finish_by_throwing(-ENOMEM, error); // as if it had ended unrun
        detail::track_with(task, handle_);
    }

    static std::exception_ptr discard(std::uintptr_t outcome, int result) noexcept
    {
        if (outcome & lockers_mark)
            return lockers_at(outcome)->discard(result);
        return outcome & small_mark ? small_task_at(outcome)->discard(result)
                                    : task_at(outcome)->discard(result);
    }

    [[gnu::cold, gnu::noinline]] static void stop(twill_fiber *handle,
                                                  std::uintptr_t outcome) noexcept
    {
        int result = 0;
        twill_cancel(handle);
        if (twill_join(handle, &result, TWILL_FOREVER) != 0)
            detail::misuse("a fiber's handle was destroyed by that fiber, or during a join");
        if (const std::exception_ptr failure = discard(outcome, result))
            detail::report_unseen("fiber", failure);
    }

    twill_fiber *handle_ = nullptr;
    std::uintptr_t outcome_ = 0; // with a handle: the marked address of its task or its lockers
};

/** Starts fn as a fiber whose type follows from fn's result. */
template <typename Fn> auto spawn(Fn &&fn, const twill_fiber_options *options = nullptr)
{
    return fiber<std::decay_t<std::invoke_result_t<std::decay_t<Fn>>>>(std::forward<Fn>(fn),
                                                                       options);
}

} // namespace twill

#endif
