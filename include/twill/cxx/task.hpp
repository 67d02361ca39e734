/* Internal: the memory that a fiber shares with its handle. */
#ifndef TWILL_CXX_TASK_HPP
#define TWILL_CXX_TASK_HPP

#include <exception>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include <twill/cxx/failure.hpp>
#include <twill/cxx/pool.hpp>

namespace twill::detail
{

/*
 * The handle owns it. The fiber's C result says what is alive: 0 the value, `threw` the failure,
 * -ENOMEM the function (it never ran), and -ECANCELED nothing.
 */
template <typename T> class task
{
  public:
    task() noexcept
    {
    }
    virtual ~task()
    {
    }

    /* Frees the task, and returns its value or throws. */
    T finish(int result)
    {
        if (result != 0)
            finish_by_throwing(result, result);
        const auto end = [](task *self) { // even if the move throws
            std::destroy_at(std::addressof(self->value_));
            delete self;
        };
        const std::unique_ptr<task, decltype(end)> owner(this, end);
        if constexpr (!std::is_void_v<T>)
            return std::move(value_);
    }

    [[noreturn, gnu::cold, gnu::noinline]] void finish_by_throwing(int result, int error)
    {
        if (const std::exception_ptr failure = discard(result))
            std::rethrow_exception(failure);
        throw_error(error);
    }

    /* Frees the task, and returns its exception if there is one. */
    std::exception_ptr discard(int result) noexcept
    {
        const std::unique_ptr<task> owner(this);
        if (result == 0) {
            std::destroy_at(std::addressof(value_));
        } else if (result == -ENOMEM) {
            destroy_function();
        } else if (result == threw) {
            std::exception_ptr failure = std::move(failure_);
            std::destroy_at(&failure_);
            return failure;
        }
        return nullptr;
    }

  protected:
    template <typename Fn> int keep_outcome_of(Fn &fn) noexcept
    {
        try {
            if constexpr (std::is_void_v<T>)
                (void)std::move(fn)();
            else
                ::new (std::addressof(value_)) T(std::move(fn)());
            return 0;
        } catch (const cancelled &) {
            return -ECANCELED;
        } catch (...) {
            ::new (&failure_) std::exception_ptr(std::current_exception());
            return threw;
        }
    }

  private:
    virtual void destroy_function() noexcept = 0;

    union {
        std::conditional_t<std::is_void_v<T>, char, T> value_;
        std::exception_ptr failure_;
    };
};

template <typename T, typename Fn>
class task_for final : public task<T>, public pooled<task_for<T, Fn>>
{
  public:
    template <typename From>
    task_for(std::in_place_t /*tag*/, From &&fn) : function_(std::forward<From>(fn))
    {
    }
    ~task_for() override
    {
    }

    static int run(void *arg) noexcept
    {
        task_for &self = *static_cast<task_for *>(arg);
        const int result = self.keep_outcome_of(self.function_);
        self.destroy_function();
        return result;
    }

  private:
    void destroy_function() noexcept override
    {
        function_.~Fn();
    }

    union { // it dies with the fiber, before the task does
        Fn function_;
    };
};

} // namespace twill::detail

#endif
