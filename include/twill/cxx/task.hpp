/* Internal: the block that a fiber shares with its handle. */
#ifndef TWILL_CXX_TASK_HPP
#define TWILL_CXX_TASK_HPP

#include <algorithm>
#include <cstddef>
#include <exception>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include <twill/cxx/block.hpp>
#include <twill/cxx/failure.hpp>
#include <twill/cxx/support.h>
#include <twill/cxx/tracked.hpp>

namespace twill::detail
{

/*
 * A job's owner. Its block has the C handle, and then the outcome: the value, or with the C result
 * TWILL_CXX_THREW an exception, which is null for twill::cancelled.
 *
 * Any other error may come before the call or, from a continuation, after it. So a block that is
 * not plain goes on with a destroyer, for whichever of the function and the value is alive.
 */
template <typename T> class TWILL_CXX_LAYOUT_ task
{
    using value = std::conditional_t<std::is_void_v<T>, char, std::remove_cv_t<T>>;
    using destroyer = void (*)(void *memory) noexcept;

  public:
    static constexpr std::size_t head = sizeof(twill_fiber *);
    static constexpr std::size_t alignment = std::max(alignof(twill_fiber *), alignof(value));
    static constexpr std::size_t outcome_offset = round_up(head, alignment);
    static constexpr std::size_t plain_size =
        round_up(outcome_offset + sizeof(value), alignof(destroyer));
    static constexpr std::size_t size = plain_size + sizeof(destroyer);
    static constexpr bool may_be_plain = std::is_trivially_destructible_v<value>;

    /* Returns the place for the handle. */
    template <typename Job> static twill_fiber **begin(block job) noexcept
    {
        set_destroyer(job, Job::destroy_function);
        return ::new (job.memory()) twill_fiber *;
    }

    static twill_fiber *handle(block job) noexcept
    {
        return object_in<twill_fiber *>(job.memory(), 0);
    }

    template <typename Fn> static int call(void *memory, Fn &fn) noexcept
    {
        void *const outcome = place_in(memory, outcome_offset);
        try {
            if constexpr (std::is_void_v<T>)
                (void)std::move(fn)();
            else
                ::new (outcome) value(std::move(fn)());
            return 0;
        } catch (const cancelled &) {
            ::new (outcome) std::exception_ptr;
        } catch (...) {
            ::new (outcome) std::exception_ptr(std::current_exception());
        }
        return TWILL_CXX_THREW;
    }

    static void end(block job) noexcept
    {
        set_destroyer(job, destroy_value);
    }

    /* Frees the block, and returns its value or throws. */
    static T finish(block job, int result)
    {
        if (result < 0)
            finish_by_throwing(job, result, result);
        const ender even_if_the_move_throws(job);
        if constexpr (!std::is_void_v<T>)
            return std::move(object_in<value>(job.memory(), outcome_offset));
    }

    [[noreturn, gnu::cold, gnu::noinline]] static void finish_by_throwing(block job, int result,
                                                                          int error)
    {
        throw_outcome(error, discard(job, result));
    }

    /* Frees the block, and returns its exception if there is one. */
    static std::exception_ptr discard(block job, int result) noexcept
    {
        std::exception_ptr failure;
        if (result == TWILL_CXX_THREW) {
            auto &kept = object_in<std::exception_ptr>(job.memory(), outcome_offset);
            failure = std::move(kept);
            std::destroy_at(&kept); // NOLINT(bugprone-use-after-move)
        } else if (!job.is_plain() && !is_crash(result)) {
            object_in<destroyer>(job.memory(), plain_size)(job.memory());
        }
        job.give_back();
        return failure;
    }

  private:
    class ender
    {
      public:
        explicit ender(block job) noexcept : job_(job)
        {
        }
        ender(const ender &) = delete;
        ender &operator=(const ender &) = delete;
        ~ender()
        {
            destroy_value(job_.memory());
            job_.give_back();
        }

      private:
        block job_;
    };

    /* A simulated crash runs no destructor. */
    static bool is_crash(int result) noexcept
    {
        return result == -EHOSTDOWN && may_be_simulated();
    }

    static void set_destroyer(block job, destroyer destroy) noexcept
    {
        if (!job.is_plain())
            ::new (place_in(job.memory(), plain_size)) destroyer(destroy);
    }

    static void destroy_value(void *memory) noexcept
    {
        if constexpr (!std::is_void_v<T>)
            std::destroy_at(std::addressof(object_in<value>(memory, outcome_offset)));
    }
};

} // namespace twill::detail

#endif
