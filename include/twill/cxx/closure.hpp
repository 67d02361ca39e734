/* Internal: a fiber's function, kept from the spawn until the fiber ends. */
#ifndef TWILL_CXX_CLOSURE_HPP
#define TWILL_CXX_CLOSURE_HPP

#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace twill::detail
{

/* What a fiber gives back for a function. A reference becomes a copy. */
template <typename Fn> using result_of = std::decay_t<std::invoke_result_t<Fn>>;

/* Holds any callable, in place if it is small. Its owner calls one of the two destroys, once. */
class closure
{
  public:
    template <typename Fn, typename From> closure(std::in_place_type_t<Fn> /*type*/, From &&fn)
    {
        if constexpr (fits<Fn>)
            new (bytes_) Fn(std::forward<From>(fn));
        else
            new (bytes_) Fn *(new Fn(std::forward<From>(fn)));
        destroy_ = [](closure &self) noexcept { self.destroy<Fn>(); };
    }
    closure(const closure &) = delete;
    closure &operator=(const closure &) = delete;

    template <typename Fn> decltype(auto) call()
    {
        return std::move(get<Fn>())();
    }

    template <typename Fn> void destroy() noexcept
    {
        if constexpr (fits<Fn>)
            get<Fn>().~Fn();
        else
            delete std::addressof(get<Fn>());
    }

    /* For a function that never ran, whose type the caller does not know. */
    void destroy_unrun() noexcept
    {
        destroy_(*this);
    }

  private:
    static constexpr std::size_t room = 5 * sizeof(void *); // so that a task fits in 64 bytes

    template <typename Fn>
    static constexpr bool fits = sizeof(Fn) <= room && alignof(Fn) <= alignof(void *);

    template <typename Fn> Fn &get() noexcept
    {
        if constexpr (fits<Fn>)
            return *std::launder(reinterpret_cast<Fn *>(bytes_));
        else
            return **std::launder(reinterpret_cast<Fn **>(bytes_));
    }

    void (*destroy_)(closure &) noexcept;
    alignas(void *) unsigned char bytes_[room];
};

} // namespace twill::detail

#endif
