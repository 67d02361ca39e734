/* Fibers that run a callable, and give its result or its exception to the joiner. */
#ifndef TWILL_CXX_FIBER_HPP
#define TWILL_CXX_FIBER_HPP

#include <cstdint>
#include <exception>
#include <type_traits>
#include <utility>

#include <twill/cxx/block.hpp>
#include <twill/cxx/failure.hpp>
#include <twill/cxx/job.hpp>
#include <twill/cxx/result.hpp>
#include <twill/cxx/support.h>
#include <twill/cxx/task.hpp>
#include <twill/cxx/time.hpp>
#include <twill/cxx/word.hpp>
#include <twill/fiber.h>

namespace twill
{

/** Owns a fiber whose function returns T. Unless it is joined, destruction cancels and awaits it.
 */
template <typename T = void> class [[nodiscard]] TWILL_CXX_LAYOUT_ fiber
{
    static_assert(!std::is_reference_v<T>, "a fiber's result is a value: return a pointer instead");

  public:
    fiber() noexcept = default;

    /** Starts a fiber that calls its own copy of fn, and destroys that before it ends. */
    template <typename Fn, typename = std::enable_if_t<std::is_invocable_v<std::decay_t<Fn>>>>
    TWILL_CXX_SPAWNS_ explicit fiber(Fn &&fn, const twill_fiber_options *options = nullptr)
    {
        static_assert(std::is_void_v<T> || std::is_move_constructible_v<T>,
                      "a join moves the result: put this one in a std::unique_ptr");
        using function = std::decay_t<Fn>;
        if constexpr (detail::is_word_result<T> && detail::is_word_function<function>) {
            void *const word = detail::to_word<function>(std::forward<Fn>(fn));
            twill_fiber *handle; // not the member, so that a temporary can stay in a register
            const twill_fn run = detail::call_word<T, function>;
            check(options ? twill_spawn_with(&handle, run, word, options)
                          : twill_spawn(&handle, run, word));
            state_ = reinterpret_cast<std::uintptr_t>(handle);
        } else {
            using job = detail::job<task, function>;
            const block made = job::make(std::forward<Fn>(fn));
            if (const int error =
                    twill_cxx_spawn(task::template begin<job>(made), job::run, options))
                task::finish_by_throwing(made, -ENOMEM, error); // as if it had ended unrun
            state_ = made.word();
        }
    }

    fiber(fiber &&other) noexcept : state_(std::exchange(other.state_, 0))
    {
    }

    fiber &operator=(fiber &&other) noexcept
    {
        fiber old(std::move(other));
        std::swap(state_, old.state_);
        return *this;
    }

    ~fiber()
    {
        if (state_)
            stop(state_);
    }

    /**
     * Waits for the fiber, and returns its result or throws its exception. Cancelling the caller
     * cancels the fiber. If the deadline passes, this throws timed_out and the fiber stays
     * joinable.
     */
    T join(deadline until = forever)
    {
        if constexpr (detail::is_word_result<T>) {
            if (!block::is_marked(state_)) {
                const twill_cxx_ending ending = await(handle_in(state_), until);
                return static_cast<T>(ending.result >= 0 ? ending.result
                                                         : detail::finish_word(ending));
            }
        }
        if (block::is_small_and_plain(state_))
            return join_task(block::small_and_plain(state_), until);
        if (!state_)
            detail::throw_error(-EINVAL);
        return join_task(block(state_), until);
    }

    void cancel() const noexcept
    {
        twill_cancel(native_handle());
    }

    [[nodiscard]] bool joinable() const noexcept
    {
        return state_ != 0;
    }

    /** Do not join or detach it through C. */
    [[nodiscard]] twill_fiber *native_handle() const noexcept
    {
        return handle_in(state_);
    }

  private:
    using block = detail::block;
    using task = detail::task<T>;

    static twill_fiber *handle_in(std::uintptr_t state) noexcept
    {
        return block::is_marked(state) ? task::handle(block(state))
                                       : reinterpret_cast<twill_fiber *>(state);
    }

    twill_cxx_ending await(twill_fiber *handle, deadline until)
    {
        const twill_cxx_ending ending = twill_cxx_join(handle, until.native_handle());
        check(ending.error);
        state_ = 0;
        return ending;
    }

    T join_task(block job, deadline until)
    {
        return task::finish(job, await(task::handle(job), until).result);
    }

    [[gnu::cold, gnu::noinline]] static void stop(std::uintptr_t state) noexcept
    {
        twill_cancel(handle_in(state));
        const twill_cxx_ending ending = twill_cxx_join(handle_in(state), TWILL_FOREVER);
        if (ending.error)
            detail::misuse("a fiber's handle was destroyed by that fiber, or during a join");
        if (const std::exception_ptr failure = block::is_marked(state)
                                                   ? task::discard(block(state), ending.result)
                                                   : detail::take_exception(ending))
            detail::report_unseen("fiber", failure);
    }

    std::uintptr_t state_ = 0; // the word of the fiber's block, or with none its C handle
};

template <typename Fn, typename = std::enable_if_t<std::is_invocable_v<Fn>>>
fiber(Fn, const twill_fiber_options * = nullptr) -> fiber<detail::result_of<Fn>>;

/** Starts fn as a fiber whose type follows from fn's result. */
template <typename Fn>
TWILL_CXX_LAYOUT_ TWILL_CXX_SPAWNS_ inline auto spawn(Fn &&fn,
                                                      const twill_fiber_options *options = nullptr)
{
    return fiber<detail::result_of<std::decay_t<Fn>>>(std::forward<Fn>(fn), options);
}

} // namespace twill

#endif
