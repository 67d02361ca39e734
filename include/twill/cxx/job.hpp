/* Internal: a fiber's function, in one block with what its owner needs. */
#ifndef TWILL_CXX_JOB_HPP
#define TWILL_CXX_JOB_HPP

#include <algorithm>
#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include <twill/cxx/block.hpp>

namespace twill::detail
{

/*
 * The Owner is a task or a child. A *plain* job has nothing to destroy, and fits a listed block.
 * Its function lies right after the owner's `head`, and is copied out for the call, after which the
 * owner may use `plain_size` bytes. Any other lies after the owner's `size`, and is called there.
 */
template <typename Owner, typename Fn> class TWILL_CXX_LAYOUT_ job
{
    static constexpr std::size_t alignment = std::max(Owner::alignment, alignof(Fn));
    static constexpr std::size_t plain_size = std::max(Owner::plain_size, Owner::head + sizeof(Fn));
    static constexpr bool is_plain = Owner::may_be_plain && std::is_trivially_copyable_v<Fn> &&
                                     std::is_trivially_move_constructible_v<Fn> &&
                                     block::is_listed(plain_size, alignment);

  public:
    template <typename From> static block make(From &&fn)
    {
        const block made = block_at(block::take<size, alignment>());
        try {
            ::new (place_in(made.memory(), offset)) Fn(std::forward<From>(fn));
        } catch (...) {
            made.give_back();
            throw;
        }
        return made;
    }

    static block block_at(void *memory) noexcept
    {
        return block::at<size, alignment, is_plain>(memory);
    }

    static int run(void *memory) noexcept
    {
        int result;
        if constexpr (is_plain) {
            Fn fn(std::move(object_in<Fn>(memory, offset)));
            result = Owner::call(memory, fn);
        } else {
            result = Owner::call(memory, object_in<Fn>(memory, offset));
            destroy_function(memory);
        }
        Owner::end(block_at(memory));
        return result;
    }

    static void destroy_function(void *memory) noexcept
    {
        object_in<Fn>(memory, offset).~Fn();
    }

  private:
    static constexpr std::size_t offset =
        is_plain ? Owner::head : round_up(Owner::size, alignof(Fn));
    static constexpr std::size_t size = is_plain ? plain_size : offset + sizeof(Fn);
};

} // namespace twill::detail

#endif
