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
#include <twill/fiber.h>

namespace twill::detail
{

/*
 * A job's owner, whose head is the C handle. The fiber's C result says what else is alive: 0 the
 * value, `threw` the failure, -ENOMEM the function (it never ran), and any other nothing.
 */
template <typename T> class task
{
    using value = std::conditional_t<std::is_void_v<T>, char, std::remove_cv_t<T>>;
    using destroyer = void (*)(void *memory) noexcept; // until the call, in the outcome's place

  public:
    static constexpr std::size_t head = sizeof(twill_fiber *);
    static constexpr std::size_t alignment = std::max(alignof(twill_fiber *), alignof(value));
    static constexpr std::size_t outcome_offset = round_up(head, alignment);
    static constexpr std::size_t size =
        outcome_offset + std::max(sizeof(value), sizeof(std::exception_ptr));

    /* Returns the place for the handle. */
    template <typename Job> static twill_fiber **begin(block job) noexcept
    {
        if constexpr (!Job::is_plain)
            ::new (place_in(job.memory(), head)) destroyer(Job::destroy_function);
        return ::new (job.memory()) twill_fiber *;
    }

    static twill_fiber *handle(block job) noexcept
    {
        return object_in<twill_fiber *>(job.memory(), 0);
    }

    template <typename Fn> static int call(void *memory, Fn &fn) noexcept
    {
        try {
            if constexpr (std::is_void_v<T>)
                (void)std::move(fn)();
            else
                ::new (place_in(memory, outcome_offset)) value(std::move(fn)());
            return 0;
        } catch (const cancelled &) {
            return -ECANCELED;
        } catch (...) {
            ::new (place_in(memory, outcome_offset)) std::exception_ptr(std::current_exception());
            return threw;
        }
    }

    static void end(block /*job*/) noexcept
    {
    }

    /* Frees the block, and returns its value or throws. */
    static T finish(block job, int result)
    {
        if (result != 0)
            finish_by_throwing(job, result, result);
        const ender even_if_the_move_throws(job);
        if constexpr (!std::is_void_v<T>)
            return std::move(object_in<value>(job.memory(), outcome_offset));
    }

    [[noreturn, gnu::cold, gnu::noinline]] static void finish_by_throwing(block job, int result,
                                                                          int error)
    {
        if (const std::exception_ptr failure = discard(job, result))
            std::rethrow_exception(failure);
        throw_error(error);
    }

    /* Frees the block, and returns its exception if there is one. */
    static std::exception_ptr discard(block job, int result) noexcept
    {
        std::exception_ptr failure;
        if (result == 0) {
            destroy_value(job);
        } else if (result == -ENOMEM && job.has_destructor()) {
            object_in<destroyer>(job.memory(), head)(job.memory());
        } else if (result == threw) {
            auto &kept = object_in<std::exception_ptr>(job.memory(), outcome_offset);
            failure = std::move(kept);
            std::destroy_at(&kept); // NOLINT(bugprone-use-after-move)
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
            destroy_value(job_);
            job_.give_back();
        }

      private:
        block job_;
    };

    static void destroy_value(block job) noexcept
    {
        if constexpr (!std::is_void_v<T>)
            std::destroy_at(std::addressof(object_in<value>(job.memory(), outcome_offset)));
    }
};

} // namespace twill::detail

#endif
