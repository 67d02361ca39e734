/* Internal: the memory that a fiber shares with its handle. */
#ifndef TWILL_CXX_TASK_HPP
#define TWILL_CXX_TASK_HPP

#include <cstddef>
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
 * The base of a task, which the handle owns. The fiber's C result says what is alive: 0 the value,
 * `threw` the failure, -ENOMEM the function (it never ran), and -ECANCELED nothing.
 */
template <typename T, typename Task, std::size_t Room = 1> class outcome
{
  public:
    /* Frees the task, and returns its value or throws. */
    T finish(int result)
    {
        if (result != 0)
            finish_by_throwing(result, result);
        const auto end = [](Task *self) { // even if the move throws
            std::destroy_at(std::addressof(self->value_));
            delete self;
        };
        const std::unique_ptr<Task, decltype(end)> owner(static_cast<Task *>(this), end);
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
        const std::unique_ptr<Task> owner(static_cast<Task *>(this));
        if (result == 0) {
            std::destroy_at(std::addressof(value_));
        } else if (result == -ENOMEM) {
            owner->end();
        } else if (result == threw) {
            std::exception_ptr failure = std::move(failure_);
            std::destroy_at(&failure_);
            return failure;
        }
        return nullptr;
    }

  protected:
    outcome() noexcept
    {
    }
    ~outcome()
    {
    }

    template <typename Fn> int call(Fn &fn) noexcept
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

    void *room() noexcept
    {
        return room_;
    }

  private:
    union {
        std::conditional_t<std::is_void_v<T>, char, T> value_;
        std::exception_ptr failure_;
        unsigned char room_[Room]; // the task's, until the function is called
    };
};

/* For any function: see job.hpp. */
template <typename T> class task : public outcome<T, task<T>>
{
  public:
    virtual ~task() = default;

    void end() noexcept
    {
        destroy_function();
    }

  private:
    virtual void destroy_function() noexcept = 0;
};

template <typename Fn>
inline constexpr bool is_small_function = std::is_trivially_copyable_v<Fn> &&
                                              std::is_trivially_move_constructible_v<Fn> &&
                                          sizeof(Fn) <= smallest_block &&
                                          alignof(Fn) <= alignof(void *);

/* A small function moves to the fiber's stack, and leaves its place to the result. */
template <typename T>
class small_task final : public outcome<T, small_task<T>, smallest_block>,
                         public pooled<small_task<T>>
{
  public:
    template <typename From> small_task(std::in_place_t /*tag*/, From &&fn)
    {
        ::new (this->room()) std::decay_t<From>(std::forward<From>(fn));
    }

    template <typename Fn> static int run(void *arg) noexcept
    {
        small_task &self = *static_cast<small_task *>(arg);
        Fn fn(std::move(*std::launder(static_cast<Fn *>(self.room()))));
        return self.call(fn);
    }

    void end() noexcept
    {
    }
};

} // namespace twill::detail

#endif
