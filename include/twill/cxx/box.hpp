/* Internal: a value on its way through a channel. C code may make or delete one as a plain `T *`.
 */
#ifndef TWILL_CXX_BOX_HPP
#define TWILL_CXX_BOX_HPP

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include <twill/chan.h>
#include <twill/cxx/owned.hpp>
#include <twill/cxx/tracked.hpp>

namespace twill::detail
{

template <typename Void, typename T, typename... Arguments> inline constexpr bool has_new = false;
template <typename T, typename... Arguments>
inline constexpr bool
    has_new<std::void_t<decltype(T::operator new (Arguments{}...))>, T, Arguments...> = true;

/* Such memory is the user's, and only the user's code could free it. */
template <typename T>
inline constexpr bool allocates_itself =
    has_new<void, T, std::size_t> || has_new<void, T, std::size_t, std::align_val_t>;

/* A constructor or destructor may wait, so a box is tracked from before one to after the other. */
template <typename T> [[gnu::cold, gnu::noinline]] void delete_tracked(T *value) noexcept
{
    if constexpr (allocates_itself<T> || std::has_virtual_destructor_v<T>) {
        (void)twill_simulation_untrack(value);
        delete value;
    } else if (value) {
        tracked_heap<alignof(T)>::track(value);
        value->~T();
        tracked_heap<alignof(T)>::give(value);
    }
}

template <typename T, typename From>
[[gnu::cold, gnu::noinline]] T *new_tracked(twill_chan *channel, From &&value)
{
    using heap = tracked_heap<alignof(T)>;
    twill_simulation_track_items(channel);
    owned<void, heap::give> memory(heap::take(sizeof(T)));
    T *const made = ::new (memory.get()) T(std::forward<From>(value));
    (void)memory.release(); // NOLINT(bugprone-unused-return-value)
    return made;
}

template <typename T> inline void delete_box(T *value) noexcept
{
    if (may_be_simulated())
        delete_tracked(value);
    else
        delete value;
}

template <typename T> using box = owned<T, delete_box<T>>;

template <typename T, typename From> inline box<T> make_box(twill_chan *channel, From &&value)
{
    if constexpr (!allocates_itself<T>) {
        if (may_be_simulated())
            return box<T>(new_tracked<T>(channel, std::forward<From>(value)));
    }
    return box<T>(new T(std::forward<From>(value)));
}

} // namespace twill::detail

#endif
